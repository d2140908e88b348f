import numpy as np
import pytest
import shapely
from made import TRANSFORM, county, project, raster, refusal, shapes, whole

import gengdi


def road(column):
    return shapely.LineString([TRANSFORM @ (column + 0.5, row) for row in (0, 40)])


@pytest.fixture
def roads(tmp_path):
    lines = shapes(map(road, (0, 20, 49)), fclass=["primary", "footway", "Trunk"])
    lines.to_file(tmp_path / "roads.shp")
    return {"path": tmp_path / "roads.shp", "field": "fclass"}


def metres_from(*columns):
    steps = abs(np.arange(50)[:, None] - columns).min(1)
    return pytest.approx(np.broadcast_to(100.0 * steps, (40, 50)), abs=0.1)


def test_each_choice_of_rows_is_a_driver(tmp_path, roads):
    values = ["footway", ["primary", "trunk"], ["TRUNK", "primary"]]
    drivers = [roads | {"value": value} for value in values]
    paths, main = gengdi.check(project(tmp_path, drivers=drivers)).land.drivers
    assert (paths.name, main.name) == (
        "roads (fclass = footway)",
        "roads (fclass = primary, trunk)",
    )
    assert whole(paths.values) == metres_from(20)
    assert whole(main.values) == metres_from(0, 49)


def test_a_planned_driver_adds_its_rows(tmp_path, roads):
    keys = project(tmp_path, drivers=[roads | {"value": "primary", "name": "roads"}])
    keys["change"]["planned"] = roads | {"value": "trunk", "name": "roads", "year": 2015}
    (driver,) = gengdi.check(keys).scenarios[0].rules.plan.drivers
    assert whole(driver.in_year(2015).values) == metres_from(0, 49)


def test_a_value_that_picks_nothing_is_refused(tmp_path, roads):
    message = refusal(project(tmp_path, drivers=[roads | {"value": "motorway"}]))
    assert "its values are primary, footway, Trunk" in message
    cells = {"path": raster(tmp_path / "a.tif", county()[0][2000]), "value": 3}
    assert "needs their `field`" in refusal(project(tmp_path, drivers=[cells]))
