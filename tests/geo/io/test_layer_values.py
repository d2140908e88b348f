"""Values in fields and codes that could be misread without a sign."""

import numpy as np
import pytest
import shapely
from made import (
    TRANSFORM,
    box,
    codes,
    county,
    project,
    raster,
    refusal,
    shapes,
    whole,
)
from numpy.testing import assert_allclose, assert_array_equal

import gengdi
from gengdi.cli import main

VALUES = np.arange(1.0, 2001).reshape(40, 50)
THIRDS = [box(0, 0, 40, 10), box(0, 10, 40, 20), box(0, 20, 40, 50)]


@pytest.mark.parametrize("column", [["1.5", " ", "4"], ["1.5", "NA", "4"], [1.5, -9999, 4]])
def test_a_blank_in_a_field_of_numbers_is_no_value(tmp_path, column):
    driver = {"path": shapes(THIRDS, ph=column), "field": "ph"}
    keys = project(tmp_path, drivers=driver, cropland=1)
    inputs = gengdi.check(keys | {"reserve": {"square_m": 100, "indicators": driver}})
    for values in (inputs.land.drivers[0].values, inputs.reserve.dataset.declared[0].values):
        assert_allclose(whole(values)[5, [5, 15, 25]], [1.5, np.nan, 4])


def test_a_word_among_numbers_does_not_make_them_categories(tmp_path):
    driver = {"path": shapes(THIRDS, ph=["1.5", "<0.5", "4"]), "field": "ph"}
    assert "ph holds <0.5, which is no number" in refusal(project(tmp_path, drivers=driver))
    land = gengdi.check(project(tmp_path, drivers=driver | {"categorical": True})).land
    assert land.drivers[0].labels == ("1.5", "4", "<0.5")


def test_a_distance_is_to_every_part_of_a_collection(tmp_path):
    canal = shapely.LineString([TRANSFORM @ (40.5, 0), TRANSFORM @ (40.5, 40)])
    water = shapes([shapely.GeometryCollection([THIRDS[0], canal])])
    land = gengdi.check(project(tmp_path, drivers=water)).land
    assert_allclose(whole(land.drivers[0].values)[5, [5, 40, 43]], [0, 0, 300], atol=0.1)


def test_codes_in_full_width_digits(tmp_path):
    maps = county()[0]
    last = raster(tmp_path / "last.tif", maps[2010] + 10)
    layers = maps | {2010: {"path": last, "reclass": {"11": 1, "１２": "２", "13": 3}}}
    land = gengdi.check(project(tmp_path, layers, crs="ＥＰＳＧ：４５４７")).land
    assert_array_equal(codes(land, 2010), maps[2010])


def test_a_hundred_classes_are_the_limit(tmp_path):
    first = np.uint8(VALUES % 101 + 1)
    assert "101 classes, and the limit is 100" in refusal(
        project(tmp_path, {2000: first, 2005: np.maximum(first, 3)})
    )


def test_a_full_width_mark_in_a_flag_is_named(capsys):
    assert main(["change", "lu2000.tif", "--years", "2020", "--zones", '{path＝"a.shp"}']) == 2
    assert "type = in place of ＝" in capsys.readouterr().err
