"""The times of day at which a forecast is cut off."""

from datetime import date, datetime, time, timedelta
from enum import StrEnum
from zoneinfo import ZoneInfo

# The time zone of the cutoffs and of the schedule.
ZONE = "Europe/London"


class Edition(StrEnum):
    """Members are ordered by cutoff."""

    EVENING = "evening"
    EARLY = "early"
    MORNING = "morning"

    @property
    def number(self) -> int:
        return list(Edition).index(self)

    @property
    def cutoff_time(self) -> time:
        return (time(23, 59, 59), time(5), time(9))[self.number]

    @property
    def days_after(self) -> int:
        """Days from the evening edition's date to this edition's cutoff."""
        return int(self is not Edition.EVENING)

    def get_cutoff(self, evening: date) -> datetime:
        day = evening + timedelta(days=self.days_after)
        return datetime.combine(day, self.cutoff_time, ZoneInfo(ZONE))


def get_latest_edition(evening: date, now: datetime) -> Edition:
    elapsed = (edition for edition in reversed(Edition) if edition.get_cutoff(evening) <= now)
    return next(elapsed, Edition.EVENING)
