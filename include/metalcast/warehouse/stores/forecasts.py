"""Stored forecast vintages. A vintage is never changed or deleted, only withdrawn."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Exists, exists, func, or_, select

from metalcast.domain.editions import Edition
from metalcast.domain.vintages import HEADLINE, Vintage, VintageMetadata
from metalcast.warehouse.bulk_write import get_next_id, insert_rows
from metalcast.warehouse.connection import get_utc_timestamp
from metalcast.warehouse.schema import tables
from metalcast.warehouse.schema.change_tracking import get_transaction_stamp
from metalcast.warehouse.stores.headlines import read_latest_headline
from metalcast.warehouse.stores.state import update_state

_vintages = tables.vintages.c
# The longest time from an origin to the date of its quote, as over a market closure.
_MAX_QUOTE_DELAY = timedelta(days=31)
_COPIED_FIELDS = ("model", "origin_date", "as_of_date", "origin_price", "newest_price_at")
_QUOTE_COLUMNS = ("quote_id", "quote_date", "quote_price")
# `Vintage` has a field with each table's name.
_DETAIL_TABLES = (
    tables.forecasts,
    tables.components,
    tables.weights,
    tables.monthly_forecasts,
    tables.period_forecasts,
    tables.forwards,
)


class VintageKey(NamedTuple):
    """Within a series, a vintage supersedes the older ones with the same key."""

    origin_date: date
    model: str
    kind: str
    edition: Edition


class StoredVintage(NamedTuple):
    id: int
    metadata: VintageMetadata


def read_latest_vintages(
    connection: Connection, series_id: str, first_origin: date, last_origin: date
) -> dict[VintageKey, StoredVintage]:
    """Return each key's newest vintage that is not withdrawn."""
    columns = _vintages["id", "origin_date", "model", "edition", *VintageMetadata._fields]
    query = select(*columns).where(
        _vintages.series_id == series_id,
        _vintages.origin_date.between(first_origin, last_origin),
        ~_vintages.is_withdrawn,
    )
    rows = connection.execute(query.order_by(_vintages.id)).all()
    return {
        VintageKey(origin_date, model, kind, edition): StoredVintage(
            vintage_id, VintageMetadata(kind, *metadata)
        )
        for vintage_id, origin_date, model, edition, kind, *metadata in rows
    }


def add_vintages(
    connection: Connection,
    series_id: str,
    vintages: Sequence[tuple[Vintage, VintageMetadata]],
    run_id: str,
) -> None:
    """Insert `vintages` with their detail rows, and update the series' latest headline."""
    now = get_utc_timestamp()
    vintages_by_id = dict(enumerate(vintages, get_next_id(connection, _vintages.id)))
    vintage_rows = [
        {"id": vintage_id, "edition": vintage.edition.value, "is_withdrawn": False}
        | {name: getattr(vintage, name) for name in _COPIED_FIELDS}
        | dict(zip(_QUOTE_COLUMNS, vintage.quote or [None] * 3, strict=True))
        | metadata._asdict()
        for vintage_id, (vintage, metadata) in vintages_by_id.items()
    ]
    insert_rows(
        connection, tables.vintages, vintage_rows, series_id=series_id, run_id=run_id, issued_at=now
    )
    for table in _DETAIL_TABLES:
        detail_rows = [
            row | {"vintage_id": vintage_id}
            for vintage_id, (vintage, _) in vintages_by_id.items()
            for row in getattr(vintage, table.name)
        ]
        insert_rows(connection, table, detail_rows)
    if any(vintage.model == HEADLINE and metadata.is_full for vintage, metadata in vintages):
        update_state(connection, series_id, last_success_at=now)
        _update_latest_headline(connection, series_id)


def sync_withdrawn_flags(connection: Connection, series_id: str, since: date) -> set[date]:
    """Withdraw vintages whose origin price or quote is no longer accepted; restore the others.

    `since` is the date of the earliest changed price. Return the origins of the changed vintages.
    """
    is_valid = _is_accepted(*_vintages["series_id", "origin_date", "origin_price"]) & or_(
        _vintages.quote_id.is_(None), _is_accepted(*_vintages[*_QUOTE_COLUMNS])
    )
    is_in_series = _vintages.series_id == series_id
    has_wrong_flag = (
        is_in_series,
        _vintages.origin_date >= since - _MAX_QUOTE_DELAY,
        _vintages.is_withdrawn == is_valid,
    )
    origins = set(connection.scalars(select(_vintages.origin_date).where(*has_wrong_flag)))
    if origins:
        connection.execute(
            tables.vintages.update()
            .where(*has_wrong_flag)
            .values(is_withdrawn=~_vintages.is_withdrawn)
        )
        # The other vintages of these origins may enter or leave a view as a result.
        connection.execute(
            tables.vintages.update()
            .where(is_in_series, _vintages.origin_date.in_(origins))
            .values(stamp=get_transaction_stamp(connection))
        )
        _update_latest_headline(connection, series_id)
    return origins


def _is_accepted(
    series_id: ColumnElement[str], price_date: ColumnElement[date], price: ColumnElement[float]
) -> Exists:
    """Test that `price` is accepted, and usable from its own date."""
    prices = tables.prices.c
    return exists().where(
        prices.series_id == series_id,
        prices.price_date == price_date,
        prices.price == price,
        prices.known_from == price_date,
    )


def _update_latest_headline(connection: Connection, series_id: str) -> None:
    """Store the latest headline's id in `series_state`, from which the views read it."""
    headline, months = read_latest_headline(connection, series_id), tables.monthly_forecasts.c
    vintage_id = headline.id if headline else None
    update_state(
        connection,
        series_id,
        latest_vintage_id=vintage_id,
        last_origin_date=headline.origin_date if headline else None,
        first_open_month=connection.scalar(
            select(func.min(months.month)).where(months.vintage_id == vintage_id)
        ),
    )
