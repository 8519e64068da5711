"""Validated prices: accepted or quarantined."""

from collections.abc import Iterable, Sequence
from datetime import date
from itertools import batched
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import (
    Connection,
    CursorResult,
    Text,
    bindparam,
    cast,
    func,
    literal,
    select,
    union_all,
)

from metalcast.arrays import Dates, Floats
from metalcast.domain.observations import ReasonCode, ValidationResult
from metalcast.domain.prices import NEVER, Prices, QuarantinedPrices
from metalcast.warehouse.bulk_write import insert_rows, record_removal, replace_rows
from metalcast.warehouse.schema import tables

_prices, _quarantine, _uncorroborated = (
    tables.prices.c,
    tables.quarantine.c,
    tables.uncorroborated_prices.c,
)
_MAX_DATES_PER_DELETE = 500
_IS_PRICE_SINCE = (_prices.series_id == bindparam("series")) & (
    _prices.price_date >= bindparam("first")
)
_IS_QUARANTINED_SINCE = (_quarantine.series_id == bindparam("series")) & (
    _quarantine.price_date >= bindparam("first")
)
# Dates are read as ISO text, which NumPy parses many times faster than it converts date objects.
_ACCEPTED = select(
    cast(_prices.price_date, Text), _prices.price, cast(_prices.known_from, Text)
).where(_IS_PRICE_SINCE)
_ACCEPTED_OR_PLAUSIBLE = union_all(
    _ACCEPTED,
    select(cast(_quarantine.price_date, Text), _quarantine.price, literal(str(NEVER))).where(
        _IS_QUARANTINED_SINCE, _quarantine.may_be_real
    ),
)
_QUARANTINED = select(
    cast(_quarantine.price_date, Text), _quarantine.price, _quarantine.needs_review
).where(_IS_QUARANTINED_SINCE)
_UNCORROBORATED = select(_uncorroborated.price_date).where(
    _uncorroborated.series_id == bindparam("series"),
    _uncorroborated.price_date >= bindparam("first"),
)
_HELD = (
    select(_quarantine.price_date, _quarantine.price)
    .where(_IS_QUARANTINED_SINCE, _quarantine.needs_review)
    .order_by(_quarantine.price_date, _quarantine.price)
)


def read_prices(connection: Connection, series_id: str, first: date = date.min) -> Prices:
    """Return the accepted prices from `first` on, and the held ones that have `may_be_real`."""
    parameters = {"series": series_id, "first": first}
    return Prices(
        *_read_columns(connection.execute(_ACCEPTED_OR_PLAUSIBLE, parameters), "M8[D]"),
        QuarantinedPrices(*_read_columns(connection.execute(_QUARANTINED, parameters), "bool")),
        frozenset(connection.scalars(_UNCORROBORATED, parameters)),
    )


def _read_columns(result: CursorResult[Any], dtype: str) -> tuple[Dates, Floats, NDArray[Any]]:
    """Return the ISO date, price and third column (of type `dtype`) of `result`, sorted by date."""
    # The driver's tuples convert to arrays in half the time of SQLAlchemy's rows.
    with result:
        rows = np.array(result.cursor.fetchall(), f"M8[D],f8,{dtype}")
    order = rows["f0"].argsort(kind="stable")
    return rows["f0"][order], rows["f1"][order], rows["f2"][order]


def write_validation_results(
    connection: Connection, series_id: str, results: Sequence[ValidationResult], first: date
) -> list[date]:
    """Replace the results from `first` on, and return the changed dates that forecasts read."""
    results = [result for result in results if result.observation.day >= first]
    changed_dates = _write_accepted_prices(connection, series_id, results, first)
    changed_dates |= _write_quarantined_prices(connection, series_id, results, first)
    return sorted(
        changed_dates | _write_uncorroborated_dates(connection, series_id, results, first)
    )


