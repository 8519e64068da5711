"""Operator decisions on one price, which take precedence over every file and feed."""

import shlex
from datetime import date, timedelta
from math import expm1, isclose, log, sqrt
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from metalcast import clock
from metalcast.arrays import to_dates
from metalcast.domain.calendars import Calendar
from metalcast.domain.catalog import Series
from metalcast.domain.observations import Decision, DeliveryKind
from metalcast.domain.prices import Prices
from metalcast.domain.review_commands import (
    build_correct_command,
    build_decision_command,
    is_valid_price,
)
from metalcast.errors import MetalcastError
from metalcast.home import Home
from metalcast.pipeline.revalidation import revalidate_prices
from metalcast.quality.outlier_checks import MAX_PLAUSIBLE_LOG_RETURN, compute_outlier_threshold
from metalcast.warehouse.bi.rows import read_view
from metalcast.warehouse.stores.deliveries import DeliverySource, store_delivery
from metalcast.warehouse.stores.prices import read_prices, read_rejected_prices

# A date further before the first accepted price probably has a mistyped year or month.
_MAX_BACKFILL_GAP = timedelta(days=7)


class DecisionResult(NamedTuple):
    prices: list[float]
    # The date's accepted price after the decision.
    accepted_price: float | None


class _StoredPrices(NamedTuple):
    """One date's prices, by status."""

    accepted: list[float]
    held: list[float]
    set_aside: list[float]
    rejected: list[float]
    # Every price ever delivered, superseded ones included.
    delivered: list[float]


def apply_decision(
    home: Home,
    decision: Decision,
    series_id: str,
    day: date,
    price: float | None = None,
    note: str | None = None,
    force: bool = False,
) -> DecisionResult:
    """Store a decision. Without `price` it applies to the only price, or rejects the held ones."""
    home.check_not_simulated()
    series = home.catalog[series_id]
    if day in home.catalog.get_disruptions(series_id):
        raise MetalcastError(
            f"{day} is a declared disruption for {series_id}, so no price of that day is used. "
            "If metalcast.toml declares it by mistake, remove it from `disruptions`."
        )
    if series.get_fixing_datetime(day) > clock.get_now():
        raise MetalcastError(f"The session of {day} has not ended yet. Check the date.")
    revalidate_prices(home)
    with home.warehouse.begin_write() as connection:
        stored = _read_stored_prices(connection, series_id, day)
        prices = (
            [price]
            if decision == "correct" and price is not None
            else _select_prices(stored, series, day, price, decision)
        )
        if decision != "reject" and not is_valid_price(series, prices[0]):
            raise MetalcastError(
                f"{prices[0]:g} is not a price above zero. Give one with "
                f"`{build_correct_command(series_id, day)}`."
            )
        if decision != "reject" and series.role != "input" and not force:
            accepted = read_prices(connection, series_id).filter_accepted()
            calendar = home.get_calendar(series_id)
            # A price from a source shows that the market traded, whatever the calendar says.
            has_traded = stored.accepted or stored.held
            problems = [
                None if has_traded else _describe_invalid_date(accepted, calendar, series, day),
                _describe_outlier(accepted, calendar, day, prices[0])
                if decision == "correct"
                else None,
            ]
            if any(problems):
                command = build_decision_command(decision, series_id, day, prices[0])
                options = f" --note {shlex.quote(note)} --force" if note else " --force"
                raise MetalcastError(
                    f"{'; '.join(filter(None, problems))}. Nothing was stored. If the date and "
                    f"the price are right, run `{command}{options}`."
                )
        # Other prices of the date stay active, so that rejecting one never discards another.
        is_partial = decision == "reject" and bool({*stored.accepted, *stored.held} - {*prices})
        if decision != "reject" or not {*prices} <= {*stored.rejected}:
            delivery_source = DeliverySource(
                DeliveryKind.DECISION, "operator", note, decision, is_partial
            )
            store_delivery(
                connection, series_id, [(day, value) for value in prices], delivery_source
            )
    revalidate_prices(home)
    with home.warehouse.begin_read() as connection:
        stored = _read_stored_prices(connection, series_id, day)
    return DecisionResult(prices, next(iter(stored.accepted), None))


