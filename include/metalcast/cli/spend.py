"""The `spend` and `workbook` commands."""

from pathlib import Path
from typing import Annotated

import typer

from metalcast.cli.options import AsOf, Demo, open_readable_home
from metalcast.cli.terminal import print_line, print_message
from metalcast.errors import MetalcastError

app = typer.Typer()


@app.command()
def spend(
    exposure: Annotated[
        str, typer.Option(metavar="NAME", help="Show this exposure instead of the total.")
    ] = "total",
    as_of: AsOf = None,
    demo: Demo = False,
) -> None:
    """Show the exposures' forecast cost, its ranges and risk, and what has changed."""
    from metalcast.cli.spend_tables import print_spend
    from metalcast.spend.queries import describe_unapplied_settings, read_spend

    home = open_readable_home(demo)
    issued_spend = read_spend(home, as_of)
    if exposure not in (choices := ["total", *issued_spend.book.exposures]):
        raise MetalcastError(
            f"There is no exposure {exposure!r}. Choose from {', '.join(choices)}."
        )
    print_spend(home, issued_spend, exposure)
    if not as_of and (warning := describe_unapplied_settings(home, issued_spend.book)):
        print_message(f"Warning: {warning}")


@app.command()
def workbook(
    path: Annotated[Path, typer.Argument(metavar="FILE.xlsx")], demo: Demo = False
) -> None:
    """Write spend, prices and assumptions as an Excel workbook, with a summary and charts."""
    from metalcast.report.workbook.writer import write_workbook

    if path.suffix.lower() != ".xlsx":
        raise typer.BadParameter(f"{path.name!r} does not end in .xlsx. Name it like spend.xlsx.")
    for warning in write_workbook(open_readable_home(demo), path):
        print_message(f"Warning: {warning}")
    print_line(str(path))
