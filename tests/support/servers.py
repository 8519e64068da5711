"""Real servers on loopback, started by the tests themselves."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from itertools import count
from pathlib import Path

import psycopg2
import pytest

PASSWORD = "hunter2-not-for-logs"


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, description, timeout=300):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {description}"
        time.sleep(0.5)
    return result


def require_program(*names):
    """Return the path of the first installed program. Otherwise skip the test, or fail in CI."""
    debian_directories = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    path = os.pathsep.join([*map(str, debian_directories), os.environ["PATH"]])
    found = [program for name in names if (program := shutil.which(name, path=path))]
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")
    return found[0]


class Postgres:
    def __init__(self):
        self.programs = Path(require_program("initdb")).resolve().parent
        self.directory = Path(tempfile.mkdtemp(prefix="metalcast-postgres-"))
        self.port = find_free_port()
        self._database_numbers = count()
        # The server refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        (self.directory / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self.directory, self._user)
        options = "-D data -U postgres -A scram-sha-256 --pwfile password -E UTF8 --no-sync"
        self._run("initdb", *options.split())
        self.start()

    def _run(self, program, *arguments):
        command = [self.programs / program, *arguments]
        subprocess.run(
            command, cwd=self.directory, user=self._user, check=True, capture_output=True
        )

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.directory} -F -c timezone=Pacific/Auckland"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def crash(self):
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "stop")

    def close(self):
        self.crash()
        shutil.rmtree(self.directory)

    def url(self, database, user="postgres"):
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def create_database(self, template="template1"):
        """Return the URL of a new database, which is a copy of `template`."""
        name = f"warehouse_{next(self._database_numbers)}"
        execute_sql(self.url("postgres"), f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)


def execute_sql(url, sql):
    connection = psycopg2.connect(url)
    connection.autocommit = True
    try:
        cursor = connection.cursor()
        cursor.execute(sql)
        return cursor.fetchall() if cursor.description else None
    finally:
        connection.close()
