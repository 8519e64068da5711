"""Commands that review stored prices and series, and undo mistakes."""

import sys
from datetime import date
from operator import itemgetter
from typing import TYPE_CHECKING, Annotated, Any

import typer

from metalcast.cli.options import (
    SeriesId,
    SeriesIds,
    open_readable_home,
    open_writable_home,
    parse_date,
)
from metalcast.cli.terminal import print_line, print_message, print_table
from metalcast.errors import MetalcastError

if TYPE_CHECKING:
    from metalcast.domain.observations import Decision

app = typer.Typer()
price_commands = typer.Typer(no_args_is_help=True, help="Review held prices, and undo deliveries.")
series_commands = typer.Typer(no_args_is_help=True, help="List series, or remove an imported one.")
app.add_typer(price_commands, name="prices")
app.add_typer(series_commands, name="series")

_MAX_DISAGREEMENTS_SHOWN = 40
PriceDate = Annotated[date, typer.Argument(parser=parse_date, metavar="DATE")]
Note = Annotated[str | None, typer.Option(help="Why; kept in bi_price_revisions.")]
StoredPrice = Annotated[float | None, typer.Option(help="Which, if the date has several.")]
Force = Annotated[
    bool, typer.Option("--force", help="Skip the checks for a mistyped date or price.")
]


@price_commands.command()
def held(series: SeriesIds = None) -> None:
    """List every price that is set aside, and every held one with the commands that resolve it."""
    from metalcast.cli.forecast_tables import build_series_filter
    from metalcast.domain.review_commands import build_review_commands
    from metalcast.report.tables import build_held_table
    from metalcast.warehouse.bi.rows import read_view

    home = open_readable_home()
    with home.warehouse.begin_read() as connection:
        rows = read_view(connection, "bi_quarantine", **build_series_filter(home, series or []))
    if set_aside := [row for row in rows if not row["needs_review"]]:
        table = build_held_table(set_aside)
        print_table("Set aside, with no need of review", table.headers, table.rows)
    held_rows = [row for row in rows if row["needs_review"]]
    print_line(f"{len(held_rows):,} price(s) held for review")
    # Not a table, which would wrap the commands.
    for row in sorted(held_rows, key=itemgetter("price_date")):
        series_id, day, price = row["series_id"], row["price_date"], row["price"]
        print_line(f"\n{series_id} {day} {price:,.10g}: {row['reason']}")
        if series_id in home.catalog.series:
            for command in build_review_commands(home.catalog[series_id], day, price):
                print_line(f"  {command}")


@price_commands.command()
def accept(
    series_id: SeriesId,
    day: PriceDate,
    price: StoredPrice = None,
    note: Note = None,
    force: Force = False,
) -> None:
    """Accept a held price."""
    _run_decision("accept", series_id, day, price, note, force)


@price_commands.command()
def reject(
    series_id: SeriesId, day: PriceDate, price: StoredPrice = None, note: Note = None
) -> None:
    """Reject a date's held prices or, if none is held, its accepted price."""
    _run_decision("reject", series_id, day, price, note)


@price_commands.command()
def correct(
    series_id: SeriesId, day: PriceDate, price: float, note: Note = None, force: Force = False
) -> None:
    """Set a date's price. The old one is kept as a revision."""
    _run_decision("correct", series_id, day, price, note, force)


@price_commands.command()
def history(series_id: SeriesId) -> None:
    """A series' deliveries, and the dates on which its sources disagree."""
    from metalcast.curation.rollback import read_price_history

    deliveries, disagreements = read_price_history(open_readable_home(), series_id)
    rows = [
        (
            str(row.batch),
            f"{row.recorded_at:%Y-%m-%d %H:%M}",
            _describe_delivery(row),
            f"{row.prices:,}",
            _format_date_range(row),
            f"undone {row.undone_at:%Y-%m-%d %H:%M}" if row.undone_at else "",
        )
        for row in deliveries
    ]
    headers = (">Batch", "Received (UTC)", "From", ">Prices", "Dates", "")
    print_table(f"Deliveries of {series_id}", headers, rows)
    if not disagreements:
        print_line("Its sources disagree on no date.")
        return
    shown = disagreements[-_MAX_DISAGREEMENTS_SHOWN:]
    cells = [
        (
            str(disagreement.day),
            "; ".join(
                f"{observation.price:,.10g} from {observation.source} (batch {observation.batch})"
                for observation in disagreement.newest_by_source
            ),
            "none" if disagreement.accepted is None else f"{disagreement.accepted:,.10g}",
        )
        for disagreement in shown
    ]
    title = f"Its sources disagree on {len(disagreements):,} date(s)"
    title_suffix = f"; these are the newest {len(shown)}" if len(shown) < len(disagreements) else ""
    print_table(title + title_suffix, ("Date", "Prices", ">Accepted"), cells)


