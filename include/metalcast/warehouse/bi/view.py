"""The definition of a view, and SQL expressions for its `updated_at` column."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    CompoundSelect,
    DateTime,
    Select,
    Table,
    func,
    select,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from metalcast.warehouse.schema.change_tracking import STAMP, removals

UPDATED_AT = "updated_at"


@dataclass(frozen=True)
class View:
    description: str
    key: tuple[str, ...]
    query: Select[Any] | CompoundSelect[Any]


def add_updated_at(query: Select[Any], *sources: Table | ColumnElement[Any]) -> Select[Any]:
    """Add `updated_at`. `sources` must cover all that sets a row's values or its presence."""
    stamps = (source.c[STAMP] if isinstance(source, Table) else source for source in sources)
    return query.add_columns(_StampToTimestamp(Greatest(*stamps)).label(UPDATED_AT))


def select_table(table: Table) -> Select[Any]:
    return add_updated_at(select(*(column for column in table.c if column.name != STAMP)), table)


def select_outer_join_stamp(table: Table, series_id: ColumnElement[str]) -> ColumnElement[int]:
    """Select the stamp of an outer-joined row or, without a match, that of the last deletion."""
    return func.coalesce(table.c[STAMP], select_last_removal(table, series_id))


def select_last_change(table: Table, *conditions: Any) -> ColumnElement[int]:
    """Select the stamp for an aggregate of the rows of `table` that meet `conditions`."""
    newest = select(func.max(table.c[STAMP])).where(*conditions).correlate_except(table)
    return Greatest(func.coalesce(newest.scalar_subquery(), 0), select_last_removal(table))


def select_last_removal(
    table: Table, series_id: ColumnElement[str] | None = None
) -> ColumnElement[int]:
    query = select(func.max(removals.c[STAMP])).where(removals.c.table_name == table.name)
    if series_id is not None:
        query = query.where(removals.c.series_id == series_id)
    return func.coalesce(query.correlate_except(removals).scalar_subquery(), 0)


class Greatest(FunctionElement[int]):
    type = BigInteger()
    inherit_cache = True


class _StampToTimestamp(FunctionElement[datetime]):
    type = DateTime()
    inherit_cache = True


@compiles(Greatest)
def _compile_greatest(element: Greatest, compiler: Any, **options: Any) -> str:
    # With one argument, SQLite's max would be the aggregate.
    name = "greatest" if compiler.dialect.name == "postgresql" else "max"
    arguments = compiler.process(element.clauses, **options)
    return f"{name}({arguments})" if len(element.clauses) > 1 else str(arguments)


@compiles(_StampToTimestamp)
def _compile_stamp_to_timestamp(element: _StampToTimestamp, compiler: Any, **options: Any) -> str:
    stamp = compiler.process(element.clauses, **options)
    if compiler.dialect.name == "postgresql":
        return f"(TIMESTAMP 'epoch' + {stamp} * INTERVAL '1 millisecond')"
    return f"strftime('%Y-%m-%d %H:%M:%f000', {stamp} / 1000.0, 'unixepoch')"
