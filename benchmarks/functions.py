"""The Python API, timed at the default size and at ten times it."""

from timeit import default_timer

import pandas as pd

import metalcast
from benchmarks.comparison import run_in_new_process
from benchmarks.homes import print_markdown
from benchmarks.markets import SESSION_COUNT
from metalcast.orchestration.demo import simulate_market

_ORIGIN_COUNT = 250
_SEED = 321


def _make_series(session_count: int) -> tuple[pd.Series, pd.Series]:
    days = pd.date_range(end="2026-06-30", periods=session_count)
    fixings, closes = simulate_market(session_count, _SEED, 2500)
    return pd.Series(fixings, days), pd.Series(closes, days)


def time_functions(factor: int) -> dict[str, float]:
    """Scale by `factor` the history of `decompose` and `forecast`, and the origins of the rest."""
    (prices, close), (default_prices, default_close) = (
        _make_series(factor * SESSION_COUNT),
        _make_series(SESSION_COUNT),
    )
    first, seconds = default_prices.index[-factor * _ORIGIN_COUNT], {}

    def time_call(name: str, *arguments: object, **options: object) -> object:
        start = default_timer()
        result = getattr(metalcast, name)(*arguments, **options)
        seconds[name] = default_timer() - start
        return result

    time_call("decompose", prices)
    time_call("forecast", prices, close, calendar="daily")
    time_call(
        "scores",
        time_call("backtest", default_prices, first, close=default_close, calendar="daily"),
    )
    return seconds


def main() -> None:
    default_size, large = (run_in_new_process(time_functions, factor) for factor in (1, 10))
    headers = ["Function", f"{SESSION_COUNT:,} prices, {_ORIGIN_COUNT} origins", "Ten times"]
    rows = [
        [f"`{name}`", f"{default_size[name]:.2f} s", f"{large[name]:.2f} s"]
        for name in default_size
    ]
    print_markdown("The Python API, with all models", headers, rows)


if __name__ == "__main__":
    main()
