"""Tables of the models, their shrinkage factors and the latest decomposition."""

from sqlalchemy import Boolean, Date, Double, Integer, Table, Text

from metalcast.warehouse.schema.change_tracking import make_stamp_column
from metalcast.warehouse.schema.columns import (
    make_key_column,
    make_nullable_columns,
    make_required_columns,
    metadata,
)

# One for each component up to the maximum of `eemd.components`.
COMPONENT_COLUMNS = [f"component_{number}" for number in range(1, 12)]

models = Table(
    "models",
    metadata,
    make_key_column("model"),
    *make_required_columns(Text, "description"),
    *make_required_columns(Boolean, "is_blended", "is_on_trial", "is_enabled"),
    make_stamp_column(),
)

# `kept_share` is the shrinkage factor; NULL for a fit without a learned part to validate.
training = Table(
    "training",
    metadata,
    make_key_column("series_id"),
    make_key_column("model"),
    make_key_column("quarter", Date),
    make_key_column("horizon", Integer),
    *make_required_columns(Text, "fit_key"),
    *make_nullable_columns(Double, "kept_share"),
    make_stamp_column(),
)

decompositions = Table(
    "decompositions",
    metadata,
    make_key_column("series_id"),
    *make_required_columns(Date, "origin_date"),
    *make_required_columns(Integer, "components"),
    *make_required_columns(Text, "inputs_key"),
    make_stamp_column(),
)

# A column for each component, because every night replaces every row.
decomposed_prices = Table(
    "decomposed_prices",
    metadata,
    make_key_column("series_id"),
    make_key_column("price_date", Date),
    *make_nullable_columns(Double, *COMPONENT_COLUMNS),
)
