"""What the other steps' maps show on some of the land: its crops and its soil."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.balance.ledger import share
from gengdi.core.arrays import Floats, Mask
from gengdi.geo.overlay import Overlay
from gengdi.geo.zones import NO_ZONE, Zones
from gengdi.runtime.tiles import Tile, map_tiles

MAX_POINTS_AT_ONCE = 2**18

Chosen = Callable[[Tile], tuple[Mask, Floats]]
"""Some cells of a tile, and the hectares of all its cells."""


@dataclass(frozen=True)
class Classes:
    overlay: Overlay
    keys: pd.DataFrame
    """The columns that name a class, indexed by its value on the map."""


@dataclass(frozen=True)
class SoilGrades:
    prediction: Overlay
    std: Overlay
    probabilities: Callable[[NDArray[Any], NDArray[Any]], Floats]
    """From predictions and their standard errors; one row per grade."""
    keys: pd.DataFrame
    """The columns that name a grade, in the order of those rows."""


@dataclass(frozen=True)
class Soil:
    title: str
    values: Overlay
    grades: SoilGrades | None


def _sum_points(
    overlays: Sequence[Overlay], zones: Zones, chosen: Chosen, add: Callable[..., Any]
) -> Floats:
    """`add` takes each point's zone, its value in each overlay, and its hectares."""

    def count(tile: Tile) -> Floats:
        (cells, hectares), index = chosen(tile), zones.index[tile.window]
        at = np.nonzero(cells & (index != NO_ZONE))
        values = [overlay.at(at[0] + tile.top, at[1] + tile.left) for overlay in overlays]
        points = len(values[0])
        zone = np.tile(index[at].astype(np.intp), points)
        return add(zone, *map(np.ravel, values), np.tile(hectares[at] / points, points))

    return np.sum(map_tiles(count, zones.index.shape), axis=0, dtype=float)


def _area_table(
    known_ha: Floats, whole_ha: Floats, keys: pd.DataFrame, zones: Zones
) -> pd.DataFrame:
    """`known_ha` has a row per zone, and a column per row of `keys`."""
    whole_ha = whole_ha[:, None]
    known_ha = np.where(~known_ha.any(axis=1, keepdims=True) & (whole_ha > 0), np.nan, known_ha)
    rows = pd.DataFrame({"zone": zones.names}).merge(keys, how="cross")
    return rows.assign(area_ha=known_ha.ravel(), share=share(known_ha, whole_ha).ravel())


def class_areas(classes: Classes, zones: Zones, chosen: Chosen) -> pd.DataFrame:
    """One row per zone and class. Blank where the map shows none of a zone's chosen land."""
    width = int(classes.keys.index.max()) + 2  # the last is for the land that it does not show

    def add(zone: NDArray[np.intp], values: NDArray[Any], size: Floats) -> Any:
        known = np.isin(values, classes.keys.index)
        pairs = zone * width + np.where(known, values, width - 1)
        return np.bincount(pairs, size, len(zones.names) * width).reshape(-1, width)

    areas = _sum_points([classes.overlay], zones, chosen, add)
    return _area_table(areas[:, classes.keys.index], areas.sum(axis=1), classes.keys, zones)


def grade_areas(grades: SoilGrades, zones: Zones, chosen: Chosen) -> pd.DataFrame:
    """As `class_areas`, but each point's hectares are split by its probability of each grade."""

    def add(zone: NDArray[np.intp], prediction: Floats, std: Floats, size: Floats) -> Floats:
        sums = np.zeros((len(zones.names), len(grades.keys) + 1))
        for first in range(0, len(zone), MAX_POINTS_AT_ONCE):
            part = slice(first, first + MAX_POINTS_AT_ONCE)
            shares = np.nan_to_num(grades.probabilities(prediction[part], std[part]))
            for column, weights in enumerate([*(shares * size[part]), size[part]]):
                sums[:, column] += np.bincount(zone[part], weights, len(zones.names))
        return sums

    areas = _sum_points([grades.prediction, grades.std], zones, chosen, add)
    return _area_table(areas[:, :-1], areas[:, -1], grades.keys, zones)


def covered_shares(areas: pd.DataFrame, names: Sequence[str]) -> Floats:
    """Per zone, from `class_areas`. NaN where no land was chosen."""
    known, shares = (
        areas[column].to_numpy().reshape(len(names), -1).sum(axis=1)
        for column in ("area_ha", "share")
    )
    return np.where(np.isnan(known), 0, shares)


def means(overlay: Overlay, zones: Zones, chosen: Chosen) -> tuple[Floats, Floats]:
    """Per zone, the mean where the map has a value, and the share of the land that this is."""

    def add(zone: NDArray[np.intp], values: NDArray[Any], size: Floats) -> Any:
        weights = np.nan_to_num(values) * size, ~np.isnan(values) * size, size
        return np.array([np.bincount(zone, own, len(zones.names)) for own in weights])

    total, known, whole = _sum_points([overlay], zones, chosen, add)
    return share(total, known), share(known, whole)
