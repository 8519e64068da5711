"""Commands that make forecasts."""

import os
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from datetime import date
from functools import partial
from signal import Signals
from typing import TYPE_CHECKING, Annotated

import typer

from metalcast import clock
from metalcast.cli.options import ModelNames, SeriesIds, make_date_option
from metalcast.cli.terminal import print_message, show_progress
from metalcast.cli.termination import defer_termination, handle_termination
from metalcast.domain.editions import Edition
from metalcast.errors import MetalcastError

if TYPE_CHECKING:
    from metalcast.home import Home
    from metalcast.monitoring.run_result import RunResult
    from metalcast.pipeline.request import RunRequest

app = typer.Typer()


@app.command()
def run(
    series: SeriesIds = None,
    as_of: Annotated[date | None, make_date_option("--as-of", "Use no later price.")] = None,
    no_fetch: Annotated[bool, typer.Option("--no-fetch", help="Use stored prices only.")] = False,
    edition: Annotated[
        Edition | None,
        typer.Option(help="Default: the newest, or with --as-of, that day's evening."),
    ] = None,
) -> None:
    """Fetch, validate, forecast and publish once, without Airflow."""
    with defer_termination(), _start_suite_worker():
        from metalcast.cli.forecast_tables import print_latest
        from metalcast.pipeline.request import build_nightly_request

        request = build_nightly_request(
            _create_run_id("run"), as_of, tuple(series or ()), not no_fetch, edition
        )
        home, result = _execute_request(request)
    print_latest(home, series or [], None if request.is_live else request.as_of, request.edition)
    _report_result(result)


@app.command()
def backtest(
    first: Annotated[date, make_date_option("--from", "The first origin.")],
    last: Annotated[date | None, make_date_option("--to", "The last origin.")] = None,
    series: SeriesIds = None,
    model: ModelNames = None,
    edition: Annotated[Edition, typer.Option(help="Later ones need quotes.")] = Edition.EVENING,
) -> None:
    """Make and score walk-forward forecasts. Run it again to resume."""
    from metalcast.cli.forecast_tables import print_leaderboard
    from metalcast.pipeline.request import build_backtest_request

    request = build_backtest_request(
        _create_run_id("backtest"), first, last, tuple(series or ()), tuple(model or ()), edition
    )
    with defer_termination():
        home, result = _execute_request(request)
    print_leaderboard(home, series or [])
    _report_result(result)


def _start_suite_worker() -> AbstractContextManager[None]:
    """Import Great Expectations on a spare core, while this process imports and forecasts."""
    from metalcast.monitoring.alerts.fallback_settings import load_alert_settings
    from metalcast.quality.suite_runner import start_suite_worker

    # These settings load even if the file is invalid, which the run must report itself.
    return start_suite_worker() if load_alert_settings().worker_count > 1 else nullcontext()


def _execute_request(request: RunRequest) -> tuple[Home, RunResult]:
    """Run all stages, and record the run's end however it ends."""
    from metalcast.pipeline.lifecycle import close_failed_run, close_run, open_run, run_start_checks
    from metalcast.pipeline.runner import run_stages

    with ExitStack() as lock_scope, handle_termination(partial(_close_terminated_run, request)):
        try:
            context = open_run(request, lock_scope)
            with context.home.warehouse.reuse_connections():
                _print_warnings(run_start_checks(context))
                with show_progress() as track:
                    result = run_stages(context, track)
                close_run(context, result)
        except Exception as error:
            _print_warnings(close_failed_run(request, error))
            raise
    return context.home, result


def _close_terminated_run(request: RunRequest, received: Signals) -> None:
    from rich.console import Console

    from metalcast.pipeline.lifecycle import close_failed_run, close_interrupted_run

    # The process may exit before the main thread has closed its progress bars.
    with suppress(OSError):
        Console(stderr=True).show_cursor()
    # Without a terminal on standard input, SIGINT comes from a supervisor and not from a user.
    if received == Signals.SIGINT and os.isatty(0):
        close_interrupted_run(request)
        return
    error = MetalcastError(f"Run {request.run_id} was stopped by {received.name}.")
    _print_warnings(close_failed_run(request, error))
    print_message(f"Error: {error}")


def _print_warnings(warnings: list[str]) -> None:
    for warning in warnings:
        print_message(f"Warning: {warning}")


def _create_run_id(command: str) -> str:
    return f"{command}__{clock.get_now():%Y-%m-%dT%H:%M:%S.%f}"


def _report_result(result: RunResult) -> None:
    """Print the warnings and failures, and exit with 1 if there is a failure."""
    _print_warnings(result.warnings)
    for failure in result.failures:
        print_message(f"Error: {failure}")
    if result.failures:
        raise typer.Exit(1)
