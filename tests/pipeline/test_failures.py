"""After any crash, readers see no partial series, and the next run gives the usual results."""

import resource
import signal
import subprocess
import sys
from datetime import timedelta

import pytest
from sqlalchemy import update

from metalcast import clock
from metalcast.pipeline.stages import publish
from metalcast.warehouse.schema import tables
from tests.support.homes import HomeDriver, make_metal_prices, write_prices
from tests.support.servers import PASSWORD

# Runs the command, and kills it just after the named function's first call.
KILLED_RUN_SCRIPT = """
import importlib, os, sys
from metalcast.cli.main import main

module, name = importlib.import_module(sys.argv.pop(1)), sys.argv.pop(1)
function = getattr(module, name)

def call_and_kill(*arguments, **options):
    function(*arguments, **options)
    os.kill(os.getpid(), 9)

setattr(module, name, call_and_kill)
main()
"""


def configure_home(home):
    """Enable one series, whose file source has prices up to yesterday."""
    last = clock.get_yesterday()
    prices = make_metal_prices(first=last - timedelta(days=650), last=last)["lme_zinc"]
    home.enable_only()
    home.use_models("eemd_lstm")
    home.configure("series.cobalt", source="file", path="cobalt.csv", calendar="lme")
    write_prices(home.directory / "cobalt.csv", prices.items())
    return home


@pytest.fixture(scope="module")
def expected_views(tmp_path_factory):
    home = configure_home(HomeDriver(tmp_path_factory.mktemp("reference")))
    home.run_cli("run")
    return home.read_forecast_views()


def start_run(home, *command, **options):
    arguments = [sys.executable, *(command or ("-m", "metalcast")), "run"]
    return subprocess.Popen(
        arguments,
        env=home.environment,
        stderr=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        **options,
    )


@pytest.mark.parametrize(
    ("module", "function", "any_home"),
    [
        ("stages.ingest", "store_delivery", "sqlite"),
        ("stages.validate", "store_validation_results", "postgresql"),
        ("warehouse_cache", "write_cached", "sqlite"),
        ("warehouse_cache", "write_cached", "postgresql"),
        ("stages.publish", "add_vintages", "sqlite"),
        ("stages.publish", "write_scores", "postgresql"),
        ("retention", "prune_cached", "sqlite"),
    ],
    indirect=["any_home"],
)
def test_sigkill_inside_transaction_leaves_no_partial_series(
    any_home, expected_views, module, function
):
    configure_home(any_home)
    process = start_run(any_home, "-c", KILLED_RUN_SCRIPT, f"metalcast.pipeline.{module}", function)
    error = process.communicate()[1]
    assert process.returncode == -signal.SIGKILL, error
    assert any_home.read_stable_columns("vintages") == (
        expected_views["vintages"] if module == "retention" else []
    )
    any_home.run_cli("run")
    assert any_home.read_forecast_views() == expected_views


def test_concurrent_runs_write_no_duplicates(any_home, expected_views):
    configure_home(any_home)
    processes = [start_run(any_home), start_run(any_home)]
    errors = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], errors
    assert any_home.read_forecast_views() == expected_views
    assert len(any_home.read_view("price_revisions")) == len(any_home.read_view("prices"))


def test_warehouse_outage_is_reported_without_password(
    tmp_path, postgres, expected_views, monkeypatch
):
    home = configure_home(HomeDriver(tmp_path, postgres.create_database()))
    write_scores = publish.write_scores

    def stop_server_and_write_scores(*arguments):
        postgres.crash()
        write_scores(*arguments)

    try:
        with monkeypatch.context() as patch:
            patch.setattr(publish, "write_scores", stop_server_and_write_scores)
            errors = [home.run_cli(command, code=1).err for command in ("run", "status")]
    finally:
        postgres.start()
    for error in errors:
        assert "The warehouse at postgresql://127.0.0.1" in error
        assert PASSWORD not in error
    assert home.read_view("vintages") == []
    home.run_cli("run")
    assert home.read_forecast_views() == expected_views


def test_full_disk_loses_no_data(home, expected_views):
    configure_home(home).run_cli("fetch")
    prices, max_file_size = home.read_view("prices"), 100_000
    process = start_run(
        home,
        preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_FSIZE, (max_file_size, max_file_size)
        ),
    )
    error = process.communicate()[1].decode()
    assert process.returncode == 1
    assert "its disk has room" in error
    assert "Traceback" not in error
    assert home.read_view("prices") == prices
    home.run_cli("run")
    assert home.read_forecast_views() == expected_views


def test_corrupt_cache_entries_are_recomputed(any_home, expected_views):
    configure_home(any_home).run_cli("fetch")
    any_home.run_cli(
        "backtest", "--from", clock.get_yesterday() - timedelta(days=9), "--model", "late_close"
    )
    any_home.run_cli(
        "backtest", "--from", clock.get_yesterday() - timedelta(days=9), "--model", "eemd_lstm"
    )
    with any_home.opened.warehouse.begin_write() as connection:
        assert connection.execute(update(tables.cache).values(content=b"damaged")).rowcount
    any_home.run_cli("run")
    live = [row for row in expected_views["vintages"] if row["kind"] == "live"]
    assert any_home.read_stable_columns("vintages", kind="live") == live
