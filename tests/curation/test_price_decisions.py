"""`prices accept`, `reject` and `correct`, run exactly as the product prints them."""

import html
import re
import shlex
from datetime import date

import pytest

from tests.support.homes import LAST_DAY, make_metal_prices, write_prices

PRICES = make_metal_prices(first=date(2024, 6, 3))
CASH = PRICES["lme_zinc"]
GOOD, BAD = CASH[LAST_DAY], round(CASH[LAST_DAY] * 1.3, 2)
SATURDAY, HOLIDAY = date(2024, 7, 6), date(2024, 5, 27)


def extract_commands(text, pattern=""):
    commands = re.findall(r"(?:`|^ +|<code>)metalcast (prices [^`<\n]+)", text, re.MULTILINE)
    return [html.unescape(command) for command in commands if re.search(pattern, command)]


def run_command(home, text, pattern, price=None):
    """Run the only command in `text` that matches `pattern`, with `price` for its placeholder."""
    [command] = set(extract_commands(text, pattern))
    return home.run_cli(*shlex.split(command.replace("PRICE", str(price))))


def run_decision(home, decision, *arguments, day=LAST_DAY, code=0):
    return home.run_cli("prices", decision, "lme_zinc", day, *arguments, code=code)


def get_date_prices(home, day=LAST_DAY):
    rows = home.read_view("quarantine", series_id="lme_zinc", price_date=day, needs_review=True)
    return home.read_accepted_prices().get(day), sorted(row["price"] for row in rows)


def import_rows(home, rows):
    path = write_prices(home.directory / "rows.csv", rows)
    home.run_cli("import", path, "--series", "lme_zinc")


@pytest.fixture
def conflict(home):
    """The newest date has an accepted price and a held one."""
    home.load(PRICES)
    home.load({"lme_zinc": {LAST_DAY: BAD}})
    assert get_date_prices(home) == (GOOD, [BAD])


@pytest.fixture
def duplicates(home):
    """The newest date has two held prices and no accepted one."""
    import_rows(home, [*CASH.items(), (LAST_DAY, BAD)])
    assert get_date_prices(home) == (None, [GOOD, BAD])


def test_repeated_reject_keeps_accepted_price(home, conflict):
    output = run_decision(home, "reject").out
    assert get_date_prices(home) == (GOOD, [])
    assert f"{GOOD:,} is accepted" in output
    run_decision(home, "reject", "--price", BAD)
    error = run_decision(home, "reject", code=1).err
    assert get_date_prices(home) == (GOOD, [])
    run_command(home, error, "reject")
    assert get_date_prices(home) == (None, [])


def test_undone_rejection_holds_price_again(home, conflict):
    run_decision(home, "reject")
    home.run_cli("prices", "undo", "lme_zinc")
    assert get_date_prices(home) == (GOOD, [BAD])


def test_source_can_correct_date_after_rejection(home, conflict):
    run_decision(home, "reject")
    home.load({"lme_zinc": {LAST_DAY: GOOD + 1}})
    assert get_date_prices(home) == (GOOD + 1, [])


def test_rejecting_accepted_price_keeps_held_price(home, conflict):
    run_decision(home, "reject", "--price", GOOD)
    assert get_date_prices(home) == (None, [BAD])


def test_rejecting_superseded_price_keeps_correction(home):
    home.load({"lme_zinc": CASH | {LAST_DAY: BAD}})
    listing = home.run_cli("prices", "held").out
    home.load({"lme_zinc": {LAST_DAY: GOOD}})
    run_command(home, listing, "reject")
    assert get_date_prices(home) == (GOOD, [])


def test_reject_without_price_rejects_all_held_prices(home, duplicates):
    run_decision(home, "reject")
    assert get_date_prices(home) == (None, [])


def test_rejecting_one_of_two_held_prices_accepts_other(home, duplicates):
    run_command(home, home.run_cli("prices", "held").out, f"reject.* {BAD}")
    assert get_date_prices(home) == (GOOD, [])


