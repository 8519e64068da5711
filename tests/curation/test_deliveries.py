"""Conflicting deliveries, and undoing them."""

import random
from datetime import date, timedelta

import pytest

from tests.support.homes import (
    LAST_DAY,
    list_sessions,
    make_metal_prices,
    scale_prices,
    truncate_prices,
    write_prices,
)

PREVIOUS_DAY = LAST_DAY - timedelta(days=1)
RECENT = list_sessions(date(2024, 8, 2), LAST_DAY)


@pytest.mark.parametrize(("name", "code"), [("lme_zinc", 1), ("lme_zinc_close", 0)])
@pytest.mark.parametrize("first", [date.min, RECENT[0]], ids=["all history", "ten days"])
def test_feed_rewrites_history_only_with_revise(nights, home, name, code, first):
    nights.run(PREVIOUS_DAY)
    stored = home.read_accepted_prices(name)
    nights.prices[name] = scale_prices(nights.prices[name], 0.985, first)
    assert f"fetch --series {name} --revise" in nights.run(code=code).err
    assert home.read_accepted_prices(name) == stored
    assert nights.read_state()["state"] != "ok"
    with nights.travel_after(LAST_DAY):
        home.run_cli("fetch", "--series", name, "--revise")
    nights.run()
    assert home.read_accepted_prices(name) == nights.prices[name]
    assert nights.read_state()["state"] == "ok"


def test_feed_revision_is_held_until_feed_reverts_it(nights, home):
    correct, day = dict(nights.prices["lme_zinc"]), RECENT[3]
    nights.run(PREVIOUS_DAY)
    nights.prices["lme_zinc"] = scale_prices(correct, 1.03, day, day)
    nights.run()
    assert home.read_accepted_prices() == correct
    assert home.read_held_prices() == {day: nights.prices["lme_zinc"][day]}
    nights.prices["lme_zinc"] = correct
    nights.run()
    assert (home.read_accepted_prices(), home.read_held_prices()) == (correct, {})


@pytest.mark.parametrize("factor", [0.89, 1.03])
def test_incorrect_import_yields_to_feed_and_can_be_undone(nights, home, factor):
    correct = nights.prices["lme_zinc"]
    nights.run(RECENT[0] - timedelta(days=1))
    incorrect = scale_prices({day: correct[day] for day in RECENT[:-1]}, factor)
    home.load({"lme_zinc": incorrect})
    nights.run()
    assert (home.read_accepted_prices(), home.read_held_prices()) == (correct, incorrect)
    history = home.run_cli("prices", "history", "lme_zinc").out
    assert "import (lme_zinc.csv)" in history
    assert f"disagree on {len(incorrect)} date" in history

    assert "undid batch 2" in home.run_cli("prices", "undo", "lme_zinc", "--batch", 2).out
    assert (home.read_accepted_prices(), home.read_held_prices()) == (correct, {})
    undone = [row for row in home.read_view("price_revisions") if row["undone_at"]]
    assert {row["price_date"]: row["price"] for row in undone} == incorrect
    assert (
        "no batch 2 to undo" in home.run_cli("prices", "undo", "lme_zinc", "--batch", 2, code=1).err
    )


def test_feed_conflicting_with_file_price_is_reported(nights, home):
    home.load({"lme_zinc": nights.prices["lme_zinc"]})
    correct = nights.prices["lme_zinc"][LAST_DAY]
    nights.prices["lme_zinc"][LAST_DAY] = round(correct * 1.015, 2)
    nights.run()
    assert home.read_next_day_forecast()["origin_price"] == correct
    assert "which outranks it" in nights.read_state()["detail"]
    assert "--price" in home.run_cli("prices", "accept", "lme_zinc", LAST_DAY, code=1).err
    home.run_cli("prices", "accept", "lme_zinc", LAST_DAY, "--price", correct)
    nights.run()
    assert (nights.read_state()["state"], home.read_held_prices()) == ("ok", {})


def test_undo_keeps_prices_repeated_by_later_import(any_home):
    rows = list(make_metal_prices()["lme_zinc"].items())
    any_home.load({"lme_zinc": dict(rows[:30])})
    any_home.load({"lme_zinc": dict(rows[20:50])})
    any_home.run_cli("prices", "undo", "lme_zinc", "--batch", 1)
    assert any_home.read_accepted_prices() == dict(rows[20:50])
    any_home.run_cli("prices", "undo", "lme_zinc")
    assert any_home.read_accepted_prices() == {}
    assert "no delivery to undo" in any_home.run_cli("prices", "undo", "lme_zinc", code=1).err
    any_home.load({"lme_zinc": dict(rows[:30])})
    assert any_home.read_accepted_prices() == dict(rows[:30])


def test_undone_backfill_is_one_batch_and_is_fetched_again(nights, home):
    home.configure("fetch", first_year=2023)
    nights.prices = make_metal_prices()
    nights.run()
    assert {row["batch"] for row in home.read_view("price_revisions")} == {1}
    home.run_cli("prices", "undo", "lme_zinc")
    assert home.read_view("latest") == home.read_view("monthly") == []
    nights.run()
    assert home.read_accepted_prices() == nights.prices["lme_zinc"]
    assert nights.read_state()["state"] == "ok"


