"""A command that only reads never creates, migrates or writes a warehouse."""

import re
import shlex
import sqlite3
from contextlib import closing
from datetime import date
from unittest.mock import patch

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import inspect

import metalcast
from metalcast.report.serving import render_page_response
from metalcast.warehouse.connection import Warehouse, build_sqlite_url, parse_url
from metalcast.warehouse.migration import MIGRATIONS, REVISIONS
from metalcast.warehouse.stores.properties import write_property
from tests.support.homes import HomeDriver, make_metal_prices, write_prices
from tests.support.spend_settings import configure_spend


def list_reading_commands(directory):
    prices = write_prices(directory / "lme_tin.csv", make_metal_prices()["lme_zinc"].items())
    return [
        ("status",),
        ("show",),
        ("export", "latest"),
        ("spend",),
        ("average", "lme_zinc", "--month", "2024-08"),
        ("report", "--output", directory / "report.html"),
        ("workbook", directory / "spend.xlsx"),
        ("prices", "held"),
        ("prices", "history", "lme_zinc"),
        ("series", "list"),
        ("import", prices, "--series", "lme_tin", "--dry-run"),
    ]


def connect_warehouse(home):
    return Warehouse(parse_url(home.url) if home.url else build_sqlite_url(home.directory))


def create_first_format_tables(home, simulated=False):
    with connect_warehouse(home).begin_write() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, "0001")
        write_property(connection, "simulated", simulated)


def read_revision(home):
    with connect_warehouse(home).begin_read() as connection:
        return connection.exec_driver_sql("SELECT * FROM metalcast_version").scalar_one()


def run_offered_command(home, message):
    [offered_command] = re.findall(r"`metalcast ([^`]*)`", message)
    return home.run_cli(*shlex.split(offered_command))


def test_older_format_is_refused_unchanged_until_offered_command_runs(any_home, tmp_path):
    create_first_format_tables(any_home)
    for arguments in list_reading_commands(tmp_path):
        error = any_home.run_cli(*arguments, code=1).err
        assert "has format 0001" in error
    with patch.dict("os.environ", any_home.environment):
        page, status_code = render_page_response()
        with pytest.raises(metalcast.MetalcastError, match="has format 0001"):
            metalcast.read("latest")
    assert (status_code, "metalcast warehouse migrate" in page) == (503, True)
    assert read_revision(any_home) == "0001"
    run_offered_command(any_home, error)
    assert read_revision(any_home) == REVISIONS[-1]
    assert "lme_zinc" in any_home.run_cli("series", "list").out


def test_command_offered_for_older_demo_migrates_only_demo(home):
    demo = HomeDriver(home.directory / "demo")
    (demo.directory / "metalcast.toml").write_text("simulated = true")
    create_first_format_tables(demo, simulated=True)
    run_offered_command(home, home.run_cli("show", "--demo", code=1).err)
    assert read_revision(demo) == REVISIONS[-1]
    assert not (home.directory / "warehouse.sqlite").exists()


def test_view_with_all_columns_is_read_from_older_format(home):
    prices = make_metal_prices(first=date(2024, 3, 1))
    home.load(prices)
    expected_output = home.run_cli("export", "prices").out
    with connect_warehouse(home).begin_write() as connection:
        connection.exec_driver_sql("UPDATE metalcast_version SET version_num = '0004'")
    assert home.run_cli("export", "prices").out == expected_output
    with patch.dict("os.environ", home.environment):
        assert len(metalcast.read("prices", "lme_zinc")) == len(prices["lme_zinc"])
    assert read_revision(home) == "0004"


def test_status_lists_configured_series_without_creating_warehouse(any_home):
    assert "no prices yet" in any_home.run_cli("status", code=1).out
    assert [path.name for path in any_home.directory.iterdir()] == ["metalcast.toml"]
    with connect_warehouse(any_home).begin_read() as connection:
        assert inspect(connection).get_table_names() == []


def test_reading_commands_leave_restored_backup_unchanged(home, reference_home, tmp_path):
    configure_spend(home, '[exposures.sheet]\nseries = "lme_zinc"\nquantity = 10')
    home.load(make_metal_prices(first=date(2024, 3, 1)))
    home.run()
    backup = reference_home.directory / "warehouse.sqlite"
    with closing(sqlite3.connect(home.directory / "warehouse.sqlite")) as connection:
        connection.execute("VACUUM INTO ?", [str(backup)])
    expected_content = backup.read_bytes()
    configure_spend(reference_home, "[spend]\nbudgets = { 2025 = 1,000 }")
    for arguments in list_reading_commands(tmp_path):
        result = reference_home.run_cli(*arguments, code=None)
        assert result.out
        assert "Error" not in result.err
    assert backup.read_bytes() == expected_content
    assert list(reference_home.directory.glob("warehouse.sqlite*")) == [backup]


def test_reading_command_restores_lost_side_files(home, reference_home):
    assert home.opened
    (reference_home.directory / "warehouse.sqlite").write_bytes(
        (home.directory / "warehouse.sqlite").read_bytes()
    )
    reference_home.run_cli("series", "list")
    assert len(list(reference_home.directory.glob("warehouse.sqlite*"))) == 3
