"""One row of the speed benchmark: metalcast's cost against a baseline."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context


@dataclass(frozen=True)
class Comparison:
    workload: str
    cost: float
    # The alternative's cost or, for memory and disk, the limit.
    baseline_cost: float
    min_ratio: float | None
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.baseline_cost / self.cost

    @property
    def meets_target(self) -> bool | None:
        return None if self.min_ratio is None else self.ratio >= self.min_ratio


def run_in_new_process[Result](function: Callable[..., Result], *arguments: object) -> Result:
    """Call `function` in a spawned process, which inherits no compiled graph or thread setting."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
