"""The inner loop of the compiled sifter, in numba.

Each SIMD lane holds one trial, so every array here is [points, LANE_COUNT] unless noted. The lanes'
extrema differ: a sift visits each point that is an extremum in any lane, and masks the other lanes.
Maxima and minima alternate, so the envelopes are not labelled upper and lower. At each extremum the
current envelope gains a knot, and the two are swapped.

The envelopes are natural cubic splines, solved by the Thomas algorithm: forward elimination from
left to right, then back substitution. A "curvature" is half a second derivative.
"""

import numpy as np
from numba import njit

from metalcast.arrays import Floats, Integers
from metalcast.decomposition.simd import (
    LANE_COUNT,
    Vector,
    broadcast,
    is_any_set,
    load,
    select,
    store,
)

# Two envelopes need three extrema; a signal with fewer is a trend.
MIN_EXTREMA = 3
# The segment that ends at the nth knot index is stored in the rows from n * ROWS_PER_SEGMENT.
ROWS_PER_SEGMENT = 4

# An envelope during elimination: its last knot's position and value, and what the earlier segments
# add to the diagonal and subtract from the right-hand side of that knot's equation.
Envelope = tuple[Vector, Vector, Vector, Vector]
# The interval between two knots: its width, its chord's slope, and the offset and ratio in
# left curvature = offset - ratio * right curvature.
Segment = tuple[Vector, Vector, Vector, Vector]
# A segment as a polynomial about its right knot: the knot's position, then four coefficients.
Cubic = tuple[Vector, Vector, Vector, Vector, Vector]


def _compile_inline[Function](function: Function) -> Function:
    """Compile `function` without numba's runtime. It must neither allocate nor raise."""
    options = {"no_cpython_wrapper": True, "_nrt": False, "error_model": "numpy"}
    compiled: Function = njit(function, forceinline=True, **options)
    return compiled


