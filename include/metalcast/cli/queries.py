"""Commands that read the warehouse."""

import csv
import re
import sys
from calendar import monthrange
from datetime import date, timedelta
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from metalcast.cli.options import (
    AsOf,
    Demo,
    ModelNames,
    SeriesIds,
    make_date_option,
    open_readable_home,
)
from metalcast.cli.terminal import print_line, print_message, print_table
from metalcast.errors import MetalcastError

if TYPE_CHECKING:
    from metalcast.home import Home

app = typer.Typer()

# Matches where a spreadsheet may see a formula start. It trims leading whitespace and invisible
# characters, accepts full-width signs, and in some locales splits a field at a semicolon or tab.
_FORMULA_START = re.compile(
    r"^(?=[\t\r\n])|(?:^|(?<=[;\t\r\n]))"
    r'(?=[\s"\x00-\x1f\u200b-\u200f\u2060\ufeff]*+[-=+@\uff0d\uff1d\uff0b\uff20])'
)


@app.command()
def show(
    series: SeriesIds = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Score this model, on origins shared with the others."),
    ] = None,
    benchmark: Annotated[
        str | None, typer.Option(metavar="NAME", help="Score against this model, not no_change.")
    ] = None,
    as_of: AsOf = None,
    demo: Demo = False,
) -> None:
    """Forecasts, leaderboard and status; with --series, averages and the 3-month price too."""
    from metalcast.cli import forecast_tables
    from metalcast.cli.spend_tables import print_periods_and_forward

    if as_of and (model or benchmark):
        raise typer.BadParameter("Scores use later prices, so --as-of has no leaderboard.")
    home, series_ids = open_readable_home(demo), series or []
    forecast_tables.print_latest(home, series_ids, as_of)
    for series_id in series_ids:
        forecast_tables.print_months(home, series_id, as_of)
        if not as_of:
            print_periods_and_forward(home, series_id)
    if not as_of:
        forecast_tables.print_leaderboard(home, series_ids, model or [], benchmark)
        forecast_tables.print_status(home, series_ids)


@app.command()
def status(series: SeriesIds = None, demo: Demo = False) -> None:
    """Freshness of each series. Exits 1 if any is stale or failed."""
    from metalcast.cli.forecast_tables import print_status

    home = open_readable_home(demo)
    states = print_status(home, series or [])
    for warning in _list_spend_warnings(home):
        print_message(f"Warning: {warning}")
    if {"stale", "failed"} & set(states):
        raise typer.Exit(1)


@app.command()
def report(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: report.html in the home.")
    ] = None,
    demo: Demo = False,
) -> None:
    """Write the Forecasts page as one self-contained HTML file."""
    from metalcast.report.serving import write_report

    print_line(str(write_report(open_readable_home(demo), output)))


@app.command()
def average(
    series_id: Annotated[str, typer.Argument(metavar="ID")],
    month: Annotated[str | None, typer.Option(metavar="YYYY-MM")] = None,
    first: Annotated[date | None, make_date_option("--from", "The window's first day.")] = None,
    last: Annotated[date | None, make_date_option("--to", "Its last day.")] = None,
    above: Annotated[
        float | None, typer.Option(help="Give the odds of exceeding this price.")
    ] = None,
    as_of: AsOf = None,
    demo: Demo = False,
) -> None:
    """An average price over a month or any window, with its range and odds."""
    from metalcast.cli.forecast_tables import mark_if_simulated
    from metalcast.report import formats
    from metalcast.spend.pricing_window import compute_average_price

    if month and not (first or last):
        first, last = _parse_month(month)
    elif month or not (first and last):
        raise typer.BadParameter("Give either --month, or both --from and --to.")
    if above is not None and not (isfinite(above) and above > 0):
        raise typer.BadParameter("--above takes a price above zero.")
    home = open_readable_home(demo)
    series = home.catalog[series_id]
    above = above or (series.get_monthly_budget(first) if month else None)
    result, origin = compute_average_price(home, series_id, first, last, above, as_of)
    interval_bounds = {
        name: formats.format_exact_price(value) for name, value in result.interval_bounds.items()
    }
    rows = [
        ("Average", formats.format_exact_price(result.forecast)),
        ("80% range", f"{interval_bounds['lo_80']} to {interval_bounds['hi_80']}"),
        ("95% range", f"{interval_bounds['lo_95']} to {interval_bounds['hi_95']}"),
        ("Sessions fixed", f"{result.sessions_fixed} of {result.sessions_total}"),
        ("Prices up to", str(origin)),
    ]
    if result.average_so_far:
        rows.insert(-1, ("Average so far", formats.format_exact_price(result.average_so_far)))
    if above:
        rows.append((f"Odds above {formats.format_exact_price(above)}", f"{result.p_above:.1%}"))
    title = mark_if_simulated(home, f"{series_id}, {first} to {last}")
    print_table(title, ("", f">{formats.format_unit(series.currency, series.unit)}"), rows)


