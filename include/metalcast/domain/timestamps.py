"""Vectorised conversion of local dates and times to UTC."""

from datetime import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metalcast.arrays import Dates

Timestamps = NDArray[Any]  # datetime64[s], UTC


def to_utc_timestamps(days: Dates, local_time: time, zone: str) -> Timestamps:
    """Return `local_time` in the IANA time zone `zone` on each of `days`.

    Each day takes its UTC offset at noon: clocks change on Sunday nights, when nothing is fixed.
    """
    import pandas as pd

    noons = pd.DatetimeIndex(days + np.timedelta64(12, "h"))
    local_noons = noons.tz_localize(zone, nonexistent="shift_forward")
    seconds = 3600 * (local_time.hour - 12) + 60 * local_time.minute + local_time.second
    timestamps: Timestamps = local_noons.tz_convert(None).to_numpy() + np.timedelta64(seconds, "s")
    return timestamps
