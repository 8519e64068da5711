"""Tables of runs and incidents."""

from sqlalchemy import Boolean, Date, DateTime, Index, Integer, Table, Text

from metalcast.warehouse.schema.change_tracking import make_stamp_column
from metalcast.warehouse.schema.columns import (
    make_key_column,
    make_nullable_columns,
    make_required_columns,
    metadata,
)

runs = Table(
    "runs",
    metadata,
    make_key_column("run_id"),
    *make_required_columns(Text, "kind", "edition", "outcome"),
    *make_required_columns(Date, "as_of_date"),
    *make_required_columns(DateTime, "started_at"),
    # A lower bound on the ids of the run's vintages, so that counting them needs no table scan.
    *make_required_columns(Integer, "first_vintage_id"),
    *make_nullable_columns(DateTime, "ended_at"),
    *make_nullable_columns(Integer, "series_published", "series_failed"),
    *make_nullable_columns(Text, "message"),
    make_stamp_column(),
)

incidents = Table(
    "incidents",
    metadata,
    make_key_column("incident_id", Integer),
    *make_nullable_columns(Text, "series_id"),
    *make_required_columns(Boolean, "is_alert"),
    *make_required_columns(Text, "topic", "subject", "message"),
    *make_required_columns(DateTime, "began_at"),
    *make_nullable_columns(DateTime, "ended_at"),
    make_stamp_column(),
    Index("open_incidents", "ended_at"),
)
