"""Landscape indices per class, as FRAGSTATS and pylandstats define them, with eight neighbours."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gengdi.change.allocation.patch_kernel import count_patches
from gengdi.geo.cell_metrics import M2_PER_HA
from gengdi.land.maps import ClassMap, Land
from gengdi.runtime.tiles import map_jobs

INDICES = ("np", "pd", "lpi", "lsi")


def _cell_size_m(land: Land) -> tuple[float, float]:
    """As the map states it, like those programs, unless its units are far from true metres."""
    stated, true = (abs(land.grid.affine.a), abs(land.grid.affine.e)), land.metrics.cell_size_m
    return stated if np.allclose(stated, true, rtol=0.01) else true


def landscape_indices(classes: ClassMap, land: Land) -> pd.DataFrame:
    """Patches, patches per 100 ha, the largest patch in % of the map, and the shape index."""
    cells, patches, largest, tops, sides = count_patches(classes, len(land.legend))
    width, height = _cell_size_m(land)
    hectares = cells.sum() * width * height / M2_PER_HA if land.metrics.has_scale else np.nan
    edge, least = tops * width + sides * height, 4 * np.sqrt(cells * width * height)
    if np.isclose(width, height, rtol=0.001):
        least = 2 * np.ceil(2 * np.sqrt(cells)) * width  # of any shape made of squares
    return pd.DataFrame(
        {
            "code": land.legend.codes,
            "class": land.legend.names,
            "cells": cells,
            "np": patches,
            "pd": 100 * patches / hectares,
            "lpi": 100 * largest / cells.sum(),
            "lsi": edge / np.where(cells, least, np.nan),
        }
    )


def landscape_table(maps: Mapping[tuple[str, int], ClassMap], land: Land) -> pd.DataFrame:
    """For maps by their name and year."""
    tables: list[Any] = map_jobs(
        lambda own: landscape_indices(own, land), list(maps.values()), None, 4
    )
    table = pd.concat(tables, keys=list(maps), names=["map", "year"])
    return table.reset_index(["map", "year"]).reset_index(drop=True)
