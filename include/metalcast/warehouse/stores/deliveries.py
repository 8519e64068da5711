"""Deliveries and their observations. Nothing is deleted: an undone delivery becomes inactive."""

import io
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, Text, cast, func, select

from metalcast.arrays import Dates, to_dates
from metalcast.domain.observations import (
    DatedPrice,
    DeliveryKind,
    Observation,
    PriceRange,
    SourcePriority,
)
from metalcast.domain.sources import FILE
from metalcast.warehouse.bulk_write import get_next_id, insert_rows, upsert_rows
from metalcast.warehouse.connection import get_utc_timestamp
from metalcast.warehouse.schema import tables
from metalcast.warehouse.schema.change_tracking import get_transaction_stamp
from metalcast.warehouse.stores.state import read_state, update_state

_deliveries, _observations = tables.deliveries.c, tables.observations.c
_JOINED_TABLES = tables.deliveries.join(
    tables.observations,
    (_deliveries.series_id == _observations.series_id) & (_deliveries.batch == _observations.batch),
)
_IS_ACTIVE = _deliveries.undone_at.is_(None)
_IS_FETCH = _deliveries.kind == DeliveryKind.FETCH
_IS_FROM_FILE = _observations.rank == int(SourcePriority.FILE)
PricesByDay = dict[date, set[float]]


@dataclass(frozen=True)
class DeliverySource:
    """Who sent a delivery. `is_vouched` means that an operator confirmed its prices."""

    kind: DeliveryKind
    source: str
    note: str | None = None
    decision: str | None = None
    is_vouched: bool = False

    @property
    def rank(self) -> SourcePriority:
        if self.kind == DeliveryKind.DECISION:
            return SourcePriority.OPERATOR
        return SourcePriority.FILE if self.source == FILE else SourcePriority.FEED


class DeliverySummary(NamedTuple):
    """A delivery with the count (`prices`) and the date range of its observations."""

    batch: int
    kind: str
    is_vouched: bool
    undone_at: datetime | None
    source: str
    note: str | None
    decision: str | None
    recorded_at: datetime
    prices: int
    first_date: date
    last_date: date


def read_observations(
    connection: Connection, series_id: str, *conditions: Any
) -> list[Observation]:
    """Return the observations of active deliveries, ordered by date and then by batch."""
    columns = (
        *_observations["price", "source", "decision", "rank", "batch"],
        _deliveries.is_vouched,
        *_observations["low", "high"],
    )
    rows = _read_active_rows(connection, series_id, columns, conditions)
    return [Observation(date.fromisoformat(day), *fields) for day, *fields in rows]


def _read_active_rows(connection: Connection, series_id: str, columns: Any, conditions: Any) -> Any:
    """Return (ISO date, *columns) for each observation of an active delivery."""
    query = (
        select(cast(_observations.price_date, Text), *columns)
        .select_from(_JOINED_TABLES)
        .where(_deliveries.series_id == series_id, _IS_ACTIVE, *conditions)
        .order_by(_observations.price_date, _observations.batch, _observations.price)
    )
    return connection.execute(query).all()


def read_observations_since(
    connection: Connection, series_id: str, first_date: date
) -> list[Observation]:
    return read_observations(connection, series_id, _observations.price_date >= first_date)


def read_last_fetched(
    connection: Connection,
    series_id: str,
    source: str,
    first_date: date = date.min,
    last_date: date = date.max,
) -> PricesByDay:
    """Return each date's prices from the latest fetch of `source`, which may be the file source."""
    is_in_range = _observations.price_date.between(first_date, last_date)
    return _read_latest_prices(
        connection, series_id, is_in_range, _IS_FETCH, _observations.source == source
    )


def read_fetched_dates(connection: Connection, series_id: str, source: str) -> Dates:
    """Return the sorted dates for which `source` has sent a price, with possible duplicates."""
    # One string is several times faster to fetch than one row per date.
    query = select(func.aggregate_strings(cast(_observations.price_date, Text), " ")).select_from(
        _JOINED_TABLES
    )
    conditions = (_deliveries.series_id == series_id, _IS_FETCH, _observations.source == source)
    days = connection.scalar(query.where(_IS_ACTIVE, *conditions)) or ""
    return np.sort(np.array(days.split(), "M8[D]"))


