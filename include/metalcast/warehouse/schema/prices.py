"""Prices as they were delivered, and as they were validated."""

from sqlalchemy import (
    Boolean,
    Date,
    DateTime,
    Double,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from metalcast.warehouse.schema.change_tracking import make_stamp_column
from metalcast.warehouse.schema.columns import (
    make_key_column,
    make_nullable_columns,
    make_required_columns,
    metadata,
)

# Sessions after the latest accepted price that the source has skipped. They do not count as stale.
skipped_sessions = Table(
    "skipped_sessions",
    metadata,
    make_key_column("series_id"),
    make_key_column("session_date", Date),
    make_stamp_column(),
)

deliveries = Table(
    "deliveries",
    metadata,
    make_key_column("series_id"),
    make_key_column("batch", Integer),
    *make_required_columns(Text, "kind"),
    *make_required_columns(Boolean, "is_vouched"),
    *make_nullable_columns(DateTime, "undone_at"),
    # An import's prices that were stored already. It supplies them if their delivery is undone.
    *make_nullable_columns(LargeBinary, "restated"),
    make_stamp_column(),
)

# Every price ever received, and every operator's decision. Rows are only added, except that
# `low` and `high` follow the feed's newest response for as long as it repeats the price.
observations = Table(
    "observations",
    metadata,
    make_key_column("series_id"),
    make_key_column("batch", Integer),
    make_key_column("price_date", Date),
    make_key_column("price", Double),
    *make_required_columns(Integer, "rank"),
    *make_required_columns(Text, "source"),
    *make_nullable_columns(Text, "decision", "note"),
    *make_required_columns(DateTime, "recorded_at"),
    *make_nullable_columns(Double, "low", "high"),
    Index("observations_by_date", "series_id", "price_date"),
)

finished_periods = Table(
    "finished_periods",
    metadata,
    make_key_column("series_id"),
    make_key_column("feed"),
    make_key_column("period"),
    *make_required_columns(Integer, "times_asked"),
    *make_nullable_columns(Date, "asked_on"),
)

prices = Table(
    "prices",
    metadata,
    make_key_column("series_id"),
    make_key_column("price_date", Date),
    *make_required_columns(Double, "price"),
    *make_required_columns(Text, "source"),
    *make_required_columns(Date, "known_from"),
    make_stamp_column(),
)

# Accepted closes and quotes that made a large move, which no second observation confirms.
uncorroborated_prices = Table(
    "uncorroborated_prices",
    metadata,
    make_key_column("series_id"),
    make_key_column("price_date", Date),
)

quarantine = Table(
    "quarantine",
    metadata,
    make_key_column("series_id"),
    make_key_column("price_date", Date),
    make_key_column("price", Double),
    *make_required_columns(Text, "source", "reason"),
    *make_required_columns(Boolean, "needs_review", "may_be_real"),
    make_stamp_column(),
    # A `ReasonCode`. Null in a migrated warehouse until the series is next validated.
    *make_nullable_columns(Text, "reason_code"),
)

validations = Table(
    "validations",
    metadata,
    make_key_column("series_id"),
    make_key_column("expectation"),
    *make_required_columns(Boolean, "success"),
    *make_required_columns(Integer, "rows_checked", "rows_failed"),
    *make_required_columns(DateTime, "checked_at"),
    make_stamp_column(),
)
