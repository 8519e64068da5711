"""The catalogue's copy in the warehouse, which the views join to."""

from collections.abc import Collection
from datetime import date
from importlib.metadata import version
from typing import Any

from sqlalchemy import Connection, func, select

from metalcast import clock
from metalcast.arrays import compute_fingerprint
from metalcast.domain.calendars import HOLIDAY_YEARS, build_calendar
from metalcast.domain.catalog import Catalog
from metalcast.settings import Settings
from metalcast.warehouse.bulk_write import record_removal, replace_rows, upsert_rows
from metalcast.warehouse.connection import Warehouse
from metalcast.warehouse.schema import tables
from metalcast.warehouse.stores.properties import read_property, write_property

# `bi_status` counts sessions up to the current date, even long after the last run.
_YEARS_AHEAD = 5


def read_imported_entries(connection: Connection) -> dict[str, dict[str, Any]]:
    query = select(tables.imported_series).order_by(tables.imported_series.c.series_id)
    return {row.series_id: row.entry for row in connection.execute(query)}


def add_imported_entries(connection: Connection, entries: dict[str, dict[str, Any]]) -> None:
    rows = [{"series_id": series_id, "entry": entry} for series_id, entry in entries.items()]
    upsert_rows(connection, tables.imported_series, rows)


def read_published_catalog(connection: Connection) -> dict[str, Any] | None:
    """Return the `series` and `calendars` in the views, and whether they are `configured`."""
    catalog: dict[str, Any] | None = read_property(connection, "catalog")
    return catalog


def count_series_rows(connection: Connection, series_id: str) -> dict[str, int] | None:
    """Count the series' deliveries, prices and forecasts. Return None for an unknown series."""
    if not connection.scalar(
        select(tables.series.c.name).where(tables.series.c.series_id == series_id)
    ):
        return None
    tables_by_label = {
        "deliveries": tables.deliveries,
        "prices": tables.observations,
        "forecasts": tables.vintages,
    }
    return {
        label: connection.execute(
            select(func.count()).where(table.c.series_id == series_id)
        ).scalar_one()
        for label, table in tables_by_label.items()
    }


def delete_series(connection: Connection, series_id: str) -> None:
    vintages = select(tables.vintages.c.id).where(tables.vintages.c.series_id == series_id)
    for table in reversed(tables.metadata.sorted_tables):
        if "vintage_id" in table.c:
            connection.execute(table.delete().where(table.c.vintage_id.in_(vintages)))
        elif "series_id" in table.c:
            connection.execute(table.delete().where(table.c.series_id == series_id))
    for table in (tables.series, tables.prices):
        record_removal(connection, table)
    write_property(connection, "catalog_key", "")


def sync_catalog(warehouse: Warehouse, catalog: Catalog, settings: Settings) -> None:
    """Write the catalogue if it has changed, without taking the write lock otherwise."""
    with warehouse.begin_read() as connection:
        if read_property(connection, "catalog_key") == _compute_catalog_key(catalog, settings):
            return
    with warehouse.begin_write() as connection:
        write_catalog(connection, catalog, settings)


def write_catalog(connection: Connection, catalog: Catalog, settings: Settings) -> None:
    if read_property(connection, "catalog_key") == _compute_catalog_key(catalog, settings):
        return
    _write_series(connection, catalog, settings.simulated)
    calendar_names = {series.calendar for series in catalog.series.values()}
    _write_sessions(
        connection, catalog, calendar_names, date(clock.get_now().year + _YEARS_AHEAD, 12, 31)
    )
    published: dict[str, Any] = {
        section: {
            name: entry.model_dump(mode="json", exclude_defaults=True)
            for name, entry in getattr(catalog, section).items()
        }
        for section in ("series", "calendars")
    }
    write_property(connection, "catalog", published | {"configured": settings.is_configured})
    write_property(connection, "catalog_key", _compute_catalog_key(catalog, settings))


def _compute_catalog_key(catalog: Catalog, settings: Settings) -> str:
    """Include the current month, so that the stored future sessions are extended monthly."""
    return compute_fingerprint(
        catalog.series,
        catalog.calendars,
        version("holidays"),
        settings.is_configured,
        f"{clock.get_now():%Y-%m}",
    )


def _write_series(connection: Connection, catalog: Catalog, simulated: bool) -> None:
    copied_fields = {"name", "role", "currency", "unit", "calendar", "enabled", "allowed_lag"}
    # A series that was removed from the settings keeps its prices and forecasts.
    is_removed = tables.series.c.enabled, tables.series.c.series_id.not_in(list(catalog.series))
    connection.execute(tables.series.update().where(*is_removed).values(enabled=False))
    rows = [
        series.model_dump(include=copied_fields)
        | {"series_id": series.id, "is_simulated": simulated}
        | {"fixing_time": series.fixing_time.isoformat(), "timezone": series.timezone}
        for series in catalog.series.values()
    ]
    upsert_rows(connection, tables.series, rows)
    upsert_rows(connection, tables.series_state, [{"series_id": name} for name in catalog.series])
    disrupted_ids = connection.scalars(select(tables.disruptions.c.series_id).distinct())
    for series_id in sorted({*disrupted_ids, *catalog.series}):
        days = catalog.get_disruptions(series_id) if series_id in catalog.series else ()
        rows = [{"session_date": day} for day in days]
        replace_rows(connection, tables.disruptions, rows, series_id=series_id)


def _write_sessions(
    connection: Connection, catalog: Catalog, names: Collection[str], last_date: date
) -> None:
    """Write only changed calendars, since each has about ten thousand rows to compare."""
    replace_rows(connection, tables.sessions, [], tables.sessions.c.calendar.not_in(names))
    stored_keys, keys = read_property(connection, "session_keys") or {}, {}
    for name in sorted(names):
        calendar = build_calendar(catalog.calendars[name])
        days = calendar.list_sessions_between(date(HOLIDAY_YEARS[0], 1, 1), last_date)
        are_certain = calendar.is_certain(days)
        keys[name] = compute_fingerprint(days, are_certain)
        if keys[name] != stored_keys.get(name):
            rows = [
                {"session_date": day, "is_certain": is_certain}
                for day, is_certain in zip(days.tolist(), are_certain.tolist(), strict=True)
            ]
            replace_rows(connection, tables.sessions, rows, calendar=name)
    write_property(connection, "session_keys", keys)
