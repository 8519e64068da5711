"""Which sessions traded, according to the evidence at a cutoff.

A session is *unknown* if it traded but has no accepted price: its price is missing, held or
rejected. Every average is built on `list_traded_sessions`, so all interfaces agree on this.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

import numpy as np

from metalcast.arrays import DAY, Dates, Floats, is_member, to_dates
from metalcast.domain.calendars import Calendar
from metalcast.domain.catalog import Series
from metalcast.domain.editions import Edition
from metalcast.domain.prices import Prices, QuarantinedPrices
from metalcast.forecasting.signals import Market, Signal, SignalRole

# The longest gap that can be a closure without notice, or a row that a feed skipped.
_MAX_SHORT_GAP_SESSIONS = 2
# A gap counts as a closure only after this many later prices, because feeds backfill.
_MIN_PRICES_AFTER_CLOSURE = 5
# A close series that is silent for longer has an outage, which is no evidence of a closure.
_MAX_CLOSE_GAP = 7 * DAY


@dataclass(frozen=True)
class RelatedSeries:
    """A related series, without the prices that only repeat the previous one."""

    dates: Dates
    values: Floats
    # `dates`, and the dates of its held prices.
    traded_dates: Dates
    is_close: bool
    has_same_calendar: bool


@dataclass(frozen=True)
class SessionEvidence:
    """The data that shows which sessions traded. `VintageKeys` must cover all of it."""

    prices: Prices
    # Only on dates without an accepted price.
    quarantined: QuarantinedPrices
    references: list[RelatedSeries]


def collect_evidence(
    market: Market, cutoff: np.datetime64 | None = None, held_until: np.datetime64 | None = None
) -> SessionEvidence:
    """Return what was known on the evening of `cutoff`, or all that is known without it.

    `held_until` extends the quarantined prices of `market.series` to a later date.
    """
    prices = market.prices if cutoff is None else market.prices.filter_known_on(cutoff)
    rows = (prices if held_until is None else market.prices.filter_known_on(held_until)).quarantined
    rows = rows.select_rows(~is_member(rows.dates, prices.dates))
    order = np.lexsort((rows.values, rows.dates))
    return SessionEvidence(
        prices,
        QuarantinedPrices(rows.dates[order], rows.values[order], rows.is_held[order]),
        [_build_reference(market, signal, cutoff) for signal in list_related_signals(market)],
    )


def list_related_signals(market: Market) -> list[Signal]:
    """Return the signals whose prices show that a session of `market` traded."""
    signals = market.select_signals(SignalRole.AGAINST, SignalRole.CLOSE)
    return [signal for signal in signals if signal.series.id != market.series.id]


def get_related_cutoff(series: Series, cutoff: np.datetime64) -> np.datetime64:
    """Return the last date whose price of `series` is fixed by midnight in London on `cutoff`."""
    is_late = series.get_fixing_datetime(cutoff.item()) > Edition.EVENING.get_cutoff(cutoff.item())
    return cutoff - DAY if is_late else cutoff


def _build_reference(market: Market, signal: Signal, cutoff: np.datetime64 | None) -> RelatedSeries:
    prices = (
        signal.prices.filter_accepted()
        if cutoff is None
        else signal.prices.filter_known_on(get_related_cutoff(signal.series, cutoff))
    )
    held = prices.quarantined.select_rows(prices.quarantined.is_held)
    previous_values = np.r_[np.nan, prices.values]
    is_new = prices.values != previous_values[:-1]
    is_new_held = held.values != previous_values[prices.dates.searchsorted(held.dates)]
    return RelatedSeries(
        prices.dates[is_new],
        prices.values[is_new],
        np.sort(np.r_[prices.dates[is_new], held.dates[is_new_held]], kind="stable"),
        is_close=signal.role is SignalRole.CLOSE,
        has_same_calendar=signal.series.calendar == market.series.calendar,
    )


def list_traded_sessions(
    market: Market, evidence: SessionEvidence, first_date: np.datetime64
) -> Dates:
    """Return the sessions from `first_date`, which has an accepted price, to the last such date.

    A session of the calendar counts as traded unless `_find_closures` returns it.
    """
    calendar, priced_dates = market.calendar, evidence.prices.dates
    quarantined = evidence.quarantined
    days = np.arange(first_date, priced_dates[-1] + DAY)
    is_session, is_weekday = calendar.is_session(days), calendar.is_trading_weekday(days)
    has_traded = is_member(days, priced_dates)
    has_traded |= is_session & is_member(
        days, np.r_[quarantined.dates, to_dates(market.disruptions)]
    )
    has_traded |= is_weekday & is_member(days, quarantined.dates[quarantined.is_held])
    for reference in evidence.references:
        if reference.has_same_calendar:
            # Spot gold and electronic markets have closes on holidays; an official price has not.
            is_eligible = is_session if reference.is_close else is_weekday
            has_traded |= is_eligible & is_member(days, reference.traded_dates)
    if (is_session & ~has_traded).any():
        is_session &= ~is_member(days, _find_closures(calendar, evidence, days[has_traded]))
    return days[has_traded | is_session]


def _find_closures(calendar: Calendar, evidence: SessionEvidence, traded_dates: Dates) -> Dates:
    """Return the calendar's sessions between `traded_dates` on which the market was closed."""
    short_gaps = _find_short_gaps(calendar, traded_dates)
    # On a calendar without a holiday list, a short gap is the only sign of a holiday. With one,
    # the close, which is a second source, must skip the same sessions.
    is_closure = np.full(len(short_gaps), not calendar.lists_holidays)
    for reference in evidence.references:
        if reference.is_close and reference.has_same_calendar and len(reference.dates):
            following = reference.dates.searchsorted(short_gaps).clip(max=len(reference.dates) - 1)
            before, after = reference.dates[following - 1], reference.dates[following]
            is_closure |= (
                (before < short_gaps) & (short_gaps < after) & (after - before <= _MAX_CLOSE_GAP)
            )
    closures = np.r_[short_gaps[is_closure], calendar.find_holiday_extensions(traded_dates)]
    priced_dates = evidence.prices.dates
    later_price_counts = len(priced_dates) - priced_dates.searchsorted(closures)
    confirmed: Dates = closures[later_price_counts >= _MIN_PRICES_AFTER_CLOSURE]
    return confirmed


def find_skipped_sessions(calendar: Calendar, dates: Dates, disruptions: Collection[date]) -> Dates:
    """Return the sessions between `dates` that a working feed can omit, traded or not."""
    disrupted = to_dates(disruptions)
    dates = np.union1d(dates, disrupted[(disrupted > dates[0]) & (disrupted < dates[-1])])
    return np.union1d(_find_short_gaps(calendar, dates), calendar.find_holiday_extensions(dates))


def _find_short_gaps(calendar: Calendar, dates: Dates) -> Dates:
    missing, gap_indices = calendar.find_missing_sessions(dates)
    return missing[np.bincount(gap_indices)[gap_indices] <= _MAX_SHORT_GAP_SESSIONS]
