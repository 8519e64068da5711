"""Detecting fixings that a source has repeated instead of updating.

Each run of identical prices is scored by the probability that it arose by chance, given the tick
size, the recent volatility and the returns of the reference series over the same sessions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import pairwise
from statistics import fmean, median

from metalcast.domain.observations import Observation, ReasonCode
from metalcast.quality.outlier_checks import Candidate
from metalcast.quality.reference_series import ReferenceSeries

# All limits were chosen on prices before July 2022. A repeat is accepted on its own date only above
# the first probability, and only if a simultaneous fixing has changed. Any other is held until the
# price changes, and then released if its whole run is above the second.
_MIN_PROBABILITY_TO_ACCEPT = 3e-3
_MIN_PROBABILITY_TO_RELEASE = 5e-6
_HISTORY_RUN_COUNT = 60
_MIN_HISTORY_RUN_COUNT = 10
# A series in which this share of prices is repeated is an assessment that changes infrequently.
_MAX_REPEATED_SHARE = 1 / 3
# Degrees of freedom of the errors. The spread between simultaneous fixings jumps in a squeeze.
_DEFAULT_DOF, _SPREAD_DOF = 30, 2
# A reference this many median errors away rules out chance. A row is a set of simultaneous fixings.
_MAX_ERROR, _MAX_ERROR_OF_REPEATED_ROW = 10, 2
_MAX_PROBABILITY_OF_REPEATED_ROW = 2e-3
_RECENT_ERROR_COUNT = 5
# A close is hours from the fixing, so one session's basis to it is too noisy an estimate.
_CLOSE_BASIS_WINDOW = 7
# As a share of the median absolute return.
_MIN_SPREAD_SCALE = 0.05


@dataclass(slots=True)
class PriceRun:
    """A price and the consecutive sessions on which the source repeated it."""

    first: Candidate
    repeats: list[Candidate] = field(default_factory=list)
    held: list[Candidate] = field(default_factory=list)
    # The date of the next different price, if that shows the repeats to be plausible.
    release_date: date | None = None


def hold_frozen_prices(
    candidates: Sequence[Candidate],
    references: Sequence[ReferenceSeries],
    observations: Sequence[Observation],
) -> list[PriceRun]:
    """Hold improbable repeats, using no price after each one's date, and return their runs.

    `observations` includes superseded prices, so that correcting one session of a frozen run
    does not make the next session look like a new price.
    """
    runs = list(_split_runs(candidates, observations)) if candidates and references else []
    for index, run in enumerate(runs):
        if not run.repeats:
            continue
        history = runs[max(0, index - _HISTORY_RUN_COUNT) : index + 1]
        if not _can_score(history, references):
            continue
        model, probability = _RepeatModel(history, references), 1.0
        for previous, repeat in pairwise([run.first, *run.repeats]):
            if repeat.log_price != run.first.log_price:
                probability = 0.0  # A corrected repeat proves that the source was frozen.
                continue
            probability *= model.estimate_probability(previous.day, repeat.day)
            is_plausible = (
                not run.held
                and probability >= _MIN_PROBABILITY_TO_ACCEPT
                and any(
                    reference.is_simultaneous
                    and _has_changed(reference, run.first.day, previous.day, repeat.day)
                    for reference in references
                )
            )
            if not is_plausible and not repeat.result.observation.decision:
                repeat.result.quarantine(
                    ReasonCode.FROZEN_FIXING, _describe_repeat(run.first, repeat, references)
                )
                run.held.append(repeat)
        if probability >= _MIN_PROBABILITY_TO_RELEASE and index + 1 < len(runs):
            run.release_date = runs[index + 1].first.day
    return [run for run in runs if run.held]


def release_plausible_repeats(runs: Sequence[PriceRun]) -> None:
    """Accept held repeats from their `release_date`, if the price that they repeat is accepted."""
    for run in runs:
        if run.release_date and (first_known_from := run.first.result.known_from):
            for repeat in run.held:
                repeat.result.accept(max(run.release_date, first_known_from))


def _split_runs(
    candidates: Sequence[Candidate], observations: Sequence[Observation]
) -> Iterator[PriceRun]:
    delivered = {observation[:2] for observation in observations}
    run = PriceRun(candidates[0])
    for previous, candidate in pairwise(candidates):
        if (
            candidate.session_number == previous.session_number
            and candidate.log_price == previous.log_price
        ):
            continue  # A copy on a holiday.
        if (candidate.day, run.first.result.observation.price) in delivered:
            run.repeats.append(candidate)
            continue
        yield run
        is_repeat = candidate.log_price == previous.log_price  # Of a corrected price.
        run = PriceRun(previous, [candidate]) if is_repeat else PriceRun(candidate)
    yield run


def _can_score(history: Sequence[PriceRun], references: Sequence[ReferenceSeries]) -> bool:
    *earlier_runs, run = history
    return (
        len(earlier_runs) >= _MIN_HISTORY_RUN_COUNT
        and sum(bool(earlier.repeats) for earlier in earlier_runs)
        < _MAX_REPEATED_SHARE * len(earlier_runs)
        and any(reference.get_price(run.first.day) for reference in references)
    )


def _has_changed(
    reference: ReferenceSeries, first_day: date, previous_day: date, day: date
) -> bool:
    """Compare with `first_day` too, since the price on `previous_day` may have been corrected."""
    earlier_prices = (reference.get_price(first_day), reference.get_price(previous_day))
    return reference.get_price(day) not in (None, *earlier_prices)


class _RepeatModel:
    """The distribution of a session's log price, fitted up to the last run of `history`."""

    def __init__(self, history: Sequence[PriceRun], references: Sequence[ReferenceSeries]) -> None:
        prices = [run.first for run in history]
        self._first = prices[-1]
        self._tick_size = _estimate_tick_size(prices) / self._first.result.observation.price
        self._return_scale = median(abs(b.log_price - a.log_price) for a, b in pairwise(prices))
        fits = {reference: _fit_basis(prices, reference) for reference in references}
        self._fits = {reference: fit for reference, fit in fits.items() if fit}

    def estimate_probability(self, previous_day: date, day: date) -> float:
        """Return the probability that the price on `day` equals that on `previous_day`."""
        estimates: list[tuple[float, float, int]] = []
        spread_probability, is_repeated_row = 1.0, False
        for reference, (basis, scale) in self._fits.items():
            if (log_price := reference.estimate_log_price(day)) is None:
                continue
            if _has_changed(reference, self._first.day, previous_day, day):
                dof = _SPREAD_DOF if reference.is_simultaneous else _DEFAULT_DOF
                estimates.append((scale, self._first.log_price - log_price - basis, dof))
            elif not reference.is_close:
                # It may be frozen too. If it is not, the spread has also repeated by chance.
                spread_scale = max(scale, _MIN_SPREAD_SCALE * self._return_scale)
                spread_probability *= self._compute_tick_probability(spread_scale, 0, _SPREAD_DOF)
                is_repeated_row |= reference.is_simultaneous
        scale, error, dof = min(estimates, default=(self._return_scale, 0.0, _DEFAULT_DOF))
        max_error = _MAX_ERROR_OF_REPEATED_ROW if is_repeated_row else _MAX_ERROR
        if abs(error) > max_error * max(scale, self._tick_size):
            return 0.0
        probability = spread_probability * self._compute_tick_probability(scale, error, dof)
        return min(probability, _MAX_PROBABILITY_OF_REPEATED_ROW if is_repeated_row else 1.0)

    def _compute_tick_probability(self, scale: float, error: float, dof: int) -> float:
        """Return the mass of one tick at `error`, for Student's t with `dof` degrees of freedom.

        `scale` is the median absolute error.
        """
        scale = max(scale, self._tick_size / 2)
        kernel: float = (1 + (0.75 * error / scale) ** 2 / dof) ** (-(dof + 1) / 2)
        return self._tick_size / (2 * scale) * kernel


