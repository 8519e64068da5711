"""Reading the views, with the same Python types from either database."""

from collections.abc import Iterator
from datetime import date
from typing import Any, cast

from sqlalchemy import Connection, Row, column, literal, select, table

from metalcast.errors import MetalcastError
from metalcast.warehouse.bi.status import SeriesStatus, build_status_query
from metalcast.warehouse.bi.views import VIEWS


def resolve_view_name(requested_name: str) -> str:
    """Return the full name of a view, whose `bi_` prefix is optional in `requested_name`."""
    name = f"bi_{requested_name.removeprefix('bi_')}"
    if name not in VIEWS:
        choices = ", ".join(view_name.removeprefix("bi_") for view_name in VIEWS)
        raise MetalcastError(f"There is no view {requested_name!r}. Choose from {choices}.")
    return name


def get_view_types(name: str) -> dict[str, type]:
    return {
        label: selected.type.python_type
        for label, selected in VIEWS[name].query.selected_columns.items()
    }


def get_date_columns(name: str) -> list[str]:
    """Return the view's date columns, with the best one for filtering by date first."""
    date_columns = [
        label
        for label, python_type in get_view_types(name).items()
        if issubclass(python_type, date)
    ]
    preferred = (*VIEWS[name].key, "month", "target_date", *date_columns)
    return [label for label in dict.fromkeys(preferred) if label in date_columns]


def stream_view(
    connection: Connection,
    name: str,
    since: tuple[str, date] | None = None,
    before: tuple[str, date] | None = None,
    **filters: object,
) -> Iterator[Row[Any]]:
    """Yield the view's rows in key order.

    Args:
        since: A date column and its inclusive lower bound.
        before: A date column and its exclusive upper bound.
        filters: For each column named, the required value or a list of allowed values.
    """
    columns = VIEWS[name].query.selected_columns.items()
    view = table(name, *(column(label, selected.type) for label, selected in columns))
    # PostgreSQL's collations skip underscores; "C" sorts text as SQLite does.
    collate = connection.dialect.name == "postgresql"
    order = [
        key.collate("C") if collate and key.type.python_type is str else key
        for key in view.c[*VIEWS[name].key]
    ]
    query = select(view).order_by(*order)
    for label, value in filters.items():
        query = query.where(view.c[label].in_(value if isinstance(value, list) else [value]))
    if since:
        query = query.where(view.c[since[0]] >= since[1])
    if before:
        query = query.where(view.c[before[0]] < before[1])
    yield from connection.execute(query.execution_options(yield_per=5000))


def read_view(
    connection: Connection, name: str, since: tuple[str, date] | None = None, **filters: object
) -> list[dict[str, Any]]:
    return [row._asdict() for row in stream_view(connection, name, since, None, **filters)]


def read_status(connection: Connection, today: date) -> dict[str, SeriesStatus]:
    """Return `bi_status` as of `today`, by series id, including signals and `is_behind`."""
    rows = connection.execute(build_status_query(literal(today), True)).mappings()
    return {row["series_id"]: cast(SeriesStatus, dict(row)) for row in rows}
