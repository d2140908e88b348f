"""Synthetic samples in Gauss-Krüger metres: zone numbers, two zones, and surveyors' axes."""

import numpy as np
import pyproj
import pytest
from affine import Affine
from made import raster, refusal, soil_project, soil_samples
from numpy.testing import assert_allclose

import gengdi

SAMPLES, HEIGHTS = soil_samples(20)


def projected(x, y, source, target):
    return pyproj.Transformer.from_crs(source, target, always_xy=True).transform(x, y)


def across(border, codes):
    """Samples on both sides of a meridian, and all their places in the western zone."""
    lon, lat = border + (SAMPLES.x - 503_000) / 15_000, 31 + (SAMPLES.y - 3_400_000) / 15_000
    west, east = (np.array(projected(lon, lat, 4490, code)) for code in codes)
    x, y = np.where(lon < border, west, east)
    return SAMPLES.assign(x=x, y=y), west


def places(keys):
    located = gengdi.check(keys).soil.first.training.locations
    return np.array([located.x, located.y])


@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize("surveyed", [True, False])
@pytest.mark.parametrize(("border", "codes"), [(115.5, (4526, 4527)), (114, (4497, 4498))])
def test_two_zones_become_one(border, codes, surveyed, stated):
    table, expected = across(border, codes)
    table = table.rename(columns={"x": "Y", "y": "X"}) if surveyed else table
    located = places(soil_project(table, crs=f"EPSG:{codes[0]}" if stated else None))
    if located[0, 0] // 1e6 != expected[0, 0] // 1e6:
        assert not stated
        expected = projected(*expected, *codes)
    assert_allclose(located, expected, rtol=0, atol=1e-3)


def test_two_zones_take_that_of_a_layer(tmp_path):
    table, expected = across(115.5, (4526, 4527))
    transform = Affine(1000, 0, expected[0].min() - 1000, 0, -1000, expected[1].max() + 1000)
    heights = raster(tmp_path / "dem.tif", HEIGHTS, crs="EPSG:4526", transform=transform)
    located = places(soil_project(table, crs=None, covariates=heights, model="forest"))
    assert_allclose(located, expected, rtol=0, atol=1e-3)


def test_zones_that_the_numbers_do_not_settle_are_a_question():
    table, _ = across(115.5, (4547, 4548))
    assert "seem to be of two Gauss-Krüger zones" in refusal(soil_project(table))
    mistyped = SAMPLES.assign(x=SAMPLES.x + 38e6 + 1e6 * (SAMPLES.index == 3))
    assert "rows 5 begin with the Gauss-Krüger zone 39" in refusal(soil_project(mistyped, crs=None))
    mixed = SAMPLES.assign(x=SAMPLES.x + 38e6 * (SAMPLES.index > 1))
    assert "rows 2, 3 lack the zone number" in refusal(soil_project(mixed, crs=None))


def test_surveyors_axes_without_a_zone_number_or_a_crs():
    surveyed, expected = SAMPLES.rename(columns={"x": "Y", "y": "X"}), SAMPLES[["x", "y"]].T
    assert 'set x = "Y" and y = "X"' in refusal(soil_project(surveyed, crs=None))
    assert_allclose(places(soil_project(surveyed, crs=None, x="Y", y="X")), expected)
    explained = SAMPLES.rename(columns={"x": "Y（东）", "y": "X（北）"})
    assert_allclose(places(soil_project(explained, crs=None)), expected)


def test_web_mercator_is_not_taken_for_zones():
    table = SAMPLES.assign(x=np.linspace(13.8e6, 14.2e6, 20))
    assert_allclose(
        gengdi.check(soil_project(table, crs=None)).soil.first.training.locations.x, table.x
    )
