"""The series and models that Airflow's trigger forms offer. Reading them writes nothing."""

from contextlib import suppress
from typing import Any

from metalcast.domain.vintages import HEADLINE
from metalcast.errors import MetalcastError
from metalcast.models.registry import load_enabled_models
from metalcast.settings import Settings, load_settings
from metalcast.warehouse.migration import open_warehouse_read_only
from metalcast.warehouse.stores.catalog import read_imported_entries


def read_param_choices() -> dict[str, list[str]]:
    settings = load_settings()
    return {
        "series": settings.build_catalog(_read_imported_series(settings)).list_forecast_ids(),
        "models": [HEADLINE, *load_enabled_models(settings)],
    }


def _read_imported_series(settings: Settings) -> dict[str, dict[str, Any]]:
    # A warehouse that is down, empty or not yet migrated has no imported series to offer.
    with suppress(MetalcastError):
        if warehouse := open_warehouse_read_only(settings):
            with warehouse.begin_read() as connection:
                return read_imported_entries(connection)
    return {}
