"""Selecting one of a date's prices where deliveries disagree."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from itertools import groupby, pairwise
from math import inf, log
from operator import attrgetter
from statistics import median
from typing import NamedTuple

from metalcast.domain.observations import Observation, ReasonCode, SourcePriority, ValidationResult
from metalcast.quality.reference_series import ReferenceSeries

PRIORITY_REASON = "which outranks it"
REJECTION_REASON = "rejected by an operator"
# Relative. Enough for a vendor's rounding, and well under the spread between cash and 3-month.
PRICE_TOLERANCE = 2e-4
MAX_UNVERIFIED_CORRECTIONS = 4
# Closer prices than this agree, unless a run of them is in conflict: see `import_conflicts`.
CONFLICT_TOLERANCE = 0.01
# Beyond this log distance from the estimate, a price loses to one that is twice as near.
_MAX_ESTIMATE_DISTANCE = 0.02
_ESTIMATE_WINDOW = 3


class Preference(NamedTuple):
    """The outcome on one date of a conflict that was resolved over a run of dates."""

    winner: Observation
    loser: Observation
    # Why `loser` is held; None if it is superseded without review.
    reason: str | None


def is_same_price(first: float, second: float) -> bool:
    return abs(first - second) <= PRICE_TOLERANCE * abs(first)


def is_partial_rejection(observation: Observation) -> bool:
    """Return whether it rejects only its own price, and leaves the date's other prices active."""
    return observation.decision == "reject" and observation.is_vouched


def group_by_date(observations: Iterable[Observation]) -> list[list[Observation]]:
    """Split `observations`, which are in date order, into one list per date."""
    return [list(group) for _, group in groupby(observations, attrgetter("day"))]


def select_unconflicted(observations: Iterable[Observation]) -> list[Observation]:
    """Return the top-priority price of each date that has a decision or has no conflict."""
    selected = []
    for group in group_by_date(observations):
        first, *others = _list_active_prices(group)
        if first.decision or not any(_is_conflict(first, other) for other in others):
            selected.append(first)
    return selected


def resolve_source_conflicts(
    series_id: str,
    observations: Iterable[Observation],
    references: Sequence[ReferenceSeries],
    preferences: Mapping[date, Preference],
) -> tuple[list[Observation], list[ValidationResult]]:
    """Return the selected observations, and the quarantined results of those that lost.

    A date has several selected observations only if the winning delivery has several.
    """
    selected: list[Observation] = []
    losers: list[ValidationResult] = []
    for previous_group, group in pairwise([[], *group_by_date(observations)]):
        if len(group) == 1:
            selected += group
            continue
        first, *others = active = _list_active_prices(group)
        conflicting = [o for o in others if o.batch != first.batch and _is_conflict(first, o)]
        preference = preferences.get(first.day)
        if preference and not first.decision and set(preference[:2]) <= set(active):
            winner, loser, reason = preference
        else:
            # A superseded repeat of the previous date's price came from a frozen source.
            repeated = {o.price for o in previous_group}
            eligible = [o for o in conflicting if o.batch > first.batch or o.price not in repeated]
            winner = _select_likeliest(first, eligible, selected, references) if eligible else first
            loser = first
            reason = None if winner is first else "which fits the prices around it better"
        if not reason and (later := [o for o in conflicting if o.batch > first.batch]):
            loser, reason = max(later, key=attrgetter("batch")), PRIORITY_REASON
        winners = [o for o in active if o.batch == winner.batch]
        if len(winners) == 1:
            # Any duplicates from its delivery have been rejected or are outside their range.
            winners = [winner._replace(violations=winner.violations - {ReasonCode.DUPLICATE_DATE})]
        selected += winners
        if reason:
            losers.append(_hold_loser(series_id, loser, winner, reason))
        losers += [
            ValidationResult(o, reason_code=ReasonCode.REJECTED, reason=REJECTION_REASON)
            for o in filter(is_partial_rejection, group)
            if all(o.price != other.price for other in active)
        ]
    return selected, losers


def _list_active_prices(group: list[Observation]) -> list[Observation]:
    """Return those of one date's prices that can be selected, by descending rank and batch."""
    if len(group) == 1:
        return group
    remaining = _drop_rejected_prices(group)
    # A price outside its own range does not compete with one that is inside.
    consistent = [o for o in remaining if ReasonCode.OUTSIDE_RANGE not in o.violations]
    ordered = sorted(consistent or remaining, key=attrgetter("rank", "batch"), reverse=True)
    first = ordered[0]
    if first.decision == "reject":
        # A rejection applies to one price, and does not block a later correction by the source.
        delivered = [o for o in ordered if o.rank < SourcePriority.OPERATOR]
        corrections = [
            o
            for o in delivered
            if o.batch > first.batch
            and o.price != first.price
            and (o is delivered[0] or _is_conflict(o, first))
        ]
        return corrections or [first]
    if first.decision or first.is_vouched:
        return [o for o in ordered if o.batch >= first.batch]
    return ordered


def _drop_rejected_prices(group: list[Observation]) -> list[Observation]:
    """Apply the partial rejections. If no price remains, return the rejections themselves."""
    rejections = list(filter(is_partial_rejection, group))
    remaining = [
        o for o in group if not any(o.price == r.price and o.batch <= r.batch for r in rejections)
    ]
    return remaining or rejections


def _is_conflict(first: Observation, second: Observation) -> bool:
    return abs(first.price - second.price) > CONFLICT_TOLERANCE * abs(first.price)


def _select_likeliest(
    default: Observation,
    alternatives: list[Observation],
    history: list[Observation],
    references: Sequence[ReferenceSeries],
) -> Observation:
    """Return `default`, unless one of `alternatives` is much nearer to the estimated price."""
    estimate = _estimate_log_price(default.day, history, references)
    if default.decision or default.is_vouched or estimate is None:
        return default

    def measure_distance(observation: Observation) -> float:
        return abs(log(observation.price) - estimate) if observation.price > 0 else inf

    nearest = min(alternatives, key=measure_distance)
    max_distance = max(_MAX_ESTIMATE_DISTANCE, 2 * measure_distance(nearest))
    return nearest if measure_distance(default) > max_distance else default


def _estimate_log_price(
    day: date, history: list[Observation], references: Sequence[ReferenceSeries]
) -> float | None:
    """Return the median of the last log prices, each plus a reference's log return to `day`."""
    estimates = []
    for earlier in history[-_ESTIMATE_WINDOW:]:
        if earlier.price > 0 and earlier.decision != "reject":
            reference_returns = [
                (reference.is_close, returns[0])
                for reference in references
                if (returns := reference.list_log_returns(earlier.day, day))
            ]
            # Another fixing sorts first, since it measures the return more exactly than a close.
            estimates.append(log(earlier.price) + min(reference_returns, default=(False, 0.0))[1])
    return median(estimates) if estimates else None


def _hold_loser(
    series_id: str, loser: Observation, winner: Observation, cause: str
) -> ValidationResult:
    reason = (
        f"from {loser.source} (batch {loser.batch}), against {winner.price:,.10g} from "
        f"{winner.source} (batch {winner.batch}), {cause}"
    )
    if loser.rank == SourcePriority.FILE:
        command = f"metalcast prices undo {series_id} --batch {loser.batch}"
        reason += f"; `{command}` withdraws that whole delivery"
    return ValidationResult(
        loser, reason_code=ReasonCode.SOURCE_CONFLICT, reason=reason, needs_review=True
    )
