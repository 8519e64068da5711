"""Warehouses written by the released code of formats 0001 and 0005 migrate without loss."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pytest
import time_machine
from sqlalchemy import create_engine, inspect, text

from metalcast.warehouse.connection import build_sqlite_url, parse_url
from metalcast.warehouse.migration import VERSION_TABLE
from tests.support import receivers
from tests.support.homes import (
    LAST_DAY,
    HomeDriver,
    make_metal_prices,
    scale_prices,
    truncate_prices,
    write_prices,
)
from tests.support.servers import execute_sql

pytestmark = pytest.mark.integration

ROOT = Path(__file__).parents[2]
COMMITS = {"0001": "253c90c", "0005": "de216c7"}
VIEW_COUNTS = {"0001": 15, "0005": 28}
# Its messages have changed on purpose since both releases.
REDEFINED_COLUMN = ("bi_status", "detail")
DATABASES = ("sqlite", "postgresql")
RELEASE_SCRIPT = """
import sys, time_machine
import metalcast
from metalcast.cli.main import app
assert metalcast.__file__.startswith(sys.argv[1]), metalcast.__file__
time_machine.travel("2024-08-16T04:30:00+00:00").start()
for command in sys.argv[2:]:
    assert not app(command.split("|"), standalone_mode=False), command
"""
REJECTED_DAY = date(2023, 2, 1)
# Zinc has a 3-month price on these days, but no cash fixing.
GAP_DAYS = (date(2024, 5, 14), date(2024, 5, 15))
GAP_MONTH = date(2024, 5, 1)
# Tin is stale, and so has an open alert, because its imported prices end on STALE_DAY.
TIN_PRICES = {"lme_tin": make_metal_prices("lme_tin", seed=2)["lme_tin"]}
STALE_DAY = date(2024, 8, 2)


@dataclass
class ReleasedWarehouse:
    """A home as a release left it. Tests use only copies of it."""

    revision: str
    home: HomeDriver
    columns_by_view: dict[str, list[str]]
    rows_by_view: dict[str, list[dict]]
    alerts: list[str]


def make_home(directory, url=None):
    home = HomeDriver(directory, url)
    home.use_models("ridge")
    home.configure("series.lme_zinc.budgets", **{"2024": 1300})
    return home


def read_views(home, columns_by_view=None):
    """Return the format, and each view's columns and sorted rows, using plain SQL."""
    engine = create_engine(parse_url(home.url) if home.url else build_sqlite_url(home.directory))
    with engine.connect() as connection:
        inspector = inspect(connection)
        columns_by_view = columns_by_view or {
            view: [
                column["name"]
                for column in inspector.get_columns(view)
                if (view, column["name"]) != REDEFINED_COLUMN
            ]
            for view in inspector.get_view_names()
        }
        rows_by_view = {}
        for view, columns in columns_by_view.items():
            query = text(f"SELECT {', '.join(f'"{name}"' for name in columns)} FROM {view}")
            rows_by_view[view] = sorted(map(dict, connection.execute(query).mappings()), key=repr)
        revision = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    engine.dispose()
    return revision, columns_by_view, rows_by_view


def run_after_upgrade(home):
    with time_machine.travel("2024-08-16T04:40:00+00:00"):
        home.run()


def copy_home(source, directory, request):
    home = make_home(directory)
    shutil.copytree(source.directory, directory, dirs_exist_ok=True)
    home.variables = source.variables
    if source.url:
        template = source.url.rpartition("/")[2]
        home.url = request.getfixturevalue("postgres").create_database(template)
    return home


@pytest.fixture(scope="module")
def price_directory(tmp_path_factory):
    prices = make_metal_prices() | truncate_prices(TIN_PRICES, STALE_DAY)
    prices["lme_zinc"][date(2024, 3, 5)] *= 10
    for day in GAP_DAYS:
        del prices["lme_zinc"][day]
    # Format 0001 accepted these closes, which the current rules hold.
    prices["lme_zinc_close"] = scale_prices(prices["lme_zinc_close"], 0.85, date(2024, 8, 12))
    directory = tmp_path_factory.mktemp("prices")
    for series_id, by_day in (prices | {"cobalt": prices["lme_zinc_3m"]}).items():
        write_prices(directory / f"{series_id}.csv", by_day.items())
    return directory


@pytest.fixture(scope="module")
def webhook():
    """One URL for the whole module, since sent alerts are stored by receiver."""
    with receivers.make_webhook() as receiver:
        yield receiver


@pytest.fixture(
    scope="module",
    params=[(revision, database) for revision in COMMITS for database in DATABASES],
    ids="-".join,
)
def released(request, tmp_path_factory, price_directory, webhook):
    revision, database = request.param
    command = ["git", "archive", COMMITS[revision], "include"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True)
    if archive.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no commit {COMMITS[revision]}")
    directory = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(directory, filter="data")

    is_postgresql = database == "postgresql"
    url = request.getfixturevalue("postgres").create_database() if is_postgresql else None
    home = make_home(directory / "home", url)
    home.variables["METALCAST_ALERT_URLS"] = webhook.url
    if revision == "0005":
        home.configure("exposures.sheet", series="lme_zinc", quantity=10)
    commands = [
        f"import|{price_directory}",
        f"prices|reject|lme_zinc|{REJECTED_DAY}|--note|it's wrong",
        "backtest|--from|2024-06-25|--to|2024-07-02",
        "run|--no-fetch|--as-of|2024-08-13",
        "run|--no-fetch",
        *([f"warehouse|grant|reader_{revision}"] if is_postgresql else []),
    ]
    source_directory = str(directory / "include")
    python_path = os.pathsep.join([source_directory, os.environ["PYTHONPATH"]])
    webhook.messages.clear()
    subprocess.run(
        [sys.executable, "-c", RELEASE_SCRIPT, source_directory, *commands],
        env=home.environment | {"PYTHONPATH": python_path},
        check=True,
    )
    stored_revision, columns_by_view, rows_by_view = read_views(home)
    assert (stored_revision, len(rows_by_view)) == (revision, VIEW_COUNTS[revision])
    return ReleasedWarehouse(revision, home, columns_by_view, rows_by_view, [*webhook.messages])


