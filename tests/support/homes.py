"""A test driver for a metalcast home, and simulated prices to load into it."""

import io
import json
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from datetime import date, timedelta
from unittest.mock import patch

import numpy as np
import pytest
import time_machine
from sqlalchemy import func, select

from metalcast.cli.main import main
from metalcast.domain.calendars import build_calendar
from metalcast.home import open_home
from metalcast.orchestration.demo import simulate_market, simulate_quotes
from metalcast.settings import load_settings
from metalcast.warehouse.bi.rows import read_view
from metalcast.warehouse.schema import tables

SMALL_SETTINGS = {
    "eemd": {"window": 64, "components": 3, "trials": 4},
    "training": {"origins": 300, "epochs": 1},
    "forecast": {"blend_origins": 8, "backtest_origins": 4, "paths": 200},
    "fetch": {"interval": 0, "timeout": 5, "first_year": 2023},
    "operation": {"workers": 1},
}
LEARNED_MODELS = ["eemd_lstm", "cnn_lstm", "lstm", "arima", "svr", "ridge"]
FIRST_DAY, LAST_DAY = date(2023, 1, 3), date(2024, 8, 15)
# These columns differ between two runs that made the same forecast.
RUN_SPECIFIC_COLUMNS = {
    "issued_at",
    "run_id",
    "vintage_id",
    "last_success_at",
    "recorded_at",
    "checked_at",
    "updated_at",
}
FORECAST_VIEWS = ("vintages", "components", "weights", "monthly_vintages", "monthly", "scores")


@dataclass
class CommandResult:
    code: int
    out: str
    err: str


class HomeDriver:
    """Runs CLI commands in this process, in a home with small training settings."""

    def __init__(self, directory, url=None):
        self.directory, self.url = directory, url
        self.variables = {}
        self.settings = {section: dict(values) for section, values in SMALL_SETTINGS.items()}
        directory.mkdir(parents=True, exist_ok=True)
        self.configure("forecast", disabled_models=LEARNED_MODELS)

    def configure(self, section, **values):
        self.settings.setdefault(section, {}).update(values)
        lines = [
            line
            for name, table in self.settings.items()
            for line in (
                f"[{name}]",
                *(f"{key} = {json.dumps(value)}" for key, value in table.items()),
            )
        ]
        (self.directory / "metalcast.toml").write_text("\n".join(lines))

    def use_models(self, *names):
        self.configure(
            "forecast", disabled_models=[name for name in LEARNED_MODELS if name not in names]
        )

    def enable_only(self, *series_ids):
        for series_id in self.opened.catalog.list_forecast_ids():
            self.configure(f"series.{series_id}", enabled=series_id in series_ids)

    @property
    def environment(self):
        variables = {
            "METALCAST_HOME": str(self.directory),
            "METALCAST_WAREHOUSE_URL": self.url or "",
        }
        return os.environ | variables | self.variables

    @property
    def opened(self):
        """The `Home`, opened for writing: this migrates it and stores its catalogue."""
        with patch.dict(os.environ, self.environment):
            return open_home(load_settings())

    def run_cli(self, *arguments, code=0):
        """Run `metalcast *arguments` and assert its exit `code`; None accepts any."""
        out, err = io.StringIO(), io.StringIO()
        with (
            patch.dict(os.environ, self.environment),
            patch.object(sys, "argv", ["metalcast", *map(str, arguments)]),
            redirect_stdout(out),
            redirect_stderr(err),
            pytest.raises(SystemExit) as exit_info,
        ):
            main()
        result = CommandResult(exit_info.value.code or 0, out.getvalue(), err.getvalue())
        assert code in (None, result.code), result
        return result

    def run(self, *arguments, code=0):
        return self.run_cli("run", "--no-fetch", *arguments, code=code)

    def load(self, prices, *arguments, code=0):
        """Import {series id: {date: price}}."""
        directory = self.directory / f"files-{len(list(self.directory.glob('files-*')))}"
        directory.mkdir()
        for series_id, by_day in prices.items():
            write_prices(directory / f"{series_id}.csv", by_day.items())
        return self.run_cli("import", directory, *arguments, code=code)

    def read_view(self, name, **filters):
        with self.opened.warehouse.begin_read() as connection:
            return read_view(connection, f"bi_{name}", **filters)

    def read_stable_columns(self, name, **filters):
        rows = self.read_view(name, **filters)
        return [{key: row[key] for key in row if key not in RUN_SPECIFIC_COLUMNS} for row in rows]

    def read_forecast_views(self):
        return {name: self.read_stable_columns(name) for name in FORECAST_VIEWS}

    def count_cache_entries(self):
        """Return the number of cached results, by kind."""
        kind = tables.cache.c.kind
        with self.opened.warehouse.begin_read() as connection:
            return dict(connection.execute(select(kind, func.count()).group_by(kind)).all())

    def read_next_day_forecast(self, series_id="lme_zinc"):
        [row] = self.read_view("latest", series_id=series_id, horizon=1)
        return row

    def read_accepted_prices(self, series_id="lme_zinc"):
        return {
            row["price_date"]: row["price"] for row in self.read_view("prices", series_id=series_id)
        }

    def read_held_prices(self, series_id="lme_zinc"):
        rows = self.read_view("quarantine", series_id=series_id, needs_review=True)
        return {row["price_date"]: row["price"] for row in rows}

    def read_status(self, series_id):
        return self.read_view("status", series_id=series_id)[0]


