"""The schema, its reference page, reader roles, copies and backups."""

import re
import sqlite3
import subprocess
from contextlib import closing
from datetime import date
from pathlib import Path

import psycopg2
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from metalcast.domain.observations import DeliveryKind
from metalcast.warehouse.admin import copying
from metalcast.warehouse.bi.columns import COLUMN_DESCRIPTIONS
from metalcast.warehouse.bi.install import install_views
from metalcast.warehouse.bi.rows import get_view_types
from metalcast.warehouse.bi.views import VIEWS
from metalcast.warehouse.migration import VERSION_TABLE
from metalcast.warehouse.schema import tables
from metalcast.warehouse.stores.deliveries import DeliverySource, store_delivery
from tests.support.homes import HomeDriver, make_metal_prices
from tests.support.servers import PASSWORD, execute_sql

REFERENCE = (Path(__file__).parents[2] / "docs" / "warehouse.md").read_text("utf-8")


def configure_home(home):
    home.use_models("eemd_lstm")
    home.configure("series.lme_zinc.budgets", **{"2024": 2500, "2025": 2600})
    home.configure("exposures.sheet", series="lme_zinc", quantity=10)
    return home


@pytest.fixture(scope="module")
def template_home(tmp_path_factory):
    """A SQLite home with rows in every view. Tests use only copies of it."""
    home = configure_home(HomeDriver(tmp_path_factory.mktemp("template")))
    prices = make_metal_prices()
    prices["lme_zinc"][date(2024, 3, 5)] *= 10
    home.load(prices | {"cobalt": prices["lme_zinc_3m"]})
    home.run_cli("prices", "reject", "lme_zinc", "2023-02-01", "--note", "it's 100% wrong")
    home.run_cli("backtest", "--from", "2024-06-25", "--to", "2024-07-02")
    home.run()
    return home


@pytest.fixture
def filled_home(template_home, any_home):
    """A copy of `template_home` on each database."""
    return copy_template(template_home, any_home)


def copy_template(template_home, home):
    if home.url:
        template_home.run_cli("warehouse", "copy", home.url)
    else:
        with closing(sqlite3.connect(template_home.directory / "warehouse.sqlite")) as database:
            database.execute("VACUUM INTO ?", [str(home.directory / "warehouse.sqlite")])
    return configure_home(home)


def read_all_views(home):
    return {name: home.read_view(name.removeprefix("bi_")) for name in VIEWS if name != "bi_runs"}


def test_migrated_schema_equals_table_definitions(any_home):
    with any_home.opened.warehouse.begin_read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []


def test_newer_format_is_refused_unchanged(any_home):
    warehouse = any_home.opened.warehouse
    with warehouse.begin_write() as connection:
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    any_home.configure("series.lme_tin", name="Renamed")
    assert "Upgrade metalcast" in any_home.load(make_metal_prices(), code=1).err
    with warehouse.begin_read() as connection:
        assert connection.execute(tables.observations.select()).all() == []
        assert (
            "Renamed"
            not in connection.scalars(
                tables.series.select().with_only_columns(tables.series.c.name)
            ).all()
        )


def test_copy_has_same_view_rows_and_accepts_new_runs(template_home, home, postgres):
    before, url = read_all_views(copy_template(template_home, home)), postgres.create_database()
    assert all(before.values())
    home.url = url
    assert "warehouse copy" in home.run(code=1).err
    result = home.run_cli("warehouse", "copy", url)
    assert PASSWORD not in result.out + result.err
    home.run()
    assert read_all_views(home) == before
    home.run_cli(
        "prices", "correct", "lme_zinc", "2024-08-15", before["bi_latest"][-1]["origin_price"] + 1
    )
    home.run()
    assert len(home.read_view("vintages")) > len(before["bi_vintages"])
    assert "already holds prices" in home.run_cli("warehouse", "copy", url, code=1).err


def test_copy_preserves_text_that_csv_must_escape(home, postgres):
    notes = ["", "\\N", "\\.", 'a "b",\r\n\\.\nc', "镍 ", None]
    with home.opened.warehouse.begin_write() as connection:
        for price, note in enumerate(notes, 1):
            source = DeliverySource(DeliveryKind.IMPORT, "file", note)
            store_delivery(connection, "lme_zinc", [(date(2020, 1, 2), price / 3)], source)
    expected_rows, url = home.read_view("price_revisions"), postgres.create_database()
    home.run_cli("warehouse", "copy", url)
    home.url = url
    assert home.read_view("price_revisions") == expected_rows
    assert [row["note"] for row in expected_rows] == notes