@pytest.mark.parametrize("days", [1, 10])
def test_file_source_does_not_revert_imported_correction(nights, home, days):
    rows = nights.prices["lme_zinc"]
    home.enable_only()
    home.configure("series.cobalt", source="file", path="cobalt.csv", calendar="lme")
    write_prices(home.directory / "cobalt.csv", list(rows.items())[:-1])
    nights.run(PREVIOUS_DAY)
    corrected = scale_prices({day: rows[day] for day in RECENT[-1 - days : -1]}, 0.97)
    home.load({"cobalt": corrected}, "--revise")
    write_prices(home.directory / "cobalt.csv", rows.items())
    nights.run()
    assert home.read_accepted_prices("cobalt") == rows | corrected


@pytest.mark.parametrize("day", [date(2023, 1, 3), RECENT[2], LAST_DAY])
@pytest.mark.parametrize("factor", [0.1, 1.4, 10])
def test_mistyped_correction_needs_force_and_blocks_no_later_price(home, day, factor):
    prices = make_metal_prices()["lme_zinc"]
    home.load({"lme_zinc": prices})
    mistyped_command = ("prices", "correct", "lme_zinc", day, round(prices[day] * factor, 2))
    assert "--force" in home.run_cli(*mistyped_command, code=1).err
    assert home.read_accepted_prices() == prices
    home.run_cli(*mistyped_command, "--force")
    assert home.read_accepted_prices() == prices | {day: mistyped_command[-1]}
    home.run_cli("prices", "undo", "lme_zinc")
    assert home.read_accepted_prices() == prices


@pytest.mark.parametrize("factor", [1.004, 10])
def test_rejection_does_not_hide_later_feed_correction(nights, home, factor):
    correct = dict(nights.prices["lme_zinc"])
    nights.prices["lme_zinc"] = scale_prices(correct, factor, PREVIOUS_DAY, PREVIOUS_DAY)
    nights.run(PREVIOUS_DAY)
    home.run_cli("prices", "reject", "lme_zinc", PREVIOUS_DAY)
    nights.run()
    assert PREVIOUS_DAY not in home.read_accepted_prices()
    nights.prices["lme_zinc"] = correct
    nights.run()
    assert home.read_accepted_prices() == correct
    home.run_cli("prices", "accept", "lme_zinc", PREVIOUS_DAY)
    assert home.read_accepted_prices() == correct


def test_built_in_series_cannot_be_removed(home):
    assert "built in" in home.run_cli("series", "remove", "lme_zinc", "--yes", code=1).err


def test_removing_series_deletes_its_rows_and_runs_succeed(any_home):
    prices = make_metal_prices(first=date(2024, 4, 1))
    any_home.load(prices | {"cobalt": prices["lme_zinc"]})
    assert "If you meant lme_zinc" in any_home.load({"lme_zinx": {LAST_DAY: 2500}}).err
    assert "series remove lme_zinx" in any_home.run(code=1).err
    assert "lme_zinx" in any_home.run_cli("series", "list").out
    unconfirmed = any_home.run_cli("series", "remove", "cobalt", code=1)
    assert f"{len(prices['lme_zinc'])} prices" in unconfirmed.out
    assert "--yes" in unconfirmed.err
    for name in ("lme_zinx", "cobalt"):
        any_home.run_cli("series", "remove", name, "--yes")
    any_home.run()
    for view in ("series", "price_revisions", "vintages", "status", "scores"):
        assert any_home.read_view(view, series_id=["lme_zinx", "cobalt"]) == []
    any_home.load({"cobalt": {LAST_DAY: 15}}, "--unit", "lb")
    assert any_home.read_accepted_prices("cobalt") == {LAST_DAY: 15}


@pytest.mark.parametrize("seed", range(3))
def test_incremental_validation_equals_full_validation(home, reference_home, seed):
    rng, prices = random.Random(seed), make_metal_prices(first=date(2020, 1, 2), seed=seed)
    days = list(prices["lme_zinc"])
    for _ in range(14):
        name, start = rng.choice(list(prices)), rng.randrange(len(days) - 300, len(days) - 4)
        factor, length = rng.choice([0.9, 1.06, 1.3, 10]), rng.choice([0, 0, 3])
        prices[name] = scale_prices(prices[name], factor, days[start], days[start + length])
    home.load(truncate_prices(prices, days[-121]))
    for start in range(-120, 0, 15):
        new_prices = {name: dict(list(rows.items())[start:][:15]) for name, rows in prices.items()}
        home.load(new_prices, "--revise")
    reference_home.load(prices)
    assert home.read_view("quarantine")
    for view in ("prices", "quarantine", "monthly"):
        assert home.read_stable_columns(view) == reference_home.read_stable_columns(view)
