"""Raw columns as model inputs: quantities are scaled and imputed, and categories are one-hot."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gengdi.core import Notes
from gengdi.runtime.state import stateful

MAX_CATEGORIES = 16

T = TypeVar("T")


@stateful("quantity", median="median", scale="scale")
@dataclass(frozen=True)
class AsinhScaler:
    """asinh of the standardised value: linear near the median, logarithmic in the tails."""

    median: float
    scale: float
    width = 1

    @classmethod
    def fit(cls, values: NDArray[Any]) -> "AsinhScaler":
        known = values[~np.isnan(values)]
        if not known.size:
            return cls(0, np.inf)
        low, median, high = np.quantile(known, [0.1, 0.5, 0.9])
        return cls(float(median), float(high - low or known.std() or np.inf) / 2)

    def write(self, values: NDArray[Any], out: NDArray[np.float32]) -> None:
        np.arcsinh((values - self.median) / self.scale, out=out[0])
        out[0, np.isnan(values)] = 0


@stateful("category", codes="codes")
@dataclass(frozen=True)
class OneHot:
    """One binary feature for each of the commonest codes."""

    codes: NDArray[Any]

    @classmethod
    def fit(cls, values: NDArray[Any]) -> "OneHot":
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
        notes.add("learn.merged_categories", name=name, limit=MAX_CATEGORIES)


@stateful("encoder", columns="_columns", widths="widths")
class Encoder:
    """It is fitted on training rows only. Its output has a row per feature, a column per cell."""

    def __init__(self, columns: Sequence[NDArray[Any]], categorical: Sequence[bool]) -> None:
        self._columns = [
            OneHot.fit(values) if is_categorical else AsinhScaler.fit(values)
            for values, is_categorical in zip(columns, categorical, strict=True)
        ]
        self.widths = [column.width for column in self._columns]

    def write(self, columns: Sequence[NDArray[Any]], out: NDArray[np.float32]) -> None:
        for column, values, end in zip(self._columns, columns, np.cumsum(self.widths), strict=True):
            column.write(values, out[end - column.width : end])

    def encode(self, columns: Iterable[NDArray[Any]], cells: int) -> NDArray[np.float32]:
        self.write(list(columns), out := np.empty((sum(self.widths), cells), np.float32))
        return out

    def per_feature(self, items: Iterable[T]) -> list[T]:
        """Each column's item, once for each of its features."""
        return [item for item, width in zip(items, self.widths, strict=True) for _ in range(width)]
