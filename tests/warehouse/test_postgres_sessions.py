"""PostgreSQL logins, timeouts and server defaults that differ from a default installation."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from metalcast.warehouse.stores.properties import read_property, write_property
from tests.support.homes import HomeDriver, make_metal_prices
from tests.support.servers import PASSWORD, execute_sql, wait_until


@pytest.fixture
def postgres_home(postgres, tmp_path):
    return HomeDriver(tmp_path / "home", postgres.create_database())


def test_non_owner_error_names_owner_role_and_membership_fixes_it(postgres, postgres_home):
    home, owner_url = postgres_home, postgres_home.url
    home.load(make_metal_prices())
    execute_sql(owner_url, f"CREATE ROLE non_owner LOGIN PASSWORD '{PASSWORD}'")
    home.url = postgres.url(owner_url.rpartition("/")[2], "non_owner")
    error = home.run(code=1).err
    assert "the role that owns its tables, or a member" in error
    assert "disk" not in error
    execute_sql(owner_url, "GRANT postgres TO non_owner")
    home.run()


@pytest.mark.parametrize(("query", "expected"), [("", "10"), ("?connect_timeout=45", "45")])
def test_url_connect_timeout_overrides_default(postgres_home, query, expected):
    postgres_home.url += query
    with postgres_home.opened.warehouse.begin_read() as connection:
        assert connection.connection.get_dsn_parameters()["connect_timeout"] == expected


@pytest.mark.parametrize("isolation_level", ["repeatable read", "serializable"])
def test_second_writer_sees_first_commit_under_any_default_isolation(
    postgres_home, isolation_level
):
    def increment_counter(connection):
        write_property(connection, "counter", (read_property(connection, "counter") or 0) + 1)

    def write_second():
        with warehouse.begin_write() as connection:
            increment_counter(connection)

    url = postgres_home.url
    database = url.rpartition("/")[2]
    execute_sql(
        url, f"ALTER DATABASE {database} SET default_transaction_isolation = '{isolation_level}'"
    )
    warehouse = postgres_home.opened.warehouse
    with ThreadPoolExecutor() as pool, warehouse.begin_write() as connection:
        increment_counter(connection)
        second_write = pool.submit(write_second)
        wait_until(
            lambda: execute_sql(url, "SELECT 1 FROM pg_locks WHERE NOT granted"), "a lock wait"
        )
    second_write.result()
    with warehouse.begin_read() as connection:
        assert read_property(connection, "counter") == 2


def test_url_lock_timeout_overrides_default(postgres_home):
    warehouse = postgres_home.opened.warehouse
    with warehouse.begin_write() as connection:
        assert connection.exec_driver_sql("SHOW lock_timeout").scalar() == "5min"
        postgres_home.url += "?options=-c%20lock_timeout%3D100"
        assert "Another session holds a lock" in postgres_home.load(make_metal_prices(), code=1).err
    postgres_home.load(make_metal_prices())
