"""Every table, for both SQLite and PostgreSQL. A change to one needs a migration."""

# ruff: noqa: F403
from metalcast.warehouse.schema.catalog import *
from metalcast.warehouse.schema.change_tracking import *
from metalcast.warehouse.schema.columns import metadata as metadata
from metalcast.warehouse.schema.forecasts import *
from metalcast.warehouse.schema.model_metadata import *
from metalcast.warehouse.schema.prices import *
from metalcast.warehouse.schema.runs import *
from metalcast.warehouse.schema.scores import *
from metalcast.warehouse.schema.spend import *
from metalcast.warehouse.schema.state import *
