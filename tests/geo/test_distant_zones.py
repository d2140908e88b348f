"""A synthetic file of the world's zones, of which the map holds two."""

import numpy as np
import pandas as pd
import pytest
import shapely
from made import box, crop_project, notes_text, project, refusal, shapes, soil_project, soil_samples

import gengdi

TOWNS = shapes([box(0, 0, 40, 20), box(0, 20, 40, 50)], name=["西乡", "东乡"])
# The first lies a quarter of the way round the Earth, where Gauss-Krüger has no coordinates.
FAR = [shapely.box(x, 0, x + 1, 1) for x in (24, 100, 102, 104, 106)]
FAR.append(shapely.LineString([(110, 5), (112, 8)]))
WORLD = pd.concat(
    [shapes(FAR, 4490, name=["甲", "乙", "乙", "西乡", None, ""]), TOWNS.to_crs(4490)],
    ignore_index=True,
)


@pytest.fixture
def projected(monkeypatch):
    """The west edges of the shapes that get more vertices."""
    edges, segmentize = [], shapely.segmentize

    def spy(geometries, *args, **keys):
        edges.extend(shapely.bounds(geometries)[:, 0])
        return segmentize(geometries, *args, **keys)

    monkeypatch.setattr(shapely, "segmentize", spy)
    return edges


@pytest.mark.parametrize("same_name", [None, "merge"])
def test_far_zones_are_left_out_unprojected(tmp_path, projected, same_name):
    inputs = gengdi.check(project(tmp_path) | {"zones": {"path": WORLD, "same_name": same_name}})
    assert inputs.zones.names == ("西乡", "东乡")
    assert np.bincount(inputs.zones.index.ravel()).tolist() == [800, 1200]
    assert inputs.zones.shares_in(inputs.land.mapped, inputs.land.grid) == pytest.approx(1, 1e-4)
    assert "outside the map are left out: 5 " in notes_text(inputs)
    assert np.nanmin(projected) > 113


def test_far_zones_in_the_other_steps(tmp_path):
    crops = gengdi.check(crop_project(tmp_path) | {"zones": WORLD}).crops
    assert crops.area.zoning.names == ("西乡", "东乡")
    soil = gengdi.check(soil_project(soil_samples()[0]) | {"zones": WORLD}).soil.first
    assert soil.area.zones.names == ("西乡", "东乡")


def test_far_rows_of_a_boundary(tmp_path, projected):
    assert gengdi.check(project(tmp_path, boundary=WORLD[:-1])).land.mapped.sum() == 800
    assert np.nanmin(projected) > 113


def test_a_zone_keeps_its_rows_beyond_the_edge(tmp_path):
    rows = [box(0, 0, 40, 50), box(0, 50, 40, 100), box(0, 100, 40, 200), box(90, 0, 99, 9)]
    inputs = gengdi.check(project(tmp_path) | {"zones": shapes(rows, name=["西乡"] * 4)})
    assert inputs.zones.shares_in(inputs.land.mapped, inputs.land.grid) == pytest.approx(0.25)


def test_rows_on_the_grid_count_only_if_they_hold_a_mapped_cell(tmp_path):
    rows = [box(0, 0, 40, 20), box(0, 25, 40, 30), box(0, 40, 40, 50)]
    zones = {"zones": shapes(rows, name=["西乡", None, "西乡"])}
    assert gengdi.check(project(tmp_path, boundary=TOWNS[:1]) | zones).zones.names == ("西乡",)
    assert "no name in rows 2" in refusal(project(tmp_path) | zones)
