"""A timeout for warehouse calls on the alert path."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread

# `close_failed_run` makes at most four such calls, and Airflow kills its callback after 50 s.
WAREHOUSE_TIMEOUT_SECONDS = 5


def call_with_timeout[Result](function: Callable[[], Result]) -> Result:
    """Return `function()`, or raise `TimeoutError` after `WAREHOUSE_TIMEOUT_SECONDS`.

    The drivers' timeouts do not cover name resolution or a server that stops responding. So the
    call runs in a daemon thread, where a transaction commits late or rolls back at process exit.
    """
    future: Future[Result] = Future()

    def resolve_future() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    Thread(target=resolve_future, daemon=True).start()
    return future.result(WAREHOUSE_TIMEOUT_SECONDS)
