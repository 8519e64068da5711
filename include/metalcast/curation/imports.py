"""Import price files atomically: if any file is rejected, nothing is stored."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from metalcast.domain.catalog import SERIES_ID_RULE, Catalog, is_series_id
from metalcast.domain.observations import DeliveryKind
from metalcast.domain.sources import FILE
from metalcast.errors import MetalcastError
from metalcast.home import Home
from metalcast.monitoring.checks import record_import
from metalcast.pipeline.price_files import describe_mismatch, read_finished_sessions
from metalcast.pipeline.revalidation import revalidate_prices
from metalcast.progress import ProgressTracker, skip_tracking
from metalcast.sources.files.reader import SUFFIXES, PriceFile, ReadOptions
from metalcast.warehouse.stores.catalog import (
    add_imported_entries,
    read_imported_entries,
    write_catalog,
)
from metalcast.warehouse.stores.deliveries import DeliverySource, store_delivery


@dataclass(frozen=True)
class ImportFile:
    path: Path
    series_id: str
    content: PriceFile


@dataclass(frozen=True)
class PreparedImport:
    files: list[ImportFile]
    new_entries: dict[str, dict[str, Any]]
    revise: bool


def prepare_import(
    home: Home,
    path: Path,
    series_id: str | None,
    options: ReadOptions,
    series_attributes: dict[str, str],
    revise: bool,
) -> PreparedImport:
    """Read and check every file without storing. `series_attributes` has keys such as `unit`."""
    home.check_not_simulated()
    paths = _map_series_to_paths(path, series_id)
    if series_attributes.get("calendar", "weekdays") not in home.catalog.calendars:
        raise MetalcastError(
            f"There is no calendar {series_attributes['calendar']!r}. Choose from "
            f"{', '.join(home.catalog.calendars)}, or define it in metalcast.toml."
        )
    with home.warehouse.begin_read() as connection:
        imported = read_imported_entries(connection)
    # The attributes define a new series, and complete the definition of a known one.
    new_entries = {
        name: series_attributes | imported.get(name, {})
        for name in paths
        if series_attributes or name not in home.catalog.series
    }
    catalog = home.settings.build_catalog(imported | new_entries)
    files = []
    for name, file in paths.items():
        _check_attributes(catalog, name, series_attributes)
        content, calendar = read_finished_sessions([file], options, catalog[name], catalog)
        if calendar != catalog[name].calendar:
            new_entries[name] = series_attributes | imported.get(name, {}) | {"calendar": calendar}
        with home.warehouse.begin_read() as connection:
            if not revise and (
                cause := describe_mismatch(connection, catalog[name], file, content.rows)
            ):
                raise MetalcastError(
                    f"{cause}. Import it as a separate series (--series NEW_ID), choose another "
                    "--price-column, or, if it really corrects the stored prices, import it with "
                    "--revise."
                )
        files.append(ImportFile(file, name, content))
    return PreparedImport(files, new_entries, revise)


def store_import(
    home: Home, prepared: PreparedImport, track: ProgressTracker = skip_tracking
) -> dict[str, int]:
    """Store `prepared` and return, per series, the number of dates that are new or revised."""
    new_counts = {}
    with home.warehouse.begin_write() as connection:
        add_imported_entries(connection, prepared.new_entries)
        catalog = home.settings.build_catalog(read_imported_entries(connection))
        write_catalog(connection, catalog, home.settings)
        for file in prepared.files:
            delivery_source = DeliverySource(
                DeliveryKind.IMPORT, FILE, file.path.name, is_vouched=prepared.revise
            )
            new_counts[file.series_id], _ = store_delivery(
                connection, file.series_id, file.content.rows, delivery_source
            )
            record_import(connection, file.series_id)
    revalidate_prices(replace(home, catalog=catalog), track)
    return new_counts


def _check_attributes(catalog: Catalog, series_id: str, series_attributes: dict[str, str]) -> None:
    for key, value in series_attributes.items():
        if (stored_value := getattr(catalog[series_id], key)) != value:
            raise MetalcastError(
                f"{series_id} already has the {key} {stored_value!r}, not {value!r}. Import under "
                f"a new id, or set `{key}` under [series.{series_id}] in metalcast.toml."
            )


def _map_series_to_paths(path: Path, series_id: str | None) -> dict[str, Path]:
    if not path.exists():
        raise MetalcastError(f"There is no file or directory {path}. Check the path.")
    paths = [path]
    if path.is_dir():
        if series_id:
            raise MetalcastError("Files in a directory are named by series id. Omit --series.")
        paths = sorted(
            file
            for file in path.iterdir()
            if file.suffix.lower() in SUFFIXES and not file.name.startswith((".", "~$"))
        )
        if not paths:
            raise MetalcastError(
                f"{path} contains no price file ({', '.join(sorted(SUFFIXES))}). Check the path."
            )
    path_by_series: dict[str, Path] = {}
    for file in paths:
        name = series_id or file.stem.lower()
        if not is_series_id(name):
            remedy = f"Rename {file.name}" if path.is_dir() else "Name the series with --series ID"
            raise MetalcastError(
                f"{name!r} is not a series id, which is {SERIES_ID_RULE}. {remedy}."
            )
        if name in path_by_series:
            raise MetalcastError(
                f"{path_by_series[name].name} and {file.name} are both named for {name}. "
                "Import them one at a time."
            )
        path_by_series[name] = file
    return path_by_series
