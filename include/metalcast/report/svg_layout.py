"""A figure's geometry in percent of its box, so that the SVG fits any width without a script."""

from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Any, NamedTuple

import numpy as np

from metalcast.arrays import Floats
from metalcast.report.charts import Figure, Trace

_MAX_DATE_TICKS = 8
_PIXELS_PER_VALUE_TICK = 40
# Finest first: a NumPy datetime unit, the tick interval in that unit, and the label format.
_DATE_STEPS = [
    *(("D", days, "{0.day} {0:%b}") for days in (1, 2, 7, 14)),
    *(("M", months, "{0:%b %Y}") for months in (1, 2, 3, 6)),
    *(("Y", years, "{0:%Y}") for years in (1, 2, 5, 10, 50)),
]

# The values at 0% and 100% of an axis. Dates are days since 1970-01-01.
AxisLimits = tuple[float, float]


class Tick(NamedTuple):
    position: float  # in percent
    label: str


class Shape(NamedTuple):
    trace: Trace
    path: str  # SVG path data; empty for dots
    points: list[tuple[float, float]]


@dataclass(frozen=True)
class PanelLayout:
    label: str
    value_ticks: list[Tick]
    shapes: list[Shape]
    tooltip_data: dict[str, Any]  # read by tooltip.js


@dataclass(frozen=True)
class FigureLayout:
    legend: list[Trace]
    panels: list[PanelLayout]
    date_ticks: list[Tick]
    label_width: int  # of the value labels, in characters


def compute_layout(figure: Figure) -> FigureLayout:
    """Lay out the traces of `figure` that have a finite point, on one date axis."""
    panels = [
        (label, [trace for trace in traces if np.isfinite(trace.values).all(axis=0).any()])
        for label, traces in figure.panels
    ]
    days = np.concatenate([trace.dates.astype(int) for _, traces in panels for trace in traces])
    day_limits = _pad_limits(days.min(), days.max(), 0.015, min_padding=0.5)
    max_ticks = max(3, figure.panel_height // _PIXELS_PER_VALUE_TICK)
    layouts = [
        _compute_panel_layout(label, traces, day_limits, max_ticks)
        for label, traces in panels
        if traces
    ]
    legend = {t.name: t for label, traces in panels for t in traces if t.name != label}
    label_width = max(len(tick.label) for layout in layouts for tick in layout.value_ticks)
    return FigureLayout(list(legend.values()), layouts, _choose_date_ticks(day_limits), label_width)


def _compute_panel_layout(
    label: str, traces: list[Trace], day_limits: AxisLimits, max_ticks: int
) -> PanelLayout:
    values = np.concatenate([trace.values[np.isfinite(trace.values)] for trace in traces])
    low, high = _pad_limits(
        float(values.min()), float(values.max()), 0.06, min_padding=1e-4 * abs(values[0]) or 1e-9
    )
    # SVG's y axis points down.
    value_limits = high, low
    shapes = [
        _build_shape(
            trace,
            _to_percent(trace.dates.astype(int), day_limits),
            _to_percent(trace.values, value_limits),
        )
        for trace in traces
    ]
    step, tick_values = _choose_tick_values(low, high, max_ticks)
    decimals = max(0, -floor(log10(step)))
    ticks = [Tick(float(_to_percent(v, value_limits)), f"{v:z,.{decimals}f}") for v in tick_values]
    # Two digits finer than the axis, but no finer than a cent unless the axis is.
    tooltip_decimals = max(min(2, 2 - floor(log10(step))), decimals + bool(decimals))
    tooltip_data = {
        "dayLimits": day_limits,
        "decimals": tooltip_decimals,
        "traces": [
            [t.name, t.dates.astype(int).tolist(), _to_json_list(t.values.round(tooltip_decimals))]
            for t in reversed(traces)
        ],
    }
    return PanelLayout(label, ticks, shapes, tooltip_data)


def _build_shape(trace: Trace, x: Floats, y: Floats) -> Shape:
    """Build the shape from `x`, [dates], and `y`, [1 or 2, dates]. A NaN interrupts a path."""
    indices = np.flatnonzero(np.isfinite(y).all(axis=0))
    if trace.kind == "dots":
        return Shape(trace, "", list(zip(x[indices].tolist(), y[0, indices].tolist(), strict=True)))
    midpoints = np.r_[x[0], (x[1:] + x[:-1]) / 2, x[-1]].round(2)
    path = ""
    for segment in np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1):
        xs, ys = x[segment], y[0, segment]
        if trace.kind == "band":
            xs, ys = np.r_[xs, xs[::-1]], np.r_[ys, y[1, segment][::-1]]
        elif trace.kind == "dashes":
            xs, ys = np.c_[midpoints[segment], midpoints[segment + 1]].ravel(), ys.repeat(2)
        path += "M" + " ".join(map("{:g},{:g}".format, xs.tolist(), ys.tolist(), strict=True))
    return Shape(trace, path, [])


def _choose_date_ticks(day_limits: AxisLimits) -> list[Tick]:
    """Return the ticks of the finest step that has at most `_MAX_DATE_TICKS`."""
    first, last = np.datetime64(ceil(day_limits[0]), "D"), np.datetime64(floor(day_limits[1]), "D")
    for unit, step, label_format in _DATE_STEPS:  # noqa: B007
        start, end = np.array([first, last]).astype(f"M8[{unit}]").astype(int)
        numbers = np.arange(start, end + 1)
        # NumPy counts days from a Thursday, and weekly ticks are on Mondays.
        numbers = numbers[(numbers + (3 if unit == "D" else 0)) % step == 0]
        days = numbers.astype(f"M8[{unit}]").astype("M8[D]")
        if len(days := days[days >= first]) <= _MAX_DATE_TICKS:
            break
    positions = _to_percent(days.astype(int), day_limits).tolist()
    return list(map(Tick, positions, map(label_format.format, days.tolist()), strict=True))


def _choose_tick_values(low: float, high: float, max_ticks: int) -> tuple[float, list[float]]:
    """Return a step of 1, 2 or 5 times a power of ten, and 2 to `max_ticks` of its multiples."""
    exponent = ceil(log10(high - low))
    for step in (digit * 10.0 ** (exponent - shift) for shift in range(3) for digit in (5, 2, 1)):
        multiples = range(ceil(low / step), floor(high / step) + 1)
        if len(multiples) > max_ticks / 2:
            break
    return step, [n * step for n in multiples if len(multiples) <= max_ticks or n % 2 == 0]


def _pad_limits(low: float, high: float, fraction: float, min_padding: float) -> AxisLimits:
    padding = max(fraction * (high - low), min_padding)
    return float(low - padding), float(high + padding)


def _to_percent(values: Any, limits: AxisLimits) -> Floats:
    percent: Floats = np.round(100 * (values - limits[0]) / (limits[1] - limits[0]), 2)
    return percent


def _to_json_list(values: Floats) -> Any:
    """Convert `values` to nested lists with None for NaN, which JSON cannot represent."""
    return np.where(np.isfinite(values), values.astype(object), np.array(None)).tolist()
