from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from metalcast.errors import MetalcastError
from metalcast.sources.files.reader import ReadOptions, read_price_file

# These weeks cross the start of summer time, in New York and then in London.
EVERY_DAY = [date(2024, 2, 26) + timedelta(i) for i in range(49)]
SESSIONS = [day for day in EVERY_DAY if day.weekday() < 5]
FORMATTERS = {
    "with zone": datetime.isoformat,
    "without zone": lambda timestamp: f"{timestamp:%m/%d/%Y %I:%M %p}",
    "time column": lambda timestamp: f"{timestamp:%Y.%m.%d,%H:%M}",
    "Unix": lambda timestamp: f"{timestamp.timestamp():.0f}",
    "Unix milliseconds": lambda timestamp: f"{timestamp.timestamp() * 1000:.0f}",
}


def make_timestamps(days, hour, market_zone="UTC", display_zone="UTC"):
    """A negative hour is on the evening before."""
    midnights = (datetime.combine(day, time(), ZoneInfo(market_zone)) for day in days)
    return [
        (start + timedelta(hours=hour)).astimezone(ZoneInfo(display_zone)) for start in midnights
    ]


@pytest.fixture
def read(tmp_path):
    def read_days_and_notes(timestamps, format_timestamp=datetime.isoformat, **options):
        path = tmp_path / "bars.csv"
        path.write_text(
            "".join(
                f"{format_timestamp(timestamp)},{100 + i}.5\n"
                for i, timestamp in enumerate(timestamps)
            )
        )
        result = read_price_file(path, ReadOptions(**options))
        return [day for day, _ in result.rows], " ".join(result.notes)

    return read_days_and_notes


@pytest.mark.parametrize("format_name", FORMATTERS)
@pytest.mark.parametrize(
    ("hour", "market_zone", "display_zone"),
    [
        (-6, "America/New_York", "UTC"),
        (-6, "America/New_York", "America/New_York"),
        (-6, "America/New_York", "Europe/Berlin"),
        (-6, "America/New_York", "Asia/Shanghai"),
        (0, "Europe/London", "UTC"),
        (0, "Asia/Shanghai", "UTC"),
        (0, "Asia/Shanghai", "America/New_York"),
        (0, "Asia/Kolkata", "UTC"),
        (0, "UTC", "America/Los_Angeles"),
        (0, "America/New_York", "UTC"),
        (9.5, "America/New_York", "UTC"),
        (17, "America/New_York", "UTC"),
        (17, "America/New_York", "Asia/Tokyo"),
        (17, "America/New_York", "Europe/Helsinki"),
    ],
)
def test_timestamps_resolve_to_trading_days(read, format_name, hour, market_zone, display_zone):
    if (hour, display_zone) == (17, "Europe/Helsinki"):
        hour = 17.5  # Closes at exactly midnight look like plain dates.
    assert (
        read(make_timestamps(SESSIONS, hour, market_zone, display_zone), FORMATTERS[format_name])[0]
        == SESSIONS
    )


def test_inferred_shift_is_noted_and_can_be_overridden(read):
    evenings = make_timestamps(SESSIONS, -2)
    assert "assigned to the next trading day" in read(evenings)[1]
    assert read(evenings, stamps="same-day")[0] == [timestamp.date() for timestamp in evenings]


@pytest.mark.parametrize(
    "days", [SESSIONS[1:2], SESSIONS[1:5], EVERY_DAY], ids=["one", "midweek", "seven days a week"]
)
def test_ambiguous_evening_timestamps_need_option(read, days):
    with pytest.raises(MetalcastError, match=r"--stamps same-day.*--stamps next-day"):
        read(make_timestamps(days, -2))
    assert read(make_timestamps(days, -2), stamps="next-day")[0] == days
    assert read(make_timestamps(days, 22), stamps="same-day")[0] == days


def test_friday_night_session_needs_option_and_belongs_to_monday(read):
    openings = make_timestamps(SESSIONS[:-1], 21, "Asia/Shanghai")
    with pytest.raises(MetalcastError, match="--stamps"):
        read(openings)
    assert read(openings, stamps="next-day")[0] == SESSIONS[1:]


def test_next_day_option_does_not_shift_midnight(read):
    midnights = make_timestamps(SESSIONS, 0, "Europe/London")
    assert read(midnights, stamps="next-day")[0] == SESSIONS
    assert read(midnights[:3], stamps="next-day")[0] == SESSIONS[:3]


def test_last_bar_with_export_time_keeps_its_date(read):
    exported = datetime(2024, 4, 11, 10, 23, 7, tzinfo=UTC)
    assert read([*make_timestamps(SESSIONS[:-2], -2), exported])[0] == SESSIONS[:-1]


def test_end_of_day_timestamp_is_not_shifted(read):
    assert read(make_timestamps(EVERY_DAY, 23.97))[0] == EVERY_DAY


@pytest.mark.parametrize("format_name", ["Unix", "Unix milliseconds"])
def test_unix_times_spanning_1970_are_read(read, format_name):
    days = [date(1969, 12, 1) + timedelta(i) for i in range(2500)]
    assert read(make_timestamps(days, 0), FORMATTERS[format_name], date_column="1")[0] == days


def test_change_from_closing_to_opening_timestamps_needs_option(read):
    days = [day for i in range(210) if (day := SESSIONS[0] + timedelta(i)).weekday() < 5]
    with pytest.raises(MetalcastError, match="--stamps"):
        read(make_timestamps(days[:130], 22) + make_timestamps(days[130:], -2))
