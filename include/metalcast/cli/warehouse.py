"""Commands that set up a home and its warehouse."""

import os
from typing import Annotated

import typer

from metalcast.cli.options import Demo, load_command_settings
from metalcast.cli.terminal import print_line, print_message, print_table, show_progress
from metalcast.errors import MetalcastError

app = typer.Typer()
warehouse_commands = typer.Typer(no_args_is_help=True, help="Give BI access; migrate or move it.")
app.add_typer(warehouse_commands, name="warehouse")


@app.command()
def init() -> None:
    """Write a commented metalcast.toml. It is never required."""
    from metalcast.settings import SETTINGS_FILE_NAME, get_default_home
    from metalcast.settings_template import render_settings_template

    path = get_default_home() / SETTINGS_FILE_NAME
    if path.exists():
        print_message("The settings file exists, and was left as it is.")
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Mode 0600, because the user may add alert URLs, which are secrets.
        with os.fdopen(
            os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w", encoding="utf-8"
        ) as file:
            file.write(render_settings_template())
    print_line(str(path))


@warehouse_commands.command()
def grant(role: str) -> None:
    """Let a PostgreSQL role read the views and nothing else."""
    from metalcast.warehouse.admin.grants import grant_reader
    from metalcast.warehouse.migration import open_warehouse

    is_new = grant_reader(open_warehouse(load_command_settings(demo=False)), role)
    print_line(f"{role} can read the bi_ views, and no table.")
    if is_new:
        print_message(
            "The role is new and cannot log in yet. In psql: ALTER ROLE ... LOGIN; \\password ..."
        )


@warehouse_commands.command()
def migrate(demo: Demo = False) -> None:
    """Migrate the warehouse to this version's format. An older metalcast then refuses it."""
    from metalcast.warehouse.migration import REVISIONS, open_warehouse

    warehouse = open_warehouse(load_command_settings(demo))
    print_line(f"The warehouse at {warehouse} has format {REVISIONS[-1]}.")


# Typer would echo extra arguments in its error, and they may be part of a password.
@warehouse_commands.command(
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True}
)
def copy(
    context: typer.Context,
    url: Annotated[str, typer.Argument(help="An empty PostgreSQL database.")],
) -> None:
    """Copy the whole warehouse into an empty one, and verify it."""
    from metalcast.settings import load_settings
    from metalcast.warehouse.admin.copying import copy_warehouse
    from metalcast.warehouse.connection import Warehouse, parse_url
    from metalcast.warehouse.migration import open_warehouse, open_warehouse_read_only

    if context.args:
        raise MetalcastError("Give one URL, in quotes, and write any space in it as %20.")
    target, settings = Warehouse(parse_url(url)), load_settings()
    if settings.simulated:
        raise MetalcastError(
            "The demo's simulated prices stay in its own home. Nothing was copied."
        )
    configured_url = settings.warehouse_url and parse_url(settings.warehouse_url.get_secret_value())
    if configured_url == target.url:
        settings = settings.model_copy(update={"warehouse_url": None})
    # A shared source is not migrated, as an older metalcast may still be writing to it.
    shared_source = open_warehouse_read_only(settings) if settings.warehouse_url else None
    with show_progress() as track:
        row_counts = copy_warehouse(shared_source or open_warehouse(settings), target, track)
    rows = [(name, f"{count:,}") for name, count in row_counts.items()]
    print_table(f"Copied to {target}, and verified", ("Table", ">Rows"), rows)
    print_message(
        "Set METALCAST_WAREHOUSE_URL to that URL to use it. The old warehouse is untouched."
    )