@_compile_inline
def _mark_extrema(signal: Floats, extrema_mask: Floats) -> None:
    """Set `extrema_mask` to 1 at each extremum, else 0. A plateau counts once, at its midpoint."""
    value, previous = load(signal, 1), load(signal, 0)
    is_rising, has_plateau = value > previous, select(value == previous, 1.0, 0.0)
    for point in range(1, len(signal) - 1):
        previous, value = value, load(signal, point + 1)
        store(extrema_mask, point, select(is_rising ^ (value > previous), 1.0, 0.0))
        is_rising, has_plateau = value > previous, select(value == previous, 1.0, has_plateau)
    if not is_any_set(has_plateau > 0):
        return
    for lane in range(LANE_COUNT):
        direction, plateau_start = 0, 0
        for point in range(len(signal) - 1):
            extrema_mask[point, lane] = 0.0
            difference = signal[point + 1, lane] - signal[point, lane]
            if difference != 0:
                if direction * difference < 0:
                    extrema_mask[(plateau_start + point) // 2, lane] = 1.0
                direction, plateau_start = 1 if difference > 0 else -1, point + 1


@_compile_inline
def _collect_knot_indices(extrema_mask: Floats, knot_indices: Integers) -> int:
    """Fill `knot_indices` with 0 and each point that is an extremum in any lane; count them."""
    # Back substitution ends at the first knot index, and must reach the start of the signal.
    knot_indices[0], knot_count = 0, 1
    for point in range(1, len(extrema_mask) - 1):
        knot_indices[knot_count] = point
        knot_count += is_any_set(load(extrema_mask, point) > 0)
    return knot_count


@_compile_inline
def _compute_boundary_knots(
    signal: Floats, extrema_mask: Floats, boundary: int, inward_indices: Integers
) -> tuple[Vector, Vector, Vector]:
    """Return both envelopes' values at point `boundary`, and the extremum count, exact below 4.

    The envelope of the nearest extremum comes first. A boundary knot lies on the line through its
    envelope's two nearest extrema or on the signal, whichever is further out (Wu and Huang's rule).
    """
    extremum_count = broadcast(0.0)
    first = second = third = fourth = (extremum_count, extremum_count)
    for point in inward_indices:
        candidate = (broadcast(abs(point - boundary)), load(signal, point))
        # The nth variable takes every candidate until the scan has passed n extrema.
        first = select(extremum_count < 1, candidate, first)
        second = select(extremum_count < 2, candidate, second)
        third = select(extremum_count < 3, candidate, third)
        fourth = select(extremum_count < 4, candidate, fourth)
        extremum_count = extremum_count + load(extrema_mask, point)
        if not is_any_set(extremum_count < 4):
            break
    sign, signal_value = select(first[1] > second[1], 1.0, -1.0), load(signal, boundary)
    near = _extend_line(first, third)
    far = select(extremum_count < 4, second[1], _extend_line(second, fourth))
    near = select(sign * near > sign * signal_value, near, signal_value)
    far = select(sign * far < sign * signal_value, far, signal_value)
    return near, far, extremum_count


@_compile_inline
def _extend_line(near: tuple[Vector, Vector], far: tuple[Vector, Vector]) -> Vector:
    """Extrapolate the line through two (distance, value) pairs to distance 0."""
    return near[1] - near[0] * (far[1] - near[1]) / (far[0] - near[0])


@_compile_inline
def _append_knot(envelope: Envelope, position: Vector, value: Vector) -> tuple[Envelope, Segment]:
    """Take one step of forward elimination; return the extended envelope and its new segment."""
    last_position, last_value, diagonal, carry = envelope
    width = position - last_position
    slope, pivot = (value - last_value) / width, 1.0 / (diagonal + 2.0 * width)
    offset, ratio = (3.0 * slope - carry) * pivot, width * pivot
    extended = (position, value, 2.0 * width - width * width * pivot, 3.0 * slope + width * offset)
    return extended, (width, slope, offset, ratio)


@_compile_inline
def _solve_segment(
    segment: Segment, position: Vector, value: Vector, curvature: Vector
) -> tuple[Cubic, Vector]:
    """Back-substitute from the right knot; return the cubic and the left knot's curvature."""
    width, slope, offset, ratio = segment
    left_curvature = offset - ratio * curvature
    tangent = slope + width * (1 / 3) * (2.0 * curvature + left_curvature)
    cubic = (position, value, tangent, curvature, (curvature - left_curvature) / (3.0 * width))
    return cubic, left_curvature


@_compile_inline
def _evaluate_cubic(cubic: Cubic, position: Vector) -> Vector:
    knot_position, value, tangent, curvature, third_order = cubic
    distance = position - knot_position
    return value + distance * (tangent + distance * (curvature + distance * third_order))


@_compile_inline
def _sift_once(
    signal: Floats, extrema_mask: Floats, segments: Floats, knot_indices: Integers
) -> Vector:
    """Subtract the envelopes' mean from each lane with `MIN_EXTREMA`; return those lanes' mask."""
    last_point, zero = len(signal) - 1, broadcast(0.0)
    _mark_extrema(signal, extrema_mask)
    knot_indices = knot_indices[: _collect_knot_indices(extrema_mask, knot_indices)]
    left_near, left_far, extremum_count = _compute_boundary_knots(
        signal, extrema_mask, 0, knot_indices
    )
    is_oscillating = extremum_count > MIN_EXTREMA - 1
    if not is_any_set(is_oscillating):
        return is_oscillating
    right_near, right_far, _ = _compute_boundary_knots(
        signal, extrema_mask, last_point, knot_indices[::-1]
    )

    # An infinite diagonal makes the first knot's curvature zero: the natural boundary condition.
    current = (zero, left_near, broadcast(np.inf), zero)
    other = (zero, left_far, broadcast(np.inf), zero)
    for index, point in enumerate(knot_indices):
        is_extremum = load(extrema_mask, point) > 0
        extended, segment = _append_knot(current, broadcast(point), load(signal, point))
        current, other = select(is_extremum, other, current), select(is_extremum, extended, other)
        for row in range(ROWS_PER_SEGMENT):
            store(segments, ROWS_PER_SEGMENT * index + row, segment[row])

    # `other` holds the last extremum, so back substitution starts with it.
    end = broadcast(last_point)
    cubic, curvature = _solve_segment(
        _append_knot(other, end, right_near)[1], end, right_near, zero
    )
    other_cubic, other_curvature = _solve_segment(
        _append_knot(current, end, right_far)[1], end, right_far, zero
    )
    point, position = last_point + 1, broadcast(last_point + 1)
    for index in range(len(knot_indices) - 1, -1, -1):
        while True:
            point, position = point - 1, position - 1.0
            value = load(signal, point)
            envelope_sum = _evaluate_cubic(cubic, position) + _evaluate_cubic(other_cubic, position)
            # Selecting between new and old values compiles to a masked store, which is slow on AMD.
            store(signal, point, value - 0.5 * select(is_oscillating, envelope_sum, 0.0))
            if point == knot_indices[index]:
                break
        is_extremum, row = load(extrema_mask, point) > 0, ROWS_PER_SEGMENT * index
        segment = (
            load(segments, row),
            load(segments, row + 1),
            load(segments, row + 2),
            load(segments, row + 3),
        )
        next_cubic, next_curvature = _solve_segment(segment, position, value, curvature)
        cubic, other_cubic = (
            select(is_extremum, other_cubic, cubic),
            select(is_extremum, next_cubic, other_cubic),
        )
        curvature, other_curvature = (
            select(is_extremum, other_curvature, curvature),
            select(is_extremum, next_curvature, other_curvature),
        )
    return is_oscillating


@_compile_inline
def accumulate_modes(
    sift_count: int,
    mode_sums: Floats,
    residual: Floats,
    mode: Floats,
    extrema_mask: Floats,
    segments: Floats,
    knot_indices: Integers,
) -> None:
    """Subtract each lane's modes from `residual`, and add them to `mode_sums`, [modes, points].

    The other arrays are scratch space. `segments` has `ROWS_PER_SEGMENT` rows per point, and
    `knot_indices` is [points].
    """
    point_count = len(residual)
    for mode_index in range(len(mode_sums)):
        for point in range(point_count):
            store(mode, point, load(residual, point))
        has_mode = broadcast(0.0)
        for _ in range(sift_count):
            is_oscillating = _sift_once(mode, extrema_mask, segments, knot_indices)
            if not is_any_set(is_oscillating):
                break
            has_mode = select(is_oscillating, 1.0, has_mode)
        for point in range(point_count):
            mode_value = has_mode * load(mode, point)
            store(mode, point, mode_value)
            store(residual, point, load(residual, point) - mode_value)
        # Summed in trial order, so that the rounding is the same for any `LANE_COUNT`.
        for point in range(point_count):
            total = mode_sums[mode_index, point]
            for lane in range(LANE_COUNT):
                total += mode[point, lane]
            mode_sums[mode_index, point] = total
