"""The start, end and outcome of each run."""

from datetime import date, datetime
from typing import NamedTuple

from sqlalchemy import Connection, select

from metalcast.warehouse.bulk_write import get_next_id, insert_rows
from metalcast.warehouse.connection import get_utc_timestamp
from metalcast.warehouse.schema.tables import runs, vintages


class RunDescription(NamedTuple):
    """What a run was started for. The field names are columns of the `runs` table."""

    run_id: str
    kind: str  # LIVE or BACKTEST
    as_of_date: date
    edition: str


class UnfinishedRun(NamedTuple):
    started_at: datetime
    run_id: str
    kind: str
    as_of_date: date


def read_unfinished_runs(connection: Connection) -> set[UnfinishedRun]:
    query = select(*runs.c[*UnfinishedRun._fields]).where(runs.c.ended_at.is_(None))
    return {UnfinishedRun(*row) for row in connection.execute(query)}


def has_run(connection: Connection, run_id: str) -> bool:
    return connection.scalar(select(runs.c.run_id).filter_by(run_id=run_id)) is not None


def add_run(connection: Connection, run: RunDescription) -> None:
    """Insert `run` as unfinished, unless its id is already stored."""
    if not has_run(connection, run.run_id):
        row = run._asdict() | {
            "started_at": get_utc_timestamp(),
            "first_vintage_id": get_next_id(connection, vintages.c.id),
            "outcome": "unfinished",
        }
        insert_rows(connection, runs, [row])


def end_run(
    connection: Connection, run_id: str, failure: str | None, failed_series_count: int | None = None
) -> None:
    """Record the end of a stored run: as failed if `failure` is a message, else as succeeded."""
    first_vintage_id = connection.scalar(select(runs.c.first_vintage_id).filter_by(run_id=run_id))
    query = select(vintages.c.series_id).where(
        vintages.c.id >= first_vintage_id, vintages.c.run_id == run_id
    )
    # Deduplicated in Python, because DISTINCT makes SQLite scan the index of all vintages.
    published_ids = set(connection.scalars(query))
    connection.execute(
        runs.update()
        .filter_by(run_id=run_id)
        .values(
            ended_at=get_utc_timestamp(),
            outcome="failed" if failure else "succeeded",
            series_published=len(published_ids),
            series_failed=failed_series_count,
            message=failure,
        )
    )
