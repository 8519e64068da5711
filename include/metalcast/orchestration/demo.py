"""The demo's home: two simulated markets, and a small training budget."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np

from metalcast import clock
from metalcast.arrays import Floats
from metalcast.domain.editions import Edition
from metalcast.domain.observations import DeliveryKind
from metalcast.domain.vintages import BACKTEST, HEADLINE
from metalcast.domain.volatility import compute_trailing_mean
from metalcast.errors import MetalcastError
from metalcast.home import Home, open_home
from metalcast.settings import SETTINGS_FILE_NAME, load_settings
from metalcast.warehouse.bi.rows import read_view
from metalcast.warehouse.stores.deliveries import DeliverySource, store_delivery

_FIRST_DAY = date(2023, 1, 3)
# Metal, unit, first price and median daily volatility.
_MARKETS = {"demo_copper": ("copper", "t", 9000, 0.012), "demo_gold": ("gold", "ozt", 2000, 0.009)}
_SETTINGS = """\
# Written by `metalcast demo`, which overwrites it.
simulated = true

[eemd]
window = 128
components = 4
trials = 20

[training]
origins = 500
epochs = 2

[forecast]
blend_origins = 60
backtest_origins = 120
"""
_SERIES_TEMPLATE = """
[series.{id}]
name = "Simulated {metal}"
currency = "USD"
unit = "{unit}"
calendar = "london"
fixing_time = 13:00:00
close = "{id}_close"
against = "{against}"
quotes = ["{id}_0500", "{id}_0900"]
budgets = {{ "{year}" = {budget}, "{next_year}" = {budget} }}

[series.{id}_close]
name = "Simulated {metal}, evening close"
role = "signal"
currency = "USD"
unit = "{unit}"
calendar = "london"
fixing_time = 19:00:00
"""
_QUOTE_TEMPLATE = """
[series.{id}_{hour:02}00]
name = "Simulated {metal} at {hour:02}:00 London"
role = "signal"
currency = "USD"
unit = "{unit}"
calendar = "london"
fixing_time = {hour:02}:00:00
"""
_SPEND_TEMPLATE = """
[series.demo_copper_3m]
name = "Simulated copper, 3-month"
role = "signal"
currency = "USD"
unit = "t"
calendar = "london"
fixing_time = 13:00:00

[series.ecb_usd]
name = "Simulated dollars per euro"

[spend]
currency = "EUR"
budgets = {{ "{year}" = {budget}, "{next_year}" = {budget} }}

[exposures.cable]
series = "demo_copper"
quantity = 400
quantities = {{ "{year}-08" = 200, "{next_year}-08" = 200 }}
pricing = "M-1"
premium = 230
hedges = [{{ from = "{year}-01", to = "{next_year}-06", quantity = 150, price = {price} }}]

[exposures.contacts]
series = "demo_gold"
quantity = 300
"""
# The ratio of the 3-month price to cash. Such a market's close and quotes are 3-month prices.
_CONTANGOS = {"demo_copper": 1.008}
# By the hour of a quote, the elapsed fraction of the variance from the close to the next fixing.
_QUOTE_TIMES = {5: 0.3, 9: 0.65}


def simulate_market(
    session_count: int, seed: int, first_price: float = 100, volatility: float = 0.012
) -> tuple[Floats, Floats]:
    """Simulate a geometric random walk with AR(1) log volatility around the daily `volatility`.

    Return the fixings and the evening closes, each [session_count]. With the same `seed`, a longer
    simulation begins with the same prices.
    """
    shocks, evening, overnight = np.random.default_rng(seed).standard_normal((session_count, 3)).T
    scale, log_volatility = np.empty(session_count), 0.0
    for session, shock in enumerate(shocks):
        log_volatility = 0.98 * log_volatility + 0.06 * shock
        scale[session] = volatility * np.exp(log_volatility) / np.sqrt(2)
    log_closes = np.cumsum(scale * (overnight + evening))
    prices = first_price * np.exp([log_closes - scale * evening, log_closes])
    return prices[0].round(2), prices[1].round(2)


def simulate_quotes(fixings: Floats, closes: Floats, seed: int) -> dict[int, Floats]:
    """Sample a Brownian bridge from each close to the next fixing. Return [sessions] by hour."""
    log_price, log_fixings = np.log(np.r_[fixings[0], closes[:-1]]), np.log(fixings)
    absolute_returns = np.abs(np.log(closes / fixings))
    scale = np.sqrt(np.pi / 2) * compute_trailing_mean(absolute_returns, np.ones(60))
    noise = np.random.default_rng([seed, 1]).standard_normal((len(fixings), len(_QUOTE_TIMES)))
    quotes, previous_time = {}, 0.0
    for (hour, time), draws in zip(_QUOTE_TIMES.items(), noise.T, strict=True):
        step = (time - previous_time) / (1 - previous_time)
        mean = log_price + step * (log_fixings - log_price)
        log_price = mean + scale * np.sqrt(step * (1 - time)) * draws
        quotes[hour], previous_time = np.exp(log_price).round(2), time
    return quotes


def prepare_demo(directory: Path) -> Home:
    """Write the demo's settings and deliver its prices up to now, without validating them."""
    if (directory / SETTINGS_FILE_NAME).exists() and not load_settings(directory).simulated:
        raise MetalcastError(
            f"{directory} is a real home. Move it, or set METALCAST_HOME elsewhere."
        )
    yesterday = clock.get_yesterday()
    session_count = int(np.busday_count(_FIRST_DAY, yesterday)) + 2
    markets = {
        series_id: simulate_market(session_count, seed, first_price, volatility)
        for seed, (series_id, (_, _, first_price, volatility)) in enumerate(_MARKETS.items())
    }
    rates = simulate_market(session_count, len(markets), 110, 0.004)[0] / 100
    mean_prices = {name: float(fixings[-60:].mean()) for name, (fixings, _) in markets.items()}
    directory.mkdir(parents=True, exist_ok=True)
    (directory / SETTINGS_FILE_NAME).write_text(
        _format_settings(yesterday.year, mean_prices, rates[-60:].mean()), "utf-8"
    )
    home = open_home(load_settings(directory))
    source = DeliverySource(DeliveryKind.FETCH, "simulation")
    with home.warehouse.begin_write() as connection:
        for seed, (series_id, (fixings, closes)) in enumerate(markets.items()):
            for name, prices in _derive_series(series_id, fixings, closes, seed).items():
                is_quote = name in home.catalog[series_id].quotes
                rows = _list_known_prices(home, name, prices, is_quote)
                store_delivery(connection, name, rows, source)
        rows = _list_known_prices(home, "ecb_usd", rates.round(4), is_quote=False)
        store_delivery(connection, "ecb_usd", rows, source)
    return home


