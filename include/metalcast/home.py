"""One installation: its settings, its warehouse and the catalogue that they define."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection

from metalcast.domain.calendars import Calendar, build_calendar
from metalcast.domain.catalog import CalendarRules, Catalog, Series
from metalcast.domain.units import is_other_currency, is_other_unit
from metalcast.errors import MetalcastError
from metalcast.settings import SETTINGS_FILE_NAME, Settings, load_built_in_catalog
from metalcast.warehouse.connection import Warehouse
from metalcast.warehouse.migration import (
    create_temporary_warehouse,
    open_warehouse,
    open_warehouse_read_only,
)
from metalcast.warehouse.stores.catalog import (
    read_imported_entries,
    read_published_catalog,
    sync_catalog,
)
from metalcast.warehouse.stores.deliveries import has_feed_prices
from metalcast.warehouse.stores.spend import read_spend_failure


@dataclass(frozen=True)
class Home:
    settings: Settings
    warehouse: Warehouse
    catalog: Catalog

    def get_calendar(self, series_id: str) -> Calendar:
        return build_calendar(self.catalog.calendars[self.catalog[series_id].calendar])

    def find_spend_settings_error(self) -> str | None:
        """Return a message if the spend settings are invalid or an exposure cannot be priced."""
        try:
            self.settings.book.get_rates_by_series(self.catalog)
        except MetalcastError as error:
            return f"Spend was not updated: {error} Correct it, then run `metalcast run`."
        return None

    def find_spend_failure(self, connection: Connection) -> str | None:
        """Return the error in the current spend settings, or else the stored spend failure."""
        # A reader's catalog is the published one, which may omit series that the settings add.
        catalog = self.settings.build_catalog(read_imported_entries(connection))
        return replace(self, catalog=catalog).find_spend_settings_error() or read_spend_failure(
            connection
        )

    def check_not_simulated(self) -> None:
        if self.settings.simulated:
            raise MetalcastError(
                "This is the demo's home, and real prices never mix with its simulated ones. "
                "Omit --demo, or set METALCAST_HOME to another directory."
            )


class UnconfiguredHomeError(MetalcastError):
    """This home may not write to a warehouse that another home's settings define."""


def open_home(settings: Settings) -> Home:
    """Open for writing, and publish the catalog that `settings` define to the views."""
    warehouse = open_warehouse(settings)
    with warehouse.begin_read() as connection:
        catalog = settings.build_catalog(read_imported_entries(connection))
        published = read_published_catalog(connection)
        for series in catalog.series.values():
            _check_feed_units(connection, series)
    if (
        settings.warehouse_url
        and not settings.is_configured
        and published
        and published["configured"]
    ):
        raise UnconfiguredHomeError(
            f"The warehouse at {warehouse} is filled from a home with a {SETTINGS_FILE_NAME}, and "
            f"{settings.home} has none, so writing from here would reset its series for everyone. "
            "Copy that file here; or, to go back to the defaults, run `metalcast init`."
        )
    sync_catalog(warehouse, catalog, settings)
    return Home(settings, warehouse, catalog)


def open_home_read_only(settings: Settings, view_name: str | None = None) -> Home:
    """Open for reading, with the catalog that the last writer published.

    A reader of one view passes `view_name`, and can then read an older format that has it.
    """
    if warehouse := open_warehouse_read_only(settings, view_name):
        with warehouse.begin_read() as connection:
            published = read_published_catalog(connection)
            catalog = settings.build_catalog(read_imported_entries(connection))
        if published:
            calendars = {
                name: CalendarRules(**rules) for name, rules in published["calendars"].items()
            }
            catalog = Catalog(
                (Series(**entry) for entry in published["series"].values()), calendars
            )
        return Home(settings, warehouse, catalog)
    # Until a writer has set up the warehouse, an empty one shows the configured series.
    catalog, warehouse = settings.build_catalog(), create_temporary_warehouse(settings.simulated)
    sync_catalog(warehouse, catalog, settings)
    return Home(settings, warehouse, catalog)


def apply_configured_catalog(home: Home) -> Home:
    """Return a reader's `home` with the catalog that a writer would publish from its settings."""
    with home.warehouse.begin_read() as connection:
        return replace(home, catalog=home.settings.build_catalog(read_imported_entries(connection)))


def _check_feed_units(connection: Connection, series: Series) -> None:
    """Reject a different currency or unit for a built-in feed's prices, as none is converted."""
    built_in = load_built_in_catalog()["series"].get(series.id)
    for key, is_different in {"currency": is_other_currency, "unit": is_other_unit}.items():
        if not built_in or not is_different(
            configured := getattr(series, key), expected := built_in[key]
        ):
            continue
        if series.source == built_in["source"] or has_feed_prices(connection, series.id):
            raise MetalcastError(
                f"series.{series.id}.{key} in {SETTINGS_FILE_NAME} is {configured!r}, "
                f"but the prices from {built_in['source']} are in {expected}, and nothing converts "
                f"them. Remove that line; prices in {configured} need a separate series."
            )
