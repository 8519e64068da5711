"""Commands that fetch and import prices."""

from datetime import date
from difflib import get_close_matches
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from metalcast.cli.options import SeriesIds, open_readable_home, open_writable_home
from metalcast.cli.terminal import print_line, print_message, print_table, show_progress

if TYPE_CHECKING:
    from metalcast.curation.imports import ImportFile
    from metalcast.home import Home

app = typer.Typer()

_MAX_HELD_PRICES_SHOWN = 20


@app.command()
def fetch(
    series: SeriesIds = None,
    revise: Annotated[
        bool, typer.Option("--revise", help="Accept a response that contradicts the stored prices.")
    ] = False,
) -> None:
    """Only fetch and validate. A series' signals are fetched with it."""
    from metalcast.pipeline import runner
    from metalcast.pipeline.revalidation import revalidate_prices
    from metalcast.warehouse.bi.rows import read_status

    home = open_writable_home()
    requested_ids = series or home.catalog.list_forecast_ids()
    with show_progress() as track:
        failures = runner.fetch_sources(home, requested_ids, track, revise)
        revalidate_prices(home, track)
    fetched_ids = home.catalog.list_ids_to_fetch(requested_ids)
    with home.warehouse.begin_read() as connection:
        statuses = read_status(connection, date.min)
    rows = [(name, str(statuses[name]["last_price_date"] or "none")) for name in fetched_ids]
    print_table("Stored prices", ("Series", "Newest accepted"), rows)
    _print_held_prices(home, fetched_ids)
    for name, failure in failures.items():
        print_message(f"{'Error' if name in requested_ids else 'Warning'}: {failure}")
    if failures.keys() & set(requested_ids):
        raise typer.Exit(1)


@app.command("import")
def import_prices(
    path: Annotated[
        Path, typer.Argument(help="A file, or a directory of files named by series id.")
    ],
    series: Annotated[
        str | None, typer.Option(metavar="ID", help="Default: the file's name. A new id is added.")
    ] = None,
    price_column: Annotated[str | None, typer.Option(help="Its header, or number from 1.")] = None,
    date_column: Annotated[str | None, typer.Option(help="Its header, or number from 1.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The workbook's sheet.")] = None,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, typer.Option(help="Disambiguates 01/02/2024.")
    ] = None,
    decimal: Annotated[Literal[".", ","] | None, typer.Option(help="Disambiguates 1.234.")] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Only such rows; repeatable.")
    ] = None,
    stamps: Annotated[
        Literal["same-day", "next-day"] | None,
        typer.Option(help="The day that a date with a time belongs to."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="For a new series.")] = None,
    currency: Annotated[str | None, typer.Option(help="For a new series.")] = None,
    unit: Annotated[str | None, typer.Option(help="For a new series.")] = None,
    calendar: Annotated[
        str | None, typer.Option(help="For a new series: weekdays, daily, london, lme or shanghai.")
    ] = None,
    revise: Annotated[
        bool, typer.Option("--revise", help="Accept a file that contradicts the stored prices.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Read and check only.")] = False,
) -> None:
    """Validate and store prices from CSV, TSV, JSON or Excel files."""
    from metalcast.curation.imports import prepare_import, store_import
    from metalcast.home import apply_configured_catalog
    from metalcast.sources.files.reader import ReadOptions

    options = ReadOptions(
        price_column, date_column, sheet, date_order, decimal, tuple(where or ()), stamps
    )
    series_options = {"name": name, "currency": currency, "unit": unit, "calendar": calendar}
    series_fields = {key: value for key, value in series_options.items() if value is not None}
    home = apply_configured_catalog(open_readable_home()) if dry_run else open_writable_home()
    prepared = prepare_import(home, path, series, options, series_fields, revise)
    for file in prepared.files:
        is_new = file.series_id not in home.catalog.series
        print_line(_describe_file(file, is_new))
        if is_new and (
            similar_ids := get_close_matches(file.series_id, home.catalog.series, 1, 0.85)
        ):
            print_message(
                f"If you meant {similar_ids[0]}, undo this with "
                f"`metalcast series remove {file.series_id}`."
            )
    if dry_run:
        print_line("Dry run: nothing was stored.")
        return
    with show_progress() as track:
        new_row_counts = store_import(home, prepared, track)
    print_line(f"Stored {sum(new_row_counts.values()):,} new or revised dates.")
    _print_held_prices(home, list(new_row_counts))
    print_message("Next: metalcast run --no-fetch")


def _describe_file(file: ImportFile, is_new: bool) -> str:
    content = file.content
    (first_day, first_price), (last_day, last_price) = content.rows[0], content.rows[-1]
    sheet = f" of sheet {content.sheet!r}" if content.sheet else ""
    return (
        f"{file.series_id}{' (new series)' if is_new else ''}: {len(content.rows)} rows from "
        f"column {content.column!r}{sheet} in {file.path.name}, "
        f"{first_day} ({first_price:.10g}) to {last_day} ({last_price:.10g})"
    ) + "".join(f"; {note}" for note in content.notes)


def _print_held_prices(home: Home, series_ids: list[str]) -> None:
    from metalcast.warehouse.bi.rows import read_view

    with home.warehouse.begin_read() as connection:
        rows = read_view(connection, "bi_quarantine", series_id=series_ids)
    held_rows = sorted((row for row in rows if row["needs_review"]), key=itemgetter("price_date"))
    for row in held_rows[-_MAX_HELD_PRICES_SHOWN:]:
        print_line(
            f"Held: {row['series_id']} {row['price_date']} {row['price']:.10g}: {row['reason']}"
        )
    if rows:
        print_line(
            f"{len(held_rows)} held for review and {len(rows) - len(held_rows)} set aside: "
            "`metalcast prices held` lists them."
        )