@pytest.mark.parametrize("source", ["listing", "page"])
def test_printed_commands_resolve_conflict(home, conflict, source):
    if source == "page":
        home.run_cli("report", "--output", home.directory / "page.html")
        text = (home.directory / "page.html").read_text()
        assert "prices accept" in run_command(home, text, "held").out
    else:
        text = home.run_cli("prices", "held").out
    for decision, expected in (("accept", BAD), ("reject", GOOD), ("correct", GOOD + 2)):
        run_command(home, text, f"{decision} lme_zinc", GOOD + 2)
        assert get_date_prices(home) == (expected, [])
        home.run_cli("prices", "undo", "lme_zinc")
    run_command(home, text, "undo")
    assert get_date_prices(home) == (GOOD, [])


@pytest.mark.parametrize("arguments", [(), ("--price", 1)], ids=["no price", "unknown price"])
def test_ambiguous_accept_prints_command_per_price(home, conflict, arguments):
    error = run_decision(home, "accept", *arguments, code=1).err
    assert get_date_prices(home) == (GOOD, [BAD])
    for price in (BAD, GOOD):
        run_command(home, error, f"accept.* {price}")
        assert get_date_prices(home) == (price, [])


def test_negative_price_gets_only_working_commands(home):
    home.load({"lme_zinc": CASH | {LAST_DAY: -5}})
    listing = home.run_cli("prices", "held").out
    assert extract_commands(listing, "accept") == []
    error = run_decision(home, "accept", code=1).err
    run_command(home, listing, "reject")
    assert get_date_prices(home) == (None, [])
    run_command(home, error, "correct", GOOD)
    assert get_date_prices(home) == (GOOD, [])


def test_missing_price_error_prints_working_commands(home):
    home.load({"lme_zinc": {day: price for day, price in CASH.items() if day != LAST_DAY}})
    error = run_decision(home, "accept", code=1).err
    assert "0 price(s) held" in run_command(home, error, "held").out
    run_command(home, error, "correct", GOOD)
    assert home.read_accepted_prices() == CASH


def test_missing_batch_error_prints_history_command(home):
    home.load({"lme_zinc": {LAST_DAY: GOOD}})
    error = home.run_cli("prices", "undo", "lme_zinc", "--batch", 9, code=1).err
    assert "import (lme_zinc.csv)" in run_command(home, error, "history").out


def test_reject_command_from_undo_excludes_refetched_price(nights, home):
    nights.run()
    message = home.run_cli("prices", "undo", "lme_zinc").err
    nights.run()
    run_command(home, message.replace("DATE", str(LAST_DAY)), "reject")
    assert get_date_prices(home) == (None, [])


@pytest.mark.parametrize(
    "day", [SATURDAY, HOLIDAY, date(2014, 7, 8)], ids=["weekend", "holiday", "mistyped year"]
)
def test_correction_on_invalid_date_needs_force(home, day):
    cash = make_metal_prices(first=date(2024, 5, 1))["lme_zinc"]
    price = cash[min(other for other in cash if other > day)]
    home.load({"lme_zinc": cash})
    error = run_decision(home, "correct", price, "--note", "it's $5", day=day, code=1).err
    assert home.read_accepted_prices() == cash
    run_command(home, error, "--force")
    assert home.read_accepted_prices() == cash | {day: price}
    assert home.read_view("price_revisions", price_date=day)[0]["note"] == "it's $5"


def test_accepting_weekend_copy_needs_force(home):
    copy = CASH[date(2024, 7, 5)]
    home.load({"lme_zinc": CASH | {SATURDAY: copy}})
    error = run_decision(home, "accept", day=SATURDAY, code=1).err
    assert home.read_accepted_prices() == CASH
    run_command(home, error, "--force")
    assert home.read_accepted_prices() == CASH | {SATURDAY: copy}


def test_correction_on_traded_holiday_is_allowed(home):
    open_holiday, unlisted_holiday = date(2022, 9, 19), date(2022, 8, 29)
    cash = make_metal_prices(first=date(2022, 8, 1), last=date(2022, 9, 30))["lme_zinc"]
    price = cash.pop(open_holiday)
    cash[unlisted_holiday] = cash[date(2022, 8, 26)] + 1
    home.load({"lme_zinc": cash})
    corrections = {open_holiday: price, unlisted_holiday: cash[unlisted_holiday] + 1}
    for day, corrected in corrections.items():
        run_decision(home, "correct", corrected, day=day)
    assert home.read_accepted_prices() == cash | corrections
