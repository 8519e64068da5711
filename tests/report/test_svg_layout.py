from datetime import date, timedelta

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from metalcast.report import charts
from metalcast.report.svg_layout import compute_layout

FIRST_DAY = date(2024, 1, 1)


@given(
    st.lists(st.integers(-999, 999), min_size=1, max_size=30),
    st.sampled_from([0, 1e3, 1e6]),
    st.integers(-9, 9),
    st.integers(1, 900),
    st.sampled_from([50, 280]),
)
def test_points_lie_inside_axes_and_match_tick_labels(
    offsets, baseline, exponent, interval_days, height
):
    values = (np.array(offsets) + baseline) * 10.0**exponent
    days = [FIRST_DAY + timedelta(days=interval_days * step) for step in range(len(values))]
    layout = compute_layout(charts.make_figure([charts.make_dots("Price", days, values)], height))
    [panel] = layout.panels
    points = np.array(panel.shapes[0].points)
    assert ((points > 0) & (points < 100)).all()
    assert 1 <= len(layout.date_ticks) <= 8

    (low, low_position), *_, (high, high_position) = [
        (float(tick.label.replace(",", "")), tick.position) for tick in panel.value_ticks
    ]
    decoded_values = low + (high - low) * (points[:, 1] - low_position) / (
        high_position - low_position
    )
    assert np.abs(decoded_values - values).max() <= (high - low) / 100


def test_missing_value_splits_line_and_empty_trace_is_omitted():
    days = [FIRST_DAY + timedelta(days=step) for step in range(5)]
    traces = [
        charts.make_line("Price", days, [1, 2, None, 2, 1]),
        charts.make_dashes("Budget", days, [None] * 5),
    ]
    layout = compute_layout(charts.make_figure(traces))
    assert [trace.name for trace in layout.legend] == ["Price"]
    assert layout.panels[0].shapes[0].path.count("M") == 2
