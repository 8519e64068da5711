"""Options that several commands share, and functions that open the selected home."""

from datetime import date
from typing import TYPE_CHECKING, Annotated, Any

import typer

from metalcast.cli.terminal import print_message

if TYPE_CHECKING:
    from metalcast.home import Home
    from metalcast.settings import Settings


def parse_date(text: str) -> date:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a date. Write it like 2027-03-31.") from None
    if not 1900 <= day.year <= 2200:
        raise typer.BadParameter(f"{text!r} is outside the years 1900 to 2200.")
    return day


def make_date_option(name: str, description: str) -> Any:
    return typer.Option(name, parser=parse_date, metavar="YYYY-MM-DD", help=description)


SeriesIds = Annotated[
    list[str] | None, typer.Option("--series", metavar="ID", help="Only this series; repeatable.")
]
SeriesId = Annotated[str, typer.Argument(metavar="ID")]
ModelNames = Annotated[
    list[str] | None, typer.Option("--model", metavar="NAME", help="Only this model; repeatable.")
]
AsOf = Annotated[
    date | None, make_date_option("--as-of", "As it was forecast at the end of that day.")
]
Demo = Annotated[bool, typer.Option("--demo", help="Use the demo's home.")]


def open_writable_home() -> Home:
    """Open the home, migrating its warehouse, and warn if the spend settings are invalid."""
    from metalcast.home import open_home
    from metalcast.settings import load_settings

    home = open_home(load_settings())
    if error := home.find_spend_settings_error():
        print_message(f"Warning: {error}")
    return home


def open_readable_home(demo: bool = False, view_name: str | None = None) -> Home:
    """Open the home without migrating it. `view_name` is the only view that the command reads."""
    from metalcast.home import open_home_read_only

    return open_home_read_only(load_command_settings(demo), view_name)


def load_command_settings(demo: bool) -> Settings:
    from metalcast.errors import MetalcastError
    from metalcast.settings import SETTINGS_FILE_NAME, get_demo_home, load_settings

    if demo and not (get_demo_home() / SETTINGS_FILE_NAME).exists():
        raise MetalcastError("There is no demo yet. Run `metalcast demo` first.")
    return load_settings(get_demo_home() if demo else None)
