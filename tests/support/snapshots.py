"""Every view after a few nightly runs, for showing that a refactoring changes no output."""

from datetime import timedelta
from hashlib import sha256

import numpy as np
import pandas as pd

from metalcast.warehouse.bi.rows import read_status
from metalcast.warehouse.bi.views import VIEWS
from tests.support.homes import RUN_SPECIFIC_COLUMNS, travel_to_morning_after

TOLERANCE = 1e-6
# These views read the database's clock, which a test cannot set.
_CLOCK_COLUMNS = {"status": {"sessions_behind", "state", "detail"}, "spend": {"state", "detail"}}
_TIMESTAMP_COLUMNS = {"started_at", "began_at", "ended_at", "undone_at"}
_MESSAGE_COLUMNS = {"reason", "detail", "message", "description"}


def run_nights(home, prices, dates):
    """Import `prices` up to each of `dates` and its next morning, and issue all three editions."""
    for day in dates:
        known_prices = {}
        for series_id, by_date in prices.items():
            last_date = day + timedelta(days=series_id.endswith(("_0500", "_0900")))
            known_prices[series_id] = {d: price for d, price in by_date.items() if d <= last_date}
        with travel_to_morning_after(day, 9):
            home.load(known_prices)
            home.run()


def read_snapshot(home, today):
    """Return a DataFrame per view. Of messages and timestamps, only their presence is kept."""
    frames = {}
    for name in (name.removeprefix("bi_") for name in VIEWS if name != "bi_validations"):
        frame = pd.DataFrame(home.read_view(name))
        frames[name] = frame.drop(
            columns=[*RUN_SPECIFIC_COLUMNS, *_CLOCK_COLUMNS.get(name, ())], errors="ignore"
        )
    frames["runs"] = frames["runs"].sort_values("started_at", ignore_index=True)
    # Later sessions change with each release of the `holidays` package.
    frames["calendar"] = frames["calendar"][frames["calendar"].session_date <= today]
    with home.opened.warehouse.begin_read() as connection:
        frames["status_today"] = pd.DataFrame(map(dict, read_status(connection, today).values()))
    frames["status_today"] = frames["status_today"][["series_id", "sessions_behind", "state"]]
    frames["status_today"] = frames["status_today"].sort_values("series_id", ignore_index=True)
    for frame in frames.values():
        for column in (_TIMESTAMP_COLUMNS | _MESSAGE_COLUMNS).intersection(frame.columns):
            frame[column] = frame[column].notna() & (frame[column] != "")
    return frames


def summarize_frame(frame):
    """Return the row count, a hash of the non-float cells, and a checksum per float column."""
    floats = frame.select_dtypes(float)
    labels = frame.drop(columns=floats.columns).join(floats.isna())
    weights = np.random.default_rng(0).uniform(1, 2, len(frame))
    checksums = floats.abs().mul(weights, axis=0).sum()
    return {
        "row_count": len(frame),
        "label_hash": sha256(labels.to_csv(index=False).encode()).hexdigest()[:16],
    } | {column: float(f"{checksum:.10g}") for column, checksum in checksums.items()}
