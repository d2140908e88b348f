"""Which rows of the samples take part, and their columns as covariates."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.core.arrays import Floats
from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.core.text import BLANKS, fold
from gengdi.geo.io.tables.points import PointTable
from gengdi.soil.kriging.quadtree import Indices
from gengdi.soil.predictor import beyond_three_sigma
from gengdi.soil.samples.depths import ChosenLayer, LayerMean

LISTED = 60
REMARKS = {
    "no coordinates": ("have no coordinates and are left out", "没有坐标，未使用"),
    "no coordinates, blank": ("have no coordinates and get no prediction", "没有坐标，未预测"),
    "no value": ("have no number for {target} and are left out", "的 {target} 不是数值，未使用"),
    "no depth": ("have no depth and are left out", "没有采样深度，未使用"),
    "too little of the layer": (
        "are left out, as their sites have values for under three quarters of the layer",
        "所在样点有数值的部分不足所选土层的四分之三，未使用",
    ),
    "part of the layer": (
        "are of sites that cover most of the layer, and stand for all of it",
        "所在样点覆盖所选土层的大部分，以其代表整层",
    ),
    "outside covariates": (
        "lie on no cell of some covariate; they are still used, with values from nearby",
        "不在某些协变量的有效像元上；仍参与计算，协变量取自附近",
    ),
    "three sigma, kept": (
        "are over three standard deviations from the mean, and are kept",
        "偏离均值超过 3 倍标准差，予以保留",
    ),
    "three sigma, dropped": (
        "are over three standard deviations from the mean, and are not learned from",
        "偏离均值超过 3 倍标准差，不参与建模",
    ),
}


@dataclass(frozen=True)
class Samples:
    points: PointTable
    target_column: int
    all_values: Floats
    """With a chosen layer, each site's mean stands in one of its rows."""
    layer_mean: LayerMean | None = None

    @classmethod
    def of(cls, points: PointTable, target: str) -> "Samples":
        column = points.column(target)
        if column in (points.axes or ()):
            raise InputError(f"the target {target!r} is one of the coordinates")
        own = cls(points, column, points.numbers(column))
        if not own.used.any():
            found = listing(filter(None, dict.fromkeys(points.labels(column))), 4) or "nothing"
            raise InputError(
                f"has no row with coordinates and a plain number in {target}, which holds {found}"
            )
        return own

    def in_layer(self, layer: ChosenLayer) -> "Samples":
        mean = LayerMean.of(layer, self.points, self.used)
        samples = replace(self, all_values=mean(self.all_values), layer_mean=mean)
        if not samples.used.any():
            raise InputError(
                f"has no site with values of {self.target} for three quarters of the layer, by "
                f"{layer.header}. Choose another `depth`"
            )
        return samples

    @property
    def target(self) -> str:
        return self.points.table.headers[self.target_column]

    @property
    def used(self) -> NDArray[np.bool_]:
        return self.points.placed & ~np.isnan(self.all_values)

    def folds(self, name: str) -> Indices:
        labels = np.array(self.points.labels(self.points.column(name)))[self.used]
        if (blank := labels == "").any():
            raise InputError(f"has no {name} in rows {listing(self.points.rows[self.used][blank])}")
        return pd.factorize(labels, sort=True)[0]

    def table(self, outside: NDArray[np.bool_], dropping: bool, notes: Notes) -> pd.DataFrame:
        """One row for each of the file's, with remarks that are also listed as notes."""
        points, extreme = self.points, np.zeros_like(self.used)
        extreme[self.used] = beyond_three_sigma(self.all_values[self.used])
        found = {
            "no coordinates": ~points.placed,
            "no value": points.placed & ~self.used,
            **(self.layer_mean.remarks if self.layer_mean else {}),
            "outside covariates": outside & self.used,
            f"three sigma, {'dropped' if dropping else 'kept'}": extreme,
        }
        columns = {"row": points.rows, "x": points.x, "y": points.y, "observed": self.all_values}
        remarks = note_rows(points, found, self.target, notes)
        return pd.DataFrame(columns | {"remarks": remarks})


def note_rows(
    points: PointTable, found: Mapping[str, NDArray[np.bool_]], target: str, notes: Notes
) -> list[str]:
    remarks: list[list[str]] = [[] for _ in points.x]
    for remark, which in found.items():
        for position in np.flatnonzero(which):
            remarks[position].append(remark)
        if remark in REMARKS and (count := int(which.sum())):
            english, chinese = (text.format(target=target) for text in REMARKS[remark])
            rows = points.rows[which]
            notes.add(
                f"{points.name}: {count} of {len(which)} rows {english}: {listing(rows, LISTED)}.",
                f"{points.name}：{len(which)} 行中有 {count} 行{chinese}："
                f"第 {listing(rows[:LISTED], LISTED)} 行{'等' * (count > LISTED)}。",
            )
    return ["; ".join(own) for own in remarks]


@dataclass(frozen=True)
class Column:
    """A covariate that is a column. One that holds mostly text holds categories."""

    name: str
    categories: pd.Index | None

    @classmethod
    def of(cls, points: PointTable, name: str, categorical: bool) -> "Column":
        labels = _labels(points, name)
        numbers = np.count_nonzero(~np.isnan(points.numbers(points.column(name))))
        if categorical or numbers < labels.count() / 2:
            return cls(name, pd.Index(sorted(set(labels.dropna()))))
        return cls(name, None)

    def values(self, points: PointTable) -> Floats:
        """A category that the samples lack is -1."""
        if self.categories is None:
            return points.numbers(points.column(self.name))
        labels = _labels(points, self.name)
        return np.where(labels.isna(), np.nan, self.categories.get_indexer(labels))


def _labels(points: PointTable, name: str) -> pd.Series:
    labels = pd.Series(points.labels(points.column(name)), dtype=object).map(fold)
    labels = labels.str.replace(r"^(\d+)[.,]0*$", r"\1", regex=True)
    return labels.mask(labels.isin(BLANKS))
