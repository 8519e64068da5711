"""Tables of the current state of the warehouse and of each series."""

from sqlalchemy import (
    JSON,
    Date,
    DateTime,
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

properties = Table(
    "properties", metadata, make_key_column("name"), *make_required_columns(JSON, "value")
)

# One row per series, so that the views of the current state never scan the history.
series_state = Table(
    "series_state",
    metadata,
    make_key_column("series_id"),
    *make_nullable_columns(Text, "validated_key", "failure", "degradation"),
    *make_nullable_columns(Date, "last_price_date", "last_origin_date", "first_open_month"),
    *make_nullable_columns(Integer, "latest_vintage_id"),
    *make_nullable_columns(DateTime, "last_success_at"),
    # Counts the changes to its observations.
    *make_nullable_columns(Integer, "revision"),
    # The earliest dates among those changes that await validation, and audit.
    *make_nullable_columns(Date, "unjudged_from", "unaudited_from"),
    # The fingerprint of the code and settings within `validated_key`.
    *make_nullable_columns(Text, "rules_key"),
    make_stamp_column(),
)

faults = Table(
    "faults",
    metadata,
    make_key_column("series_id"),
    make_key_column("kind"),
    make_key_column("subject"),
    *make_required_columns(Text, "message"),
    make_stamp_column(),
)

# A `receiver` is the fingerprint of an alert URL, or empty for all receivers.
sent_alerts = Table(
    "sent_alerts",
    metadata,
    make_key_column("series_id"),
    make_key_column("receiver"),
    make_key_column("condition"),
)