def store_delivery(
    connection: Connection,
    series_id: str,
    rows: Iterable[DatedPrice],
    sender: DeliverySource,
    batch: int | None = None,
) -> tuple[int, int | None]:
    """Store the new or changed prices. Return their date count and the delivery's batch, if any.

    A paged fetch passes as `batch` the number that was returned for its first page.
    """
    received: PricesByDay = defaultdict(set)
    for day, price in rows:
        received[day].add(price)
    if not received:
        return 0, batch
    stored = _read_previous_prices(connection, series_id, sender, min(received), max(received))
    new_prices = {day: prices for day, prices in received.items() if prices != stored.get(day)}
    if not new_prices:
        return 0, batch
    if batch is None:
        batch = get_next_id(connection, _deliveries.batch, _deliveries.series_id == series_id)
        delivery_row = {"series_id": series_id, "batch": batch, "kind": sender.kind.value}
        restated = {day: received[day] for day in received.keys() - new_prices.keys()}
        if sender.kind == DeliveryKind.IMPORT and restated:
            delivery_row["restated"] = _serialize_prices(restated)
        insert_rows(
            connection, tables.deliveries, [delivery_row | {"is_vouched": sender.is_vouched}]
        )
    _add_observations(connection, series_id, batch, sender, new_prices)
    return len(new_prices), batch


def store_price_ranges(
    connection: Connection, series_id: str, source: str, ranges: Mapping[date, PriceRange]
) -> None:
    """Set `low` and `high` on each date's newest observation from `source`.

    This adds no delivery and no observation, so a new or changed range is no price revision.
    """
    if not ranges:
        return
    conditions = (
        _observations.source == source,
        _observations.price_date.between(min(ranges), max(ranges)),
    )
    rows = _read_active_rows(
        connection, series_id, _observations["batch", "low", "high"], conditions
    )
    newest = {date.fromisoformat(day): (batch, (low, high)) for day, batch, low, high in rows}
    changed_batches = {
        day: batch for day, (batch, stored) in newest.items() if ranges.get(day, stored) != stored
    }
    if not changed_batches:
        return
    first_date = min(changed_batches)
    query = select(tables.observations).where(
        _observations.series_id == series_id, _observations.price_date >= first_date
    )
    updated_rows = [
        row._asdict() | dict(zip(("low", "high"), ranges[row.price_date], strict=True))
        for row in connection.execute(query)
        if changed_batches.get(row.price_date) == row.batch
    ]
    upsert_rows(connection, tables.observations, updated_rows)
    _record_revision(connection, series_id, first_date)


def list_deliveries(connection: Connection, series_id: str) -> list[DeliverySummary]:
    """Return the series' deliveries, including undone ones, oldest first."""
    summary = (
        *(
            func.min(_observations[name]).label(name)
            for name in ("source", "note", "decision", "recorded_at")
        ),
        func.count().label("prices"),
        func.min(_observations.price_date).label("first_date"),
        func.max(_observations.price_date).label("last_date"),
    )
    keys = _deliveries["batch", "kind", "is_vouched", "undone_at"]
    query = select(*keys, *summary).select_from(_JOINED_TABLES)
    query = query.where(_deliveries.series_id == series_id).group_by(*keys)
    return [DeliverySummary(*row) for row in connection.execute(query.order_by(_deliveries.batch))]


def undo_delivery(connection: Connection, series_id: str, batch: int) -> None:
    """Deactivate a delivery, and restore the prices that later imports had only repeated."""
    is_in_series = _deliveries.series_id == series_id
    connection.execute(
        tables.deliveries.update()
        .where(is_in_series, _deliveries.batch == batch)
        .values(undone_at=get_utc_timestamp())
    )
    is_later_restatement = (
        is_in_series,
        _deliveries.batch > batch,
        _IS_ACTIVE,
        _deliveries.restated.is_not(None),
    )
    notes = {row.batch: row.note for row in list_deliveries(connection, series_id)}
    query = (
        select(_deliveries.batch, _deliveries.restated)
        .where(*is_later_restatement)
        .order_by(_deliveries.batch)
    )
    for later_batch, restated in connection.execute(query).all():
        stored = _read_latest_prices(
            connection, series_id, _IS_FROM_FILE, _deliveries.batch <= later_batch
        )
        missing_prices = {
            day: prices
            for day, prices in _deserialize_prices(restated).items()
            if prices != stored.get(day)
        }
        sender = DeliverySource(DeliveryKind.IMPORT, FILE, notes[later_batch])
        _add_observations(connection, series_id, later_batch, sender, missing_prices)
    # Request the feed's past years again, since they may have lost prices.
    connection.execute(
        tables.finished_periods.delete().where(tables.finished_periods.c.series_id == series_id)
    )
    _record_revision(connection, series_id, date.min)


def list_delivered_series(connection: Connection, *conditions: Any) -> set[str]:
    """Return the ids of the series with an active delivery that meets `conditions`."""
    return set(
        connection.scalars(select(_deliveries.series_id).where(_IS_ACTIVE, *conditions).distinct())
    )


