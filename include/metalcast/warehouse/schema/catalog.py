"""The series and their sessions, as defined by the settings."""

from sqlalchemy import (
    JSON,
    Boolean,
    Date,
    Integer,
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

series = Table(
    "series",
    metadata,
    make_key_column("series_id"),
    *make_required_columns(Text, "name", "role", "currency", "unit", "calendar"),
    *make_required_columns(Boolean, "is_simulated", "enabled"),
    *make_required_columns(Integer, "allowed_lag"),
    *make_nullable_columns(Text, "fixing_time", "timezone"),
    make_stamp_column(),
)

# Series that `metalcast import` added, as catalogue entries.
imported_series = Table(
    "imported_series", metadata, make_key_column("series_id"), *make_required_columns(JSON, "entry")
)

sessions = Table(
    "sessions",
    metadata,
    make_key_column("calendar"),
    make_key_column("session_date", Date),
    *make_required_columns(Boolean, "is_certain"),
    make_stamp_column(),
)

disruptions = Table(
    "disruptions",
    metadata,
    make_key_column("series_id"),
    make_key_column("session_date", Date),
    make_stamp_column(),
)
