"""On the PYTHONPATH of a timed process: shifts metalcast's clock by CLOCK_OFFSET_SECONDS."""

import os
from datetime import UTC, datetime, timedelta

from metalcast import clock

_OFFSET = timedelta(seconds=float(os.environ["CLOCK_OFFSET_SECONDS"]))
# In the first release, which is timed too, the function is named `now`.
for name in ("get_now", "now"):
    setattr(clock, name, lambda: datetime.now(UTC) + _OFFSET)
