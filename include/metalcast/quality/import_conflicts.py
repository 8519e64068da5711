"""Choosing between a file and an earlier or lower-ranked source, a run of dates at a time.

A wrong column can be within 1% of the right one on every date, so only the run shows the error.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby, pairwise
from math import log, log1p
from operator import attrgetter, itemgetter
from statistics import median
from typing import NamedTuple

from metalcast.domain.observations import Observation, ReasonCode, SourcePriority
from metalcast.quality.outlier_checks import Candidate
from metalcast.quality.reference_series import ReferenceSeries
from metalcast.quality.source_conflicts import (
    MAX_UNVERIFIED_CORRECTIONS,
    PRIORITY_REASON,
    Preference,
    group_by_date,
    is_same_price,
)

# A run continues over this many dates on which both sources agree by chance.
_MAX_RUN_GAP = 2
# A run whose median difference is smaller is rounding.
_MIN_RELATIVE_DIFFERENCE = 1e-3
# Log-likelihood ratios against a reference series, chosen on prices before July 2022.
_WEAK_EVIDENCE, _STRONG_EVIDENCE = 1.5, 3.0
_MIN_BASIS_SCALE = 1.2e-3
_HISTORY_DATE_COUNT = 60
_MIN_FILE_REVISION_DATE_COUNT = 3
# Real cash and 3-month prices have been equal for at most three sessions in a row.
_MIN_COPIED_SESSION_COUNT = 5


class Conflict(NamedTuple):
    imported: Observation
    # The newest price from a feed or, without one, from an earlier file.
    other: Observation


@dataclass(frozen=True)
class ConflictEvidence:
    """A related series, as evidence that does not depend on the outcome of its own conflicts."""

    # Only the dates on which all deliveries agree.
    agreed: ReferenceSeries
    # Per date, the newest price of the lowest rank.
    delivered: dict[date, Observation]

    def has_price(self, observation: Observation) -> bool:
        delivered = self.delivered.get(observation.day)
        return delivered is not None and is_same_price(delivered.price, observation.price)


def build_conflict_evidence(
    reference: ReferenceSeries, observations: Sequence[Observation]
) -> ConflictEvidence:
    groups = group_by_date(observations)
    agreed = (
        group[-1]
        for group in groups
        if len(group) == 1 or all(is_same_price(group[-1].price, other.price) for other in group)
    )
    return ConflictEvidence(
        ReferenceSeries(reference.name, agreed, reference.is_close, reference.is_simultaneous),
        {group[0].day: _find_lowest_ranked(group) for group in groups},
    )


def resolve_import_conflicts(
    observations: Sequence[Observation], references: Sequence[ConflictEvidence]
) -> dict[date, Preference]:
    """Return the preferred price for each date whose run of conflicts has a clear outcome.

    Decisions are ignored, so that deciding some dates of a run does not change the others.
    """
    if not any(a.day == b.day for a, b in pairwise(observations)):
        return {}
    groups = group_by_date(
        o for o in observations if o.rank < SourcePriority.OPERATOR and o.price > 0
    )
    selected = [max(group, key=attrgetter("rank", "batch")) for group in groups]
    conflicts = {
        index: conflict
        for index, group in enumerate(groups)
        if len(group) > 1 and (conflict := _find_conflict(selected[index], group))
    }
    preferences = {}
    for indices in _split_runs(list(conflicts)):
        run, first, end = [conflicts[index] for index in indices], indices[0], indices[-1] + 1
        history = selected[max(0, first - _HISTORY_DATE_COUNT) : first]
        imported_path = [*history[-1:], *selected[first : end + 1]]
        if not (outcome := _resolve_run(run, imported_path, history, references)):
            continue
        for index, (imported, other) in zip(indices, run, strict=True):
            winner, loser = (imported, other) if outcome.import_wins else (other, imported)
            preferences[imported.day] = Preference(winner, loser, outcome.reason)
            selected[index] = winner
    return preferences


def hold_copied_prices(
    candidates: Sequence[Candidate], references: Sequence[ConflictEvidence]
) -> None:
    """Hold runs of imported prices that equal a feed's prices of a related series."""
    for reference in references:
        feed_prices = {o[:2] for o in reference.delivered.values() if o.rank == SourcePriority.FEED}
        are_copies = [candidate.result.observation[:2] in feed_prices for candidate in candidates]
        for is_copy, group in groupby(zip(are_copies, candidates, strict=True), itemgetter(0)):
            results = [candidate.result for _, candidate in group]
            if not is_copy or len(results) < _MIN_COPIED_SESSION_COUNT:
                continue
            for result in results:
                if (
                    result.observation.rank == SourcePriority.FILE
                    and not result.observation.is_vouched
                ):
                    result.quarantine(
                        ReasonCode.COPIED_SERIES,
                        f"equal to {reference.agreed.name} for {len(results)} sessions: "
                        "the file may have the wrong column",
                    )


