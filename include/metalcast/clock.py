"""The only module that reads the system clock."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

# The time zone of the schedule and of the editions' cutoffs.
SCHEDULE_ZONE = "Europe/London"


def get_now() -> datetime:
    return datetime.now(UTC)


def get_previous_date(timestamp: datetime) -> date:
    """Return the as-of date of a run at `timestamp`: the last day that has ended in London."""
    return timestamp.astimezone(ZoneInfo(SCHEDULE_ZONE)).date() - timedelta(days=1)


def get_yesterday() -> date:
    return get_previous_date(get_now())
