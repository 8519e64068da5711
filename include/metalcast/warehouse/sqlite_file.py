"""A SQLite file that other accounts can read at any time, without blocking the pipeline.

In WAL mode readers and the writer never wait for each other, but every reader needs the `-wal`
and `-shm` files beside the database. SQLite deletes them as the last connection closes, unless
that one is read-only. So a read-only connection outlives the others here, and the files stay.
"""

import os
import shutil
import sqlite3
import weakref
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

from metalcast.errors import MetalcastError

_LOCK_TIMEOUT_SECONDS = 300


class SqliteFile:
    def __init__(self, path: Path) -> None:
        # SQLite puts its side files beside a link's target.
        self._path = path.resolve()
        self._wal, self._shm = (Path(f"{self._path}-{suffix}") for suffix in ("wal", "shm"))
        self._has_retained_side_files = False
        self._close_idle_connection: Callable[[], object] = lambda: None
        if self._has_foreign_side_files():
            self._remove_foreign_side_files()

    def connect_to_read(self) -> sqlite3.Connection:
        # Without a WAL the database may be new, or need a rollback, which "ro" cannot do.
        connection = self._connect("ro" if self._wal.exists() else "rwc")
        connection.execute("PRAGMA query_only = ON")
        return connection

    def connect_to_write(self) -> sqlite3.Connection:
        connection = self._connect("rwc")
        if not self._has_retained_side_files:
            # Refused as locked when another process is making the same switch.
            with suppress(sqlite3.OperationalError):
                connection.execute("PRAGMA journal_mode = WAL")
            self.retain_side_files()
        connection.execute("PRAGMA foreign_keys = ON")
        # The WAL reaches the disk at each checkpoint, and one follows the last write.
        connection.execute("PRAGMA synchronous = NORMAL")
        return connection

    def retain_side_files(self) -> None:
        """Keep the side files for as long as this object lives. The database is not written."""
        if self._has_retained_side_files:
            return
        self._close_idle_connection()
        idle_connection = self._connect("ro")
        self._close_idle_connection = weakref.finalize(self, idle_connection.close)
        # A connection attaches to the side files with its first read.
        idle_connection.execute("PRAGMA schema_version").fetchall()
        self._has_retained_side_files = self._wal.exists()
        self._copy_permissions_to_side_files()

    def release_side_files(self) -> None:
        """Close the idle connection. It is read-only, so SQLite does not delete the side files."""
        self._close_idle_connection()
        self._has_retained_side_files = False

    def write_checkpoint(self) -> None:
        """Move the WAL into the main file, so that a copy of that file alone is complete.

        This never blocks. Pages that a reader still needs stay in the WAL until the next write.
        """
        with (
            suppress(sqlite3.OperationalError),
            closing(self._connect("rw", timeout=0)) as connection,
        ):
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _connect(self, mode: str, timeout: float = _LOCK_TIMEOUT_SECONDS) -> sqlite3.Connection:
        return sqlite3.connect(
            # `Path.as_uri` would load the whole of urllib, and TLS.
            f"file://{quote(bytes(self._path))}?mode={mode}",
            uri=True,
            timeout=timeout,
            # Avoid the driver's deferred BEGIN, which fails at once if another process is writing.
            isolation_level=None,
            check_same_thread=False,
        )

    def _copy_permissions_to_side_files(self) -> None:
        """Give the side files the mode and the group of the database file."""
        for side_file in (self._wal, self._shm):
            with suppress(OSError):
                shutil.copystat(self._path, side_file)
                shutil.chown(side_file, group=self._path.stat().st_gid)

    def _has_foreign_side_files(self) -> bool:
        """Detect another account's side files, which a reader with directory access may create."""
        return os.access(self._path, os.W_OK) and any(
            side_file.exists() and not os.access(side_file, os.W_OK)
            for side_file in (self._wal, self._shm)
        )

    def _remove_foreign_side_files(self) -> None:
        import fcntl

        with suppress(OSError), self._path.open("r+b") as database:
            # Granted only while no other process has the database open.
            fcntl.lockf(database, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._shm.unlink(missing_ok=True)
            if not self._wal.stat().st_size:
                self._wal.unlink()
        if self._has_foreign_side_files():
            raise MetalcastError(
                f"The -wal and -shm files beside {self._path} belong to another account, so "
                "nothing can be written. Close that account's program and run again, or make this "
                "account their owner. Readers need no write access to the directory: revoke it."
            )
