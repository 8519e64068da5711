"""Rules that quarantine a price before its log return is examined.

Each rule returns the reason for every index that it matches. An operator's decision exempts a
price from the calendar rules, but not from a disruption or the input suite.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from metalcast.arrays import Dates
from metalcast.domain.calendars import Calendar
from metalcast.domain.catalog import Catalog, Series
from metalcast.domain.observations import Observation, ReasonCode, ValidationResult
from metalcast.quality.date_shift_checks import detect_shifted_weeks
from metalcast.quality.price_ranges import describe_range_distance
from metalcast.quality.source_conflicts import REJECTION_REASON

ReasonsByIndex = dict[int, str]


class ScreeningInput(NamedTuple):
    catalog: Catalog
    series: Series
    calendar: Calendar
    # The selected observations in date order, and their dates.
    observations: Sequence[Observation]
    dates: Dates

    def list_violations(self, code: ReasonCode) -> list[int]:
        return [index for index, o in enumerate(self.observations) if code in o.violations]

    def list_undecided(self, mask: ArrayLike) -> list[int]:
        """Return the indices at which `mask` is set and no operator has decided."""
        return [i for i in np.flatnonzero(mask).tolist() if not self.observations[i].decision]


def apply_screening_rules(data: ScreeningInput, results: Sequence[ValidationResult]) -> None:
    """Quarantine `results`, aligned with `data.observations`, by the first matching rule."""
    for code, find_matches in _RULES.items():
        for index, reason in find_matches(data).items():
            if not results[index].reason_code:
                results[index].quarantine(code, reason)


def _find_disrupted_prices(data: ScreeningInput) -> ReasonsByIndex:
    disruptions = data.catalog.get_disruptions(data.series.id)
    reason = "declared market disruption"
    return {index: reason for index, o in enumerate(data.observations) if o.day in disruptions}


def _find_rejected_prices(data: ScreeningInput) -> ReasonsByIndex:
    return {i: REJECTION_REASON for i, o in enumerate(data.observations) if o.decision == "reject"}


def _find_invalid_prices(data: ScreeningInput) -> ReasonsByIndex:
    return dict.fromkeys(
        data.list_violations(ReasonCode.INVALID_PRICE), "not a finite price above zero"
    )


def _find_duplicate_dates(data: ScreeningInput) -> ReasonsByIndex:
    return dict.fromkeys(
        data.list_violations(ReasonCode.DUPLICATE_DATE), "one of several prices given for this date"
    )


def _find_shifted_weeks(data: ScreeningInput) -> ReasonsByIndex:
    reasons = detect_shifted_weeks(data.dates, data.calendar)
    return {index: reasons[index] for index in data.list_undecided(reasons)}


def _find_closed_day_copies(data: ScreeningInput) -> ReasonsByIndex:
    if data.series.role == "input":
        return {}
    # A signal is never an origin or a target, so its copies over a holiday are harmless.
    is_forecast = data.series.role == "forecast"
    is_open = data.calendar.is_session if is_forecast else data.calendar.is_trading_weekday
    return {
        index: "copies the price before, on a day the market was closed"
        for index in data.list_undecided(~is_open(data.dates))
        if index and data.observations[index].price == data.observations[index - 1].price
    }


def _find_late_prices_outside_week(data: ScreeningInput) -> ReasonsByIndex:
    is_late_price = bool(data.catalog.find_served_series(data.series.id))
    indices = data.list_undecided(is_late_price & ~data.calendar.is_trading_weekday(data.dates))
    return dict.fromkeys(indices, "dated outside its market's week")


def _find_prices_outside_range(data: ScreeningInput) -> ReasonsByIndex:
    indices = data.list_violations(ReasonCode.OUTSIDE_RANGE)
    return {index: describe_range_distance(data.observations[index]) for index in indices}


# In order of precedence.
_RULES: dict[ReasonCode, Callable[[ScreeningInput], ReasonsByIndex]] = {
    ReasonCode.DISRUPTION: _find_disrupted_prices,
    ReasonCode.REJECTED: _find_rejected_prices,
    ReasonCode.INVALID_PRICE: _find_invalid_prices,
    ReasonCode.DUPLICATE_DATE: _find_duplicate_dates,
    ReasonCode.SHIFTED_WEEK: _find_shifted_weeks,
    ReasonCode.CLOSED_DAY_COPY: _find_closed_day_copies,
    ReasonCode.OUTSIDE_TRADING_WEEK: _find_late_prices_outside_week,
    ReasonCode.OUTSIDE_RANGE: _find_prices_outside_range,
}
