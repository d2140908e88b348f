"""Points that were checked in the field, and whether they are a probability sample."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.core import InputError, Message, Notes, listing
from gengdi.core.arrays import Floats
from gengdi.crops.classes import positions_of
from gengdi.geo.crs.point_checks import Extent, locate
from gengdi.geo.grid import Grid, cells_at
from gengdi.geo.io.labels import is_blank, label_field
from gengdi.geo.io.tables.points import PointTable, read_points
from gengdi.geo.legend import Legend
from gengdi.geo.settings import Layer

REFERENCE_COLUMNS = ("reference", "实地类别", "参考类别")
DESIGN_COLUMNS = ("stratum", "stratum_ha", "stratum_points")
MAX_UNCHECKED = 0.2  # of a stratum; with more, the rest is a convenience sample


@dataclass(frozen=True)
class Reference:
    """One value per point that was checked."""

    name: str
    lines: NDArray[np.int64]
    """The point's row in the file."""
    rows: Floats
    columns: Floats
    true: NDArray[np.intp]
    strata: NDArray[np.intp]
    stratum_ha: Floats | None
    """None if the points are no probability sample."""


def no_interval(name: str, reason: Message) -> Message:
    return Message("crops.areas.no_interval", name=name, reason=reason)


def _truth_column(points: PointTable, field: str | None) -> int:
    if field is None and (column := points.table.find(REFERENCE_COLUMNS)) is not None:
        return column
    axes = points.axes or ()
    others = [header for i, header in enumerate(points.table.headers) if header and i not in axes]
    return points.column(label_field(others, field) or REFERENCE_COLUMNS[0])


def _design(points: PointTable, checked: NDArray[np.bool_], notes: Notes) -> pd.DataFrame | None:
    """The stratum and its area for each row that belongs to the drawn sample."""
    # A shapefile cuts names to ten letters.
    spellings = ([name, name.replace("_", " "), name[:10]] for name in DESIGN_COLUMNS)
    columns = list(map(points.table.find, spellings))
    if columns[0] is None or columns[1] is None:
        notes.add(no_interval(points.name, Message("crops.areas.not_drawn")))
        return None
    table = pd.DataFrame({"stratum": points.labels(columns[0]), "ha": points.numbers(columns[1])})
    table["drawn"] = np.nan if columns[2] is None else points.numbers(columns[2])
    table = table.assign(checked=checked)[(table["stratum"] != "") & (table["ha"] > 0)]
    for stratum, rows in table.groupby("stratum"):
        drawn, done = np.nan_to_num(rows["drawn"].max(), nan=len(rows)), rows["checked"].sum()
        if rows["ha"].max() > 1.001 * rows["ha"].min() or len(rows) > drawn:
            raise InputError("crops.areas.foreign_rows", stratum=stratum)
        if done < max((1 - MAX_UNCHECKED) * drawn, 2):
            reason = Message("crops.areas.unchecked", done=done, drawn=drawn, stratum=stratum)
            notes.add(no_interval(points.name, reason))
            return None
    return table if len(table) else None


def read_reference(layer: Layer, name: str, grid: Grid, legend: Legend, notes: Notes) -> Reference:
    points = read_points(layer, name, (None, None), None, REFERENCE_COLUMNS)
    extent = Extent.of_grid(Message("crops.areas.the_map"), grid)
    points = locate(points, [extent], notes, has_axis_keys=False)
    texts = np.array(points.labels(_truth_column(points, layer.field)))
    used = points.placed & ~np.array([is_blank(text) for text in texts], bool)
    if not used.any():
        raise InputError("crops.areas.no_reference")
    distinct, inverse = np.unique(texts[used], return_inverse=True)
    true = np.zeros(len(texts), np.intp)
    true[used] = np.take(positions_of(legend, distinct.tolist()), inverse)
    strata, stratum_ha = np.zeros(used.sum(), np.intp), None
    if (design := _design(points, used, notes)) is not None:
        design = design[design["checked"]]
        used = np.isin(np.arange(len(used)), design.index)
        strata, stratum_ha = pd.factorize(design["stratum"])[0], design["ha"].to_numpy()
    if left_out := listing(points.rows[~used]):
        notes.add("crops.areas.rows_left_out", name=name, rows=left_out)
    rows, columns = cells_at(grid, points.x[used], points.y[used], points.crs)
    return Reference(name, points.rows[used], rows, columns, true[used], strata, stratum_ha)