class _Outcome(NamedTuple):
    import_wins: bool
    # Why the losing prices are held; None if they are superseded without review.
    reason: str | None


def _find_lowest_ranked(observations: Sequence[Observation]) -> Observation:
    if len(observations) == 1:
        return observations[0]
    return max(observations, key=lambda o: (-o.rank, o.batch))


def _find_conflict(selected: Observation, group: Sequence[Observation]) -> Conflict | None:
    others = [o for o in group if o.batch != selected.batch]
    if selected.rank != SourcePriority.FILE or selected.is_vouched or not others:
        return None
    other = _find_lowest_ranked(others)
    return None if is_same_price(selected.price, other.price) else Conflict(selected, other)


def _split_runs(indices: list[int]) -> Iterator[list[int]]:
    starts = [
        i for i in range(len(indices)) if not i or indices[i] - indices[i - 1] > _MAX_RUN_GAP + 1
    ]
    for start, end in pairwise([*starts, len(indices)]):
        yield indices[start:end]


def _resolve_run(
    run: Sequence[Conflict],
    imported_path: Sequence[Observation],
    history: Sequence[Observation],
    references: Sequence[ConflictEvidence],
) -> _Outcome | None:
    """`imported_path` has the imported prices of `run`, with one neighbour on each side."""
    is_against_feed = any(conflict.other.rank == SourcePriority.FEED for conflict in run)
    if not is_against_feed and len(run) < _MIN_FILE_REVISION_DATE_COUNT:
        return None
    others = {conflict.other.day: conflict.other for conflict in run}
    other_path = [others.get(observation.day, observation) for observation in imported_path]
    ratios = {
        reference.agreed.name: _compare_paths(imported_path, other_path, history, reference.agreed)
        for reference in references
    }
    support, opposition = max(ratios.values(), default=0), -min(ratios.values(), default=0)

    imported_prices, other_prices = zip(*run, strict=True)
    # One price may equal a related series' by chance.
    if (name := _find_copied_series(imported_prices, references)) and (run[1:] or ratios[name] < 0):
        return _Outcome(False, f"as the file's prices are those of {name}")
    if run[1:] and _find_copied_series(other_prices, references):
        return _Outcome(True, None)
    if _is_frozen(other_path, run) and not _is_frozen(imported_path, run):
        return _Outcome(True, None)
    if median(abs(log(a.price / b.price)) for a, b in run) < _MIN_RELATIVE_DIFFERENCE:
        return None

    # A few dates are presumed to be a correction, and a longer run a wrong file.
    needs_support = is_against_feed and len(run) > MAX_UNVERIFIED_CORRECTIONS
    is_opposed = opposition >= (_WEAK_EVIDENCE if run[1:] else _STRONG_EVIDENCE)
    if support >= _WEAK_EVIDENCE and not (needs_support and opposition > support):
        is_doubtful = is_opposed or (needs_support and support < _STRONG_EVIDENCE)
        return _Outcome(True, PRIORITY_REASON if is_doubtful else None)
    if is_opposed:
        return _Outcome(False, f"which fits {min(ratios, key=ratios.__getitem__)} better")
    if needs_support:
        return _Outcome(False, f"as no related series supports the file on these {len(run)} dates")
    return _Outcome(True, PRIORITY_REASON) if run[1:] and opposition > support else None


def _find_copied_series(
    observations: Sequence[Observation], references: Sequence[ConflictEvidence]
) -> str | None:
    for reference in references:
        if sum(map(reference.has_price, observations)) > len(observations) / 2:
            return reference.agreed.name
    return None


def _is_frozen(path: Sequence[Observation], run: Sequence[Conflict]) -> bool:
    """Return whether `path` repeats its previous price on most dates of `run`."""
    days = {conflict.imported.day for conflict in run}
    return sum(b.day in days and a.price == b.price for a, b in pairwise(path)) > len(run) / 2


def _compare_paths(
    imported_path: Sequence[Observation],
    other_path: Sequence[Observation],
    history: Sequence[Observation],
    reference: ReferenceSeries,
) -> float:
    """Return the log-likelihood ratio of the basis changes, positive in favour of the import."""
    scale = max(_MIN_BASIS_SCALE, median(_compute_basis_changes(history, reference) or [0.0]))
    imported_cost, other_cost = (
        sum(log1p(change / scale) for change in _compute_basis_changes(path, reference))
        for path in (imported_path, other_path)
    )
    return other_cost - imported_cost


def _compute_basis_changes(path: Sequence[Observation], reference: ReferenceSeries) -> list[float]:
    bases = [
        log(observation.price) - log_price
        for observation in path
        if (log_price := reference.estimate_log_price(observation.day)) is not None
    ]
    return [abs(after - before) for before, after in pairwise(bases)]