def write_prices(path, rows):
    path.write_text("date,price\n" + "".join(f"{day},{price}\n" for day, price in rows))
    return path


def list_sessions(first=FIRST_DAY, last=LAST_DAY, calendar="lme"):
    calendar_rules = load_settings().calendars[calendar]
    return build_calendar(calendar_rules).list_sessions_between(first, last).tolist()


def make_metal_prices(series_id="lme_zinc", seed=1, first=FIRST_DAY, last=LAST_DAY):
    """Return {series id: {date: price}} for a metal's cash price, 3-month price and close."""
    days = list_sessions(first, last)
    fixings, closes = simulate_market(len(days), seed, 2500)
    columns = {"": fixings, "_3m": (fixings * 1.01).round(2), "_close": (closes * 1.01).round(2)}
    return {
        series_id + suffix: dict(zip(days, values.tolist(), strict=True))
        for suffix, values in columns.items()
    }


def make_gold_prices(last=LAST_DAY):
    days = list_sessions(last=last, calendar="weekdays")
    fixings, closes = (
        dict(zip(days, values.tolist(), strict=True))
        for values in simulate_market(len(days), 7, 2000)
    )
    return {
        "gold_london": {day: fixings[day] for day in list_sessions(last=last, calendar="london")},
        "gold_shanghai": {
            day: round(fixings[day] / 4.4, 2)
            for day in list_sessions(last=last, calendar="shanghai")
        },
        "gold_spot_close": closes,
    }


def travel_to_morning_after(day, hour=5):
    return time_machine.travel(f"{day + timedelta(days=1)}T{hour:02}:30:00+00:00")


def truncate_prices(prices, last):
    return {
        name: {day: price for day, price in by_day.items() if day <= last}
        for name, by_day in prices.items()
    }


def scale_prices(by_day, factor, first=date.min, last=date.max):
    return {
        day: round(price * factor, 2) if first <= day <= last else price
        for day, price in by_day.items()
    }


def add_quotes(prices, series_id="lme_zinc"):
    """Return `prices` with the metal's simulated quotes at 05:00 and 09:00 added."""
    fixings, closes = (prices[series_id + suffix] for suffix in ("_3m", "_close"))
    quotes = simulate_quotes(np.array([*fixings.values()]), np.array([*closes.values()]), 0)
    return prices | {
        f"{series_id}_{hour:02}00": dict(zip(fixings, values.tolist(), strict=True))
        for hour, values in quotes.items()
    }
