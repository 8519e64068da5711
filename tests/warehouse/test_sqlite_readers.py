"""A BI tool reads the SQLite file under a different operating-system account."""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from metalcast.warehouse.connection import WarehouseError
from tests.support.homes import HomeDriver, make_metal_prices

pytestmark = pytest.mark.integration

PIPELINE_UID, BI_UID = 54321, 54322
# Each script imports before it switches account, which may not be able to read Python's files.
SWITCH_ACCOUNT = "os.setgroups([{bi}]); os.setgid({uid}); os.setuid({uid})"
READER_SCRIPT = f"""
import os, sqlite3, sys
{SWITCH_ACCOUNT.format(bi=BI_UID, uid=BI_UID)}
database = sqlite3.connect(sys.argv[1], isolation_level=None)
for sql in sys.stdin:
    try:
        print((database.execute(sql).fetchall() or [["done"]])[0][0], flush=True)
    except sqlite3.Error as error:
        print(error, flush=True)
"""
WRITER_SCRIPT = f"""
import fcntl, os, sqlite3, sys, sqlalchemy.dialects.sqlite
from pathlib import Path
from metalcast.warehouse.connection import Warehouse, build_sqlite_url
{SWITCH_ACCOUNT.format(bi=BI_UID, uid=PIPELINE_UID)}
with Warehouse(build_sqlite_url(Path(sys.argv[1]))).begin_write() as connection:
    connection.exec_driver_sql("UPDATE series SET name = ?", (sys.argv[2],))
    if sys.argv[2] == "killed":
        connection.commit()
        os._exit(0)
"""
NAME_QUERY = "SELECT name FROM bi_series"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two accounts")


@pytest.fixture(scope="module")
def empty_warehouse(tmp_path_factory):
    home = HomeDriver(tmp_path_factory.mktemp("empty"))
    assert home.read_view("series")
    return home.directory / "warehouse.sqlite"


@pytest.fixture
def directory(empty_warehouse):
    """The pipeline's home after a run. Other accounts cannot enter pytest's directories."""
    with tempfile.TemporaryDirectory(prefix="metalcast #1? ") as name:
        directory = Path(name)
        shutil.copy(empty_warehouse, directory)
        for path, mode in ((directory, 0o755), (directory / "warehouse.sqlite", 0o644)):
            os.chown(path, PIPELINE_UID, PIPELINE_UID)
            path.chmod(mode)
        assert write_series_name(directory, "first") == ""
        yield directory


def write_series_name(directory, name):
    """Rename every series under the pipeline's account, and return standard error."""
    command = [sys.executable, "-c", WRITER_SCRIPT, directory, name]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, umask=0o077).stderr


@contextmanager
def open_bi_session(directory):
    command = [sys.executable, "-c", READER_SCRIPT, directory / "warehouse.sqlite"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:

        def execute(sql):
            print(sql, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        yield execute


def read_series_name(directory):
    with open_bi_session(directory) as execute:
        return execute(NAME_QUERY)


@needs_root
@pytest.mark.parametrize("directory_mode", [0o755, 0o777], ids=["read-only", "writable"])
def test_open_bi_transaction_does_not_block_writer(directory, directory_mode):
    directory.chmod(directory_mode)
    assert read_series_name(directory) == "first"
    with open_bi_session(directory) as execute:
        assert (execute("BEGIN"), execute(NAME_QUERY)) == ("done", "first")
        assert write_series_name(directory, "second") == ""
        assert (execute(NAME_QUERY), read_series_name(directory)) == ("first", "second")
        assert (execute("COMMIT"), execute(NAME_QUERY)) == ("done", "second")
        assert "readonly" in execute("DELETE FROM series")
        execute("BEGIN EXCLUSIVE")
        assert write_series_name(directory, "third") == ""
    assert read_series_name(directory) == "third"
    assert {path.stat().st_uid for path in directory.iterdir()} == {PIPELINE_UID}


@needs_root
def test_bi_reads_during_write_and_after_reading_command(directory):
    home = HomeDriver(directory)
    with home.opened.warehouse.begin_write() as connection:
        connection.exec_driver_sql("UPDATE series SET name = 'second'")
        assert read_series_name(directory) == "first"
    home.run_cli("export", "bi_series")
    assert read_series_name(directory) == "second"


@needs_root
def test_bi_reads_commits_of_killed_run(directory):
    write_series_name(directory, "killed")
    assert (directory / "warehouse.sqlite-wal").stat().st_size
    assert read_series_name(directory) == "killed"


@needs_root
def test_database_permissions_propagate_to_side_files(directory):
    database = directory / "warehouse.sqlite"
    database.chmod(0o600)
    write_series_name(directory, "private")
    assert {path.stat().st_mode & 0o777 for path in directory.iterdir()} == {0o600}
    os.chown(database, PIPELINE_UID, BI_UID)
    database.chmod(0o640)
    write_series_name(directory, "shared")
    assert read_series_name(directory) == "shared"


@needs_root
def test_bi_side_files_are_replaced_after_bi_disconnects(directory):
    directory.chmod(0o777)
    for side_file in directory.glob("*.sqlite-*"):
        side_file.unlink()
    with open_bi_session(directory) as execute:
        assert execute(NAME_QUERY) == "first"
        assert "Close that account's program" in write_series_name(directory, "second")
        assert execute(NAME_QUERY) == "first"
    assert write_series_name(directory, "second") == ""
    assert read_series_name(directory) == "second"


def test_main_file_alone_is_complete_after_command(home, tmp_path):
    prices = make_metal_prices()
    home.load(prices)
    with closing(
        sqlite3.connect(shutil.copy(home.directory / "warehouse.sqlite", tmp_path))
    ) as copy:
        [(count,)] = copy.execute("SELECT count(*) FROM bi_prices")
    assert count == sum(map(len, prices.values()))


def test_write_in_read_transaction_fails(any_home):
    with (
        pytest.raises(WarehouseError, match=r"read-?only"),
        any_home.opened.warehouse.begin_read() as connection,
    ):
        connection.exec_driver_sql("UPDATE series SET name = ''")