def has_feed_prices(connection: Connection, series_id: str) -> bool:
    return bool(
        read_observations(connection, series_id, _observations.rank == int(SourcePriority.FEED))
    )


def read_requested_periods(
    connection: Connection, series_id: str, feed: str
) -> list[tuple[str, int, date]]:
    """Return (period, request count, last request date) for each past year fetched from `feed`."""
    periods = tables.finished_periods.c
    query = select(periods.period, periods.times_asked, periods.asked_on)
    query = query.where(periods.series_id == series_id, periods.feed == feed)
    # Warehouse format 0001 stored no request date.
    return [(period, count, day or date.min) for period, count, day in connection.execute(query)]


def record_period_request(connection: Connection, series_id: str, feed: str, period: str) -> None:
    request_counts = {
        name: count for name, count, _ in read_requested_periods(connection, series_id, feed)
    }
    row = {"series_id": series_id, "feed": feed, "period": period}
    request_values = {
        "times_asked": request_counts.get(period, 0) + 1,
        "asked_on": get_utc_timestamp().date(),
    }
    upsert_rows(connection, tables.finished_periods, [row | request_values])


def _read_previous_prices(
    connection: Connection,
    series_id: str,
    sender: DeliverySource,
    first_date: date,
    last_date: date,
) -> PricesByDay:
    """Return what the same source sent last, regardless of other sources' later deliveries."""
    is_in_range = _observations.price_date.between(first_date, last_date)
    if sender.kind == DeliveryKind.DECISION:
        *_, newest = [None, *read_observations(connection, series_id, is_in_range)]
        is_same_decision = newest and newest.decision == sender.decision
        return {newest.day: {newest.price}} if newest and is_same_decision else {}
    if sender.kind == DeliveryKind.FETCH:
        stored = read_last_fetched(connection, series_id, sender.source, first_date, last_date)
    else:
        stored = _read_latest_prices(connection, series_id, is_in_range, _IS_FROM_FILE)
    if sender.is_vouched:
        # A held price must be stored again for the operator's confirmation to apply to it.
        quarantine = tables.quarantine.c
        for day in connection.scalars(
            select(quarantine.price_date).where(
                quarantine.series_id == series_id, quarantine.needs_review
            )
        ):
            stored.pop(day, None)
    return stored


def _read_latest_prices(connection: Connection, series_id: str, *conditions: Any) -> PricesByDay:
    """Return each date's prices from the latest active batch that meets `conditions`."""
    rows = _read_active_rows(connection, series_id, _observations["batch", "price"], conditions)
    return {
        date.fromisoformat(day): {price for _, _, price in group}
        for (day, _), group in groupby(rows, itemgetter(0, 1))
    }


def _add_observations(
    connection: Connection, series_id: str, batch: int, sender: DeliverySource, prices: PricesByDay
) -> None:
    shared_values = {
        "series_id": series_id,
        "batch": batch,
        "rank": int(sender.rank),
        "source": sender.source,
        "note": sender.note,
        "decision": sender.decision,
        "recorded_at": get_utc_timestamp(),
    }
    rows = [
        shared_values | {"price_date": day, "price": price}
        for day in prices
        for price in prices[day]
    ]
    upsert_rows(connection, tables.observations, rows)
    if rows:
        # Observations have no stamp of their own.
        delivery = tables.deliveries.update().where(
            _deliveries.series_id == series_id, _deliveries.batch == batch
        )
        connection.execute(delivery.values(stamp=get_transaction_stamp(connection)))
    _record_revision(connection, series_id, min(prices, default=date.max))


def _record_revision(connection: Connection, series_id: str, first_date: date) -> None:
    """Mark the observations from `first_date` as pending validation and audit."""
    state = read_state(connection, series_id)
    update_state(
        connection,
        series_id,
        revision=(state.revision or 0) + 1,
        unjudged_from=min(first_date, state.unjudged_from or first_date),
        unaudited_from=min(first_date, state.unaudited_from or first_date),
    )


def _serialize_prices(prices: PricesByDay) -> bytes:
    days, values = zip(*sorted((day, p) for day in prices for p in prices[day]), strict=True)
    archive = io.BytesIO()
    np.savez(archive, dates=to_dates(days), prices=np.array(values))
    return zlib.compress(archive.getvalue())


def _deserialize_prices(content: bytes) -> PricesByDay:
    arrays, prices = np.load(io.BytesIO(zlib.decompress(content))), defaultdict(set)
    for day, price in zip(arrays["dates"].tolist(), arrays["prices"].tolist(), strict=True):
        prices[day].add(price)
    return prices