def _format_settings(year: int, mean_prices: dict[str, float], mean_rate: float) -> str:
    """Return `metalcast.toml`, with the budgets and the hedge at the last quarter's mean prices."""
    text, years = _SETTINGS, {"year": year, "next_year": year + 1}
    for series_id, (metal, unit, _, _) in _MARKETS.items():
        labels = {"id": series_id, "metal": metal, "unit": unit}
        against = f"{series_id}_3m" if series_id in _CONTANGOS else series_id
        budget = float(f"{mean_prices[series_id]:.2g}")
        text += _SERIES_TEMPLATE.format(against=against, budget=budget, **labels, **years)
        text += "".join(_QUOTE_TEMPLATE.format(hour=hour, **labels) for hour in _QUOTE_TIMES)
    copper, gold = mean_prices["demo_copper"], mean_prices["demo_gold"]
    # The annual quantities and the premium of the exposures in `_SPEND_TEMPLATE`, plus 4%.
    budget = round(1.04 * (4600 * (copper + 230) + 3600 * gold) / mean_rate, -5)
    return text + _SPEND_TEMPLATE.format(budget=int(budget), price=round(copper, -1), **years)


def _derive_series(series_id: str, fixings: Floats, closes: Floats, seed: int) -> dict[str, Floats]:
    """Return the prices of a market's signals and of the market itself, by series id."""
    quotes = simulate_quotes(fixings, closes, seed)
    signals = {f"{series_id}_close": closes}
    signals |= {f"{series_id}_{hour:02}00": prices for hour, prices in quotes.items()}
    if contango := _CONTANGOS.get(series_id):
        signals[f"{series_id}_3m"] = fixings
        signals = {name: (prices * contango).round(2) for name, prices in signals.items()}
    return signals | {series_id: fixings}


def _list_known_prices(
    home: Home, series_id: str, prices: Floats, is_quote: bool
) -> list[tuple[date, float]]:
    """Date `prices` by session, up to yesterday or, for a quote whose time has passed, today."""
    last_day = clock.get_yesterday()
    today = last_day + timedelta(days=1)
    if is_quote and home.catalog[series_id].get_fixing_datetime(today) <= clock.get_now():
        last_day = today
    days = home.get_calendar(series_id).list_sessions_between(_FIRST_DAY, last_day)
    return list(zip(days.tolist(), prices.tolist(), strict=False))


def add_morning_editions(home: Home) -> date | None:
    """Backtest the morning edition at the origins of the evening's backtests.

    At a weekend or before 09:00, today has no morning edition. In that case, also issue the most
    recent one and return its as-of date.
    """
    from metalcast.pipeline.context import RunContext
    from metalcast.pipeline.request import build_backtest_request, build_nightly_request
    from metalcast.pipeline.runner import run_stages

    with home.warehouse.begin_read() as connection:
        backtests = read_view(connection, "bi_forecasts", model=HEADLINE, horizon=1, kind=BACKTEST)
        has_morning_edition = read_view(
            connection, "bi_latest", horizon=1, edition=Edition.MORNING.value
        )
    first, last = backtests[0]["origin_date"], backtests[-1]["origin_date"]
    requests = [build_backtest_request("demo", first, last, edition=Edition.MORNING)]
    as_of = None if has_morning_edition else backtests[-1]["target_date"] - timedelta(1)
    if as_of:
        requests.append(build_nightly_request("demo", as_of, fetch=False, edition=Edition.MORNING))
    for request in requests:
        if failures := run_stages(RunContext(home, request)).failures:
            raise MetalcastError(" ".join(failures))
    return as_of