def test_copy_that_alters_values_is_rolled_back(home, postgres, monkeypatch):
    load_batch = copying._load_batch

    def load_rounded_batch(connection, table, rows):
        rounded_rows = [
            [round(value) if type(value) is float else value for value in row] for row in rows
        ]
        load_batch(connection, table, rounded_rows)

    home.load(make_metal_prices())
    url = postgres.create_database()
    monkeypatch.setattr(copying, "_load_batch", load_rounded_batch)
    assert "reads back differently" in home.run_cli("warehouse", "copy", url, code=1).err
    assert execute_sql(url, "SELECT count(*) FROM bi_price_revisions") == [(0,)]


def test_wrong_password_is_not_echoed(home, postgres):
    for password in ("wrong-secret", "wrong@secret", "wrong/secret"):
        home.url = postgres.create_database().replace(PASSWORD, password)
        assert "secret" not in home.run_cli("status", code=1).err


def test_reader_role_reads_only_views_after_reinstallation(tmp_path, postgres):
    home, role = HomeDriver(tmp_path, postgres.create_database()), 'bi"; DROP TABLE prices; -- 100%'
    home.load(make_metal_prices())
    home.run_cli("warehouse", "grant", role)
    quoted = '"' + role.replace('"', '""') + '"'

    def execute_as_role(sql):
        return execute_sql(home.url, f"SET ROLE {quoted}; {sql}")

    with home.opened.warehouse.begin_write() as connection:
        connection.exec_driver_sql("DROP VIEW bi_scores")
        install_views(connection)
    for view in VIEWS:
        assert execute_as_role(f"SELECT count(*) FROM {view}") == execute_sql(
            home.url, f"SELECT count(*) FROM {view}"
        )
    denied = [f"SELECT * FROM {table}" for table in (*tables.metadata.tables, VERSION_TABLE)]
    for sql in (
        *denied,
        "DELETE FROM bi_prices",
        "UPDATE bi_series SET name = ''",
        "DROP VIEW bi_latest",
    ):
        with pytest.raises(psycopg2.errors.InsufficientPrivilege):
            execute_as_role(sql)
    assert "cannot be made read-only" in home.run_cli("warehouse", "grant", "postgres", code=1).err


def test_every_view_and_column_has_comment(tmp_path, postgres):
    home = HomeDriver(tmp_path, postgres.create_database())
    home.run_cli("warehouse", "migrate")
    comments = execute_sql(
        home.url,
        "SELECT obj_description(attrelid), col_description(attrelid, attnum) FROM pg_attribute "
        "JOIN pg_class ON attrelid = oid WHERE relname LIKE 'bi\\_%' AND attnum > 0",
    )
    assert len(comments) == sum(len(get_view_types(name)) for name in VIEWS)
    assert {view for view, _ in comments} == {view.description for view in VIEWS.values()}
    assert {column for _, column in comments} == set(COLUMN_DESCRIPTIONS.values())


def test_reference_page_matches_schema():
    views = {
        name: (text, columns)
        for name, text, columns in re.findall(r"(?m)^\| `(bi_\w+)` \| (.*) \| (.*) \|$", REFERENCE)
    }
    assert views == {
        name: (view.description, ", ".join(get_view_types(name))) for name, view in VIEWS.items()
    }
    assert dict(re.findall(r"(?m)^\| `(?!bi_)(\w+)` \| (.*) \|$", REFERENCE)) == COLUMN_DESCRIPTIONS


def test_example_queries_return_rows(filled_home):
    queries = re.findall(r"(?s)```sql\n(.*?)```", REFERENCE)
    assert len(queries) == 4
    with filled_home.opened.warehouse.begin_read() as connection:
        for query in queries:
            assert connection.exec_driver_sql(query).all(), query


def test_postgresql_backup_restores_all_view_rows(template_home, tmp_path, postgres):
    home = copy_template(template_home, HomeDriver(tmp_path, postgres.create_database()))
    before, dump, restored = read_all_views(home), tmp_path / "dump", postgres.create_database()
    subprocess.run(
        [postgres.programs / "pg_dump", "--format=custom", f"--file={dump}", home.url], check=True
    )
    subprocess.run(
        [postgres.programs / "pg_restore", "--no-owner", f"--dbname={restored}", dump], check=True
    )
    home.url = restored
    home.run()
    assert read_all_views(home) == before


def test_sqlite_backup_restores_all_view_rows(template_home, home):
    copy_template(template_home, home)
    home.run()
    assert read_all_views(home) == read_all_views(template_home)
    with home.opened.warehouse.begin_read() as connection:
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