@app.command()
def export(
    view: Annotated[str, typer.Argument(help="A view without bi_: latest, forecasts, scores...")],
    series: SeriesIds = None,
    model: ModelNames = None,
    first: Annotated[date | None, make_date_option("--from", "Only rows from this date.")] = None,
    last: Annotated[date | None, make_date_option("--to", "Only rows up to this date.")] = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The date to filter by, if not the view's main one."),
    ] = None,
    demo: Demo = False,
) -> None:
    """A view as CSV on standard output."""
    from metalcast.cli.forecast_tables import build_series_filter
    from metalcast.warehouse.bi.rows import get_view_types, resolve_view_name, stream_view

    try:
        name = resolve_view_name(view)
    except MetalcastError as error:
        raise typer.BadParameter(str(error)) from None
    date_column = _select_date_column(name, by, first, last)
    since = (date_column, first) if first else None
    before = (date_column, last + timedelta(days=1)) if last else None
    home, columns = open_readable_home(demo, name), list(get_view_types(name))
    filters = build_series_filter(home, series or [])
    if model:
        filters["model"] = _validate_model_names(model, view, columns)
    # Mark every row of the demo, because an exported file no longer shows its home.
    extra_columns = (
        ["is_simulated"] if home.settings.simulated and "is_simulated" not in columns else []
    )
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(columns + extra_columns)
    with home.warehouse.begin_read() as connection:
        for row in stream_view(connection, name, since, before, **filters):
            writer.writerow([*map(_format_csv_cell, row), *["true"] * len(extra_columns)])


def _list_spend_warnings(home: Home) -> list[str]:
    """Return the problems of spend and its exchange rates, which `bi_status` has no rows for."""
    from metalcast import clock
    from metalcast.domain.exchange_rates import RATE_ENTRIES
    from metalcast.domain.exposures import TOTAL
    from metalcast.warehouse.bi.rows import read_status
    from metalcast.warehouse.stores.spend import read_latest_spend_sources

    with home.warehouse.begin_read() as connection:
        failure = home.find_spend_failure(connection)
        rate_ids = RATE_ENTRIES.keys() & {
            row["source_id"] for row in read_latest_spend_sources(connection, TOTAL)
        }
        statuses = read_status(connection, clock.get_now().date()) if rate_ids else {}
    return [*filter(None, [failure])] + [
        f"{name} is {row['state']}: {row['detail']}"
        for name, row in statuses.items()
        if name in rate_ids and row["state"] in ("failed", "stale", "degraded")
    ]


def _select_date_column(view: str, by: str | None, first: date | None, last: date | None) -> str:
    """Check the date options, and return the column to filter by ("" if there is none)."""
    from metalcast.warehouse.bi.rows import get_date_columns

    choices = get_date_columns(view)
    if first and last and first > last:
        raise typer.BadParameter(f"--from {first} is after --to {last}.")
    if (first or last or by) and not choices:
        raise typer.BadParameter(f"The view {view} has no dates. Leave out --from, --to and --by.")
    if by and by not in choices:
        raise typer.BadParameter(f"{by!r} is no date of {view}. Choose from {', '.join(choices)}.")
    return by or next(iter(choices), "")


def _format_csv_cell(value: object) -> object:
    """Escape spreadsheet formulas in text, and write booleans in lower case."""
    if isinstance(value, str):
        return _FORMULA_START.sub("'", value)
    return str(value).lower() if isinstance(value, bool) else value


def _validate_model_names(names: list[str], view: str, columns: list[str]) -> list[str]:
    from metalcast.domain.vintages import HEADLINE
    from metalcast.models.registry import list_model_names

    if "model" not in columns:
        raise typer.BadParameter(f"The view {view} has no models. Leave out --model.")
    known_names = [HEADLINE, *list_model_names()]
    if unknown := set(names) - set(known_names):
        raise MetalcastError(
            f"There is no model {min(unknown)!r}. Choose from {', '.join(known_names)}."
        )
    return names


def _parse_month(text: str) -> tuple[date, date]:
    try:
        first = date.fromisoformat(text if text.count("-") == 2 else f"{text}-01").replace(day=1)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a month. Write it like 2027-03.") from None
    return first, first.replace(day=monthrange(first.year, first.month)[1])