def _read_stored_prices(connection: Connection, series_id: str, day: date) -> _StoredPrices:
    accepted, quarantined, revisions = (
        read_view(connection, view, series_id=series_id, price_date=day)
        for view in ("bi_prices", "bi_quarantine", "bi_price_revisions")
    )
    return _StoredPrices(
        accepted=[row["price"] for row in accepted],
        held=[row["price"] for row in quarantined if row["needs_review"]],
        set_aside=[row["price"] for row in quarantined if not row["needs_review"]],
        rejected=read_rejected_prices(connection, series_id, day),
        delivered=[row["price"] for row in revisions],
    )


def _select_prices(
    stored: _StoredPrices, series: Series, day: date, requested: float | None, decision: Decision
) -> list[float]:
    active = stored.accepted + stored.held or stored.set_aside
    if not active:
        raise MetalcastError(
            f"No price is stored for {series.id} on {day}. `metalcast prices held` lists the held "
            f"ones, and `{build_correct_command(series.id, day)}` adds one."
        )
    if requested is not None:
        # Tables show ten significant digits.
        nearest = min(stored.delivered, key=lambda price: abs(price - requested))
        if isclose(nearest, requested):
            return [nearest]
    elif decision == "reject" and stored.held:
        return stored.held
    # After one rejection, the same command must not go on to reject the accepted price.
    elif len(active) == 1 and not (decision == "reject" and stored.accepted and stored.rejected):
        return active
    choices = [
        f"`{build_decision_command(decision, series.id, day, price)}`"
        + (" (accepted now)" if price in stored.accepted else "")
        for price in active
        if decision == "reject" or is_valid_price(series, price)
    ] or [f"`{build_correct_command(series.id, day)}`"]
    cause = f"has {len(active)} prices" if len(active) > 1 else "has no held price left"
    if requested is not None:
        cause = f"has no price of {requested:,.10g}"
    raise MetalcastError(
        f"{series.id} on {day} {cause}, so nothing was stored. To {decision} a price, name it: "
        f"{' or '.join(choices)}."
    )


def _describe_invalid_date(
    accepted: Prices, calendar: Calendar, series: Series, day: date
) -> str | None:
    if not calendar.is_session(to_dates([day]))[0]:
        return f"{day} is a {day:%A} on which the calendar {series.calendar!r} has no session"
    if len(accepted.dates) and (first := accepted.dates[0].item()) - day > _MAX_BACKFILL_GAP:
        return f"{day} is {(first - day).days:,} days before the first price of {series.id}"
    return None


def _describe_outlier(prices: Prices, calendar: Calendar, day: date, price: float) -> str | None:
    """Return a message if `price` is an outlier against both adjacent accepted prices."""
    target_date = np.datetime64(day)
    before = np.flatnonzero(prices.dates < target_date)
    after = np.flatnonzero(prices.dates > target_date)
    neighbours = [*before[-1:], *after[:1]]
    if not neighbours:
        return None
    threshold = compute_outlier_threshold(
        np.log(prices.values[before if len(before) else after]).tolist()
    )
    for index in neighbours:
        session_count = np.ptp(
            calendar.get_session_numbers(np.array([target_date, prices.dates[index]]))
        )
        if abs(log(price / prices.values[index])) <= min(
            MAX_PLAUSIBLE_LOG_RETURN, threshold * sqrt(max(1, int(session_count)))
        ):
            return None
    neighbour_price, neighbour_date = prices.values[neighbours[0]], prices.dates[neighbours[0]]
    return (
        f"{price:,.10g} is {expm1(log(price / neighbour_price)):+.1%} from "
        f"{neighbour_price:,.10g} on {neighbour_date}, which looks like a typo"
    )
