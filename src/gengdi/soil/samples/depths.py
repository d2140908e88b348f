"""Samples from several depths: the layer to map, and each site's mean over it."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.core.arrays import Floats
from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.geo.io.tables.points import PointTable
from gengdi.soil.kriging.ordinary import site_ids
from gengdi.soil.kriging.quadtree import Indices
from gengdi.soil.samples.depth_columns import BOTTOM, MAX_DEPTH_CM, TOP, DepthColumn, header_words
from gengdi.soil.settings import Depth, depth_label

MIN_COVER = 0.75  # of the layer's thickness: a plough layer of 15 cm stands for 0-20 cm
READINGS_ZH = {"top": "上界", "bottom": "下界", "middle": "中点"}


def _choice(column: DepthColumn, rows: NDArray[np.bool_]) -> str:
    """The line that chooses the topsoil, or else the commonest layer."""
    limits = np.empty((2, 0)) if column.limits_cm is None else column.limits_cm[:, rows]
    if column.numbers_cm is not None:
        limits = np.outer([0, 1], np.sort(column.numbers_cm[rows & (column.numbers_cm > 0)])[:1])
    layers = pd.DataFrame(limits[:, np.isfinite(limits[1])].T).value_counts(sort=False)
    if layers.empty:
        return 'depth = "{0}" (--depth "{0}")'.format(
            *column.layers(rows),
        )
    top = min(layers.index, key=lambda limits: (abs(limits[0]), -layers[limits]))
    return "depth = [{0:g}, {1:g}] (--depth {0:g} {1:g})".format(*top)


def check_one_layer(
    found: list[DepthColumn],
    points: PointTable,
    used: NDArray[np.bool_],
    covariates: set[int | None],
    notes: Notes,
) -> None:
    """Without a `depth`, layers would be mixed in one map, unless the model knows their depths."""
    sites = site_ids(points.x, points.y)
    layered = [column for column in found if column.is_layered(sites, used)]
    if any(covariates.intersection(column.columns) for column in layered):
        return
    for column in (layered or found)[:1]:
        layers = listing(column.layers(used), 8)
        if layered:
            raise InputError(
                f"has samples of several depths in {column.header}: {layers}. "
                f"Choose the layer to map, as with {_choice(column, used)}. "
                'If these are not sampling depths, set depth_columns = "none"'
            )
        if column.limits_cm is not None and len(column.layers(used)) > 1:
            notes.add(
                f"{points.name}: the depths in {column.header} differ between sites ({layers} cm). "
                "They overlap, and are mapped as one layer; `depth` chooses among them.",
                f"{points.name}：各样点的 {column.header} 不同但相互重叠，按同一土层制图；"
                "可用 depth 选择土层。",
            )


def with_profiles_placed(points: PointTable, column: DepthColumn) -> PointTable:
    """A profile's coordinates often stand in its first row only, or in cells merged downwards."""
    if column.limits_cm is None:
        deeper = (column.labels != "") & ~np.isin(column.labels, column.labels[points.placed])
    else:
        deeper = np.r_[False, column.limits_cm[0, 1:] >= column.limits_cm[1, :-1]]
    rows = np.arange(len(deeper))
    first = np.maximum.accumulate(np.where(deeper & ~points.placed, 0, rows))
    return replace(points, x=points.x[first], y=points.y[first])


def _limits_of_numbers(
    column: DepthColumn, points: PointTable, layer: tuple[float, float], notes: Notes
) -> Floats:
    """One number is a layer's top, bottom or middle: whichever fits the profiles and the layer."""
    assert column.numbers_cm is not None
    words = header_words(column.header)
    rows = pd.DataFrame({"site": site_ids(points.x, points.y), "depth": column.numbers_cm})
    layers = rows[points.placed].dropna().drop_duplicates().sort_values("depth")
    if layers["site"].is_unique and not BOTTOM.search(words):
        # Without profiles, a number is only where the sample was taken.
        depths = column.numbers_cm
        inside = ((depths > layer[0]) | (layer[0] == 0)) & (depths <= layer[1])
        return np.where(inside, np.c_[list(layer)], layer[1] + np.array([depths, depths + 1]))
    # Where most places have the same depths, the others lack a layer, and have no thicker one.
    if layers.groupby("site").size().median() == layers["depth"].nunique():
        rows, layers = rows.assign(site=0), layers.assign(site=0).drop_duplicates()
    depth, site = layers["depth"], layers["site"]
    step = depth.groupby(site).diff()
    # Each middle lies halfway from the bottom of the layer above to its own.
    signs = (-1.0) ** depth.groupby(site).cumcount()
    ends = 2 * signs * (signs * depth).groupby(site).cumsum()
    readings = {
        "top": (depth, depth.groupby(site).shift(-1).fillna(depth + step.fillna(step.median()))),
        "bottom": (depth - step.fillna(depth), depth),
        "middle": (2 * depth - ends, ends),
    }
    if TOP.search(words) or depth.min() == 0:
        fitting = ["top"]
    elif BOTTOM.search(words) or (ends <= depth).any():
        fitting = ["bottom"]
    else:
        fitting = [name for name in ("bottom", "middle") if (readings[name][1] == layer[1]).any()]
    if len(fitting) != 1:
        labels = column.layers(points.placed)
        raise InputError(
            f"{column.header} holds {listing(labels, 8)}, which may be the layers' bottoms or "
            f'their middles. Write them as ranges, or choose one, as with depth = "{labels[0]}"'
        )
    notes.add(
        f"{points.name}: {column.header} is read as the {fitting[0]} of each layer.",
        f"{points.name}：{column.header} 按各层的{READINGS_ZH[fitting[0]]}处理。",
    )
    top, bottom = readings[fitting[0]]
    limits = rows.merge(layers.assign(top=top, bottom=bottom), "left")
    return limits[["top", "bottom"]].to_numpy().T


