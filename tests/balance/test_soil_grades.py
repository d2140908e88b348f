"""The soil grades of the lost land and the reserve. All data is synthetic."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from affine import Affine
from made import CRS, TRANSFORM, box, raster, shapes, soil_project, soil_samples
from numpy.testing import assert_allclose

import gengdi
from gengdi.balance import overlays
from gengdi.geo.grid import Grid, parse_crs
from gengdi.geo.overlay import Overlay
from gengdi.geo.zones import Zones
from gengdi.soil.distribution import ErrorDistribution


def everything(tile):
    return np.ones(tile.shape, bool), np.ones(tile.shape)


@pytest.mark.parametrize("at_once", [3, 1000])
def test_grade_areas_by_hand_from_a_finer_map_with_gaps(monkeypatch, at_once):
    monkeypatch.setattr(overlays, "MAX_POINTS_AT_ONCE", at_once)
    grid = Grid((1, 3), TRANSFORM, parse_crs(CRS))
    fine = Grid((2, 4), TRANSFORM @ Affine.scale(0.5), parse_crs(CRS))
    prediction = np.float32([[12, 12, 40, np.nan], [12, 40, np.nan, np.nan]])
    layers = (Overlay(fine, cells, np.nan, grid) for cells in (prediction, prediction * 0 + 10))
    # The errors are uniform, so a prediction of 12 stands for any value from 2 to 22.
    errors = ErrorDistribution.of(np.linspace(-0.98, 0.98, 99))
    keys = pd.DataFrame({"grade": [1, 2, 3]})
    grades = overlays.SoilGrades(*layers, partial(errors.grade_probabilities, (10, 20)), keys)
    areas = overlays.grade_areas(grades, Zones(np.uint16([[0, 0, 1]]), ("a", "b")), everything)
    assert_allclose(areas.area_ha, [0.575, 0.375, 0.3, np.nan, np.nan, np.nan], atol=1e-6)
    assert areas.share[:3].sum() == pytest.approx(5 / 8)


def test_the_balance_and_the_soil_step_give_the_same_grade_areas(tmp_path):
    samples, heights = soil_samples()
    keys = soil_project(samples, covariates=raster(tmp_path / "dem.tif", heights), grades=[18, 22])
    zones = shapes([box(0, 0, 40, 20), box(0, 20, 40, 50)], name=["west", "east"])
    soil = gengdi.compute(keys | {"zones": zones}).soil
    area = soil.plan.area
    areas = overlays.grade_areas(
        overlays.SoilOverlay.of(soil.cover, area.grid).grades, area.zones, everything
    )
    assert_allclose(areas.area_ha, soil.zones.filter(like="grade").to_numpy().ravel(), rtol=1e-4)
