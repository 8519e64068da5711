"""The progress-reporting interface of long-running operations."""

from collections.abc import Iterable
from typing import Protocol


class ProgressTracker(Protocol):
    def __call__[Item](
        self, items: Iterable[Item], label: str, total: int | None
    ) -> Iterable[Item]: ...


def skip_tracking[Item](items: Iterable[Item], label: str, total: int | None) -> Iterable[Item]:
    return items
