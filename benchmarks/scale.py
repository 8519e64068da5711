"""Every command, the page and every view, timed at four sizes for docs/performance.md."""

import os
import sys
import timeit
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import metalcast as api
from benchmarks.homes import open_sqlite_home, print_markdown, run_metalcast
from benchmarks.markets import DEFAULT_SERIES_COUNT, SimulatedMarkets
from benchmarks.process_cost import ProcessCost
from benchmarks.scheduler import start_scheduler
from benchmarks.ten_years import build_ten_year_home
from metalcast import clock
from metalcast.report.serving import render_page_response
from metalcast.warehouse.bi.views import VIEWS
from metalcast.warehouse.connection import SQLITE_FILE, Warehouse, parse_url
from metalcast.warehouse.stores.prices import read_prices
from tests.support.homes import write_prices
from tests.support.servers import Postgres

Timings = Iterator[tuple[str, str]]
_MAX_ROWS = 1_000_000
_NIGHT_COUNT = 3


def _format_cost(cost: ProcessCost) -> str:
    memory = f", {cost.total_gb:.1f} GB" if cost.total_gb >= 0.3 else ""
    return f"{cost.seconds:.{1 if cost.seconds < 20 else 0}f} s{memory}"


def time_commands(home: Path) -> Timings:
    opened_home = open_sqlite_home(home)
    series_id = opened_home.catalog.list_forecast_ids()[0]
    with opened_home.warehouse.begin_read() as connection:
        prices = read_prices(connection, series_id)
    days = prices.dates.astype(str).tolist()
    file = write_prices(home / f"{series_id}.csv", zip(days, prices.values.tolist(), strict=True))
    last_day = days[-1]
    commands: dict[str, list[object]] = {
        "--help": [],
        "export monthly": [],
        "export status": [],
        "export latest": [],
        "status": [],
        "show": [],
        "show --benchmark late_close": [],
        "average": [series_id, "--month", last_day[:7]],
        "prices held": [],
        "prices history": [series_id],
        "series list": [],
        "spend": [],
        "workbook": [home / "spend.xlsx"],
        "report": [],
        "run --no-fetch": [],
        "backtest": ["--from", days[-100]],
    }
    if not opened_home.settings.simulated:
        commands |= {"import": [file], "prices accept": [series_id, last_day]}
        commands |= {"prices reject": [series_id, days[-3]], "prices undo": [series_id]}
    for name, arguments in commands.items():
        yield f"`{name}`", _format_cost(run_metalcast(home, *name.split(), *arguments))
    with patch.dict(os.environ, METALCAST_HOME=str(home), METALCAST_WAREHOUSE_URL=""):
        for name, read in {
            "The page in Airflow, rendered": render_page_response,
            '`metalcast.read("latest")`': lambda: api.read("latest"),
        }.items():
            yield name, f"{min(timeit.repeat(read, number=1, repeat=3)):.2f} s"


def time_nights(markets: SimulatedMarkets) -> Timings:
    nights = []
    for _ in range(_NIGHT_COUNT):
        markets.store_next_delivery()
        nights.append(run_metalcast(markets.home, "run", "--no-fetch"))
    median_cost = sorted(nights, key=attrgetter("seconds"))[_NIGHT_COUNT // 2]
    yield "A night with validation and all editions", _format_cost(median_cost)
    with start_scheduler(markets.home, clock.get_yesterday()) as time_run:
        markets.store_next_delivery()
        cost, tasks = time_run()
    yield "The same under Airflow", f"{_format_cost(cost)}, {tasks} tasks"


def time_views(home: Path, postgres: Postgres | None) -> Timings:
    """Time fetching each view's rows, up to `_MAX_ROWS`, as a BI tool's extract would."""
    opened_home = open_sqlite_home(home)
    warehouses = [opened_home.warehouse]
    if postgres:
        url = postgres.create_database()
        yield "`warehouse copy`", _format_cost(run_metalcast(home, "warehouse", "copy", url))
        warehouses.append(Warehouse(parse_url(url)))
    for name in VIEWS:
        rows, seconds = zip(*(_time_view(warehouse, name) for warehouse in warehouses), strict=True)
        yield (
            f"`{name}`",
            " / ".join(f"{value * 1e3:,.0f}" for value in seconds) + f" ms, {rows[0]:,} rows",
        )


def _time_view(warehouse: Warehouse, name: str) -> tuple[int, float]:
    with warehouse.begin_read() as connection:
        start = timeit.default_timer()
        streaming = connection.execution_options(yield_per=5000)
        result = streaming.exec_driver_sql(f"SELECT * FROM {name} LIMIT {_MAX_ROWS}")
        return sum(map(len, result.partitions(5000))), timeit.default_timer() - start


def _time_first_run(markets: SimulatedMarkets) -> Timings:
    markets.store_next_delivery()
    yield "First run", _format_cost(run_metalcast(markets.home, "run", "--no-fetch"))


def main(scratch: Path, postgres: Postgres) -> None:
    table: dict[str, dict[str, str]] = defaultdict(dict)

    def record(size: str, *timings: Iterable[tuple[str, str]]) -> None:
        for workload, timing in chain(*timings):
            print(size, workload, timing, sep=": ", file=sys.stderr)
            table[workload][size] = timing

    def time_all(markets: SimulatedMarkets, copy_to: Postgres | None) -> Timings:
        yield from time_nights(markets)
        yield "The warehouse", f"{(markets.home / SQLITE_FILE).stat().st_size / 1e9:.1f} GB"
        yield from time_commands(markets.home)
        yield from time_views(markets.home, copy_to)

    sizes = demo, default, wide, ten_years = "Demo", "8 series", "80 series", "Ten years"
    record(demo, [("First run", _format_cost(run_metalcast(scratch, "demo")))])
    record(demo, time_commands(scratch / "demo"), time_views(scratch / "demo", None))
    default_markets, wide_markets = (
        SimulatedMarkets(scratch / "usual"),
        SimulatedMarkets(scratch / "wide", 10 * DEFAULT_SERIES_COUNT),
    )
    record(default, _time_first_run(default_markets))
    # Its tens of millions of rows would take longer to copy than the rest of the benchmark.
    record(ten_years, time_all(build_ten_year_home(default_markets, scratch / "deep"), None))
    record(default, time_all(default_markets, postgres))
    record(wide, _time_first_run(wide_markets), time_all(wide_markets, postgres))
    rows = [
        [workload, *(by_size.get(size, "") for size in sizes)]
        for workload, by_size in table.items()
    ]
    print_markdown("Scale; views on SQLite / PostgreSQL", ["Work", *sizes], rows)


if __name__ == "__main__":
    server = Postgres()
    try:
        with TemporaryDirectory() as temporary:
            main(Path(sys.argv[1] if sys.argv[1:] else temporary), server)
    finally:
        server.close()
