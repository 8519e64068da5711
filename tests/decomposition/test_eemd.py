from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

from metalcast.decomposition.compiled_sifter import sift
from metalcast.decomposition.eemd import compute_mean_peak_spacing, decompose
from metalcast.settings import EemdSettings

SETTINGS = EemdSettings(trials=10)


def make_random_walk(point_count, seed=0):
    return 9 + np.cumsum(np.random.default_rng(seed).normal(0, 0.02, point_count))


def sift_with_scipy(signal):
    """Return the result of one sift, or None if `signal` has fewer than three extrema."""
    plateaus = [list(points) for _, points in groupby(range(len(signal)), signal.__getitem__)]
    is_rising = np.diff([signal[points[0]] for points in plateaus]) > 0
    extrema = [
        (plateaus[index][0] + plateaus[index][-1]) // 2
        for index in np.flatnonzero(np.diff(is_rising)) + 1
    ]
    if len(extrema) < 3:
        return None
    points, envelopes = np.arange(len(signal)), []
    is_upper_first = signal[extrema[0]] > signal[extrema[1]]
    for knots, is_upper in ((extrema[::2], is_upper_first), (extrema[1::2], not is_upper_first)):
        left, right = (
            (max if is_upper else min)(
                signal[end], np.polyval(np.polyfit(nearest, signal[nearest], len(nearest) - 1), end)
            )
            for end, nearest in ((0, knots[:2]), (points[-1], knots[-2:]))
        )
        values = [left, *signal[knots], right]
        envelopes.append(CubicSpline([0, *knots, points[-1]], values, bc_type="natural")(points))
    return signal - np.mean(envelopes, axis=0)


@given(
    st.lists(st.one_of(st.floats(-1e4, 1e4), st.sampled_from([0.0, 1.0])), min_size=1, max_size=200)
)
def test_any_input_gives_finite_components_of_its_length(values):
    components = decompose(np.array(values), SETTINGS)
    assert components.shape == (SETTINGS.components, len(values))
    assert np.isfinite(components).all()


def test_modes_of_random_walk_oscillate_about_zero_with_increasing_period():
    signal = make_random_walk(2000)
    modes = decompose(signal, SETTINGS)[:-1]
    periods = np.array([compute_mean_peak_spacing(mode) for mode in modes])
    assert (periods[1:] > 1.5 * periods[:-1]).all()
    assert (np.abs(modes.mean(axis=1)) < 0.3 * modes.std(axis=1)).all()


def test_trend_of_tones_on_line_is_that_line():
    points = np.arange(1000)
    line = 5 + points / 200
    signal = line + np.sin(2 * np.pi * points / 10.3) + 2 * np.sin(2 * np.pi * points / 41)
    trend = decompose(signal, SETTINGS)[-1]
    np.testing.assert_allclose(trend[200:-200], line[200:-200], atol=0.1)


def test_scaling_and_shifting_signal_scales_modes():
    signal = make_random_walk(256)
    expected = 1000 * decompose(signal, SETTINGS)[:-1]
    np.testing.assert_allclose(decompose(1000 * signal - 50, SETTINGS)[:-1], expected, atol=1e-6)


def test_concurrent_threads_give_identical_components():
    signals = [make_random_walk(256, seed) for seed in range(12)]
    expected = [decompose(signal, SETTINGS) for signal in signals]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(decompose, signals, [SETTINGS] * 12)), expected)


def test_different_seed_changes_components():
    signal = make_random_walk(256)
    reseeded = decompose(signal, EemdSettings(trials=10, seed=1))
    assert not np.allclose(reseeded, decompose(signal, SETTINGS))


def test_compiled_sifter_matches_pyemd_away_from_boundaries():
    signal = make_random_walk(1000)
    modes = decompose(signal, SETTINGS)[:3, 200:-200]
    pyemd_modes = decompose(signal, EemdSettings(trials=10, sifter="pyemd"))[:3, 200:-200]
    for mode, expected in zip(modes, pyemd_modes, strict=True):
        assert np.std(mode - expected) < 0.02 * np.std(expected)


def test_one_sift_subtracts_mean_of_two_cubic_splines():
    signal = np.random.default_rng(3).normal(size=6000)
    points, envelopes = np.arange(len(signal)), []
    for signed in (signal, -signal):
        knots = np.flatnonzero((signed[1:-1] > signed[:-2]) & (signed[1:-1] > signed[2:])) + 1
        envelopes.append(CubicSpline(knots, signal[knots])(points))
    expected = signal - np.mean(envelopes, axis=0)
    np.testing.assert_allclose(sift(signal[None], 1, 1)[0, 150:-150], expected[150:-150], atol=1e-9)


@given(st.integers(0, 2**32), st.integers(5, 60), st.integers(1, 19), st.booleans())
def test_one_sift_matches_scipy_at_boundaries_and_plateaus(
    seed, point_count, trial_count, has_plateaus
):
    signals = np.random.default_rng(seed).normal(size=(trial_count, point_count)).cumsum(axis=1)
    signals = signals.round() if has_plateaus else signals
    modes = [mode for mode in map(sift_with_scipy, signals) if mode is not None]
    np.testing.assert_allclose(sift(signals, 1, 1)[0], sum(modes), rtol=0, atol=1e-8)


def test_trials_in_one_batch_do_not_affect_each_other():
    # The signals run out of extrema at different modes, and the last has plateaus.
    line = np.arange(200.0)
    walks = [make_random_walk(200, seed) for seed in range(8)]
    signals = np.array([*walks, line, np.sin(line / 20), walks[0].round(1)])
    expected = sum(sift(signal[None], 8, 10) for signal in signals)
    np.testing.assert_array_equal(sift(signals, 8, 10), expected)


def test_two_tones_are_separated_into_two_modes():
    points = np.arange(1000)
    high, low = np.sin(2 * np.pi * points / 10.3), 2 * np.sin(2 * np.pi * points / 81)
    modes = sift((high + low + points / 200)[None], 2, 10)
    np.testing.assert_allclose(modes[:, 200:-200], [high[200:-200], low[200:-200]], atol=0.1)
    periods = [compute_mean_peak_spacing(mode) for mode in modes]
    assert periods == pytest.approx([10.3, 81], rel=0.08)


def test_plateau_counts_as_one_extremum():
    wave = np.tile([1.0, 1, 1, 0, -1, -1, -1, 0], 20)
    np.testing.assert_allclose(sift((wave + 5)[None], 1, 10)[0], wave, atol=1e-12)


@pytest.mark.parametrize(
    "values",
    [[7] * 100, range(100), [1], [1, 3], [1, 3, 2, 4]],
    ids=["constant", "line", "one point", "two points", "four points"],
)
def test_signal_without_oscillation_is_all_trend(values):
    signal = np.array(values, float)
    components = decompose(signal, SETTINGS)
    assert not components[:-1].any()
    np.testing.assert_array_equal(components[-1], signal)
