"""Charts as coordinates for an inline SVG. Their text is left to the browser."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

LEFT, RIGHT, TOP, BOTTOM = 58, 345, 10, 250
MAX_DOTS = 2000

Pairs = tuple[NDArray[Any], NDArray[Any]]


@dataclass(frozen=True)
class Chart:
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    dots: list[list[float]]
    lines: list[str]
    box = LEFT, RIGHT, TOP, BOTTOM


def round_steps(low: float, high: float, limit: int) -> NDArray[np.float64]:
    """Evenly spaced round numbers from below `low` to above `high`."""
    span = high - low if high - low > 1e-6 * abs(high) else abs(high) / 10 or 1
    sizes = np.array([1, 2, 2.5, 5, 10]) * 10 ** np.floor(np.log10(span / limit))
    size = sizes[sizes >= span / limit * (1 - 1e-9)][0]
    first = np.floor(low / size)
    return np.arange(first, max(np.ceil(high / size), first + 1) + 1) * size


def subsample(count: int, limit: int = MAX_DOTS) -> NDArray[np.intp]:
    """Evenly spaced indices into `count` points."""
    return np.linspace(0, count - 1, min(count, limit)).astype(np.intp)


def chart(dots: Pairs, lines: Sequence[Pairs] = (), diagonal: bool = False) -> Chart:
    """With `diagonal`, both axes have one scale, and the line of equality is drawn."""
    x, y = np.hstack([dots, *lines])
    if diagonal:
        x = y = np.r_[x, y]
    x_steps, y_steps = round_steps(x.min(), x.max(), 5), round_steps(y.min(), y.max(), 5)

    def on_page(pairs: Pairs) -> NDArray[np.float64]:
        left = np.interp(pairs[0], x_steps[[0, -1]], [LEFT, RIGHT])
        return np.column_stack([left, np.interp(pairs[1], y_steps[[0, -1]], [BOTTOM, TOP])]).round(
            1
        )

    def ticks(values: NDArray[np.float64], start: int, end: int) -> list[tuple[float, str]]:
        places = np.linspace(start, end, len(values)).round(1).tolist()
        return [(place, f"{value:z,.7g}") for place, value in zip(places, values, strict=True)]

    if diagonal:
        lines = [*lines, (x_steps, y_steps)]
    return Chart(
        ticks(x_steps, LEFT, RIGHT),
        ticks(y_steps, BOTTOM, TOP),
        on_page(dots)[subsample(len(dots[0]))].tolist(),
        [" ".join(f"{left},{top}" for left, top in on_page(line)) for line in lines],
    )
