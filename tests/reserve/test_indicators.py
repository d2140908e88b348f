import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from made import CRS, NORTH, TRANSFORM, WEST, box, county, raster, refusal, said, shapes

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
    layers = {year: raster(folder / f"{year}.tif", own) for year, own in maps.items()}
    return {"land": {"maps": layers, "cropland": 1}, "reserve": {"model": "logistic"} | reserve}


def summary(folder, layer):
    """On squares of 200 m."""
    (own,) = gengdi.check(keys(folder, square_m=200, indicators=layer)).reserve.subject.declared
    return own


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
    (own,) = gengdi.check(
        keys(tmp_path, indicators={"path": path, "by": "sum"})
    ).reserve.subject.declared
    assert np.nansum(own.values) == pytest.approx(people.sum())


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
    def why(**layer):
        return refusal(keys(tmp_path, indicators=layer))

    path = raster(tmp_path / "r.tif", DRIVER)
    assert "needs the `value`" in why(path=path, by="share")
    assert "no cell of value 7" in why(path=path, value=7)
    assert "is one of the land maps" in why(path=tmp_path / "2010.tif", value=1)
    assert "which is no number" in why(
        path=shapes([box(0, 0, 2, 2)], a=["x"]), field="a", by="mean"
    )
    assert "polygons are needed" in why(path=shapes([shapely.Point(at(1, 1))]), by="share")
    assert "Check its extent" in why(path=shapes([box(900, 0, 902, 2)]))


def test_the_exported_table_gives_the_same_map_when_read_back(tmp_path):
    maps, driver = county((60, 80))
    soils = shapes([box(0, 0, 60, 30), box(0, 30, 50, 80)], 土壤=["=黏土", "sand"])
    codes = {"path": raster(tmp_path / "kind.tif", np.uint8(driver > 0) * 7), "by": "mode"}
    layers = [codes, raster(tmp_path / "pull.tif", driver * 1e-7), {"path": soils, "field": "土壤"}]
    first = gengdi.run(keys(tmp_path, maps, indicators=layers), tmp_path / "out").reserve
    table = pd.read_csv(tmp_path / "out/reserve/indicators.csv")
    assert list(table) == ["geohash", "lon", "lat", "kind", "pull", "土壤"]
    x, _ = pyproj.Transformer.from_crs(4326, CRS, always_xy=True).transform(
        table["lon"], table["lat"]
    )
    assert set(table["土壤"][x < WEST + 2900]) == {"'=黏土"}
    outcomes = pd.read_csv(tmp_path / "out/reserve/cells.csv").drop(columns=["lon", "lat"])
    table = table.merge(outcomes).sample(frac=1, random_state=0)
    table.assign(geohash=table["geohash"].str.upper()).to_csv(
        tmp_path / "t.csv", sep=";", decimal=",", encoding="gbk"
    )
    again = gengdi.compute(keys(tmp_path, maps, table=tmp_path / "t.csv"))
    assert [own.name for own in again.reserve.subject.declared] == ["kind", "pull", "土壤"]
    assert "look like keys or outcomes: lon, lat, probability" in said(again.inputs)
    assert np.allclose(again.reserve.chances, first.chances, atol=1e-4, equal_nan=True)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (
            lambda t: t.assign(geohash=["wt3mbai", *t["geohash"][1:]]),
            "wt3mbai (row 2) is no Geohash",
        ),
        (lambda t: pd.concat([t, t[:1]]), "has several rows for"),
        (lambda t: t.assign(geohash="u" + t["geohash"].str[1:]), "none of its cells lies"),
        (lambda t: t.assign(ph=["6..5", *t["ph"][1:]]), "row 2, column ph: 6..5 is no number"),
    ],
)
def test_a_faulty_table_is_refused(tmp_path, edit, cause):
    units = gengdi.check(keys(tmp_path)).reserve.subject.units
    table = pd.DataFrame(units.keys(np.flatnonzero(units.mapped))).assign(ph=6.5)
    assert cause in refusal(keys(tmp_path, table=edit(table)))


def test_a_label_under_any_name_and_numbers_among_words_are_refused(tmp_path):
    maps = county((60, 80))[0]
    units = gengdi.check(keys(tmp_path, maps)).reserve.subject.units
    numbers, gaining = (
        np.flatnonzero(units.mapped),
        units.of_pixel[(maps[2005] != 1) & (maps[2010] == 1)],
    )
    table = pd.DataFrame(units.keys(numbers)).rename(columns={"geohash": "GeoHash_7"})
    label = table.assign(是否开垦=np.where(np.isin(numbers, gaining), "是", "否"), ph=-9999)
    assert "column 是否开垦 tells which cells" in refusal(keys(tmp_path, maps, table=label))
    for texts in (np.where(numbers % 4, numbers.astype(str), "无"), [f"{own}%" for own in numbers]):
        assert "is no number" in refusal(keys(tmp_path, maps, table=table.assign(ph=texts)))
    missing = np.where(numbers % 2, -9999, -999)
    inputs = gengdi.check(keys(tmp_path, maps, table=table.assign(ph=missing, height=numbers)))
    assert "column ph is empty" in said(inputs)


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
