"""Synthetic points and labels, as Earth Engine, Excel and a GIS export them."""

import json

import numpy as np
import pandas as pd
import pyproj
import shapely
from affine import Affine
from made import box, crop_project, notes_text, refusal, scene, shapes, soil_project, soil_samples
from numpy.testing import assert_allclose

import gengdi
from gengdi.core import Notes
from gengdi.geo.grid import Grid
from gengdi.geo.io.labels import open_labels
from gengdi.geo.settings import Layer

SAMPLES, HEIGHTS = soil_samples(20)


def projected(x, y, source, target):
    return pyproj.Transformer.from_crs(source, target, always_xy=True).transform(x, y)


def places(keys):
    located = gengdi.check(keys).soil.first.training.locations
    return np.array([located.x, located.y])


def exported(path, geometries, **columns):
    """As Earth Engine exports a collection."""
    geo = [json.dumps({"geodesic": False} | shape.__geo_interface__) for shape in geometries]
    pd.DataFrame({"system:index": range(len(geo)), **columns, ".geo": geo}).to_csv(
        path, index=False
    )
    return path


def test_earth_engines_points(tmp_path):
    points = shapely.points(*projected(SAMPLES.x, SAMPLES.y, 4547, 4326))
    located = places(soil_project(exported(tmp_path / "t.csv", points, om=SAMPLES.om)))
    assert_allclose(located, SAMPLES[["x", "y"]].T, rtol=0, atol=1e-3)
    empty = exported(tmp_path / "t.csv", [shapely.MultiPoint()] * 20, om=SAMPLES.om)
    assert "has no shape in .geo" in refusal(soil_project(empty))


def test_earth_engines_polygons_are_labels(tmp_path):
    fields = shapes([box(0, 0, 8, 8).segmentize(0.5), box(8, 8, 16, 24)]).to_crs(4326)
    path = exported(tmp_path / "t.csv", fields.geometry, crop=["rice", "wheat"])
    assert path.stat().st_size > 2**17
    grid = Grid((96, 128), Affine(100, 0, 500_000, 0, -100, 3_400_000), "EPSG:4547")
    frame = open_labels(Layer(path=path), "t.csv", grid, Notes()).frame
    assert frame["crop"].tolist() == ["rice", "wheat"]
    assert_allclose(frame.to_crs(4547).area, [64e4, 128e4])


def test_a_failed_formula_is_no_crop(tmp_path):
    rows, columns = np.mgrid[4:96:8, 4:128:8].reshape(2, -1)
    crops = np.array(["a", "b", "c", "#REF!"])[np.where(rows == 4, 3, scene()[1][rows, columns])]
    labels = pd.DataFrame(
        {"x": 500_000 + 100 * columns, "y": 3_400_000 - 100 * rows, "crop": crops}
    )
    assert "16 of 192 shapes have no class" in notes_text(
        gengdi.check(crop_project(tmp_path, labels=labels))
    )


def test_each_point_of_a_multipoint_counts():
    pairs = shapely.multipoints(SAMPLES[["x", "y"]].to_numpy().reshape(10, 2, 2))
    inputs = gengdi.check(soil_project(shapes(pairs, om=SAMPLES.om[:10])))
    table = inputs.soil.first.samples.table
    assert_allclose(table[["x", "y"]], SAMPLES[["x", "y"]])
    assert_allclose(table["observed"], SAMPLES.om[:10].repeat(2))
    assert table["row"].tolist() == np.arange(1, 11).repeat(2).tolist()
    assert "multipoints" in notes_text(inputs)
