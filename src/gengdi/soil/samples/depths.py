"""Samples from several depths: the layer to map, and each site's mean over it.

Depths
------
- Ranges such as `0-20`, `0~20cm`, `0.2-0.4`, `>60`, or `10-20` that Excel made a date, are in cm
  unless the cell or the header says m or mm. Fractions of up to 3 are metres.
- Two columns are read alike: 上界 and 下界, upper and lower, top and bottom, hzdept and hzdepb.
- One number per layer is its top if they start at 0. Otherwise it is the bottom or the middle,
  whichever fits the profiles and `depth`; a note says which.
- One number per site is the depth of the sample, which counts if it lies in the layer.
- Names or numbers alone, such as 耕层 or A, are chosen by name: `depth = "耕层"`.

A covariate that is a column is averaged like the target. A site with values for under three
quarters of the layer is left out and listed, and one that covers most of it is listed. A profile's
coordinates may stand in its first row only. In `samples.csv`, a site's mean is in its first row
within the layer.

Without `depth`, sites whose ranges all overlap are one layer, and rows at one place and depth are
replicates. A thickness such as 耕层厚度 is no depth, nor is a target. A depth that is a covariate
lets all rows take part.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from gengdi.core import InputError, Message, Notes, Text, listing
from gengdi.core.arrays import Floats, Indices, Mask
from gengdi.geo.io.tables.points import PointTable
from gengdi.soil.kriging.ordinary import site_ids
from gengdi.soil.samples.depth_columns import BOTTOM, MAX_DEPTH_CM, TOP, DepthColumn, header_words
from gengdi.soil.settings import Depth, depth_label

MIN_COVERAGE = 0.75  # A site must cover this share of the layer, as 15 cm do of 0-20 cm.
NOTHING = Message("soil.samples.nothing")


def _example(column: DepthColumn, rows: Mask) -> str:
    """The setting that would choose the topsoil, or else the commonest layer."""
    bounds = np.empty((2, 0)) if column.bounds_cm is None else column.bounds_cm[:, rows]
    if column.numbers_cm is not None:
        bounds = np.outer([0, 1], np.sort(column.numbers_cm[rows & (column.numbers_cm > 0)])[:1])
    layers = pd.DataFrame(bounds[:, np.isfinite(bounds[1])].T).value_counts(sort=False)
    if layers.empty:
        return 'depth = "{0}" (--depth "{0}")'.format(*column.layers(rows))
    topsoil = min(layers.index, key=lambda bounds: (abs(bounds[0]), -layers[bounds]))
    return "depth = [{0:g}, {1:g}] (--depth {0:g} {1:g})".format(*topsoil)


def check_one_layer(
    candidates: list[DepthColumn], points: PointTable, used: Mask, covariates: set, notes: Notes
) -> None:
    """Without a `depth`, layers would be mixed in one map, unless depth is among `covariates`."""
    sites = site_ids(points.x, points.y)
    layered = [column for column in candidates if column.is_layered(sites, used)]
    if any(covariates.intersection(column.columns) for column in layered):
        return
    for column in (layered or candidates)[:1]:
        values = {"header": column.header, "layers": listing(column.layers(used), 8)}
        if layered:
            raise InputError("soil.samples.mixed_depths", example=_example(column, used), **values)
        if column.bounds_cm is not None and len(column.layers(used)) > 1:
            notes.add("soil.samples.overlapping_depths", table=points.name, **values)


def with_profile_coordinates(points: PointTable, column: DepthColumn) -> PointTable:
    """Fills a profile's coordinates down, as they are often in its first row or in merged cells."""
    if column.bounds_cm is None:
        deeper = (column.labels != "") & ~np.isin(column.labels, column.labels[points.placed])
    else:
        deeper = np.r_[False, column.bounds_cm[0, 1:] >= column.bounds_cm[1, :-1]]
    rows = np.arange(len(deeper))
    first = np.maximum.accumulate(np.where(deeper & ~points.placed, 0, rows))
    return replace(points, x=points.x[first], y=points.y[first])


def _bounds_of_numbers(
    column: DepthColumn, points: PointTable, layer: tuple[float, float], notes: Notes
) -> Floats:
    """One number is a layer's top, bottom or middle: whichever fits the profiles and the layer."""
    assert column.numbers_cm is not None
    words = header_words(str(column.header))
    rows = pd.DataFrame({"site": site_ids(points.x, points.y), "depth": column.numbers_cm})
    layers = rows[points.placed].dropna().drop_duplicates().sort_values("depth")
    if layers["site"].is_unique and not BOTTOM.search(words):
        # Without profiles, a number is the depth at which the sample was taken.
        depths = column.numbers_cm
        inside = ((depths > layer[0]) | (layer[0] == 0)) & (depths <= layer[1])
        return np.where(inside, np.c_[list(layer)], layer[1] + np.array([depths, depths + 1]))
    # If most sites have the same depths, a gap in a profile is a missing layer, not a thicker one.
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
        values = {"header": column.header, "layers": listing(labels, 8), "example": labels[0]}
        raise InputError("soil.samples.ambiguous_depths", **values)
    notes.add(f"soil.samples.read_as_{fitting[0]}", table=points.name, header=column.header)
    top, bottom = readings[fitting[0]]
    bounds = rows.merge(layers.assign(top=top, bottom=bottom), "left")
    return bounds[["top", "bottom"]].to_numpy().T


