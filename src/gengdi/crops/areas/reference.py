"""Points that were checked in the field, and whether they are a probability sample."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.crops.legend import positions_of
from gengdi.geo.crs.point_checks import Extent, locate
from gengdi.geo.grid import Grid, cells_at
from gengdi.geo.io.labels import is_blank, label_field
from gengdi.geo.io.tables.points import PointTable, read_points
from gengdi.geo.legend import Legend
from gengdi.geo.settings import Layer

REFERENCE = ("reference", "实地类别", "参考类别")
DESIGN = ("stratum", "stratum_ha", "stratum_points")
MAX_UNCHECKED = 0.2  # of a stratum; beyond it, those reached are a choice of convenience


@dataclass(frozen=True)
class Reference:
    """One value per point that was checked."""

    name: str
    lines: NDArray[np.int64]
    """Its row in the file."""
    rows: NDArray[np.float64]
    columns: NDArray[np.float64]
    true: NDArray[np.intp]
    strata: NDArray[np.intp]
    stratum_ha: NDArray[np.float64] | None
    """None if the points are no probability sample."""


def note_no_interval(name: str, english: str, chinese: str, notes: Notes) -> None:
    notes.add(
        f"{name}: {english}, so the points are scored, and give no adjusted area or interval.",
        f"{name}：{chinese}，因此仅用于计算精度，不给出校正面积和置信区间。",
    )


def _truth_column(points: PointTable, field: str | None) -> int:
    if field is None and (column := points.table.find(REFERENCE)) is not None:
        return column
    axes = points.axes or ()
    others = [own for i, own in enumerate(points.table.headers) if own and i not in axes]
    return points.column(label_field(others, field) or REFERENCE[0])


def _design(points: PointTable, checked: NDArray[np.bool_], notes: Notes) -> pd.DataFrame | None:
    """The stratum and its area for each row that belongs to the drawn sample."""
    # A shapefile cuts names to ten letters.
    found = [points.table.find([name, name.replace("_", " "), name[:10]]) for name in DESIGN]
    if found[0] is None or found[1] is None:
        chinese = "不是由 gengdi crops sample 抽取的概率样本"
        note_no_interval(points.name, "it was not drawn by `gengdi crops sample`", chinese, notes)
        return None
    table = pd.DataFrame({"stratum": points.labels(found[0]), "ha": points.numbers(found[1])})
    table["drawn"] = np.nan if found[2] is None else points.numbers(found[2])
    table = table.assign(checked=checked)[(table["stratum"] != "") & (table["ha"] > 0)]
    for stratum, own in table.groupby("stratum"):
        drawn, done = np.nan_to_num(own["drawn"].max(), nan=len(own)), own["checked"].sum()
        if own["ha"].max() > 1.001 * own["ha"].min() or len(own) > drawn:
            raise InputError(
                f"stratum {stratum} has rows that were added, or are of another sample"
            )
        if done < max((1 - MAX_UNCHECKED) * drawn, 2):
            english = f"only {done} of the {drawn:.0f} points of stratum {stratum} were checked"
            chinese = f"第 {stratum} 层的 {drawn:.0f} 个样点中仅核查了 {done} 个"
            note_no_interval(points.name, english, chinese, notes)
            return None
    return table if len(table) else None


def read_reference(layer: Layer, name: str, grid: Grid, legend: Legend, notes: Notes) -> Reference:
    points = read_points(layer, name, (None, None), None, REFERENCE)
    points = locate(points, [Extent.of_grid("the map", grid)], notes, has_axis_keys=False)
    texts = np.array(points.labels(_truth_column(points, layer.field)))
    used = points.placed & ~np.array([is_blank(text) for text in texts], bool)
    if not used.any():
        raise InputError("has no point with a class in its `reference` column")
    distinct, among = np.unique(texts[used], return_inverse=True)
    true = np.zeros(len(texts), np.intp)
    true[used] = np.take(positions_of(legend, distinct.tolist()), among)
    strata, stratum_ha = np.zeros(used.sum(), np.intp), None
    if (design := _design(points, used, notes)) is not None:
        design = design[design["checked"]]
        used = np.isin(np.arange(len(used)), design.index)
        strata, stratum_ha = pd.factorize(design["stratum"])[0], design["ha"].to_numpy()
    if left := listing(points.rows[~used]):
        notes.add(
            f"{name}: rows that are unchecked, or not of the sample, are left out: {left}.",
            f"{name}：以下各行未核查或不属于样本，未使用：{left}。",
        )
    rows, columns = cells_at(grid, points.x[used], points.y[used], points.crs)
    return Reference(name, points.rows[used], rows, columns, true[used], strata, stratum_ha)
