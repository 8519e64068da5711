"""Sequential outlier detection: each price against the accepted ones and the reference series."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from math import expm1, log, sqrt
from statistics import median, median_low

from metalcast.domain.observations import ReasonCode, ValidationResult
from metalcast.quality.reference_series import ReferenceSeries

# A log return needs confirmation beyond both limits, per square root of a session. The second is
# in multiples of the median absolute log return.
_MIN_OUTLIER_THRESHOLD = 0.05
_OUTLIER_MEDIAN_MULTIPLE = 10
# Only an operator can confirm a larger log return: it indicates a wrong digit or another unit.
MAX_PLAUSIBLE_LOG_RETURN = log(2.1)
_PLAUSIBLE_DRIFT_PER_SQRT_SESSION = 0.04
# A reference contradicts a log return that diverges from it by more than both limits. The second
# is in multiples of the largest recent divergence, which grows as a squeeze builds up.
_MIN_DIVERGENCE_THRESHOLD = 0.04
_DIVERGENCE_MULTIPLE = 3
_MAX_UNCHECKED_LOG_RETURN = 0.02
_MAX_INITIAL_THRESHOLD = 0.15
# In accepted prices. The short window is also the number of initial prices.
_SHORT_WINDOW, _LONG_WINDOW = 5, 60
_MAX_REPEAT_COUNT = 5
_RARE_REPEAT_SHARE = 0.1

Divergences = dict[ReferenceSeries, float]


@dataclass(slots=True)
class Candidate:
    """A price that has passed the screening rules."""

    result: ValidationResult
    day: date
    log_price: float
    session_number: int
    # Among the selected observations, quarantined ones included.
    index: int


def detect_outliers(candidates: Sequence[Candidate], references: Sequence[ReferenceSeries]) -> None:
    """Accept or hold each candidate, using no price after the date from which it is known."""
    detector = _OutlierDetector(references)
    for candidate in candidates:
        detector.validate_price(candidate)
    detector.validate_initial_prices()


def compute_outlier_threshold(log_prices: Sequence[float]) -> float:
    """Return the largest one-session log return that needs no confirmation after `log_prices`."""
    returns = [abs(b - a) for a, b in pairwise(log_prices[-_LONG_WINDOW:])]
    return max(_MIN_OUTLIER_THRESHOLD, _OUTLIER_MEDIAN_MULTIPLE * median_low(returns or [0.0]))


class _OutlierDetector:
    def __init__(self, references: Sequence[ReferenceSeries]) -> None:
        self._references = references
        self._initial: list[Candidate] = []
        self._accepted: list[Candidate] = []
        # The previous price, if it is held and the next one can confirm it.
        self._unconfirmed: Candidate | None = None
        # While prices are held for diverging from references: the divergences of the first one.
        self._open_divergences: Divergences = {}

    def validate_price(self, candidate: Candidate) -> None:
        if not self._accepted:
            self._initial.append(candidate)
            if len(self._initial) == _SHORT_WINDOW:
                self.validate_initial_prices()
            return
        unconfirmed, self._unconfirmed = self._unconfirmed, None
        if unconfirmed and self._is_confirmed_by(unconfirmed, candidate):
            self._accept_price(unconfirmed, candidate.day)
        last, result = self._accepted[-1], candidate.result
        log_return = candidate.log_price - last.log_price
        is_small = 0 < abs(log_return) <= _MAX_UNCHECKED_LOG_RETURN
        if result.observation.decision or (is_small and not self._open_divergences):
            self._accept_price(candidate, candidate.day)
            return
        change = (
            f"{expm1(log_return):+.1%} from {last.result.observation.price:,.10g} on {last.day}"
        )
        if log_return == 0 and self._is_source_stuck():
            reason = f"the same price for over {_MAX_REPEAT_COUNT} sessions: a stuck source"
            result.quarantine(ReasonCode.STUCK_SOURCE, reason)
        elif log_return and (divergences := self._find_divergences(candidate)):
            self._unconfirmed, self._open_divergences = candidate, divergences
            names = " and ".join(reference.name for reference in divergences)
            result.quarantine(
                ReasonCode.REFERENCE_DIVERGENCE, f"{change}, a move that {names} did not make"
            )
        elif self._is_unconfirmed_jump(candidate):
            self._unconfirmed = candidate
            result.quarantine(
                ReasonCode.UNCONFIRMED_JUMP,
                f"{change}, and confirmed by neither a related series nor the next price",
            )
        else:
            self._accept_price(candidate, candidate.day)

    def validate_initial_prices(self) -> None:
        """Validate the first prices against their own median, since no price precedes them."""
        initial, self._initial = self._initial, []
        if not initial:
            return
        log_prices = [candidate.log_price for candidate in initial]
        session_count = max(1, initial[-1].session_number - initial[0].session_number)
        threshold = compute_outlier_threshold(log_prices if len(log_prices) > 3 else [])
        max_distance = min(_MAX_INITIAL_THRESHOLD, threshold) * sqrt(session_count)
        for candidate in initial:
            distance = candidate.log_price - median_low(log_prices)
            if candidate.result.observation.decision or abs(distance) <= max_distance:
                self._accept_price(candidate, initial[-1].day)
            else:
                candidate.result.quarantine(
                    ReasonCode.INITIAL_OUTLIER,
                    f"{expm1(distance):+.1%} from the other first prices",
                )

    def _accept_price(self, candidate: Candidate, known_from: date) -> None:
        candidate.result.accept(known_from)
        self._accepted.append(candidate)
        self._open_divergences = {}

    def _list_log_prices(self, window: int) -> list[float]:
        return [accepted.log_price for accepted in self._accepted[-window:]]

    def _measure_distance(self, candidate: Candidate) -> float:
        """Return the log distance from the last price or the recent median, whichever is nearer.

        The median keeps one wrong accepted price from blocking a correct one.
        """
        recent = self._list_log_prices(_SHORT_WINDOW)
        return min(abs(candidate.log_price - base) for base in (recent[-1], median(recent)))

    def _count_missing_sessions(self, candidate: Candidate) -> int:
        """Count the sessions without any price since the last accepted one.

        Only these widen a limit. Otherwise a wrong price would be accepted by persisting.
        """
        last = self._accepted[-1]
        return max(
            0, candidate.session_number - last.session_number - (candidate.index - last.index)
        )

    def _is_within_threshold(self, candidate: Candidate) -> bool:
        last = self._accepted[-1]
        if abs(candidate.log_price - last.log_price) <= _MIN_OUTLIER_THRESHOLD:
            return True
        threshold = compute_outlier_threshold(self._list_log_prices(_LONG_WINDOW))
        threshold *= sqrt(max(1, candidate.session_number - last.session_number))
        return self._measure_distance(candidate) <= threshold and self._is_plausible(candidate)

    def _is_plausible(self, candidate: Candidate) -> bool:
        drift = _PLAUSIBLE_DRIFT_PER_SQRT_SESSION * sqrt(self._count_missing_sessions(candidate))
        return self._measure_distance(candidate) <= MAX_PLAUSIBLE_LOG_RETURN + drift

    def _is_unconfirmed_jump(self, candidate: Candidate) -> bool:
        last = self._accepted[-1]
        return not self._is_within_threshold(candidate) and not (
            self._is_plausible(candidate)
            and any(
                reference.is_return_confirmed(
                    candidate.log_price - last.log_price, last.day, candidate.day
                )
                for reference in self._references
            )
        )

    def _find_divergences(self, candidate: Candidate) -> Divergences:
        """Return the references that contradict `candidate`, or nothing if too few of them do.

        All must do so, or a close if the log return is beyond the outlier threshold: a page with
        the wrong cash price often has the wrong 3-month price too.
        """
        last, earlier = self._accepted[-1], self._open_divergences
        log_return = candidate.log_price - last.log_price
        measured = {
            reference: gap
            for reference in self._references
            if (gap := reference.measure_divergence(log_return, last.day, candidate.day))
            is not None
        }
        if earlier and all(measured.get(r, gap) / gap > 0.5 for r, gap in earlier.items()):
            return earlier if measured.keys() & earlier.keys() else {}
        min_gap = _MIN_DIVERGENCE_THRESHOLD * sqrt(1 + self._count_missing_sessions(candidate))
        diverging = {
            reference: gap
            for reference, gap in measured.items()
            if abs(gap) > min_gap and abs(gap) > self._compute_divergence_threshold(reference)
        }
        has_one_sign = len({gap > 0 for gap in diverging.values()}) == 1
        if len(diverging) == len(measured) > 1 and has_one_sign:
            return diverging
        # Of two series that disagree, the error is attributed to the one that changed.
        diverging = {
            r: gap for r, gap in diverging.items() if log_return and 0.5 < gap / log_return < 2
        }
        has_close = any(reference.is_close for reference in diverging)
        is_close_sufficient = has_close and not self._is_within_threshold(candidate)
        return diverging if is_close_sufficient or len(diverging) == len(measured) else {}

    def _compute_divergence_threshold(self, reference: ReferenceSeries) -> float:
        gaps = [
            abs(reference.measure_divergence(b.log_price - a.log_price, a.day, b.day) or 0.0)
            for a, b in pairwise(self._accepted[-_LONG_WINDOW:])
        ]
        threshold = _DIVERGENCE_MULTIPLE * max(gaps, default=0.0)
        if not reference.is_close:
            return threshold
        # A volatile market can make a large move and reverse it between two closes.
        recent_returns = (abs(b - a) for a, b in pairwise(self._list_log_prices(_SHORT_WINDOW)))
        return max(threshold, _MIN_OUTLIER_THRESHOLD, *recent_returns)

    def _is_confirmed_by(self, unconfirmed: Candidate, successor: Candidate) -> bool:
        """Return whether `successor` is nearer to `unconfirmed` than to the last accepted price."""
        distance = abs(successor.log_price - unconfirmed.log_price)
        return (
            distance < abs(successor.log_price - self._accepted[-1].log_price)
            and distance <= MAX_PLAUSIBLE_LOG_RETURN
            and self._is_plausible(unconfirmed)
            and not self._find_divergences(successor)
        )

    def _is_source_stuck(self) -> bool:
        """Return whether the latest prices are identical, in a series that rarely repeats."""
        log_prices = self._list_log_prices(_LONG_WINDOW + _MAX_REPEAT_COUNT)
        history, latest = log_prices[:-_MAX_REPEAT_COUNT], log_prices[-_MAX_REPEAT_COUNT:]
        if len(history) < _LONG_WINDOW or len(set(latest)) > 1:
            return False
        return sum(a == b for a, b in pairwise(history)) < _RARE_REPEAT_SHARE * len(history)
