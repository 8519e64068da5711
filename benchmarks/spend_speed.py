"""What spend adds to a night, on the real prices in METALCAST_REAL_DATA."""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

from benchmarks.homes import open_sqlite_home, print_markdown, require_real_prices, run_metalcast
from metalcast.process_tuning import raise_gc_threshold
from metalcast.settings import SETTINGS_FILE_NAME
from metalcast.spend.refresh import refresh_spend

_SETTINGS = """
[forecast]
disabled_models = ["eemd_lstm", "cnn_lstm", "lstm", "arima", "svr", "ridge"]
backtest_origins = 30
[spend]
currency = "EUR"
"""
_EXPOSURE = """
[exposures.e{number}]
series = "{series}"
quantity = {quantity}
pricing = "{pricing}"
premium = 20
hedges = [{{ from = "2024-01", to = "2024-09", quantity = 5, price = 2000 }}]
"""
_REPEAT_COUNT = 5


def time_spend_refresh(directory: Path, exposure_count: int, repeat: int) -> tuple[float, float]:
    """Return wall-clock and CPU seconds. `repeat` changes every quantity, and so every row."""
    series = open_sqlite_home(directory).catalog.list_forecast_ids()
    exposure_tables = "".join(
        _EXPOSURE.format(
            number=index,
            series=series[index % len(series)],
            quantity=10 + index + repeat,
            pricing=("M", "M-1", "M+1")[index % 3],
        )
        for index in range(exposure_count)
    )
    (directory / SETTINGS_FILE_NAME).write_text(
        f'{_SETTINGS}budgets = {{ "2024" = {repeat} }}\n{exposure_tables}'
    )
    home = open_sqlite_home(directory)
    wall_start, cpu_start = perf_counter(), process_time()
    with home.warehouse.begin_write() as connection:
        refresh_spend(connection, home)
    return perf_counter() - wall_start, process_time() - cpu_start


def main(prices: Path, directory: Path) -> None:
    (directory / SETTINGS_FILE_NAME).write_text(_SETTINGS)
    for price_directory in (prices, prices.with_name("rates")):
        run_metalcast(directory, "import", price_directory)
    run_metalcast(directory, "run", "--no-fetch", "--as-of", "2024-01-04")
    raise_gc_threshold()
    rows = []
    for exposure_count in (0, 2, 200):
        times = [
            time_spend_refresh(directory, exposure_count, repeat) for repeat in range(_REPEAT_COUNT)
        ]
        rows.append(
            [str(exposure_count), *(f"{median(column):.2f}" for column in zip(*times, strict=True))]
        )
    print_markdown("Spend and changes, eight series", ["Exposures", "Seconds", "CPU seconds"], rows)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(require_real_prices(), Path(temporary))