@pytest.fixture(scope="module")
def migrated_home(released, tmp_path_factory, request):
    """A shared copy that has been migrated, but has had no run."""
    home = copy_home(released.home, tmp_path_factory.mktemp("migrated"), request)
    home.run_cli("warehouse", "migrate")
    return home


@pytest.fixture(scope="module")
def first_run(released, webhook, tmp_path_factory, request):
    """A shared copy after one run of the current code, and the alerts that this run sent."""
    home = copy_home(released.home, tmp_path_factory.mktemp("first-run"), request)
    webhook.messages.clear()
    run_after_upgrade(home)
    return home, [*webhook.messages]


@pytest.fixture(scope="module")
def fresh_home(tmp_path_factory, price_directory):
    """A home with the same prices and decision that only the current code has written."""
    home = make_home(tmp_path_factory.mktemp("fresh"))
    with time_machine.travel("2024-08-16T04:30:00+00:00"):
        home.run_cli("import", price_directory)
        home.run_cli("prices", "reject", "lme_zinc", REJECTED_DAY)
    run_after_upgrade(home)
    return home


def test_migration_leaves_rows_of_every_view_unchanged(released, tmp_path, request):
    home = copy_home(released.home, tmp_path, request)
    home.run_cli("warehouse", "migrate")
    _, _, rows_by_view = read_views(home, released.columns_by_view)
    for view, expected_rows in released.rows_by_view.items():
        assert rows_by_view[view] == expected_rows, view


def test_migration_keeps_decisions_and_reader_grants(released, migrated_home):
    migrated_home.run_cli("show")
    assert "reject (it's wrong)" in migrated_home.run_cli("prices", "history", "lme_zinc").out
    if migrated_home.url:
        query = f"SET ROLE reader_{released.revision}; SELECT * FROM bi_edition_scores"
        assert execute_sql(migrated_home.url, query) is not None


def test_migration_empties_cache(migrated_home):
    assert migrated_home.count_cache_entries() == {}


def test_stored_spend_keeps_its_figures(released, migrated_home, first_run):
    if released.revision == "0001":
        pytest.skip("format 0001 has no spend")
    view = "bi_spend_vintages"
    expected_rows = released.rows_by_view[view]
    assert any(row["forecast"] for row in expected_rows)
    assert "sheet" in migrated_home.run_cli("spend").out
    rows = read_views(first_run[0], {view: released.columns_by_view[view]})[2][view]
    for name in ("forecast", "at_risk_95", "lo_95", "hi_95", "quantity"):
        key = ("spend_vintage_id", "exposure_id", "period", name)
        expected_values = {tuple(map(row.get, key)) for row in expected_rows}
        assert expected_values <= {tuple(map(row.get, key)) for row in rows}


def test_first_run_equals_fresh_warehouse(first_run, fresh_home):
    for view in ("latest", "monthly"):
        assert first_run[0].read_stable_columns(view) == fresh_home.read_stable_columns(view)


def test_first_run_keeps_released_vintages(released, first_run):
    columns = [name for name in released.columns_by_view["bi_vintages"] if name != "updated_at"]
    rows = read_views(first_run[0], {"bi_vintages": columns})[2]["bi_vintages"]
    released_rows = {tuple(map(row.get, columns)) for row in released.rows_by_view["bi_vintages"]}
    assert released_rows < {tuple(row.values()) for row in rows}


def test_first_run_validates_prices_with_current_rules(released, migrated_home, first_run):
    if released.revision == "0001":
        assert LAST_DAY in migrated_home.read_accepted_prices("lme_zinc_close")
    assert LAST_DAY in first_run[0].read_held_prices("lme_zinc_close")


def test_month_with_missing_fixings_has_no_actual_after_first_run(
    released, migrated_home, first_run
):
    [before], [after] = (
        home.read_view("monthly", series_id="lme_zinc", month=GAP_MONTH)
        for home in (migrated_home, first_run[0])
    )
    # Format 0005 treated these sessions as closed, and the month as final.
    assert (before["actual"] is not None) == (released.revision == "0005")
    assert after["actual"] is None
    assert after["sessions_total"] - after["sessions_fixed"] == len(GAP_DAYS)


def test_open_alert_is_not_repeated_and_recovers_once(
    released, first_run, webhook, tmp_path, request
):
    assert "lme_tin" in "".join(released.alerts)
    assert "lme_tin" not in "".join(first_run[1])
    home = copy_home(first_run[0], tmp_path, request)
    webhook.messages.clear()
    home.load(TIN_PRICES)
    for _ in range(2):
        run_after_upgrade(home)
    [message] = webhook.messages
    assert "lme_tin" in message
    assert "1 recovered" in message


def test_released_decision_can_be_undone(migrated_home, tmp_path, request):
    home = copy_home(migrated_home, tmp_path, request)
    assert REJECTED_DAY not in home.read_accepted_prices()
    home.run_cli("prices", "undo", "lme_zinc")
    assert REJECTED_DAY in home.read_accepted_prices()
