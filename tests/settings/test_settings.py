import re
from datetime import date
from pathlib import Path

import numpy as np
import pytest

from metalcast.domain.calendars import build_calendar
from metalcast.domain.catalog import CalendarRules, Series
from metalcast.settings import FileSettings, load_settings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[eemd]\ntrails = 4", "eemd.trails: unknown key"),
        ("colour = 1", "colour: unknown key"),
        ('home = "/elsewhere"', "home: unknown key"),
        ("[eemd]\ntrials = 5", "multiple of 2"),
        ("[eemd", "not valid TOML"),
        ("series = 3", "series: "),
        ("[series.lme_tin]\ncolour = 3", "series.lme_tin.colour: unknown key"),
        ('[series.x]\ncalendar = "mars"', "unknown calendar"),
        ('[series.x]\nclose = "y"', "unknown series 'y'"),
        ('[series.x]\nsource = "file"', "needs a `path`"),
        ('[series."X Y"]', "a series id is"),
        ('[series.x]\ncalendar = "c"\n[calendars.c]\ncountry = "ZZ"', "holidays"),
        ('[forecast]\ndisabled_models = ["late_close"]', "can be switched off are"),
        ('[operation]\nalert_urls = [["token-123"]]', "operation.alert_urls"),
    ],
)
def test_invalid_setting_error_names_key(home, text, message):
    (home.directory / "metalcast.toml").write_text(text)
    error = home.run(code=1).err
    assert message in error
    assert "token-123" not in error


def test_init_writes_defaults_and_never_overwrites(home):
    path = home.directory / "metalcast.toml"
    path.unlink()
    home.run_cli("init")
    _, body = path.read_text().split("[eemd]")
    uncommented = re.sub(r"(?m)^# (?=\[|\w+ = )", "", "[eemd]" + body)
    path.write_text(uncommented)
    settings = load_settings(home.directory)
    assert [name for name, value in FileSettings() if value != getattr(settings, name)] == [
        "exposures"
    ]
    assert settings.build_catalog()["lme_nickel"].get_monthly_budget(date(2027, 3, 1)) == 17500
    assert settings.build_catalog()["cobalt"].source == "file"
    home.run_cli("init")
    assert path.read_text() == uncommented


def test_lme_calendar_is_english_holidays_with_one_exception():
    calendars = {name: build_calendar(rules) for name, rules in load_settings().calendars.items()}
    weekdays = calendars["weekdays"].list_sessions_between(date(2027, 1, 1), date(2027, 12, 31))
    closed = [str(day)[5:] for day in weekdays[~calendars["lme"].is_session(weekdays)]]
    assert closed == ["01-01", "03-26", "03-29", "05-03", "05-31", "08-30", "12-27", "12-28"]
    funeral = np.datetime64("2022-09-19")
    assert calendars["lme"].is_session(funeral)
    assert not calendars["london"].is_session(funeral)


def test_manual_lists_every_key_and_has_valid_examples(home):
    page = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    tables = {
        f"{name}.": type(s)
        for name, s in FileSettings()
        if name not in ("simulated", "exposures", "models")
    }
    described = {
        prefix + key: field.description
        for prefix, table in [*tables.items(), ("", Series), ("", CalendarRules)]
        for key, field in table.model_fields.items()
        if field.description
    }
    assert dict(re.findall(r"(?m)^\| `([a-z_.]+)` \|[^|]*\| ([^|]*\.) \|$", page)) == described
    (home.directory / "metalcast.toml").write_text(
        "".join(re.findall(r"(?s)```toml(.*?)```", page))
    )
    assert load_settings(home.directory).build_catalog()["lme_zinc"].source == "file"
