"""The faults that a run reports, classified as failures or warnings by the fault catalogue."""

from dataclasses import dataclass
from typing import NamedTuple

from metalcast.domain.faults import FaultKind


class RunFault(NamedTuple):
    kind: FaultKind
    message: str
    series_id: str | None = None
    # True if this run only warns of a kind that normally fails a run.
    is_tolerated: bool = False

    @property
    def is_failure(self) -> bool:
        return self.kind.spec.fails_run and not self.is_tolerated


@dataclass
class RunResult:
    """A run's faults. Any failure fails the run; warnings do not."""

    faults: list[RunFault]

    @property
    def failures(self) -> list[str]:
        """The distinct messages of the failures."""
        return list(dict.fromkeys(fault.message for fault in self.faults if fault.is_failure))

    @property
    def warnings(self) -> list[str]:
        """The distinct messages of the other faults, without those that `failures` has."""
        messages = dict.fromkeys(fault.message for fault in self.faults)
        return [message for message in messages if message not in self.failures]

    @property
    def failed_series(self) -> set[str]:
        return {fault.series_id for fault in self.faults if fault.is_failure and fault.series_id}
