"""Opening, creating and migrating a warehouse, with checks of its format and its kind of data."""

import shutil
import tempfile
import weakref
from pathlib import Path

from sqlalchemy import Connection, column, inspect, select, table

from metalcast.errors import MetalcastError
from metalcast.settings import Settings
from metalcast.warehouse.connection import Warehouse, build_sqlite_url, parse_url
from metalcast.warehouse.permissions import restrict_warehouse_file
from metalcast.warehouse.schema import tables
from metalcast.warehouse.stores.properties import read_property, write_property

MIGRATIONS = Path(__file__).with_name("migrations")
# Oldest first. A change to a view needs a revision too: views are rebuilt with each.
REVISIONS = sorted(path.name[:4] for path in MIGRATIONS.glob("versions/[0-9]*.py"))
VERSION_TABLE = "metalcast_version"


def open_warehouse(settings: Settings) -> Warehouse:
    """Open the warehouse for writing, creating or migrating it if necessary."""
    settings.home.mkdir(parents=True, exist_ok=True)
    warehouse = _locate_warehouse(settings)
    migrate(warehouse, settings.simulated)
    restrict_warehouse_file(warehouse, settings)
    return warehouse


def open_warehouse_read_only(settings: Settings, view_name: str | None = None) -> Warehouse | None:
    """Open the warehouse without writing to it. Return None if it has not been set up.

    An older format is refused, unless the caller reads only `view_name` and that view has all
    its current columns.
    """
    warehouse = _locate_warehouse(settings)
    if not _is_created(warehouse):
        return None
    with warehouse.begin_read() as connection:
        if not (revision := _read_revision(connection, warehouse)):
            return None
        _check_simulated(connection, warehouse, settings.simulated)
        if revision != REVISIONS[-1] and not (view_name and _has_view(connection, view_name)):
            raise MetalcastError(
                f"The warehouse at {warehouse} has format {revision}, and this metalcast needs "
                f"{REVISIONS[-1]}. It was not changed. An older metalcast cannot use it once it "
                "is migrated, so back it up and upgrade every installation that writes to it. "
                f"Then run `metalcast warehouse migrate{' --demo' * settings.simulated}`."
            )
        if not connection.scalar(select(tables.series.c.series_id).limit(1)):
            return None
    warehouse.enable_wal()
    return warehouse


def create_temporary_warehouse(simulated: bool) -> Warehouse:
    """Return an empty warehouse, which is deleted when the object is garbage-collected."""
    directory = Path(tempfile.mkdtemp(prefix="metalcast-"))
    warehouse = Warehouse(build_sqlite_url(directory))
    weakref.finalize(warehouse, shutil.rmtree, directory, ignore_errors=True)
    migrate(warehouse, simulated)
    return warehouse


def _locate_warehouse(settings: Settings) -> Warehouse:
    local_warehouse = Warehouse(build_sqlite_url(settings.home))
    warehouse = local_warehouse
    if settings.warehouse_url:
        warehouse = Warehouse(parse_url(settings.warehouse_url.get_secret_value()))
    if (
        warehouse is not local_warehouse
        and has_prices(local_warehouse)
        and not has_prices(warehouse)
    ):
        raise MetalcastError(
            f"{warehouse} is empty, but this home has a filled warehouse at {local_warehouse}. "
            "Copy it with `metalcast warehouse copy URL`, or move that file away to start with an "
            "empty warehouse."
        )
    return warehouse


def migrate(warehouse: Warehouse, simulated: bool) -> None:
    """Upgrade to the latest format in one transaction, and check `simulated`."""
    with warehouse.begin_read() as connection:
        is_current = _read_revision(connection, warehouse) == REVISIONS[-1]
    warehouse.enable_wal()
    if not is_current:
        with warehouse.begin_write() as connection:
            if _read_revision(connection, warehouse) != REVISIONS[-1]:
                _upgrade_schema(connection)
                if read_property(connection, "simulated") is None:
                    write_property(connection, "simulated", simulated)
    with warehouse.begin_read() as connection:
        _check_simulated(connection, warehouse, simulated)


def _check_simulated(connection: Connection, warehouse: Warehouse, simulated: bool) -> None:
    if read_property(connection, "simulated") != simulated:
        stored_kind = "real" if simulated else "simulated"
        raise MetalcastError(
            f"The warehouse at {warehouse} holds {stored_kind} prices, and real and simulated ones "
            "never mix. Point METALCAST_HOME at another directory, or undo the change to "
            "`simulated` in metalcast.toml."
        )


def _is_created(warehouse: Warehouse) -> bool:
    """Check for the database without connecting, which would create a missing SQLite file."""
    if warehouse.is_postgresql:
        return True
    try:
        # `Path.exists` would also return False for a file that this account may not access.
        Path(str(warehouse.url.database)).stat()
    except FileNotFoundError:
        return False
    return True


def _has_view(connection: Connection, view_name: str) -> bool:
    from metalcast.warehouse.bi.rows import get_view_types

    inspector = inspect(connection)
    return inspector.has_table(view_name) and set(get_view_types(view_name)) <= {
        stored_column["name"] for stored_column in inspector.get_columns(view_name)
    }


def has_prices(warehouse: Warehouse) -> bool:
    if not _is_created(warehouse):
        return False
    with warehouse.begin_read() as connection:
        return inspect(connection).has_table("observations") and bool(
            connection.scalar(select(tables.observations.c.batch).limit(1))
        )


def _read_revision(connection: Connection, warehouse: Warehouse) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    revision: str | None = connection.scalar(select(table(VERSION_TABLE, column("version_num"))))
    if revision and revision not in REVISIONS:
        raise MetalcastError(
            f"The warehouse at {warehouse} has format {revision}, from a newer metalcast; this one "
            f"reads up to {REVISIONS[-1]}. It was not touched. Upgrade metalcast."
        )
    return revision


def _upgrade_schema(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    from metalcast.warehouse.bi.install import install_views

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
    install_views(connection)
