"""Superset's settings. Its own data is a SQLite file in SUPERSET_HOME."""

import os

from flask import request, session

SECRET_KEY = os.environ["SUPERSET_SECRET_KEY"]
# Cookies ignore ports, so Flask's usual name would collide with Airflow's on 127.0.0.1.
SESSION_COOKIE_NAME = "superset_session"

# The browser may load nothing from elsewhere. By default Superset's pages fetch a tracking pixel.
TALISMAN_CONFIG = {
    "content_security_policy": {
        "base-uri": ["'self'"],
        "default-src": ["'self'"],
        "img-src": ["'self'", "blob:", "data:"],
        "worker-src": ["'self'", "blob:"],
        "object-src": "'none'",
        "style-src": ["'self'", "'unsafe-inline'"],
        "script-src": ["'self'", "'strict-dynamic'"],
    },
    "content_security_policy_nonce_in": ["script-src"],
    "force_https": False,
    "session_cookie_secure": False,
}


def drop_signed_out_usage_report():
    """Ignore the usage report that the login page sends one second after it renders.

    Superset would reject it with a new anonymous cookie, which cancels a concurrent login.
    """
    # Not `current_user`: merely reading that can renew the cookie.
    if request.endpoint == "Superset.log" and "_user_id" not in session:
        return "", 204
    return None


def add_request_hooks(app):
    app.before_request(drop_signed_out_usage_report)


FLASK_APP_MUTATOR = add_request_hooks
