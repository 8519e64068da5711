"""An ordinary night against statsforecast, on the real prices if METALCAST_REAL_DATA is set."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.comparison import Comparison
from benchmarks.feeds import Feeds
from benchmarks.homes import get_real_prices_directory
from tests.support.price_sites import PriceSites

WORKLOAD_DESCRIPTION = """\
statsforecast fits AutoETS and AutoARIMA to the last 1,500 prices of eight series, for 63 horizons
with two ranges; its time is the lower of one job and two. metalcast updates nine models on the same
series' whole history, issues two editions with ranges, 24 months of averages, spend and scores, and
audits and stores them. Both are new processes, imports included, and the median of three nights."""

NIGHT_COUNT = 3
_STATSFORECAST_REQUIREMENT = "statsforecast==2.1.1"
_STATSFORECAST_PRICE_COUNT = 1500


def compare_with_statsforecast() -> Iterator[Comparison]:
    prices_directory = get_real_prices_directory()
    with TemporaryDirectory() as directory, PriceSites() as sites:
        scratch = Path(directory)
        python = _install_statsforecast(scratch / "statsforecast")
        home = scratch / "home"
        feeds = Feeds(sites, scratch, prices_directory.parent if prices_directory else None)
        feeds.configure(home)
        # The first run trains and backtests, and is not timed here.
        feeds.run(home, "run")
        timings = [
            (*_time_metalcast(feeds, home), _time_statsforecast(python, feeds, scratch))
            for _ in range(NIGHT_COUNT)
        ]
    no_fetch, with_fetch, idle, baseline = map(median, zip(*timings, strict=True))
    workload = f"Ordinary night on {'real' if prices_directory else 'simulated'} prices"
    yield Comparison(
        f"{workload}, `run --no-fetch`, against statsforecast", no_fetch, baseline, 1.5
    )
    yield Comparison("The same, fetching from loopback and validating", with_fetch, baseline, 1)
    yield Comparison("`run --no-fetch` with nothing new", idle, baseline, None)


def _time_metalcast(feeds: Feeds, home: Path) -> tuple[float, float, float]:
    """Return the seconds of a night on stored prices, a night with its fetch, and an idle run."""
    feeds.advance_session()
    feeds.run(home, "fetch")
    no_fetch = feeds.run(home, "run", "--no-fetch")
    feeds.check_issued(home, "early")
    feeds.advance_session()
    with_fetch = feeds.run(home, "run")
    feeds.check_issued(home, "early")
    return no_fetch.seconds, with_fetch.seconds, feeds.run(home, "run", "--no-fetch").seconds


def _install_statsforecast(environment: Path) -> Path:
    """Create a virtual environment for statsforecast, and return its interpreter.

    It installs pyarrow, which would slow down metalcast's import of pandas in a shared environment.
    """
    uv, python = [".uv/bin/uv", "--quiet"], environment / "bin/python"
    subprocess.run([*uv, "venv", "--python", sys.executable, str(environment)], check=True)
    install = ["pip", "install", "--compile-bytecode", "--python", str(python)]
    subprocess.run([*uv, *install, _STATSFORECAST_REQUIREMENT], check=True)
    return python


def _time_statsforecast(python: Path, feeds: Feeds, scratch: Path) -> float:
    """Return the lower of the seconds with one job and with two."""
    lines = (
        f"{series_number},{day_number},{price}\n"
        for series_number, prices in enumerate(feeds.list_histories())
        for day_number, price in enumerate(prices[-_STATSFORECAST_PRICE_COUNT:])
    )
    input_path, script = scratch / "prices.csv", Path(__file__).with_name("statsforecast_night.py")
    input_path.write_text("unique_id,ds,y\n" + "".join(lines))
    timings = []
    for job_count in ("1", "2"):
        start = perf_counter()
        subprocess.run([python, script, input_path, job_count], check=True, capture_output=True)
        timings.append(perf_counter() - start)
    return min(timings)