@price_commands.command()
def undo(
    series_id: SeriesId,
    batch: Annotated[
        int | None, typer.Option(help="Default: the newest that is not undone.")
    ] = None,
) -> None:
    """Withdraw an import, a fetch or a decision. Its rows stay in bi_price_revisions."""
    from metalcast.curation import rollback

    undone = rollback.rollback_delivery(open_writable_home(), series_id, batch)
    print_line(
        f"{series_id}: undid batch {undone.batch}, {_describe_delivery(undone)}: "
        f"{undone.prices:,} price(s), {_format_date_range(undone)}. The next run takes it up."
    )
    if undone.kind == "fetch":
        print_message(
            "If the source still gives these prices, the next fetch brings them back. "
            f"After that, `metalcast prices reject {series_id} DATE` keeps one out."
        )


@series_commands.command("list")
def list_series() -> None:
    """Every series, where it is defined, and its newest accepted price."""
    from metalcast.report import formats
    from metalcast.warehouse.stores.catalog import read_imported_entries
    from metalcast.warehouse.stores.state import read_states

    home = open_readable_home()
    with home.warehouse.begin_read() as connection:
        states, imported = read_states(connection), read_imported_entries(connection)
    rows: list[tuple[str, ...]] = [
        (
            name,
            series.role if series.enabled else "disabled",
            formats.format_unit(series.currency, series.unit),
            series.source or ("imported" if name in imported else "imports only"),
            str(states[name].last_price_date or "none") if name in states else "none",
        )
        for name, series in home.catalog.series.items()
    ]
    rows += [
        (name, "not in the settings", "", "", str(state.last_price_date))
        for name, state in states.items()
        if name not in home.catalog.series and state.last_price_date
    ]
    print_table("Series", ("Id", "Role", "Unit", "Source", "Newest accepted"), rows)


@series_commands.command()
def remove(
    series_id: SeriesId,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Delete an imported series, with its prices and forecasts, permanently."""
    from metalcast.curation.rollback import preview_series_removal, remove_series

    home = open_writable_home()
    counts = ", ".join(
        f"{count:,} {noun}" for noun, count in preview_series_removal(home, series_id).items()
    )
    print_line(f"Removing {series_id} deletes {counts}. This cannot be undone.")
    if not yes and not (sys.stdin.isatty() and typer.confirm("Remove it?")):
        raise MetalcastError("Nothing was removed. To go ahead without being asked, add --yes.")
    remove_series(home, series_id)
    print_line(f"Removed {series_id}.")


def _run_decision(
    decision: Decision,
    series_id: str,
    day: date,
    price: float | None,
    note: str | None,
    force: bool = False,
) -> None:
    from metalcast.curation.decisions import apply_decision

    result = apply_decision(open_writable_home(), decision, series_id, day, price, note, force)
    price_text = " and ".join(f"{value:,.10g}" for value in result.prices)
    acceptance_text = ""
    if decision == "reject":
        remaining = result.accepted_price
        acceptance_text = (
            " No price is accepted." if remaining is None else f" {remaining:,.10g} is accepted."
        )
    print_line(
        f"{series_id} on {day}: {decision}ed, {price_text}.{acceptance_text} "
        "The next run takes it up."
    )


def _describe_delivery(delivery: Any) -> str:
    action = delivery.decision or (
        f"fetch of {delivery.source}" if delivery.kind == "fetch" else "import"
    )
    return (
        action
        + (" --revise" if delivery.is_vouched and not delivery.decision else "")
        + (f" ({delivery.note})" if delivery.note else "")
    )


def _format_date_range(delivery: Any) -> str:
    first, last = delivery.first_date, delivery.last_date
    return str(first) if first == last else f"{first} to {last}"
