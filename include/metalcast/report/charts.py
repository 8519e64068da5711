"""The data of a chart: lines, dots and bands over dates. `svg_layout` computes its geometry."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from metalcast.arrays import Dates, Floats

ArrayInput = Sequence[Any] | np.ndarray[Any, Any]

# CSS custom properties of page.css, each with a light and a dark value.
INK, BLUE, ORANGE, GREEN, GREY = "ink", "blue", "orange", "green", "soft"
PALETTE = (BLUE, ORANGE, GREEN, "purple", "pink", "teal", "olive", "brown", GREY)


@dataclass(frozen=True)
class Trace:
    kind: Literal["line", "dashes", "dots", "band"]
    name: str
    dates: Dates
    values: Floats  # [1, dates], or [2, dates] for a band's lower and upper bound
    colour: str
    size: float  # a line's width or a dot's radius in pixels, or a band's opacity


@dataclass(frozen=True)
class Figure:
    """Labelled panels, stacked vertically on one date axis."""

    panels: list[tuple[str, list[Trace]]]
    panel_height: int  # in pixels


def make_line(
    name: str, dates: ArrayInput, values: ArrayInput, colour: str = INK, width: float = 1.8
) -> Trace:
    return Trace("line", name, *_to_arrays(dates, values), colour, width)


def make_dashes(name: str, dates: ArrayInput, values: ArrayInput, colour: str = INK) -> Trace:
    """Make a dashed step line, with a horizontal step centred on each date."""
    return Trace("dashes", name, *_to_arrays(dates, values), colour, 1.8)


def make_dots(
    name: str, dates: ArrayInput, values: ArrayInput, colour: str = INK, radius: float = 2.5
) -> Trace:
    return Trace("dots", name, *_to_arrays(dates, values), colour, radius)


def make_band(
    name: str, dates: ArrayInput, low: ArrayInput, high: ArrayInput, opacity: float
) -> Trace:
    return Trace("band", name, *_to_arrays(dates, low, high), BLUE, opacity)


def make_figure(traces: list[Trace], height: int = 260) -> Figure:
    return Figure([("", traces)], height)


def stack_panels(panels: list[tuple[str, list[Trace]]], panel_height: int = 70) -> Figure:
    return Figure(panels, panel_height)


def _to_arrays(dates: ArrayInput, *rows: ArrayInput) -> tuple[Dates, Floats]:
    return np.array(dates, "M8[D]"), np.array(rows, float)
