"""The `metalcast` command. Commands import what they need when called, so that it starts fast."""

import atexit
import gc
import logging
import os
import sys
from typing import Annotated

import typer

from metalcast.cli import (
    airflow,
    forecasting,
    ingestion,
    prices,
    queries,
    spend,
    studies,
    warehouse,
)
from metalcast.cli.terminal import print_message
from metalcast.errors import MetalcastError
from metalcast.process_tuning import raise_gc_threshold

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (airflow, forecasting, ingestion, prices, queries, spend, warehouse, studies):
    app.add_typer(module.app)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(version("metalcast"))
        raise typer.Exit


@app.callback()
def configure(
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Log every step.")] = False,
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Nightly, leak-free forecasts of metal prices. All state lives in METALCAST_HOME.

    Start with `metalcast demo` (offline) or `metalcast run` (real prices).
    """
    logging.basicConfig(format="%(message)s")
    logging.getLogger("metalcast").setLevel(logging.INFO if verbose else logging.WARNING)


def main() -> None:
    raise_gc_threshold()
    # All linear algebra runs on one thread, and idle OpenBLAS threads would busy-wait.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Pydantic would search every installed package for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Skip the final garbage collection over the libraries' objects.
    atexit.register(gc.freeze)
    try:
        app()
    except MetalcastError as error:
        print_message(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        path_suffix = f" ({error.filename})" if error.filename else ""
        print_message(
            f"Error: {error.strerror or error}{path_suffix}. "
            "Check the path, its permissions and disk space."
        )
        sys.exit(1)
    except Exception:
        # The default hook would print the exception's message, which can contain a secret.
        sys.excepthook = _print_unexpected_error
        raise


def _print_unexpected_error(
    error_type: type[BaseException], error: BaseException, _: object
) -> None:
    from metalcast.error_log import log_traceback
    from metalcast.settings import get_default_home

    print_message(
        f"Error: unexpected {error_type.__name__}. "
        f"{log_traceback(get_default_home().absolute(), error)}"
    )
