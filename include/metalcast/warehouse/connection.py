"""Transactions that behave the same on SQLite and PostgreSQL."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from threading import Lock

from sqlalchemy import URL, Connection, Engine, create_engine, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.pool import QueuePool

from metalcast import clock
from metalcast.errors import MetalcastError
from metalcast.warehouse.connection_errors import describe_connection_error, redact_address
from metalcast.warehouse.sqlite_file import SqliteFile

SQLITE_FILE = "warehouse.sqlite"
# An arbitrary PostgreSQL advisory lock key, shared by all writers.
_WRITE_LOCK_KEY = 0x6D6574616C
# A `lock_timeout` from the URL, the role or the server takes precedence.
_SET_LOCK_TIMEOUT = (
    "SELECT set_config('lock_timeout', '300s', true) WHERE current_setting('lock_timeout') = '0'"
)
_BEGIN_READ = f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; {_SET_LOCK_TIMEOUT}"
# Under a stricter default isolation, the snapshot would predate the wait for the write lock.
_BEGIN_WRITE = (
    f"SET TRANSACTION ISOLATION LEVEL READ COMMITTED; {_SET_LOCK_TIMEOUT}; "
    f"SELECT pg_advisory_xact_lock({_WRITE_LOCK_KEY})"
)
_DEFAULT_REMEDIATION = (
    "Check that it is running and reachable, that its disk has room and that the login is right "
    "(METALCAST_WAREHOUSE_URL)"
)
_LOCK_REMEDIATION = "Another session holds a lock on it. Let that session finish, or end it"
# By PostgreSQL's SQLSTATE or SQLite's error name.
_REMEDIATIONS = {
    "42501": (
        "This login lacks privileges: metalcast needs the role that owns its tables, or a member "
        "of that role, with CREATE on the schema. Put that login in METALCAST_WAREHOUSE_URL"
    ),
    "55P03": _LOCK_REMEDIATION,
    "SQLITE_BUSY": _LOCK_REMEDIATION,
}
_URL_FORMAT = (
    "postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with special characters %-encoded (@ as %40)"
)


class WarehouseError(MetalcastError):
    """A database failure, which is not attributed to the series being processed."""


class Warehouse:
    """A SQLite or PostgreSQL database. Its string form never contains the password."""

    def __init__(self, url: URL) -> None:
        self.url = url
        self.is_postgresql = url.get_backend_name() == "postgresql"
        self._file = None if self.is_postgresql else SqliteFile(Path(str(url.database)))
        self._has_connected = self._has_written = False
        self._scope_count, self._scope_lock = 0, Lock()
        make_engine = partial(
            create_engine, url, hide_parameters=True, poolclass=QueuePool, max_overflow=-1
        )
        if self._file:
            self._reader = make_engine(creator=self._file.connect_to_read)
            self._writer = make_engine(creator=self._file.connect_to_write)
        else:
            defaults = {} if "connect_timeout" in url.query else {"connect_timeout": 10}
            self._reader = self._writer = make_engine(connect_args=defaults, pool_pre_ping=True)

    def __str__(self) -> str:
        if not self.is_postgresql:
            return str(self.url.database)
        if not self._has_connected:
            return redact_address(self.url.host or "")
        return f"postgresql://{self.url.host or ''}:{self.url.port or 5432}/{self.url.database}"

    def begin_read(self) -> AbstractContextManager[Connection]:
        """Begin a read-only transaction on one consistent snapshot."""
        return self._begin_transaction(self._reader, _BEGIN_READ if self.is_postgresql else "BEGIN")

    @contextmanager
    def begin_write(self) -> Iterator[Connection]:
        """Begin a transaction under the write lock, so that no other writer changes its reads."""
        begin_statement = "BEGIN IMMEDIATE" if self._file else _BEGIN_WRITE
        with self._begin_transaction(self._writer, begin_statement) as connection:
            self._has_written = True
            yield connection

    @contextmanager
    def reuse_connections(self) -> Iterator[None]:
        """Reuse pooled connections in this scope. Outside one, each transaction closes its own."""
        with self._scope_lock:
            self._scope_count += 1
        try:
            yield
        finally:
            with self._scope_lock:
                self._scope_count -= 1
                if not self._scope_count:
                    self._close_connections()

    def open_session(self) -> Connection:
        """Return an autocommit connection outside the pool, for a PostgreSQL session lock."""
        with self._translate_errors():
            connection = self._writer.connect().execution_options(isolation_level="AUTOCOMMIT")
        connection.detach()
        return connection

    def disconnect(self) -> None:
        """Close every connection, as required before a fork. The next transaction reconnects."""
        self._close_connections()
        if self._file:
            self._file.release_side_files()

    def _close_connections(self) -> None:
        self._writer.dispose()
        self._reader.dispose()
        if self._file and self._has_written:
            self._has_written = False
            self._file.write_checkpoint()

    def enable_wal(self) -> None:
        """Let other programs and accounts read a SQLite file, during writes and after them."""
        if self._file:
            with self._translate_errors():
                self._file.retain_side_files()

    @contextmanager
    def _begin_transaction(self, engine: Engine, begin_statement: str) -> Iterator[Connection]:
        with self.reuse_connections(), self._translate_errors(), engine.begin() as connection:
            self._has_connected = True
            connection.exec_driver_sql(begin_statement)
            yield connection

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, self._reader.dialect.loaded_dbapi.Error) as error:
            original = getattr(error, "orig", error)
            cause = " ".join(str(original).split())
            code = getattr(original, "pgcode" if self.is_postgresql else "sqlite_errorname", "")
            if self.is_postgresql and not self._has_connected:
                cause = describe_connection_error(cause)
            raise WarehouseError(
                f"The warehouse at {self} failed: {cause}. Nothing was half written. "
                f"{_REMEDIATIONS.get(code, _DEFAULT_REMEDIATION)}, then run again."
            ) from None


def build_sqlite_url(home: Path) -> URL:
    return URL.create("sqlite", database=str(home / SQLITE_FILE))


def parse_url(text: str) -> URL:
    """Parse a SQLite or PostgreSQL URL. Errors never quote it, since it may hold a password."""
    parse_error = MetalcastError(f"The warehouse URL cannot be read. Write {_URL_FORMAT}.")
    try:
        url = make_url(text)
        if url.get_backend_name() == "sqlite" and url.database and not (url.host or url.username):
            return url
        if url.get_backend_name() not in ("postgresql", "postgres"):
            raise MetalcastError(f"The warehouse URL is not a PostgreSQL one. Write {_URL_FORMAT}.")
        url = url.set(drivername="postgresql+psycopg2")
        # These raise for options and characters that would fail later, quoting the URL.
        url.get_dialect()().create_connect_args(url)
        text.encode()
    except ArgumentError, ValueError:
        raise parse_error from None
    # An unencoded @ or / would send part of the password to a name server, as the host.
    has_stray_at = url.username is not None and text.count("@") > url.username.count("@") + 1
    if has_stray_at or (url.username is None and "@" in text.partition("?")[0]) or "%00" in text:
        raise parse_error
    return url


def get_utc_timestamp() -> datetime:
    """Return the current time as the warehouse stores it: naive UTC, in whole seconds."""
    return clock.get_now().replace(tzinfo=None, microsecond=0)
