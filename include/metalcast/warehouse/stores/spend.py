"""Stored spend vintages, which are never changed or deleted."""

from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from sqlalchemy import Connection, Executable, select

from metalcast.domain.exposures import Book
from metalcast.domain.faults import FaultKind
from metalcast.domain.vintages import Rows
from metalcast.warehouse.bulk_write import get_next_id, insert_rows, replace_rows
from metalcast.warehouse.connection import get_utc_timestamp
from metalcast.warehouse.schema import tables
from metalcast.warehouse.stores.incidents import Incident, record_incidents

_vintages = tables.spend_vintages.c
_FAILURE = Incident(series_id=None, is_alert=False, topic=FaultKind.SPEND.value, subject="")
# Selects the incidents of spend failures. At most one is open.
IS_SPEND_FAILURE = (tables.incidents.c.topic == _FAILURE.topic) & ~tables.incidents.c.is_alert
SPEND_FAILURE_QUERY = select(tables.incidents.c.message).where(
    IS_SPEND_FAILURE, tables.incidents.c.ended_at.is_(None)
)


@dataclass(frozen=True)
class SpendVintage:
    book: Book
    inputs_key: str
    origin_date: date
    as_of_date: date
    edition: str
    # For each exposure and the total: its series and exchange rates, with their origins.
    sources: dict[str, Rows]
    forecasts: Rows
    past: Rows


class StoredSpend(NamedTuple):
    """Columns of the `spend_vintages` table. `book` is a `Book` in JSON form."""

    inputs_key: str
    edition: str
    origin_date: date
    book: dict[str, Any]


def read_latest_spend_vintage(
    connection: Connection, max_origin: date = date.max, skip: int = 0
) -> StoredSpend | None:
    """Return the newest vintage with an origin up to `max_origin`, omitting the newest `skip`."""
    query = select(*_vintages[*StoredSpend._fields]).where(_vintages.origin_date <= max_origin)
    row = connection.execute(query.order_by(_vintages.id.desc()).limit(1).offset(skip)).first()
    return StoredSpend(*row) if row else None


def add_spend(connection: Connection, spend: SpendVintage, states_query: Executable) -> None:
    """Insert `spend`. `states_query` selects the state and detail of exposures that are not ok."""
    spend_id, book = get_next_id(connection, _vintages.id), spend.book
    vintage_row = {
        name: getattr(spend, name)
        for name in ("inputs_key", "origin_date", "as_of_date", "edition")
    }
    vintage_row |= {
        "id": spend_id,
        "currency": book.spend.currency,
        "issued_at": get_utc_timestamp(),
    }
    insert_rows(
        connection, tables.spend_vintages, [vintage_row | {"book": book.model_dump(mode="json")}]
    )
    spend_key = {"spend_id": spend_id}
    sources = [
        spend_key | {"exposure_id": name} | row
        for name, rows in spend.sources.items()
        for row in rows
    ]
    insert_rows(connection, tables.spend_sources, sources)
    states = {row.exposure_id: row._asdict() for row in connection.execute(states_query)}
    series = {name: exposure.series for name, exposure in book.exposures.items()}
    exposures = [
        spend_key
        | {"exposure_id": name, "priced_by": series.get(name), "state": "ok", "detail": ""}
        | states.get(name, {})
        for name in spend.sources
    ]
    insert_rows(connection, tables.spend_exposures, exposures)
    insert_rows(connection, tables.spend_forecasts, spend.forecasts, **spend_key)
    replace_rows(connection, tables.past_spend, spend.past)


def write_spend_changes(connection: Connection, rows: Rows, is_new_spend: bool) -> None:
    """Replace the exposures' changes. New spend alters every row, so they are inserted anew."""
    is_spend_change = tables.changes.c.subject_type == "exposure"
    if is_new_spend:
        connection.execute(tables.changes.delete().where(is_spend_change))
        insert_rows(connection, tables.changes, rows)
    else:
        replace_rows(connection, tables.changes, rows, is_spend_change)


def read_spend_failure(connection: Connection) -> str | None:
    """Return why the last attempt to compute spend failed, or None if it succeeded."""
    message: str | None = connection.scalar(SPEND_FAILURE_QUERY)
    return message


def write_spend_failure(connection: Connection, message: str | None) -> None:
    """Open or update the incident of a spend failure, or end it if `message` is None."""
    if message:
        record_incidents(connection, {_FAILURE: message}, ())
    else:
        record_incidents(connection, {}, [_FAILURE])


def read_latest_spend_sources(connection: Connection, exposure_id: str) -> Rows:
    sources = tables.spend_sources.c
    query = select(*sources["source_id", "origin_date", "origin_price"]).order_by(sources.source_id)
    query = query.where(
        sources.spend_id == get_next_id(connection, _vintages.id) - 1,
        sources.exposure_id == exposure_id,
    )
    return [row._asdict() for row in connection.execute(query)]
