"""A home with prices up to yesterday, in which each series has a different fault.

Zinc is healthy, with a morning edition, a network, a model on trial and an old held close. Lead's
newest prices are held, tin is stale, and copper's close equals its 3-month price, which causes
accuracy drift. The exposures are on zinc and tin.
"""

import json
from datetime import timedelta
from pathlib import Path

import pytest

from metalcast import clock
from tests.support import plugin_package
from tests.support.homes import (
    add_quotes,
    list_sessions,
    make_metal_prices,
    scale_prices,
    truncate_prices,
)

HOSTILE = "=1+1 <script>window.hacked=1</script>[bold]"
DAYS = list_sessions(clock.get_yesterday() - timedelta(days=650), clock.get_yesterday())
SERIES = ["lme_tin", "lme_copper", "lme_zinc", "lme_lead"]
HELD_LEAD = DAYS[-10:]
OLD_HELD_CLOSE = DAYS[-30]
EXPOSURE = "<img src=x onerror=hacked=1>"
ON_TRIAL = "newcomer"


def make_prices():
    date_range = {"first": DAYS[0], "last": DAYS[-1]}
    zinc, lead = (
        add_quotes(make_metal_prices(**date_range)),
        make_metal_prices("lme_lead", 2, **date_range),
    )
    copper, tin = (
        make_metal_prices("lme_copper", 3, **date_range),
        truncate_prices(make_metal_prices("lme_tin", 5, **date_range), DAYS[-6]),
    )
    zinc["lme_zinc_close"][OLD_HELD_CLOSE] *= 10
    lead["lme_lead"] = scale_prices(lead["lme_lead"], 10, HELD_LEAD[0])
    copper["lme_copper_close"] |= {day: copper["lme_copper_3m"][day] for day in DAYS[-62:]}
    return zinc | lead | copper | tin


def write_report(home):
    """Run `metalcast report` and return the path of its file."""
    return Path(home.run_cli("report").out.strip())


def populate_home(home):
    home.enable_only(*SERIES)
    home.configure("eemd", components=2)
    home.configure("series.lme_zinc", name=HOSTILE, unit="<img src=x onerror=hacked=1>")
    years = {str(DAYS[-1].year + ahead): 20_000 for ahead in range(3)}
    home.configure("series.lme_zinc.budgets", **years)
    home.configure("spend.budgets", **dict.fromkeys([*years, f"{DAYS[-1].year + 1}-Q2"], 9_000_000))
    home.configure(f"exposures.{json.dumps(EXPOSURE)}", series="lme_zinc", quantity=400)
    home.configure("exposures.solder", series="lme_tin", quantity=60)
    home.load(make_prices())
    home.run_cli("backtest", "--from", DAYS[-200], "--series", "lme_copper")
    home.run()

    home.use_models("eemd_lstm")
    with pytest.MonkeyPatch.context() as monkeypatch:
        source = "from metalcast.models.baselines import NoChange"
        plugin_package.install(
            home.directory / "site", monkeypatch, source, **{ON_TRIAL: "NoChange"}
        )
        zinc_only = ("--series", "lme_zinc")
        home.run(*zinc_only)
        home.run_cli("backtest", "--from", DAYS[-4], "--edition", "morning", *zinc_only)
