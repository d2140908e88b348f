"""Charts as data: dots and lines between round ticks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_DOTS = 2000
LINE_COLOURS = (
    *("#222222", "#d55e00", "#009e73", "#cc79a7"),
    *("#0072b2", "#e69f00", "#56b4e9", "#999999"),
)
"""By a line's number, less one."""

Pairs = tuple[NDArray[Any], NDArray[Any]]


Points = Sequence[Sequence[float]]
"""Each point's x and y."""


@dataclass(frozen=True)
class Chart:
    """Each axis runs from its first tick to its last."""

    x_ticks: Sequence[float]
    y_ticks: Sequence[float]
    dots: Points
    lines: Sequence[Points]


def tick_label(value: float) -> str:
    return f"{value:z,.7g}"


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
    x_ticks, y_ticks = round_steps(x.min(), x.max(), 5), round_steps(y.min(), y.max(), 5)
    if diagonal:
        lines = [*lines, (x_ticks, y_ticks)]
    shown = np.column_stack(dots)[subsample(len(dots[0]))].tolist()
    points = [np.column_stack(line).tolist() for line in lines]
    return Chart(x_ticks.tolist(), y_ticks.tolist(), shown, points)
