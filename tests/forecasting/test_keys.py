"""A key changes with the code and the prices behind its result, and with nothing else."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import metalcast
from metalcast import fingerprints
from metalcast.domain.catalog import CalendarRules, Catalog
from metalcast.domain.editions import Edition
from metalcast.domain.prices import Prices, QuarantinedPrices
from metalcast.forecasting.cache import CacheKeys
from metalcast.forecasting.point_in_time import PointInTimeSeries
from metalcast.forecasting.signals import Market, Signal, SignalRole
from metalcast.forecasting.vintage_keys import VintageKeys
from metalcast.pipeline.stages.validate import compute_rule_keys
from tests.support.markets import CLOSE, DAYS, SERIES, WEEKDAYS, make_timeline, make_walk

STATEMENT = "CHANGED = True\n"
GAP_ROW = 100


def clear_fingerprint_caches():
    fingerprints.fingerprint_code.cache_clear()
    fingerprints._get_module_path.cache_clear()
    fingerprints._parse_module.cache_clear()


def compute_code_keys():
    walk = make_walk(make_timeline(), "eemd_lstm")
    keys = CacheKeys(walk)
    return {
        "tail": keys.get_tail_key(799),
        "fit": keys.get_fit_key("eemd_lstm", 799),
        "vintage": VintageKeys(walk, keys).compute_keys(799, Edition.EVENING),
        "validation": compute_rule_keys(Catalog([SERIES], {"weekdays": CalendarRules()})),
    }


@pytest.fixture
def edit_package(tmp_path, monkeypatch):
    """Return a function that edits a copy of the package and returns the keys that changed."""
    original_keys, package = compute_code_keys(), tmp_path / "metalcast"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(metalcast.__file__).parent, package, ignore=ignore)
    monkeypatch.setattr(fingerprints, "_PACKAGE_DIRECTORY", package)

    def edit(pattern, transform):
        files = list(package.glob(pattern))
        assert files
        for file in files:
            file.write_text(transform(file.read_text()))
        clear_fingerprint_caches()
        return {name for name, key in compute_code_keys().items() if key != original_keys[name]}

    yield edit
    clear_fingerprint_caches()


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("decomposition/eemd.py", {"tail", "fit", "vintage"}),
        ("decomposition/pyemd_sifter.py", {"tail", "fit", "vintage"}),
        ("models/neural/training.py", {"fit", "vintage"}),
        ("forecasting/point_in_time.py", {"fit", "vintage"}),
        ("domain/volatility.py", {"fit", "vintage"}),
        ("forecasting/blend.py", {"vintage"}),
        ("forecasting/simulation.py", {"vintage"}),
        ("forecasting/averages.py", {"vintage"}),
        ("spend/*.py", set()),
        ("report/*.py", set()),
        ("evaluation/metrics.py", set()),
        ("domain/exposures.py", set()),
        ("domain/faults.py", set()),
    ],
)
def test_code_edit_changes_only_dependent_forecast_keys(edit_package, file, expected):
    assert edit_package(file, lambda source: source + STATEMENT) - {"validation"} == expected


def test_validation_rule_edit_changes_only_validation_key(edit_package):
    changed = edit_package("quality/outlier_checks.py", lambda source: source + STATEMENT)
    assert changed == {"validation"}


def test_docstring_and_comment_edits_change_no_key(edit_package):
    def edit_documentation(source):
        edited = source.replace('"""', '"""Edited. ', 1).replace(':\n    """', ':\n    """Edited. ')
        return "# A comment that shifts every line.\n" + edited

    assert edit_package("**/*.py", edit_documentation) == set()


def test_module_enters_fit_key_once_imported(edit_package):
    nested_import = "def load():\n    from metalcast.spend import copula\n"
    edit_package("models/ridge.py", lambda source: source + nested_import)
    fit_key = compute_code_keys()["fit"]
    edit_package("spend/copula.py", lambda source: source + STATEMENT)
    assert compute_code_keys()["fit"] != fit_key


def make_prices(row_count=200):
    """Return accepted prices that omit `GAP_ROW`."""
    dates = np.delete(DAYS[:row_count], GAP_ROW)
    return Prices(dates, np.arange(1.0, row_count), dates)


def add_quarantined_price(prices, row, is_held=True):
    rows = QuarantinedPrices(DAYS[[row]], np.array([5.0]), np.array([is_held]))
    return replace(prices, quarantined=rows)


def add_price(prices, accepted_row):
    """Add a price at `GAP_ROW` that is accepted at `accepted_row`."""
    additions = {"dates": DAYS[GAP_ROW], "values": 5.0, "known_from": DAYS[accepted_row]}
    return Prices(*(np.insert(getattr(prices, n), GAP_ROW, v) for n, v in additions.items()))


def compute_headline_keys(prices=None, closes=None):
    """Return the key of the headline at each origin, by its index in `DAYS`."""
    prices, closes = prices or make_prices(), closes or make_prices()
    signals = [Signal(CLOSE, SignalRole.CLOSE, closes), Signal(SERIES, SignalRole.AGAINST, prices)]
    timeline = PointInTimeSeries(Market(SERIES, WEEKDAYS, prices, signals), DAYS[205])
    walk = make_walk(timeline, "no_change")
    keys = VintageKeys(walk, CacheKeys(walk))
    rows = DAYS.searchsorted(timeline.dates).tolist()
    return {rows[i]: keys.compute_keys(i, Edition.EVENING)[1] for i in walk.origins}


@pytest.mark.parametrize(
    ("changes", "first_changed_row"),
    [
        ({"prices": make_prices(150)}, 200),
        ({"prices": add_quarantined_price(make_prices(), GAP_ROW)}, 101),
        ({"prices": add_quarantined_price(make_prices(), GAP_ROW, is_held=False)}, 101),
        ({"prices": add_quarantined_price(make_prices(), 120)}, 200),
        ({"prices": add_quarantined_price(make_prices(), 202)}, 199),
        ({"prices": add_quarantined_price(make_prices(), 202, is_held=False)}, 200),
        ({"closes": add_quarantined_price(make_prices(), GAP_ROW)}, 101),
        ({"closes": add_quarantined_price(make_prices(), GAP_ROW, is_held=False)}, 200),
        ({"closes": add_price(make_prices(), GAP_ROW)}, 101),
    ],
    ids=[
        "later prices removed",
        "held price in gap",
        "rejected price in gap",
        "held price beside accepted price",
        "held price after last origin",
        "rejected price after last origin",
        "held close in gap",
        "rejected close in gap",
        "accepted close in gap",
    ],
)
def test_price_change_alters_headline_keys_from_its_date(changes, first_changed_row):
    original, keys = compute_headline_keys(), compute_headline_keys(**changes)
    changed_rows = [row for row in keys if keys[row] != original[row]]
    assert changed_rows == list(range(first_changed_row, 200))


def test_accepting_held_close_alters_headline_keys_from_acceptance_date():
    held = compute_headline_keys(closes=add_quarantined_price(make_prices(), GAP_ROW))
    accepted = compute_headline_keys(closes=add_price(make_prices(), accepted_row=103))
    assert [row for row in held if held[row] != accepted[row]] == list(range(103, 200))
