"""Read and check a series' price files, for both `metalcast import` and the file source."""

from dataclasses import replace
from datetime import date
from glob import glob
from pathlib import Path

from sqlalchemy import Connection

from metalcast import clock
from metalcast.domain.catalog import Catalog, Series
from metalcast.domain.observations import DatedPrice
from metalcast.domain.sources import FILE
from metalcast.errors import MetalcastError
from metalcast.home import Home
from metalcast.pipeline.date_checks import validate_dates
from metalcast.quality.batch_checks import describe_other_unit, describe_rewrite
from metalcast.sources.files.errors import DateError, ReadError
from metalcast.sources.files.reader import PriceFile, ReadOptions, read_price_file
from metalcast.warehouse.stores.deliveries import read_last_fetched
from metalcast.warehouse.stores.prices import read_prices

# The file source's equivalent of each `import` option.
_SETTING_BY_OPTION = {
    "--price-column": "column",
    "--date-column": "date_column",
    "--sheet": "sheet",
    "--date-order": "date_order",
    "--decimal": "decimal",
    "--where": "where",
    "--stamps": "stamps",
}


def read_finished_sessions(
    paths: list[Path], options: ReadOptions, series: Series, catalog: Catalog
) -> tuple[PriceFile, str]:
    """Return the prices and the calendar name. On a shared date, the later of `paths` is used."""
    is_input, rows, path_by_day = series.role == "input", list[DatedPrice](), dict[date, Path]()
    for path in paths:
        content = read_price_file(path, replace(options, is_input=is_input))
        path_by_day |= {day: path for day, _ in content.rows}
        rows = [row for row in rows if path_by_day[row[0]] != path] + content.rows
    rows.sort(key=lambda row: row[0])
    try:
        validated = validate_dates(rows, series, catalog.calendars, clock.get_now())
    except DateError as error:
        path = path_by_day[error.day or rows[-1][0]]
        raise ReadError(f"In {path.name}, {error}", *error.options) from None
    if not any(is_input or price > 0 for _, price in validated.finished_rows):
        raise MetalcastError(
            f"{paths[-1].name} has no price above zero for a session that has ended "
            f"({series.fixing_time:%H:%M} {series.timezone}). Check the column, or import it later."
        )
    notes = list(content.notes)
    notes += ["a session that is still trading omitted"] if validated.finished_rows != rows else []
    notes += ["calendar daily, as it has weekends"] if validated.calendar != series.calendar else []
    return replace(content, rows=validated.finished_rows, notes=notes), validated.calendar


def describe_mismatch(
    connection: Connection, series: Series, path: Path, rows: list[DatedPrice]
) -> str | None:
    """Return a message if `rows` are a different price or unit from the stored series."""
    stored = read_prices(connection, series.id).filter_accepted()
    mismatch = describe_rewrite(rows, stored, is_feed=False)
    if not mismatch and series.role != "input":
        mismatch = describe_other_unit(rows, stored)
    return mismatch and (
        f"{path.name} holds another price or unit than the stored {series.id}: {mismatch}"
    )


def read_file_source(home: Home, series: Series, revise: bool) -> list[DatedPrice]:
    """Read the files that match `series.path`, in name order."""
    pattern, directory = str(Path(series.path or "").expanduser()), home.settings.home
    names = sorted(glob(pattern, root_dir=directory, recursive=True))  # noqa: PTH207
    # Excel creates a ~$ lock file beside an open workbook.
    paths = [directory / name for name in names if not Path(name).name.startswith("~$")]
    if not paths:
        raise MetalcastError(
            f"no file matches {directory / pattern}. Put one there, or correct `path`."
        )
    options = ReadOptions(
        price_column=series.column,
        **series.model_dump(include=set(_SETTING_BY_OPTION.values()) - {"column"}),
    )
    try:
        content, calendar = read_finished_sessions(paths, options, series, home.catalog)
    except ReadError as error:
        raise MetalcastError(f"{error}{_describe_settings(error.options, series)}") from None
    if calendar != series.calendar:
        raise MetalcastError(
            f"{paths[-1].name} has prices on all seven days, and the default calendar has five. "
            f'Set `calendar = "{calendar}"` under `[series.{series.id}]` in metalcast.toml.'
        )
    with home.warehouse.begin_read() as connection:
        # A repeated price is not a mismatch, even if an import has corrected it since.
        previous = read_last_fetched(connection, series.id, FILE)
        new_rows = [row for row in content.rows if row[1] not in previous.get(row[0], ())]
        if (
            new_rows
            and not revise
            and (cause := describe_mismatch(connection, series, directory / pattern, new_rows))
        ):
            raise MetalcastError(
                f"{cause}. Check `path` and `column` under `[series.{series.id}]`. If it really "
                f"corrects the stored prices, run `metalcast fetch --series {series.id} --revise`."
            )
    return content.rows


def _describe_settings(options: tuple[str, ...], series: Series) -> str:
    """Return a message suffix that names the setting for each of the `import` `options`."""
    keys = [
        f"`{key}` for {option}" for option, key in _SETTING_BY_OPTION.items() if option in options
    ]
    suffix = f" In metalcast.toml, under `[series.{series.id}]`, set {' and '.join(keys)}."
    return suffix if keys else ""
