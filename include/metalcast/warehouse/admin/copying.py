"""Copying of a whole warehouse into an empty PostgreSQL database."""

import csv
import io
from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any
from uuid import uuid4

from sqlalchemy import JSON, Connection, LargeBinary, Table, Text, cast, func, select

from metalcast.errors import MetalcastError
from metalcast.progress import ProgressTracker, skip_tracking
from metalcast.warehouse.connection import Warehouse
from metalcast.warehouse.migration import has_prices, migrate
from metalcast.warehouse.schema import tables

_ROWS_PER_BATCH = 5000
Rows = Sequence[Sequence[Any]]


def copy_warehouse(
    source: Warehouse, target: Warehouse, track: ProgressTracker = skip_tracking
) -> dict[str, int]:
    """Copy and verify every table in one transaction. Return the row counts by table."""
    if not has_prices(source):
        raise MetalcastError(
            f"The warehouse at {source} holds no prices, so there is nothing to copy. Check "
            "METALCAST_HOME."
        )
    if has_prices(target):
        raise MetalcastError(f"{target} already holds prices. Copy into an empty database.")
    migrate(target, simulated=False)
    row_counts = {}
    # The source is locked too, so that no run writes to it during the copy.
    with source.begin_write() as reader, target.begin_write() as writer:
        for table in reversed(tables.metadata.sorted_tables):
            writer.execute(table.delete())
        for table in tables.metadata.sorted_tables:
            row_count = row_counts[table.name] = _count_rows(reader, table)
            batch_count, source_checksum = ceil(row_count / _ROWS_PER_BATCH), 0
            for rows in track(_read_batches(reader, table), f"Copying {table.name}", batch_count):
                _load_batch(writer, table, rows)
                source_checksum += _compute_checksum(rows)
            target_batches = track(
                _read_batches(writer, table), f"Verifying {table.name}", batch_count
            )
            if (
                sum(map(_compute_checksum, target_batches)) != source_checksum
                or _count_rows(writer, table) != row_count
            ):
                raise MetalcastError(
                    f"The table {table.name} reads back differently from {target}, so nothing was "
                    "copied. Check that the database's encoding is UTF8."
                )
            # Without statistics, BI's first queries would get poor plans.
            writer.exec_driver_sql(f"ANALYZE {table.name}")
    return row_counts


def _count_rows(connection: Connection, table: Table) -> int:
    return connection.execute(select(func.count()).select_from(table)).scalar_one()


def _read_batches(connection: Connection, table: Table) -> Iterator[Rows]:
    columns = [
        cast(column, Text) if isinstance(column.type, JSON) else column for column in table.c
    ]
    query = select(*columns).execution_options(yield_per=_ROWS_PER_BATCH)
    return connection.execute(query).partitions()


def _load_batch(connection: Connection, table: Table, rows: Rows) -> None:
    """Load `rows` with COPY, which is faster than INSERT."""
    # Random, so that no stored text equals it.
    null_marker = uuid4().hex[:12]
    columns = [
        [rf"\x{value.hex()}" if value is not None else null_marker for value in values]
        if isinstance(column.type, LargeBinary)
        else [null_marker if value is None else value for value in values]
        for column, values in zip(table.c, zip(*rows, strict=True), strict=True)
    ]
    csv_buffer = io.StringIO()
    csv.writer(csv_buffer).writerows(zip(*columns, strict=True))
    csv_buffer.seek(0)
    names = ", ".join(f'"{column.name}"' for column in table.c)
    cursor: Any = connection.connection.cursor()
    cursor.copy_expert(
        f"COPY {table.name} ({names}) FROM STDIN (FORMAT csv, NULL '{null_marker}')", csv_buffer
    )


def _compute_checksum(rows: Rows) -> int:
    """Sum the row hashes, so that batch checksums add up to the table's in any row order."""
    return sum(hash(tuple(row)) for row in rows)
