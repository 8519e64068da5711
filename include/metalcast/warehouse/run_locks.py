"""A lock per run, which the operating system or PostgreSQL releases when its process dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from sqlalchemy import func, select
from sqlalchemy.exc import SQLAlchemyError

from metalcast.arrays import compute_fingerprint
from metalcast.warehouse.connection import Warehouse, WarehouseError

_PING_INTERVAL_SECONDS = 0.5
# A running process has this long to lock again after PostgreSQL dropped its session.
RECONNECT_GRACE_SECONDS = 3
_lock_descriptors: set[int] = set()


def hold_run_lock(warehouse: Warehouse, run_id: str) -> AbstractContextManager[None]:
    if warehouse.is_postgresql:
        return _hold_advisory_lock(warehouse, _get_lock_key(run_id))
    return _hold_file_lock(_get_lock_path(warehouse, run_id))


def is_run_locked(warehouse: Warehouse, run_id: str) -> bool:
    """Probe with a shared lock, so that concurrent probes do not block each other."""
    if warehouse.is_postgresql:
        try_lock = func.pg_try_advisory_xact_lock_shared(_get_lock_key(run_id))
        with warehouse.begin_read() as connection:
            return not connection.scalar(select(try_lock))
    path = _get_lock_path(warehouse, run_id)
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            path.unlink()
    except BlockingIOError, PermissionError:
        return True
    except FileNotFoundError:
        pass
    return False


def _get_lock_key(run_id: str) -> int:
    """Return a positive bigint."""
    return int(compute_fingerprint(run_id)[:15], 16)


def _get_lock_path(warehouse: Warehouse, run_id: str) -> Path:
    """Return a path beside the database, since several homes may share that."""
    return Path(f"{Path(str(warehouse.url.database)).resolve()}-{compute_fingerprint(run_id)}.lock")


@contextmanager
def _hold_file_lock(path: Path) -> Iterator[None]:
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        _lock_descriptors.add(file.fileno())
        try:
            yield
        finally:
            _lock_descriptors.discard(file.fileno())
            path.unlink(missing_ok=True)


class _AdvisoryLock:
    """A session-level lock on a dedicated connection."""

    def __init__(self, warehouse: Warehouse, key: int) -> None:
        self._warehouse, self._key = warehouse, key
        self._acquire()

    def maintain_until(self, stop: Event) -> None:
        """Ping the session against idle timeouts, and lock again if it was dropped."""
        while not stop.wait(_PING_INTERVAL_SECONDS):
            try:
                self._connection.execute(select(1))
            except SQLAlchemyError:
                self._release()
                with suppress(WarehouseError, SQLAlchemyError):
                    self._acquire()
        self._release()

    def _acquire(self) -> None:
        self._descriptor = -1
        self._connection = self._warehouse.open_session()
        self._connection.execute(select(func.pg_advisory_lock(self._key)))
        self._descriptor = self._connection.connection.fileno()
        _lock_descriptors.add(self._descriptor)

    def _release(self) -> None:
        _lock_descriptors.discard(self._descriptor)
        with suppress(SQLAlchemyError):
            self._connection.close()


@contextmanager
def _hold_advisory_lock(warehouse: Warehouse, key: int) -> Iterator[None]:
    lock, stop = _AdvisoryLock(warehouse, key), Event()
    Thread(target=lock.maintain_until, args=(stop,), daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def _close_inherited_locks() -> None:
    """Close the locks in a forked worker, which may outlive a killed run."""
    with Path(os.devnull).open() as null:
        while _lock_descriptors:
            os.dup2(null.fileno(), _lock_descriptors.pop())


os.register_at_fork(after_in_child=_close_inherited_locks)
