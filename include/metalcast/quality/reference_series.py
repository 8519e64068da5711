"""Other prices of the same metal, which confirm or contradict a log return."""

from bisect import bisect_right
from collections.abc import Iterable
from datetime import date
from math import log

from metalcast.domain.observations import Observation

_MAX_GAP_DAYS = 5
# A reference confirms a log return if the ratio of its own to that one is within these bounds.
_MIN_CONFIRMING_RATIO, _MAX_CONFIRMING_RATIO = 0.5, 3


class ReferenceSeries:
    """A related series. Its prices are not validated, so that no result depends on itself."""

    def __init__(
        self, name: str, observations: Iterable[Observation], is_close: bool, is_simultaneous: bool
    ) -> None:
        self.name = name
        # A close is taken at another hour, and usually comes from another source.
        self.is_close = is_close
        # Fixed at the same time as the validated series, as cash and 3-month are.
        self.is_simultaneous = is_simultaneous
        usable = [o for o in observations if o.price > 0 and o.decision != "reject"]
        self._days = [observation.day for observation in usable]
        self._prices = [observation.price for observation in usable]

    def get_price(self, day: date) -> float | None:
        index = self._find_index(day)
        return None if index is None else self._prices[index]

    def estimate_log_price(self, day: date) -> float | None:
        """Return its log price at the time of the fixing on `day`, which is between two closes."""
        if (index := self._find_index(day)) is None:
            return None
        if not self.is_close:
            return log(self._prices[index])
        if index == 0 or (day - self._days[index - 1]).days > _MAX_GAP_DAYS:
            return None
        return log(self._prices[index - 1] * self._prices[index]) / 2

    def _find_index(self, day: date) -> int | None:
        index = bisect_right(self._days, day) - 1
        return index if index >= 0 and self._days[index] == day else None

    def list_log_returns(self, start_date: date, end_date: date) -> list[float]:
        """Return the log returns to `end_date` from `start_date`, then from the session before it.

        The list is empty without a price on `end_date`, or if that price is a repeat: a repeat may
        come from a stuck source.
        """
        end, start = self._find_index(end_date), bisect_right(self._days, start_date) - 1
        if not end or self._prices[end] == self._prices[end - 1]:
            return []
        # An evening's return reaches the next day's fixing, so the previous close counts too.
        end_indices = [end]
        if self.is_close and (end_date - self._days[end - 1]).days <= _MAX_GAP_DAYS:
            end_indices.append(end - 1)
        return [
            log(self._prices[last] / self._prices[first])
            for first in (start, start - 1)
            if first >= 0 and (start_date - self._days[first]).days <= _MAX_GAP_DAYS
            for last in end_indices
        ]

    def is_return_confirmed(self, log_return: float, start_date: date, end_date: date) -> bool:
        return any(
            _MIN_CONFIRMING_RATIO <= reference_return / log_return <= _MAX_CONFIRMING_RATIO
            for reference_return in self.list_log_returns(start_date, end_date)
        )

    def measure_divergence(
        self, log_return: float, start_date: date, end_date: date
    ) -> float | None:
        """Return the signed excess of `log_return` over this series' returns; None without any."""
        returns = self.list_log_returns(start_date, end_date)[: None if self.is_close else 1]
        return log_return - min(max(log_return, min(returns)), max(returns)) if returns else None