def _fit_basis(
    prices: Sequence[Candidate], reference: ReferenceSeries
) -> tuple[float, float] | None:
    """Return the current log basis of `prices` to `reference`, and its median absolute error."""
    bases = [
        price.log_price - log_price
        for price in prices
        if (log_price := reference.estimate_log_price(price.day)) is not None
    ]
    if len(bases) < _MIN_HISTORY_RUN_COUNT:
        return None
    window = _CLOSE_BASIS_WINDOW if reference.is_close else 1
    estimates = [median(bases[end - window : end]) for end in range(window, len(bases) + 1)]
    errors = [abs(a - b) for a, b in zip(bases[window:], estimates, strict=False)]
    # The median lags a sudden rise in volatility.
    return estimates[-1], max(median(errors), fmean(errors[-_RECENT_ERROR_COUNT:]) / 2)


def _estimate_tick_size(candidates: Sequence[Candidate]) -> float:
    """Return the smallest difference between the sizes of two price changes."""
    prices = [candidate.result.observation.price for candidate in candidates]
    sizes = sorted({0.0, *(abs(after - before) for before, after in pairwise(prices))})
    rounding_error = prices[-1] * 1e-12
    return min((b - a for a, b in pairwise(sizes) if b - a > rounding_error), default=sizes[-1])


def _describe_repeat(
    first: Candidate, repeat: Candidate, references: Sequence[ReferenceSeries]
) -> str:
    changes = [
        f"{reference.name} moved {after / before - 1:+.1%}"
        for reference in references
        if (before := reference.get_price(first.day))
        and (after := reference.get_price(repeat.day))
        and after != before
    ]
    evidence = f", while {' and '.join(changes)}" if changes else ""
    return f"unchanged since {first.day}{evidence}: the source may be frozen"