def _write_accepted_prices(
    connection: Connection, series_id: str, results: Sequence[ValidationResult], first: date
) -> set[date]:
    """Write only the rows that differ, and return their dates."""
    parameters = {"series": series_id, "first": first}
    stored = set(map(tuple, connection.execute(_ACCEPTED.add_columns(_prices.source), parameters)))
    accepted = {
        (str(r.observation.day), r.observation.price, str(r.known_from), r.observation.source): r
        for r in results
        if r.known_from
    }
    outdated_dates = {date.fromisoformat(row[0]) for row in stored - accepted.keys()}
    for days in batched(outdated_dates, _MAX_DATES_PER_DELETE, strict=False):
        connection.execute(
            tables.prices.delete().where(
                _prices.series_id == series_id, _prices.price_date.in_(days)
            )
        )
    added = [result for key, result in accepted.items() if key not in stored]
    rows = [_build_price_row(result) | {"known_from": result.known_from} for result in added]
    insert_rows(connection, tables.prices, rows, series_id=series_id)
    added_dates = {result.observation.day for result in added}
    if outdated_dates - added_dates:
        record_removal(connection, tables.prices, series_id)
    return outdated_dates | added_dates


def _write_quarantined_prices(
    connection: Connection, series_id: str, results: Sequence[ValidationResult], first: date
) -> set[date]:
    """Return the dates whose held prices changed, since prediction intervals read those.

    A held price has no effect on a date that also has an accepted one.
    """
    parameters = {"series": series_id, "first": first}
    changed = set(
        map(tuple, connection.execute(_HELD.add_columns(_quarantine.may_be_real), parameters))
    )
    changed ^= {(*r.observation[:2], r.may_be_real) for r in results if r.needs_review}
    rows = {
        r.observation[:2]: _build_price_row(r)
        | {"reason": r.reason, "reason_code": r.reason_code and r.reason_code.value}
        | {"needs_review": r.needs_review, "may_be_real": r.may_be_real}
        for r in results
        if not r.known_from
    }
    replace_rows(
        connection,
        tables.quarantine,
        list(rows.values()),
        _quarantine.price_date >= first,
        series_id=series_id,
    )
    return {day for day, *_ in changed} - {r.observation.day for r in results if r.known_from}


def _write_uncorroborated_dates(
    connection: Connection, series_id: str, results: Sequence[ValidationResult], first: date
) -> set[date]:
    """Return the dates that were added or removed."""
    dates = {result.observation.day for result in results if result.is_uncorroborated}
    stored = set(connection.scalars(_UNCORROBORATED, {"series": series_id, "first": first}))
    if dates != stored:
        rows = [{"price_date": day} for day in dates]
        replace_rows(
            connection,
            tables.uncorroborated_prices,
            rows,
            _uncorroborated.price_date >= first,
            series_id=series_id,
        )
    return dates ^ stored


def _build_price_row(result: ValidationResult) -> dict[str, object]:
    observation = result.observation
    return {"price_date": observation.day, "price": observation.price, "source": observation.source}


def read_held_prices(
    connection: Connection, series_id: str, first: date
) -> list[tuple[date, float, str]]:
    """Return the date, price and reason of each price that needs review, oldest first."""
    rows = connection.execute(
        _HELD.add_columns(_quarantine.reason), {"series": series_id, "first": first}
    )
    return [(day, price, reason) for day, price, reason in rows]


def read_prices_by_reason(
    connection: Connection, series_id: str, codes: Iterable[ReasonCode]
) -> list[tuple[date, float, ReasonCode]]:
    """Return the date, price and code of each price quarantined by one of `codes`, oldest first."""
    query = select(_quarantine.price_date, _quarantine.price, _quarantine.reason_code).where(
        _quarantine.series_id == series_id,
        _quarantine.reason_code.in_([code.value for code in codes]),
    )
    return sorted((day, price, ReasonCode(code)) for day, price, code in connection.execute(query))


def read_rejected_prices(connection: Connection, series_id: str, day: date) -> list[float]:
    rejected = read_prices_by_reason(connection, series_id, [ReasonCode.REJECTED])
    return [price for price_date, price, _ in rejected if price_date == day]


def read_latest_price_date(connection: Connection, series_id: str) -> date | None:
    latest: date | None = connection.scalar(
        select(func.max(_prices.price_date)).where(_prices.series_id == series_id)
    )
    return latest


def read_monthly_actuals(connection: Connection, series_id: str) -> tuple[Dates, Floats]:
    """Return the first day and the average price of each month whose average is final."""
    months = tables.past_months.c
    query = select(months.month, months.actual).where(
        months.series_id == series_id, months.actual.is_not(None)
    )
    rows = connection.execute(query.order_by(months.month)).all()
    return np.array([r.month for r in rows], "datetime64[D]"), np.array([r.actual for r in rows])
