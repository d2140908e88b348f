import numpy as np
import pytest
from affine import Affine
from made import CRS, TRANSFORM, county, raster

import gengdi
from gengdi.reserve.data.indicators import UnitTile
from gengdi.runtime.tiles import Tile

MAPS, DRIVER = county((120, 150))
FINE = TRANSFORM @ Affine.scale(0.3)


def keys(folder, maps=MAPS, transform=FINE, crs=CRS, drivers=(), **reserve):
    layers = {
        y: raster(folder / f"{y}.tif", m, transform=transform, crs=crs) for y, m in maps.items()
    }
    return {"land": {"maps": layers, "cropland": 1, "drivers": list(drivers)}, "reserve": reserve}


def test_indicators_and_inflow_by_hand(tmp_path):
    start = np.uint8([[1, 2, 2, 2], [1, 2, 3, 3]])
    end = np.uint8([[1, 1, 2, 2], [2, 1, 3, 3]])
    height = raster(tmp_path / "h.tif", np.float32([[1, 3, 5, np.nan], [1, 3, 5, 5]]))
    soil = {
        "path": raster(tmp_path / "s.tif", np.uint8([[7, 8, 9, 9], [8, 8, 7, 7]])),
        "categorical": True,
    }
    inputs = gengdi.check(
        keys(tmp_path, {2000: start, 2005: end}, TRANSFORM, CRS, [height, soil], square_m=200)
    )
    tile = UnitTile(inputs.reserve.dataset, Tile(0, 0, 1, 2))
    assert tile.inflow_ha((2000, 2005)) == pytest.approx([2, 0])
    first, second = tile.indicators(2000), tile.indicators(2005)
    assert first.open_ha == pytest.approx([2, 4])
    assert first.of_drivers.tolist() == [[2, 5], [1, 0], [8, 7]]
    assert first.edge == pytest.approx([2 * (2 / 9) / 4, 0])
    assert first.of_map[4:7].tolist() == [[0.5, 0], [0.5, 0.5], [0, 0.5]]
    assert first.of_map[9:12].tolist() == [[0.25] * 2, [0.5] * 2, [0.25] * 2]
    assert (first.lately_lost.tolist(), second.lately_lost.tolist()) == ([0, 0], [0.25, 0])
