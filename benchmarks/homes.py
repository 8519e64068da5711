"""Temporary homes, and running the `metalcast` command in them as a subprocess."""

import os
import subprocess
import sys
from collections.abc import Iterable
from datetime import date, timedelta
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile

from benchmarks.process_cost import ProcessCost, measure_process
from metalcast import clock
from metalcast.domain.editions import Edition
from metalcast.home import Home, open_home
from metalcast.settings import load_settings


def get_real_prices_directory() -> Path | None:
    """Return the `prices` directory of METALCAST_REAL_DATA, or None if that is unset."""
    directory = os.environ.get("METALCAST_REAL_DATA")
    return Path(directory, "prices") if directory else None


def require_real_prices() -> Path:
    return get_real_prices_directory() or sys.exit("Skipped: METALCAST_REAL_DATA is unset.")


def build_command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "metalcast", *map(str, arguments)]


def build_environment(home: Path, **variables: str) -> dict[str, str]:
    """Return the variables for `home`, without the user's own warehouse or alert settings."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("METALCAST")
    }
    return (
        inherited
        | build_clock_variables(clock.get_yesterday())
        | {"METALCAST_HOME": str(home)}
        | variables
    )


@cache
def get_clock_offset(as_of: date) -> timedelta:
    """Return the shift that makes `as_of` yesterday, with its last edition's cutoff passed.

    Before that cutoff, a run issues fewer editions and so looks faster. The offset is cached, so
    that time never goes back from one process to the next.
    """
    offset = Edition.MORNING.get_cutoff(as_of) - clock.get_now()
    return max(offset, timedelta(0)) if as_of == clock.get_yesterday() else offset


def build_clock_variables(as_of: date) -> dict[str, str]:
    """Return the variables that shift a subprocess's clock by `get_clock_offset(as_of)`."""
    seconds = get_clock_offset(as_of).total_seconds()
    directory = Path(__file__).with_name("shifted_clock")
    return {"PYTHONPATH": str(directory), "CLOCK_OFFSET_SECONDS": str(seconds)} if seconds else {}


def run_metalcast(home: Path, *arguments: object, **variables: str) -> ProcessCost:
    """Run the command and return its cost. If it fails, exit with its error output."""
    with TemporaryFile("w+") as error_output:
        process = subprocess.Popen(
            build_command(*arguments),
            env=build_environment(home, **variables),
            stdout=subprocess.DEVNULL,
            stderr=error_output,
        )
        cost = measure_process(process.pid, lambda: process.poll() is None)
        if process.returncode:
            error_output.seek(0)
            sys.exit(f"metalcast {arguments[0]} failed:\n{error_output.read()}")
    return cost


def open_sqlite_home(home: Path) -> Home:
    """Open the directory `home` on its SQLite file, ignoring METALCAST_WAREHOUSE_URL."""
    return open_home(load_settings(home).model_copy(update={"warehouse_url": None}))


def print_markdown(title: str, headers: list[str], rows: Iterable[list[str]]) -> None:
    lines = [headers, ["---"] * len(headers), *rows]
    print(f"\n{title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)
