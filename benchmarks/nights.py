"""Whole runs and commands, against the first release, statsforecast and the study's recipe."""

import io
import subprocess
import tarfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.comparison import Comparison, run_in_new_process
from benchmarks.feeds import Feeds
from benchmarks.ordinary_night import NIGHT_COUNT, compare_with_statsforecast
from benchmarks.recipe import time_recipe
from benchmarks.scheduler import start_scheduler
from metalcast.warehouse.connection import SQLITE_FILE
from tests.support.homes import write_prices
from tests.support.price_sites import PriceSites

_FIRST_RELEASE = "253c90c"


def compare_nights(with_recipe: bool = True) -> Iterator[Comparison]:
    """Yield every comparison. All but statsforecast's simulate prices, to match Airflow's clock."""
    yield from compare_with_statsforecast()
    with TemporaryDirectory() as directory, PriceSites() as sites:
        home, feeds = Path(directory, "home"), Feeds(sites, Path(directory))
        feeds.configure(home)
        feeds.run(home, "fetch")
        first_run = feeds.run(home, "run", "--no-fetch")
        megabytes = (home / SQLITE_FILE).stat().st_size / 1e6
        yield Comparison("Warehouse after a first run, against the limit", megabytes, 120, 1, "MB")
        memory = first_run.largest_process_gb
        yield Comparison("Memory of the largest worker, against the limit", memory, 1.5, 1, "GB")
        yield from _compare_with_first_release(feeds, home, first_run.seconds)
        yield from _compare_scheduled_runs(feeds, home, with_recipe)


def _compare_with_first_release(
    feeds: Feeds, home: Path, first_run_seconds: float
) -> Iterator[Comparison]:
    checkout, release_home = home.with_name("release"), home.with_name("release-home")
    archive = subprocess.check_output(["git", "archive", _FIRST_RELEASE, "include"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(checkout, filter="data")

    def time_release(*arguments: object) -> float:
        return feeds.run(release_home, *arguments, source_root=checkout / "include").seconds

    feeds.configure(release_home, is_first_release=True)
    time_release("fetch")
    baseline = time_release("run", "--no-fetch")
    yield Comparison(f"First run, against {_FIRST_RELEASE}", first_run_seconds, baseline, 1.5)

    feeds.advance_session()
    day = feeds.latest_origin
    path = write_prices(home.with_name("lme_zinc.csv"), [(day, feeds.get_latest_price("lme_zinc"))])
    for label, arguments in {
        "`import` of one day": ("import", path),
        "`prices accept`": ("prices", "accept", "lme_zinc", day),
    }.items():
        seconds, baseline = feeds.run(home, *arguments).seconds, time_release(*arguments)
        yield Comparison(f"{label}, against {_FIRST_RELEASE}", seconds, baseline, 2)


def _compare_scheduled_runs(feeds: Feeds, home: Path, with_recipe: bool) -> Iterator[Comparison]:
    timings = []
    with start_scheduler(home, feeds.as_of, **feeds.variables) as time_run:
        for _ in range(NIGHT_COUNT):
            feeds.advance_session()
            cost, _ = time_run()
            feeds.check_issued(home, "early")
            feeds.serve(("0500", "0900"))
            timings.append((cost.seconds, time_run()[0].seconds, cost.total_gb))
            feeds.check_issued(home, "morning")
    night, morning, memory = map(median, zip(*timings, strict=True))
    yield Comparison("A morning edition under the scheduler, against its night", morning, night, 2)
    yield Comparison("Memory of a `metalcast up` night, against the limit", memory, 6, 1, "GB")
    if with_recipe:
        recipe = run_in_new_process(time_recipe, feeds.list_histories())
        yield Comparison(
            "Ordinary night under the scheduler, against the recipe", night, recipe, 25
        )