@dataclass(frozen=True)
class DepthLayer:
    """Which part of each row lies in the layer to map."""

    header: Text
    bounds_cm: Floats
    """Each row's top and bottom; NaN if it has none."""
    layer_cm: tuple[float, float] | None
    """None for a layer that is chosen by its name, whose rows count whole."""
    inside: Mask

    @classmethod
    def of(
        cls, depth: Depth, candidates: list[DepthColumn], points: PointTable, notes: Notes
    ) -> "DepthLayer":
        if not candidates:
            raise InputError("soil.samples.no_depth_column", headers=points.headers)
        first, label = candidates[0], depth_label(depth)
        if isinstance(depth, str):
            layer = cls._by_name(depth, candidates)
        else:
            layer = cls._by_bounds(depth, first, points, notes)
        if layer is None or not layer.inside.any():
            layers = listing(first.layers(points.placed), 8) or NOTHING
            values = {"layer": label, "layers": layers, "example": _example(first, points.placed)}
            raise InputError("soil.samples.no_such_layer", header=first.header, **values)
        notes.add("soil.samples.layer_chosen", table=points.name, layer=label, header=layer.header)
        return layer

    @classmethod
    def _by_name(cls, name: str, candidates: list[DepthColumn]) -> "DepthLayer | None":
        for column in candidates:
            if (inside := column.named(name)).any():
                bounds = candidates[0].bounds_cm
                if bounds is None or not np.isfinite(bounds[:, inside]).all():
                    bounds = np.tile([[0.0], [1.0]], len(inside))
                bounds = np.where(column.labels == "", np.nan, bounds)
                return cls(column.header, bounds, None, inside)
        return None

    @classmethod
    def _by_bounds(
        cls, layer: tuple[float, float], column: DepthColumn, points: PointTable, notes: Notes
    ) -> "DepthLayer | None":
        bounds = column.bounds_cm
        if column.numbers_cm is not None:
            bounds = _bounds_of_numbers(column, points, layer, notes)
        if bounds is None:
            return None
        if (unread := points.placed & (column.labels != "") & np.isnan(bounds.sum(0))).any():
            rows, cells = listing(points.rows[unread]), listing(column.layers(unread), 4)
            raise InputError("soil.samples.bad_depth", header=column.header, rows=rows, cells=cells)
        return cls(column.header, bounds, layer, (bounds[0] < layer[1]) & (bounds[1] > layer[0]))

    def weights_cm(self, sites: Indices, rows: Mask) -> Floats:
        """The thickness that each of these rows represents at its site.

        Where samples overlap, the thinnest count, and replicates share their thickness.
        """
        positions, weights = np.flatnonzero(rows & self.inside), np.zeros(len(rows))
        bounds = self.bounds_cm[:, positions]
        thickness = np.minimum(bounds[1] - bounds[0], MAX_DEPTH_CM)
        tops, bottoms = np.clip(bounds, *(self.layer_cm or (-np.inf, np.inf)))
        edges = np.unique([tops, bottoms])
        for upper, lower in pairwise(edges):
            within = np.flatnonzero((tops <= upper) & (lower <= bottoms))
            thinnest = np.full(len(sites), np.inf)
            np.minimum.at(thinnest, sites[positions[within]], thickness[within])
            counted = positions[within[thickness[within] == thinnest[sites[positions[within]]]]]
            weights[counted] += (lower - upper) / np.bincount(sites[counted])[sites[counted]]
        return weights


@dataclass(frozen=True)
class LayerMean:
    """The thickness-weighted mean of each site's rows, which the first of them holds."""

    first_rows: Indices
    weights_cm: Floats
    remarks: dict[str, Mask]

    @classmethod
    def of(cls, layer: DepthLayer, points: PointTable, known: Mask) -> "LayerMean":
        sites, rows = site_ids(points.x, points.y) + 1, np.arange(len(known))
        weights = layer.weights_cm(sites, known)
        counted, coverage = weights > 0, np.ones(len(rows))
        if layer.layer_cm:
            coverage = np.round(np.bincount(sites, weights)[sites] / np.ptp(layer.layer_cm), 6)
        table = pd.DataFrame({"site": sites, "row": rows, "top": layer.bounds_cm[0]})
        by_site = table[counted].groupby("site")
        # Replicates of a single layer stay apart, as they do in a table without depths.
        first_rows, stacked = rows.copy(), by_site["top"].transform("nunique") > 1
        first_rows[counted] = np.where(stacked, by_site["row"].transform("min"), rows[counted])
        no_depth, enough = np.isnan(layer.bounds_cm[0]), counted & (coverage >= MIN_COVERAGE)
        remarks = {
            "no value": points.placed & ~known & (layer.inside | no_depth),
            "no depth": known & no_depth,
            "other depth": points.placed & ~no_depth & ~counted & (known | ~layer.inside),
            "too little of the layer": counted & ~enough,
            "part of the layer": enough & (coverage < 1),
            "in its site's mean": enough & (first_rows != rows),
        }
        return cls(first_rows, weights * enough, remarks)

    def __call__(self, values: Floats) -> Floats:
        weights = self.weights_cm * ~np.isnan(values)
        totals = np.bincount(self.first_rows, weights, len(values))
        shares = weights / np.where(totals > 0, totals, 1)[self.first_rows]
        means = np.bincount(self.first_rows, shares * np.nan_to_num(values), len(values))
        return np.where(totals > 0, means, np.nan)
