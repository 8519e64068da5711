"""Commands that reproduce the two studies."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from metalcast.cli.terminal import print_line, print_table, show_progress

if TYPE_CHECKING:
    from metalcast.report.study_page import Study
    from metalcast.studies.prices import StudyPrices

app = typer.Typer()
reproduce = typer.Typer(
    no_args_is_help=True, help="A study's tables and figures, as one HTML file."
)
app.add_typer(reproduce, name="reproduce")

PriceFile = Annotated[Path, typer.Argument(help="Daily prices, in any form that `import` reads.")]
PriceColumn = Annotated[str | None, typer.Option(help="Its header, or number from 1.")]
OutputPath = Annotated[
    Path | None, typer.Option("--output", "-o", help="Default: in the home's studies directory.")
]
Quick = Annotated[bool, typer.Option("--quick", help="A small budget, for a first look.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31, help="Seeds all noise and the networks.")]


@reproduce.command()
def nickel(
    file: PriceFile,
    price_column: PriceColumn = None,
    output: OutputPath = None,
    quick: Quick = False,
    seed: Seed = 0,
) -> None:
    """EEMD-LSTM as published, beside the same models run day by day. Also for tin."""
    from metalcast.studies import nickel as study

    prices, path = _prepare_study("nickel", file, price_column, output)
    with show_progress() as track:
        _write_report(study.reproduce_study(prices, quick, seed, track), path)


@reproduce.command()
def gold(
    file: PriceFile,
    price_column: PriceColumn = None,
    output: OutputPath = None,
    quick: Quick = False,
    seed: Seed = 0,
    grid_search: Annotated[
        bool, typer.Option("--grid-search", help="Choose batch size and training length first.")
    ] = False,
) -> None:
    """CNN-LSTM, read literally and so that it works, beside the published figures."""
    from metalcast.studies import gold as study

    prices, path = _prepare_study("gold", file, price_column, output)
    with show_progress() as track:
        _write_report(study.reproduce_study(prices, quick, seed, grid_search, track), path)


def _prepare_study(
    study: str, file: Path, price_column: str | None, output: Path | None
) -> tuple[StudyPrices, Path]:
    """Read the prices in `file`, and return them with the path of the report."""
    from metalcast.settings import get_default_home
    from metalcast.studies.prices import read_study_prices

    prices = read_study_prices(file, price_column)
    path = (output or get_default_home() / "studies" / f"{study}-study-{file.stem}.html").absolute()
    # An unwritable path must fail before the training, not after it.
    path.parent.mkdir(parents=True, exist_ok=True)
    path.open("a").close()
    return prices, path


def _write_report(study: Study, path: Path) -> None:
    from metalcast.report.html import render_template

    path.write_text(render_template("study.html", study=study), "utf-8")
    for section in study.sections:
        if section.table:
            print_table(section.title, section.table.headers, section.table.rows)
    print_line(str(path))
