"""What the other steps' maps show on some of the land: its crops and its soil."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.balance.ledger import share
from gengdi.geo.arrays import Floats, Mask
from gengdi.geo.overlay import Overlay
from gengdi.geo.tiles import Tile, map_tiles
from gengdi.geo.zones import NO_ZONE, Zones

Chosen = Callable[[Tile], tuple[Mask, Floats]]
"""Some cells of a tile, and the hectares of all its cells."""


@dataclass(frozen=True)
class Classes:
    overlay: Overlay
    keys: pd.DataFrame
    """The columns that name a class, indexed by its value on the map."""


@dataclass(frozen=True)
class Soil:
    title: str
    values: Overlay
    grades: Classes | None


def _sum_points(
    overlay: Overlay,
    zones: Zones,
    chosen: Chosen,
    add: Callable[[NDArray[np.intp], NDArray[Any], Floats], Any],
) -> Floats:
    """`add` takes each point's zone, value and hectares."""

    def count(tile: Tile) -> Floats:
        (cells, hectares), index = chosen(tile), zones.index[tile.window]
        at = np.nonzero(cells & (index != NO_ZONE))
        values = overlay.at(at[0] + tile.top, at[1] + tile.left)
        zone = np.tile(index[at].astype(np.intp), len(values))
        return add(zone, values.ravel(), np.tile(hectares[at] / len(values), len(values)))

    return np.sum(map_tiles(count, zones.index.shape), axis=0, dtype=float)


def class_areas(classes: Classes, zones: Zones, chosen: Chosen) -> pd.DataFrame:
    """One row per zone and class. Blank where the map shows none of a zone's chosen land."""
    width = int(classes.keys.index.max()) + 2  # the last is for the land that it does not show

    def add(zone: NDArray[np.intp], values: NDArray[Any], size: Floats) -> Any:
        known = np.isin(values, classes.keys.index)
        pairs = zone * width + np.where(known, values, width - 1)
        return np.bincount(pairs, size, len(zones.names) * width).reshape(-1, width)

    areas = _sum_points(classes.overlay, zones, chosen, add)
    whole, own = areas.sum(axis=1, keepdims=True), areas[:, classes.keys.index]
    own[(own.sum(axis=1) == 0) & (areas[:, -1] > 0)] = np.nan
    rows = pd.DataFrame({"zone": zones.names}).merge(classes.keys, how="cross")
    return rows.assign(area_ha=own.ravel(), share=share(own, whole).ravel())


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

    total, known, whole = _sum_points(overlay, zones, chosen, add)
    return share(total, known), share(known, whole)