@dataclass(frozen=True)
class ChosenLayer:
    """Which part of each row lies in the layer to map."""

    header: str
    limits_cm: Floats
    """Each row's top and bottom; NaN if it has none."""
    layer_cm: tuple[float, float] | None
    """None for a layer that is chosen by its name, whose rows count whole."""
    inside: NDArray[np.bool_]

    @classmethod
    def of(
        cls, depth: Depth, found: list[DepthColumn], points: PointTable, notes: Notes
    ) -> "ChosenLayer":
        if not found:
            raise InputError(
                "has no column of sampling depths for `depth`. Name it, or those of the top and "
                f"the bottom, with `depth_columns`; its columns are {points.headers}"
            )
        first, label = found[0], depth_label(depth)
        if isinstance(depth, str):
            layer = cls._by_name(depth, found)
        else:
            layer = cls._by_limits(depth, first, points, notes)
        if layer is None or not layer.inside.any():
            raise InputError(
                f"has no layer {label} in {first.header}, which holds "
                f"{listing(first.layers(points.placed), 8) or 'nothing'}. "
                f"Choose among these, as with {_choice(first, points.placed)}"
            )
        notes.add(
            f"{points.name}: the layer {label} is mapped, by {layer.header}. "
            "Each site's rows in it are averaged by thickness.",
            f"{points.name}：按 {layer.header} 选取 {label} 土层，各样点在该层内按厚度加权平均。",
        )
        return layer

    @classmethod
    def _by_name(cls, name: str, found: list[DepthColumn]) -> "ChosenLayer | None":
        for column in found:
            if (inside := column.named(name)).any():
                limits = found[0].limits_cm
                if limits is None or not np.isfinite(limits[:, inside]).all():
                    limits = np.tile([[0.0], [1.0]], len(inside))
                limits = np.where(column.labels == "", np.nan, limits)
                return cls(column.header, limits, None, inside)
        return None

    @classmethod
    def _by_limits(
        cls, layer: tuple[float, float], column: DepthColumn, points: PointTable, notes: Notes
    ) -> "ChosenLayer | None":
        limits = column.limits_cm
        if column.numbers_cm is not None:
            limits = _limits_of_numbers(column, points, layer, notes)
        if limits is None:
            return None
        if (unread := points.placed & (column.labels != "") & np.isnan(limits.sum(0))).any():
            raise InputError(
                f"{column.header} gives no top and bottom in rows {listing(points.rows[unread])}, "
                f"which hold {listing(column.layers(unread), 4)}. Write them as text, such as 0-20"
            )
        return cls(column.header, limits, layer, (limits[0] < layer[1]) & (limits[1] > layer[0]))

    def weights_cm(self, sites: Indices, rows: NDArray[np.bool_]) -> Floats:
        """The thickness that each of these rows stands for at its place.

        Where samples overlap, the thinnest count, and replicates share their thickness.
        """
        which, weights = np.flatnonzero(rows & self.inside), np.zeros(len(rows))
        limits = self.limits_cm[:, which]
        thickness = np.minimum(limits[1] - limits[0], MAX_DEPTH_CM)
        tops, bottoms = np.clip(limits, *(self.layer_cm or (-np.inf, np.inf)))
        edges = np.unique([tops, bottoms])
        for upper, lower in pairwise(edges):
            within = np.flatnonzero((tops <= upper) & (lower <= bottoms))
            thinnest = np.full(len(sites), np.inf)
            np.minimum.at(thinnest, sites[which[within]], thickness[within])
            counted = which[within[thickness[within] == thinnest[sites[which[within]]]]]
            weights[counted] += (lower - upper) / np.bincount(sites[counted])[sites[counted]]
        return weights


@dataclass(frozen=True)
class LayerMean:
    """The thickness-weighted mean of each site's rows, which the first of them holds."""

    first_rows: Indices
    weights_cm: Floats
    remarks: dict[str, NDArray[np.bool_]]

    @classmethod
    def of(cls, layer: ChosenLayer, points: PointTable, known: NDArray[np.bool_]) -> "LayerMean":
        sites, rows = site_ids(points.x, points.y) + 1, np.arange(len(known))
        weights = layer.weights_cm(sites, known)
        counted, cover = weights > 0, np.ones(len(rows))
        if layer.layer_cm:
            cover = np.round(np.bincount(sites, weights)[sites] / np.ptp(layer.layer_cm), 6)
        by_site = pd.DataFrame({"row": rows, "top": layer.limits_cm[0]})[counted].groupby(
            sites[counted]
        )
        # Replicates of a single layer stay apart, as they do in a table without depths.
        first_rows, stacked = rows.copy(), by_site["top"].transform("nunique") > 1
        first_rows[counted] = np.where(stacked, by_site["row"].transform("min"), rows[counted])
        no_depth, enough = np.isnan(layer.limits_cm[0]), counted & (cover >= MIN_COVER)
        remarks = {
            "no value": points.placed & ~known & (layer.inside | no_depth),
            "no depth": known & no_depth,
            "other depth": points.placed & ~no_depth & ~counted & (known | ~layer.inside),
            "too little of the layer": counted & ~enough,
            "part of the layer": enough & (cover < 1),
            "in its site's mean": enough & (first_rows != rows),
        }
        return cls(first_rows, weights * enough, remarks)

    def __call__(self, values: Floats) -> Floats:
        weights = self.weights_cm * ~np.isnan(values)
        totals = np.bincount(self.first_rows, weights, len(values))
        shares = weights / np.where(totals > 0, totals, 1)[self.first_rows]
        means = np.bincount(self.first_rows, shares * np.nan_to_num(values), len(values))
        return np.where(totals > 0, means, np.nan)
