"""Raw columns to model inputs: on one scale, without gaps, with categories spread out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gengdi.core.notes import Notes
from gengdi.runtime.state import stateful

MAX_CATEGORIES = 16

T = TypeVar("T")


@stateful("quantity", median="median", scale="spread")
@dataclass(frozen=True)
class Quantity:
    """asinh of the standardised value: linear near the median, logarithmic in the tails."""

    median: float
    spread: float
    width = 1

    @classmethod
    def fit(cls, values: NDArray[Any]) -> "Quantity":
        known = values[~np.isnan(values)]
        if not known.size:
            return cls(0, np.inf)
        low, median, high = np.quantile(known, [0.1, 0.5, 0.9])
        return cls(float(median), float(high - low or known.std() or np.inf) / 2)

    def write(self, values: NDArray[Any], out: NDArray[np.float32]) -> None:
        np.arcsinh((values - self.median) / self.spread, out=out[0])
        out[0, np.isnan(values)] = 0


@stateful("category", codes="codes")
@dataclass(frozen=True)
class Category:
    """One indicator for each of the commonest codes."""

    codes: NDArray[Any]

    @classmethod
    def fit(cls, values: NDArray[Any]) -> "Category":
        codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        return cls(codes[np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]])

    @property
    def width(self) -> int:
        return len(self.codes)

    def write(self, values: NDArray[Any], out: NDArray[np.float32]) -> None:
        out[:] = self.codes[:, None] == values


def count_categories(values: NDArray[Any]) -> int:
    return len(np.unique(values[~np.isnan(values)]))


def note_merged_categories(name: str, count: int, notes: Notes) -> None:
    if count > MAX_CATEGORIES:
        notes.add(
            f"{name} has more than {MAX_CATEGORIES} categories. The models tell the "
            f"{MAX_CATEGORIES} commonest apart, and merge the rest into one.",
            f"{name} 的类别超过 {MAX_CATEGORIES} 个，"
            f"模型只区分最常见的 {MAX_CATEGORIES} 个，其余合并为一类。",
        )


@stateful("encoder", columns="_parts", widths="widths")
class Encoder:
    """Fitted on training rows only. Its output has one row per feature and one column per cell."""

    def __init__(self, columns: Sequence[NDArray[Any]], categorical: Sequence[bool]) -> None:
        self._parts = [
            Category.fit(values) if is_code else Quantity.fit(values)
            for values, is_code in zip(columns, categorical, strict=True)
        ]
        self.widths = [part.width for part in self._parts]

    def write(self, columns: Sequence[NDArray[Any]], out: NDArray[np.float32]) -> None:
        for part, values, end in zip(self._parts, columns, np.cumsum(self.widths), strict=True):
            part.write(values, out[end - part.width : end])

    def encode(self, columns: Iterable[NDArray[Any]], cells: int) -> NDArray[np.float32]:
        self.write(list(columns), out := np.empty((sum(self.widths), cells), np.float32))
        return out

    def per_feature(self, items: Iterable[T]) -> list[T]:
        """Each column's item, once for each of its features."""
        return [own for own, width in zip(items, self.widths, strict=True) for _ in range(width)]
