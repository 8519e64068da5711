"""Run one stage for many arguments in a process pool, without Airflow."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial

from metalcast.home import open_home
from metalcast.monitoring.run_result import RunFault
from metalcast.pipeline.context import RunContext
from metalcast.pipeline.request import RunRequest
from metalcast.process_tuning import get_worker_context, raise_gc_threshold, watch_parent
from metalcast.settings import Settings

log = logging.getLogger(__name__)

# Bounds the parent's memory when the workers produce results faster than it consumes them.
_MAX_QUEUED_RESULTS = 8
# A stage's return value, and the faults that it added to the worker's context.
type _WorkerResult[Result] = tuple[Result, list[RunFault]]
_worker_run: RunContext


@contextmanager
def map_stage[Result](
    run: RunContext,
    stage: Callable[..., Result],
    arguments: Sequence[tuple[object, ...]],
    worker_count: int,
) -> Iterator[Iterator[Result]]:
    """Yield an iterator over `stage(run, *item)` for each item of `arguments`, in order.

    Workers start on entry, and their faults are added to `run`. If one is killed,
    the iterator ends early. With a `worker_count` of 0, each call runs lazily in this process.
    """
    if not worker_count:
        yield (stage(run, *item) for item in arguments)
        return
    pool = _create_pool(run, min(worker_count, len(arguments)))
    try:
        call, buffer_size = partial(_call_stage, stage), worker_count + _MAX_QUEUED_RESULTS
        yield _collect_results(run, pool.map(call, arguments, buffersize=buffer_size))
    finally:
        pool.shutdown(cancel_futures=True)
        run.home.warehouse.enable_wal()


def _create_pool(run: RunContext, worker_count: int) -> ProcessPoolExecutor:
    """Prefer forks, which inherit the loaded modules and the plans of `run`."""
    global _worker_run
    if (context := get_worker_context()).get_start_method() == "fork":
        _worker_run = run
        run.home.warehouse.disconnect()
        return ProcessPoolExecutor(worker_count, context, watch_parent)
    log_level = logging.getLogger("metalcast").getEffectiveLevel()
    return ProcessPoolExecutor(
        worker_count,
        context,
        _initialize_spawned_worker,
        (run.home.settings, run.request, log_level),
    )


def _collect_results[Result](
    run: RunContext, worker_results: Iterator[_WorkerResult[Result]]
) -> Iterator[Result]:
    try:
        for result, faults in worker_results:
            run.faults += faults
            yield result
    except BrokenProcessPool:
        log.warning("A worker was killed. If memory ran out, lower operation.workers.")


def _call_stage[Result](
    stage: Callable[..., Result], arguments: tuple[object, ...]
) -> _WorkerResult[Result]:
    _worker_run.faults = []
    with _worker_run.home.warehouse.reuse_connections():
        return stage(_worker_run, *arguments), _worker_run.faults


def _initialize_spawned_worker(settings: Settings, request: RunRequest, log_level: int) -> None:
    global _worker_run
    raise_gc_threshold()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("metalcast").setLevel(log_level)
    watch_parent()
    _worker_run = RunContext(open_home(settings), request)
