"""Applying all validation rules to a series, in order of precedence."""

from collections.abc import Callable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from math import log

from metalcast.arrays import to_dates
from metalcast.domain.calendars import Calendar, build_calendar
from metalcast.domain.catalog import Catalog, Series
from metalcast.domain.observations import Observation, ReasonCode, SourcePriority, ValidationResult
from metalcast.domain.prices import Prices
from metalcast.errors import MetalcastError
from metalcast.quality.close_quote_checks import ReferenceFixings, validate_late_prices
from metalcast.quality.date_shift_checks import hold_misdated_fixings
from metalcast.quality.frozen_prices import hold_frozen_prices, release_plausible_repeats
from metalcast.quality.import_conflicts import (
    build_conflict_evidence,
    hold_copied_prices,
    resolve_import_conflicts,
)
from metalcast.quality.input_suite import apply_input_suite
from metalcast.quality.outlier_checks import Candidate, detect_outliers
from metalcast.quality.reference_series import ReferenceSeries
from metalcast.quality.screening_rules import ScreeningInput, apply_screening_rules
from metalcast.quality.source_conflicts import resolve_source_conflicts, select_unconflicted


def list_prerequisites(catalog: Catalog, series_id: str) -> list[str]:
    """Return the ids of the series whose accepted prices the validation of `series_id` reads."""
    if served := catalog.find_served_series(series_id):
        is_quote = series_id != served.close
        return [served.against_id, *([served.close] if served.close and is_quote else [])]
    if catalog[series_id].role != "signal":
        return []
    dependents = catalog.list_dependents(series_id)
    return [dependent.id for dependent in dependents if dependent.against == series_id][:1]


def get_validation_order(catalog: Catalog) -> list[str]:
    """Return all series ids, sorted topologically by `list_prerequisites`."""
    try:
        graph = {series_id: list_prerequisites(catalog, series_id) for series_id in catalog.series}
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise MetalcastError(
            f"These series name one another as `close` or `against`: {', '.join(error.args[1])}. "
            "Correct that in metalcast.toml."
        ) from None


def validate_observations(
    catalog: Catalog, observations: Mapping[str, Sequence[Observation]]
) -> dict[str, list[ValidationResult]]:
    """Validate every series of `catalog` in memory, and return the results by series id."""
    checked = apply_input_suite(catalog, observations)
    results: dict[str, list[ValidationResult]] = {}
    validator = PriceValidator(
        catalog,
        lambda series_id: checked.get(series_id, []),
        lambda series_id: Prices.from_validation_results(results[series_id]),
    )
    for series_id in get_validation_order(catalog):
        results[series_id] = validator.validate_series(series_id)
    return results


class PriceValidator:
    """Validates one series at a time. Both callbacks take a series id.

    `get_observations` returns the output of `apply_input_suite`, in date order. `get_prices`
    returns the validated prices of a series that `list_prerequisites` names.
    """

    def __init__(
        self,
        catalog: Catalog,
        get_observations: Callable[[str], list[Observation]],
        get_prices: Callable[[str], Prices],
    ) -> None:
        self._catalog = catalog
        self._get_observations, self._get_prices = get_observations, get_prices

    def validate_series(self, series_id: str) -> list[ValidationResult]:
        """Return the results in date order, followed by those that lost a source conflict."""
        series, observations = self._catalog[series_id], self._get_observations(series_id)
        reference_ids = self._catalog.list_reference_ids(series_id)
        references = [self._build_reference(name, series) for name in reference_ids]
        evidence = []
        if any(observation.rank == SourcePriority.FILE for observation in observations):
            evidence = [
                build_conflict_evidence(r, self._get_observations(r.name)) for r in references
            ]
        preferences = resolve_import_conflicts(observations, evidence)
        selected, losers = resolve_source_conflicts(
            series_id, observations, references, preferences
        )
        results = [ValidationResult(observation) for observation in selected]
        candidates = self._screen_prices(series, results)
        if series.role == "input":
            for candidate in candidates:
                candidate.result.accept(candidate.day)
            return results + losers

        hold_copied_prices(candidates, evidence)
        candidates = [c for c in candidates if not c.result.needs_review]
        served = self._catalog.find_served_series(series_id)
        # Closes and quotes have their own rule for repeats.
        frozen_runs = hold_frozen_prices(candidates, [] if served else references, observations)
        detect_outliers([c for c in candidates if not c.result.needs_review], references)
        release_plausible_repeats(frozen_runs)
        prerequisites = [self._catalog[n] for n in list_prerequisites(self._catalog, series_id)]
        if served:
            fixing, closes = prerequisites[0], None
            if series_id != served.close:
                closes = (
                    self._get_accepted(prerequisites[1]) if served.close else Prices.create_empty()
                )
            fixings = ReferenceFixings(
                fixing, self._get_calendar(fixing), self._get_accepted(fixing), closes
            )
            validate_late_prices(candidates, series, fixings)
        elif prerequisites:
            hold_misdated_fixings(
                candidates, prerequisites[0].id, self._get_accepted(prerequisites[0])
            )
        return results + losers

    def _get_calendar(self, series: Series) -> Calendar:
        return build_calendar(self._catalog.calendars[series.calendar])

    def _get_accepted(self, series: Series) -> Prices:
        return (
            self._get_prices(series.id).filter_accepted()
            if series.enabled
            else Prices.create_empty()
        )

    def _build_reference(self, reference_id: str, validated: Series) -> ReferenceSeries:
        disruptions, reference = (
            self._catalog.get_disruptions(reference_id),
            self._catalog[reference_id],
        )
        usable = (
            o
            for o in select_unconflicted(self._get_observations(reference_id))
            if o.day not in disruptions and ReasonCode.OUTSIDE_RANGE not in o.violations
        )
        is_close = bool(self._catalog.find_served_series(reference_id))
        is_simultaneous = (
            not is_close
            and reference.fixing_time == validated.fixing_time
            and reference.timezone == validated.timezone
        )
        return ReferenceSeries(reference_id, usable, is_close, is_simultaneous)

    def _screen_prices(self, series: Series, results: list[ValidationResult]) -> list[Candidate]:
        """Apply the screening rules to `results`, and return the prices that pass all of them."""
        observations, calendar = [r.observation for r in results], self._get_calendar(series)
        dates = to_dates(observation.day for observation in observations)
        apply_screening_rules(
            ScreeningInput(self._catalog, series, calendar, observations, dates), results
        )
        session_numbers = calendar.get_session_numbers(dates).tolist()
        return [
            Candidate(
                result, o.day, 0 if series.role == "input" else log(o.price), session_number, index
            )
            for index, (result, o, session_number) in enumerate(
                zip(results, observations, session_numbers, strict=True)
            )
            if not result.reason_code
        ]
