"""However a warehouse URL is mistyped, no part of its password is shown."""

import os
from unittest.mock import patch

import psycopg2
import pytest

from metalcast.report.serving import render_page_response
from metalcast.warehouse.connection import Warehouse, parse_url
from tests.support.servers import PASSWORD, execute_sql, find_free_port

PASSWORD_PARTS = ("Sup3r", "Tzq", "il99", "40404")
MISTYPED_URLS = [
    *(f"postgresql://postgres:Sup3r{a}Tzq{b}il99@{{server}}/db" for a in "@/?#:%" for b in "@/?:"),
    "postgresql://postgres:Sup3r@Tzq/il99",
    "postgresql://postgres:Sup3r@Tzq:40404/il99",
    "postgresql://postgres:Sup3r@Tzq?il99=1@{server}/db",
    "postgresql://postgres:40404/il99",
    "postgresql://postgresSup3r@{server}/db",
    "postgresql://postgres;Sup3r:il99@{server}/db",
    "postgresql://postgres/Sup3r@{server}/db",
    "postgresql://postgres@Sup3r@{server}/db",
    "postgresql://Sup3r:postgres@{server}/db",
    "postgresql://postgres:Sup3r{server}/db",
    "postgresql:///postgres:Sup3r@{server}/db",
    "postgresql:/postgres:Sup3r@{server}/db",
    "postgresql://{server}/db?password=Sup3r@Tzq",
    "postgresql://postgres@{server}/db password=Sup3r",
    "postgresql://postgres@{server}/db?password=Sup3r&Tzq=il99",
    "postgresql://postgres@{server}/db?sslmode=require;password=Sup3r",
    "postgresql://postgres@/db?host=127.0.0.1&port=Sup3r",
    "postgresql://postgres:Sup3r%00il99@{server}/db",
    "postgresql://postgres:Sup3r\udcffil99@{server}/db",
    "sqlite://postgres:Sup3r@Tzq/il99@{server}/db",
]


@pytest.fixture
def no_name_lookups(monkeypatch):
    """libpq resolves names itself, which bypasses the tests' socket guard."""
    connect = psycopg2.connect

    def connect_to_loopback(*arguments, **options):
        if (host := options.get("host")) != "127.0.0.1":
            raise psycopg2.OperationalError(f'could not translate host name "{host}" to address')
        return connect(*arguments, **options)

    monkeypatch.setattr(psycopg2, "connect", connect_to_loopback)


@pytest.mark.parametrize("url", MISTYPED_URLS, ids=ascii)
def test_mistyped_url_leaks_no_password_in_error_or_page(home, postgres, no_name_lookups, url):
    url = url.replace("{server}", f"127.0.0.1:{postgres.port}")
    home.url = url
    error = home.run_cli("status", code=1).err
    with patch.dict(os.environ, home.environment):
        page, status = render_page_response()
    assert status == 503
    assert "URL" in error
    assert [part for part in PASSWORD_PARTS if part in error + page] == []


@pytest.mark.parametrize("suffix", ["Tzqil99", "--Tzqil99"])
def test_url_split_at_space_is_not_echoed(home, suffix):
    arguments = ("postgresql://ann:Sup3r", f"{suffix}@127.0.0.1/metals")
    error = home.run_cli("warehouse", "copy", *arguments, code=1).err
    assert "in quotes" in error
    assert "Tzq" not in error


def test_failed_login_reports_cause(home, postgres):
    valid_url = postgres.create_database()
    for url, cause in {
        valid_url.replace(PASSWORD, "wrong"): "authentication failed",
        valid_url.replace(f":{PASSWORD}", ""): "has no password",
        valid_url + "x": "database does not exist",
        valid_url + "?sslmod=require": "an option or the port",
        valid_url + "?sslmode=require": "no encrypted connection",
        valid_url.replace(str(postgres.port), str(find_free_port())): "refused",
    }.items():
        home.url = url
        assert cause in home.run_cli("status", code=1).err


@pytest.mark.parametrize("login", ["ann@corp:Sup3r%40Tzq%2Fil99", "ann%40corp:Sup3r%40Tzq/il99"])
def test_percent_encoded_login_connects(postgres, login):
    server = postgres.url("postgres")
    execute_sql(server, """DROP ROLE IF EXISTS "ann@corp" """)
    execute_sql(server, """CREATE ROLE "ann@corp" LOGIN PASSWORD 'Sup3r@Tzq/il99'""")
    warehouse = Warehouse(parse_url(server.replace(f"postgres:{PASSWORD}", login)))
    with warehouse.begin_read() as connection:
        assert connection.exec_driver_sql("SELECT current_user").scalar() == "ann@corp"
    assert str(warehouse) == f"postgresql://127.0.0.1:{postgres.port}/postgres"
