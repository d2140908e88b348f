"""Synthetic vector layers on the grid, as drivers and as masks."""

import numpy as np
import pytest
import shapely
from made import TRANSFORM, box, project, raster, refusal, shapes, whole

import gengdi

HALVES = [box(0, 0, 40, 20), box(0, 20, 40, 50)]
TOWNS = shapes(HALVES, 乡镇=["水田镇", "东湖乡"])
EXPECTED = np.broadcast_to(np.arange(50) >= 20, (40, 50))


@pytest.mark.parametrize("column", [12.5, -30.5], ids=["inside", "beyond the edge"])
def test_a_vector_driver_is_the_distance_to_it(tmp_path, column):
    road = shapely.LineString([TRANSFORM @ (column, -50), TRANSFORM @ (column, 90)])
    driver = gengdi.check(project(tmp_path, drivers=shapes([road]).to_crs(4490))).land.drivers[0]
    assert np.allclose(whole(driver.values), abs(np.arange(50) + 0.5 - column) * 100, atol=1)


def test_a_field_of_polygons_is_a_driver(tmp_path):
    layer = {"path": shapes(HALVES, soil=["clay", "loam"]), "field": "soil"}
    driver = gengdi.check(project(tmp_path, drivers=layer)).land.drivers[0]
    assert driver.categorical
    assert np.array_equal(whole(driver.values), EXPECTED)


@pytest.mark.parametrize("outside", [False, True])
def test_areas_from_polygons_and_from_raster_values(tmp_path, outside):
    mask = raster(tmp_path / "m.tif", (~EXPECTED).astype(np.uint8), nodata=0)
    for area in ({"path": mask, "value": 0}, {"path": TOWNS, "field": "乡镇", "value": "东湖乡"}):
        land = gengdi.check(project(tmp_path, boundary=area | {"outside": outside})).land
        assert np.array_equal(land.mapped, outside != EXPECTED)
    assert "must name the value" in refusal(project(tmp_path, boundary=mask))
    assert "no cell of value 4" in refusal(project(tmp_path, boundary={"path": mask, "value": 4}))
