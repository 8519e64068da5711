"""When a series' prices were first received, and which of them were revised."""

from collections.abc import Collection
from datetime import date, datetime

from sqlalchemy import Connection, func, select

from metalcast.warehouse.schema.tables import observations

_observations = observations.c


def read_first_receipt_date(connection: Connection, series_id: str) -> date:
    """Return the UTC date of the first delivery. The series must have an observation."""
    query = (
        select(_observations.recorded_at)
        .where(_observations.series_id == series_id)
        .order_by(_observations.batch)
        .limit(1)
    )
    recorded_at: datetime = connection.execute(query).scalar_one()
    return recorded_at.date()


def read_revised_dates(
    connection: Connection, series_id: str, dates: Collection[date]
) -> set[date]:
    """Return those of `dates` whose observations came in more than one batch."""
    query = (
        select(_observations.price_date)
        .where(_observations.series_id == series_id, _observations.price_date.in_(dates))
        .group_by(_observations.price_date)
        .having(func.min(_observations.batch) < func.max(_observations.batch))
    )
    return set(connection.scalars(query))
