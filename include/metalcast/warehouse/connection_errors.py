"""Descriptions of PostgreSQL connection failures that cannot leak a password.

A typing error can put a password into any part of a URL: the user, host, port, database or
options. The URL is therefore not quoted until a connection with it has succeeded.
"""

import re

# The driver's messages quote parts of the URL, so they are matched but never displayed.
_CONNECTION_FAILURES = {
    "could not translate host name": "its host name is unknown",
    "Connection refused|No such file": "the connection was refused, as when no server is running",
    "timeout expired|timed out|unreachable|No route": "its host does not answer",
    "no password supplied": "the URL has no password",
    "authentication failed|role .* (does not exist|is not permitted)": (
        "authentication failed for that user and password"
    ),
    "database .* does not exist": "the database does not exist",
    "permission denied for database": "the user may not connect to the database",
    "pg_hba.conf": "the server's pg_hba.conf does not admit this user from this machine",
    "too many|connection slots": "the server has too many connections",
    "the database system is": "the server is starting, stopping or recovering",
    "invalid .*(option|value|dsn|port)": "an option or the port in the URL is invalid",
    "SSL|certificate": "no encrypted connection could be agreed",
    "closed the connection": "the server closed the connection",
}


def redact_address(host: str) -> str:
    """Show only localhost or an IP address, since a host name may be the end of a password."""
    is_safe = re.fullmatch(r"localhost|\d{1,3}(\.\d{1,3}){3}", host)
    return f"postgresql://{host}" if is_safe else "the PostgreSQL URL given"


def describe_connection_error(driver_message: str) -> str:
    for pattern, cause in _CONNECTION_FAILURES.items():
        if re.search(pattern, driver_message):
            return cause
    return "no connection could be made; psql, given the same URL, will say why"
