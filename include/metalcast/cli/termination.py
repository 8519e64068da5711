"""Handling SIGTERM, SIGHUP and SIGINT at once, whatever the main thread is doing."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Thread

_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)
_STOP_WATCHER = 0
_handled_signals: list[signal.Signals] = []


class Terminated(BaseException):
    """Unwinds the main thread, which rolls back its transaction and releases the write lock."""


@contextmanager
def defer_termination() -> Iterator[None]:
    """Keep the signals pending during imports, until `handle_termination` unblocks them."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


@contextmanager
def handle_termination(callback: Callable[[signal.Signals], None]) -> Iterator[None]:
    """On a signal, stop the child processes, call `callback`, and exit with 128 plus its number.

    Python runs handlers only between the main thread's bytecodes, not during a call into
    TensorFlow or a database driver. So a thread that reads the wakeup descriptor does the work.
    """
    # A signal that is ignored, as SIGHUP is under `nohup`, stays ignored.
    _handled_signals[:] = [
        signal_number
        for signal_number in _SIGNALS
        if signal.getsignal(signal_number) != signal.SIG_IGN
    ]
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    watcher = Thread(target=_watch_signals, args=(reader, callback), daemon=True)
    watcher.start()
    previous_descriptor = signal.set_wakeup_fd(writer)
    previous_handlers = {
        signal_number: signal.signal(signal_number, _raise_terminated)
        for signal_number in _handled_signals
    }
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
        yield
    finally:
        os.write(writer, bytes([_STOP_WATCHER]))
        # After a signal this never returns: the watcher ends the process.
        watcher.join()
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
        signal.set_wakeup_fd(previous_descriptor)
        _handled_signals.clear()
        os.close(reader)
        os.close(writer)


def _raise_terminated(*_: object) -> None:
    # Raise only once, so that a second signal does not end the process before the alert is sent.
    for signal_number in _handled_signals:
        signal.signal(signal_number, lambda *_: None)
    raise Terminated


def _watch_signals(reader: int, callback: Callable[[signal.Signals], None]) -> None:
    while (number := os.read(reader, 1)[0]) != _STOP_WATCHER:
        if number in _handled_signals:
            try:
                _kill_children()
                callback(signal.Signals(number))
            finally:
                os._exit(128 + number)


def _kill_children() -> None:
    """A worker may hold the warehouse's write lock."""
    import multiprocessing

    for child in multiprocessing.active_children():
        with suppress(OSError, ValueError):
            child.kill()


def _reset_signals_in_child() -> None:
    """A signal sent to a forked worker must not reach the parent's watcher."""
    if _handled_signals:
        signal.set_wakeup_fd(-1)
    while _handled_signals:
        signal.signal(_handled_signals.pop(), signal.SIG_DFL)


os.register_at_fork(after_in_child=_reset_signals_in_child)
