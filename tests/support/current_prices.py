"""Prices up to yesterday, for commands that run in a subprocess and so read the real clock."""

from datetime import timedelta

from metalcast import clock
from tests.support.homes import make_metal_prices


def load_current_prices(home, series_ids=("lme_zinc",)):
    last = clock.get_yesterday()
    for series_id in series_ids:
        home.load(make_metal_prices(series_id, first=last - timedelta(days=150), last=last))
    home.enable_only(*series_ids)
