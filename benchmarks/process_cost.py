"""The wall-clock time and peak memory of a process and all its descendants."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import psutil

_POLL_SECONDS = 0.01
_POLLS_PER_MEMORY_SAMPLE = 25


@dataclass
class ProcessCost:
    seconds: float = 0.0
    # Peak resident memory. The total counts shared libraries once per process: an overestimate.
    largest_process_gb: float = 0.0
    total_gb: float = 0.0


def measure_process(pid: int, is_running: Callable[[], bool]) -> ProcessCost:
    """Poll the process tree of `pid` until `is_running` returns False."""
    cost, root, start, poll_count = ProcessCost(), psutil.Process(pid), time.perf_counter(), 0
    while is_running():
        poll_count += 1
        if poll_count % _POLLS_PER_MEMORY_SAMPLE == 0:
            with suppress(psutil.Error):
                processes = (root, *root.children(recursive=True))
                sizes = [process.memory_info().rss / 1e9 for process in processes]
                cost.largest_process_gb = max(cost.largest_process_gb, *sizes)
                cost.total_gb = max(cost.total_gb, sum(sizes))
        time.sleep(_POLL_SECONDS)
    cost.seconds = time.perf_counter() - start
    return cost
