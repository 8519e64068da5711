"""Garbage collector, BLAS and worker settings for the pipeline's processes."""

import gc
import multiprocessing
import os
import sys
from contextlib import AbstractContextManager
from functools import lru_cache
from threading import Thread
from typing import Any


def raise_gc_threshold() -> None:
    """Collect rarely: by default, rescanning the libraries' objects takes a quarter of a run."""
    gc.set_threshold(1_000_000)


def limit_blas_threads() -> AbstractContextManager[object]:
    """Use one BLAS thread, which is faster for small matrices and makes sums reproducible."""
    limit: AbstractContextManager[object] = _find_thread_pools(len(sys.modules)).limit(limits=1)
    return limit


@lru_cache(maxsize=1)
def _find_thread_pools(_module_count: int) -> Any:
    """Cache the slow search by `_module_count`, because only an import can add a thread pool."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def get_worker_context() -> multiprocessing.context.BaseContext:
    """Fork where that is safe, so that a worker inherits the loaded modules."""
    # The built-in networks train in a subprocess, but a plug-in may have loaded TensorFlow here,
    # and it deadlocks in a fork.
    can_fork = sys.platform == "linux" and "tensorflow" not in sys.modules
    return multiprocessing.get_context("fork" if can_fork else "spawn")


def watch_parent() -> None:
    """Exit when the parent does, even if it is killed with SIGKILL."""

    def exit_after_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    Thread(target=exit_after_parent, daemon=True).start()
