import numpy as np
import pandas as pd
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from made import NORTH, TRANSFORM, WEST, box, county, raster, refusal, shapes

import gengdi
from gengdi.geo.overlap import polygon_pieces, segment_pieces

MAPS, DRIVER = county((12, 16))
CELLS = shapely.box(
    *(np.indices((4, 5))[::-1].reshape(2, -1)), *(np.indices((4, 5))[::-1].reshape(2, -1) + 1)
)
POINTS = st.tuples(*[st.integers(-8, 28).map(lambda quarters: quarters / 4)] * 2)


@given(st.lists(POINTS, min_size=3, max_size=8))
def test_polygons_are_cut_as_shapely_cuts_them(corners):
    valid = shapely.make_valid(
        shapely.Polygon([*corners, corners[0]]), method="structure", keep_collapsed=False
    )
    whole = shapely.box(-3, -3, 8, 8) - valid if len(corners) % 2 else valid
    if not whole.is_empty:
        _, points, offsets = shapely.to_ragged_array(
            shapely.orient_polygons(shapely.get_parts(whole))
        )
        pieces = polygon_pieces(points, *offsets, (4, 5))
        assert np.allclose(np.bincount(pieces.cell, pieces.amount, 20), shapely.area(CELLS & whole))


@given(POINTS, POINTS)
def test_lines_are_cut_as_shapely_cuts_them(start, end):
    start, end = np.array([start]) + 0.01, np.array([end]) + 0.02
    line, pieces = shapely.LineString([*start, *end]), segment_pieces(start, end, (4, 5))
    lengths = np.bincount(pieces.cell, pieces.amount * line.length, 20)
    assert np.allclose(lengths, shapely.length(CELLS & line))


def keys(folder, maps=MAPS, **reserve):
    layers = {year: raster(folder / f"{year}.tif", values) for year, values in maps.items()}
    return {"land": {"maps": layers, "cropland": 1}, "reserve": {"model": "logistic"} | reserve}


def summary(folder, layer):
    """On squares of 200 m."""
    (indicator,) = gengdi.check(
        keys(folder, square_m=200, indicators=layer)
    ).reserve.dataset.declared
    return indicator


def at(row, column):
    return TRANSFORM @ (column, row)


def test_a_raster_whose_cells_straddle_the_units_by_hand(tmp_path):
    """Pixels of 150 m: the first unit holds 1, 1/3, 1/3 and 1/9 of four."""
    values = np.float32([[9, 18, 18], [18, 36, -9999]])
    path = raster(tmp_path / "r.tif", values, transform=Affine(150, 0, WEST, 0, -150, NORTH))

    def first(**layer):
        return summary(tmp_path, {"path": path} | layer).values[0, :4]

    assert first(by="sum")[0] == pytest.approx(9 + 6 + 6 + 4)
    assert first()[0] == pytest.approx(25 / (16 / 9))
    assert first(by="Mode")[:3].tolist() == [9, 18, 18]
    assert first(value=[18, 36])[0] == pytest.approx(7 / 16)
    assert first(value=9, by="distance") == pytest.approx([0, 200, 400, 600], rel=1e-5)
    assert np.isnan(first()[3])


def test_a_raster_keeps_its_total_on_geohash_cells(tmp_path):
    people = np.pad(np.random.default_rng(0).random((30, 40)), 5)
    path = raster(tmp_path / "p.tif", people, transform=TRANSFORM @ Affine.scale(0.3))
    (indicator,) = gengdi.check(
        keys(tmp_path, indicators={"path": path, "by": "sum"})
    ).reserve.dataset.declared
    assert np.nansum(indicator.values) == pytest.approx(people.sum())


def test_vectors_by_hand(tmp_path):
    parcels = shapes(
        [box(0, 0, 2, 0.5), box(0, 0.5, 1, 3)], kind=["pond", "果园"], price=["10", "50"]
    )

    def first(layer, **more):
        return summary(tmp_path, {"path": layer} | more).values[0, :3]

    assert first(parcels) == pytest.approx([2.5 / 4, 1 / 4, 0])
    assert first(pd.concat([parcels, parcels], ignore_index=True))[0] == pytest.approx(2.5 / 4)
    assert first(parcels.to_crs(4490), field="KIND", value="Pond") == pytest.approx(
        [1 / 4, 0, 0], abs=1e-4
    )
    assert first(parcels, by="sum") == pytest.approx([2.5, 1, 0], rel=1e-5)
    assert first(parcels, by="sum", field="price") == pytest.approx([10 + 30, 20, 0])
    assert first(parcels, field="price") == pytest.approx([85 / 2.5, 50, np.nan], nan_ok=True)
    kinds = summary(tmp_path, {"path": parcels, "field": "kind"})
    assert kinds.categorical and kinds.labels[int(kinds.values[0, 0])] == "果园"
    canal = shapes([shapely.LineString([at(0.5, 1), at(0.5, 4.5)])])
    assert first(canal, by="sum") == pytest.approx([100, 200, 50], rel=1e-5)
    assert first(canal) == pytest.approx([50, 50, 50 * 2**0.5], rel=1e-5)
    wells = shapes(
        [shapely.MultiPoint([at(1, 1), at(1, 3)]), shapely.Point(at(0.1, 0.1))], flow=[8, 1]
    )
    assert first(wells, by="sum").tolist() == [2, 1, 0]
    assert first(wells, by="sum", field="flow").tolist() == [5, 4, 0]
    assert first(shapes([box(0, 0, 2, 2)]), by="distance") == pytest.approx([0, 100, 300], rel=1e-5)


def test_indicators_that_cannot_work_are_refused(tmp_path):
    def cause_of(**layer):
        return refusal(keys(tmp_path, indicators=layer))

    path = raster(tmp_path / "r.tif", DRIVER)
    assert "needs the `value`" in cause_of(path=path, by="share")
    assert "no cell of value 7" in cause_of(path=path, value=7)
    assert "is one of the land maps" in cause_of(path=tmp_path / "2010.tif", value=1)
    assert "which is no number" in cause_of(
        path=shapes([box(0, 0, 2, 2)], a=["x"]), field="a", by="mean"
    )
    assert "polygons are needed" in cause_of(path=shapes([shapely.Point(at(1, 1))]), by="share")
    assert "Check its extent" in cause_of(path=shapes([box(900, 0, 902, 2)]))


def test_a_rasters_marks_beyond_the_map_and_nested_shapes_count(tmp_path):
    river = np.zeros((12, 30), np.uint8)
    river[:, 0] = 1
    path = raster(tmp_path / "r.tif", river, transform=TRANSFORM @ Affine.translation(-4, 0))
    distances = summary(tmp_path, {"path": path, "value": 1, "by": "distance"}).values
    assert distances[0, :2] == pytest.approx([400, 600], rel=1e-5)
    nested = shapely.GeometryCollection(
        [shapely.GeometryCollection([shapely.MultiPolygon([box(0, 0, 2, 1)])])]
    )
    assert summary(tmp_path, {"path": shapes([nested]), "by": "sum"}).values[0, 0] == pytest.approx(
        2, rel=1e-5
    )
