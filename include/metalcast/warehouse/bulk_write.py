"""Bulk inserts, upserts and replacements that maintain the change-tracking stamps."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Insert, Table, bindparam, func, null, or_, select

from metalcast.warehouse.schema.change_tracking import STAMP, get_transaction_stamp, removals


def insert_rows(
    connection: Connection, table: Table, rows: Sequence[dict[str, Any]], **shared_values: object
) -> None:
    """Insert `rows`. `shared_values` gives the columns that are equal in all of them."""
    if rows:
        connection.execute(
            table.insert(), _add_shared_values(connection, table, rows, shared_values)
        )


def upsert_rows(
    connection: Connection, table: Table, rows: Sequence[dict[str, Any]], **shared_values: object
) -> None:
    """Insert `rows`, or update the given columns where the primary key exists.

    The keys in `rows` must be distinct. A stored row that already has these values keeps its stamp.
    """
    if rows:
        rows = _add_shared_values(connection, table, rows, shared_values)
        connection.execute(_build_upsert(connection.dialect.name, table, tuple(rows[0])), rows)


def replace_rows(
    connection: Connection,
    table: Table,
    rows: Sequence[dict[str, Any]],
    *conditions: ColumnElement[bool],
    **shared_values: Any,
) -> None:
    """Replace the rows that match `conditions` and `shared_values`, writing only the difference.

    Each of `rows` needs every column but the stamp and `shared_values`. Other keys are ignored.
    """
    key_names = [column.name for column in table.primary_key if column.name not in shared_values]
    names = key_names + [
        column.name for column in table.c if column.name not in (*key_names, *shared_values, STAMP)
    ]
    scope = [table.c[name] == value for name, value in shared_values.items()]
    query = select(*table.c[*names]).where(*scope, *conditions)
    unmatched_rows = {row[: len(key_names)]: tuple(row) for row in connection.execute(query).all()}
    changed_rows = [
        dict(zip(names, values, strict=True))
        for values in (tuple(map(row.__getitem__, names)) for row in rows)
        if unmatched_rows.pop(values[: len(key_names)], None) != values
    ]
    if unmatched_rows:
        has_key = (table.c[name] == bindparam(name) for name in key_names)
        connection.execute(
            table.delete().where(*scope, *has_key),
            [dict(zip(key_names, key, strict=True)) for key in unmatched_rows],
        )
        record_removal(connection, table, shared_values.get("series_id", ""))
    upsert_rows(connection, table, changed_rows, **shared_values)


def record_removal(connection: Connection, table: Table, series_id: str = "") -> None:
    """Record a deletion from `table`, so that `updated_at` advances in views that outer-join it."""
    upsert_rows(connection, removals, [{"table_name": table.name, "series_id": series_id}])


def get_next_id(
    connection: Connection, column: ColumnElement[int], *conditions: ColumnElement[bool]
) -> int:
    """Return the maximum of `column` plus one. Only the write lock keeps that id unused."""
    return (connection.scalar(select(func.max(column)).where(*conditions)) or 0) + 1


def _add_shared_values(
    connection: Connection,
    table: Table,
    rows: Sequence[dict[str, Any]],
    shared_values: dict[str, object],
) -> list[dict[str, Any]]:
    """Add `shared_values` and the stamp, whose column default would be called once per row."""
    if STAMP in table.c:
        shared_values = shared_values | {STAMP: get_transaction_stamp(connection)}
    return [row | shared_values for row in rows]


@cache
def _build_upsert(dialect_name: str, table: Table, column_names: tuple[str, ...]) -> Insert:
    from sqlalchemy.dialects import postgresql, sqlite

    insert = postgresql.insert(table) if dialect_name == "postgresql" else sqlite.insert(table)
    new_values = {name: insert.excluded[name] for name in column_names}
    has_changed = None
    # A row of `removals` is only a key and a stamp, so it is always updated.
    if STAMP in table.c and table is not removals:
        compared_names = (name for name in column_names if name != STAMP)
        has_changed = or_(
            *(table.c[name].is_distinct_from(new_values[name]) for name in compared_names)
        )
    upsert = insert.on_conflict_do_update(
        index_elements=table.primary_key, set_=new_values, where=has_changed
    )
    # Without RETURNING, SQLAlchemy sends PostgreSQL one upsert per row instead of batches.
    return upsert.returning(null()) if dialect_name == "postgresql" else upsert
