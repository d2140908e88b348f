"""What the land survey's parcels say beside their class: net areas, grades, and recoverability."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.core.text import BLANKS, fold
from gengdi.geo.grid import Grid
from gengdi.geo.vector import Vector, burn_values
from gengdi.land.layer_store import LayerStore
from gengdi.land.legends.dltb import CLASS_FIELDS, SECOND, survey_of
from gengdi.land.maps import Land
from gengdi.land.settings import LandSettings
from gengdi.runtime.tiles import Window

RIDGE_FIELDS = ("kcxs", "tkxs", "扣除地类系数")
NET_FIELDS, GROSS_FIELDS = ("tbdlmj", "图斑地类面积"), ("tbmj", "图斑面积")
DEDUCTION_FIELDS = ("xzdwmj", "lxdwmj", "线状地物面积", "零星地物面积")
GRADE_FIELDS = ("gddb", "耕地等别")
PLANTING_FIELDS = ("zzsxmc", "zzsxdm", "种植属性名称", "种植属性代码")
RECOVERABLE = ("即可恢复", "工程恢复", "jkhf", "gchf")
UNITS = ("", *"一二三四五六七八九")
NUMERALS = {
    ten + unit: str(10 * bool(ten) + n) for ten in ("", "十") for n, unit in enumerate(UNITS)
}


@dataclass(frozen=True)
class ByParcel:
    """A value per parcel, read by windows of the grid."""

    index: NDArray[np.int32]
    values: NDArray[Any]
    """With a last one for the cells in no parcel."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.index.shape

    def __getitem__(self, window: Window) -> NDArray[Any]:
        return self.values[self.index[window]]


@dataclass(frozen=True)
class Parcels:
    vector: Vector
    grid: Grid

    @cached_property
    def _index(self) -> NDArray[np.int32]:
        shapes = self.vector.shapes_on(self.grid)
        return burn_values(shapes, np.arange(len(shapes), dtype=np.int32), self.grid, -1)

    def _cells(self, values: pd.Series, elsewhere: float) -> ByParcel:
        return ByParcel(self._index, np.append(values.to_numpy(), elsewhere))

    def _parsed(self, field: str) -> tuple[pd.Series, pd.Series]:
        """The texts, and their numbers or NaN. A grade may be written as 8等 or 八等."""
        texts = self.vector.labels(field).map(fold, "ignore").fillna("")
        texts = texts.mask(texts.isin(BLANKS), "")
        plain = texts.map(lambda own: own.rstrip("等级地 ")).map(
            lambda own: own and NUMERALS.get(own, own)
        )
        return texts, pd.to_numeric(plain, "coerce").astype(float)

    def _numbers(self, field: str) -> pd.Series:
        texts, numbers = self._parsed(field)
        if (faulty := numbers.isna() & (texts != "")).any():
            raise InputError(f"{field} holds {listing(texts[faulty].unique(), 3)}, and no number")
        return numbers

    @property
    def _is_second_survey(self) -> bool:
        if self.vector.field_among(DEDUCTION_FIELDS):
            return True
        field = self.vector.field_among(CLASS_FIELDS)
        return (
            bool(field) and survey_of(list(self.vector.labels(field).dropna().unique())) == SECOND
        )

    def _deducted(self, net: str, gross: str) -> pd.Series:
        """The share by which the net area falls short of the gross; NaN where one is missing."""
        left, whole = self._numbers(net), self._numbers(gross)
        shares = (1 - left.where(left > 0) / whole.where(whole > 0)).round(4)
        return shares.mask(shares.between(-0.01, 0), 0)  # the two were rounded apart

    def net_shares(self) -> ByParcel | None:
        """Of each parcel's area, what is left without its field ridges."""
        net, gross, coefficient = map(
            self.vector.field_among, (NET_FIELDS, GROSS_FIELDS, RIDGE_FIELDS)
        )
        # The second survey's net area also leaves out linear and scattered features.
        if net and gross and (not coefficient or self._is_second_survey):
            field, ridges = f"1 - {net} / {gross}", self._deducted(net, gross)
            if coefficient and ridges.isna().any():
                field += f", or else {coefficient},"
                ridges = ridges.fillna(self._numbers(coefficient))
        elif coefficient:
            field, ridges = coefficient, self._numbers(coefficient)
        else:
            return None
        ridges = ridges.fillna(0)
        if not ridges.between(0, 1, "left").all():
            raise InputError(
                f"{field} runs from {ridges.min():g} to {ridges.max():g}, and the share of field "
                "ridges lies between 0 and 1. Mend it, or set net_areas = false under [balance]"
            )
        return self._cells(1 - ridges, 1) if ridges.any() else None

    def grades(self, field: str) -> ByParcel:
        """NaN where a parcel has none, which the survey writes as 0."""
        grades = self._numbers(field)
        return self._cells(grades.where(grades != 0), np.nan)

    def surveyed_grades(self, worst: int, notes: Notes) -> ByParcel | None:
        """The project does not ask for this field, so what is no grade in it stops nothing."""
        if not (field := self.vector.field_among(GRADE_FIELDS)):
            return None
        texts, grades = self._parsed(field)
        sound = grades.between(1, worst)
        if others := listing(texts[~sound & (grades != 0) & (texts != "")].unique(), 5):
            name = self.vector.name
            notes.add(
                f"{name}: parcels whose {field} is {others} count as having no grade.",
                f"{name}：{field} 为 {others} 的图斑按无等别处理。",
            )
        return self._cells(grades.where(sound), np.nan)

    def recoverable(self) -> NDArray[np.bool_] | None:
        fields = [own for own in self.vector.fields if fold(own) in PLANTING_FIELDS]
        marks = [self.vector.labels(own).map(fold).isin(RECOVERABLE) for own in fields]
        if not np.any(marks):
            return None
        return self._cells(pd.concat(marks, axis=1).any(axis=1), False)[:, :]


def parcels_by_year(settings: LandSettings, land: Land, store: LayerStore) -> dict[int, Parcels]:
    opened = {year: store.get(layer) for year, layer in sorted(settings.maps.items())}
    return {
        year: Parcels(own, land.grid) for year, own in opened.items() if isinstance(own, Vector)
    }
