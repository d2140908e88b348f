import zipfile

import numpy as np
import pytest
import shapely
from made import TRANSFORM, box, codes, project, raster, refusal, said, shapes, whole

import gengdi
from gengdi.geo.zones import NO_ZONE

HALVES = [box(0, 0, 40, 20), box(0, 20, 40, 50)]
TOWNS = shapes(HALVES, 乡镇=["水田镇", "东湖乡"])
EXPECTED = np.broadcast_to(np.arange(50) >= 20, (40, 50))


def zones_of(tmp_path, path, **keys):
    return gengdi.check(project(tmp_path) | {"zones": {"path": path} | keys})


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("encoding", ["GBK", "UTF-8"])
def test_shapefile_without_cpg(tmp_path, encoding, zipped):
    path = tmp_path / "乡镇.shp"
    TOWNS.to_file(path, encoding=encoding)
    path.with_suffix(".cpg").unlink()
    if zipped:
        parts, path = list(tmp_path.iterdir()), tmp_path / "towns.zip"
        with zipfile.ZipFile(path, "w") as archive:
            for part in parts:
                archive.write(part, "a" + part.suffix)
    assert zones_of(tmp_path, path, field="乡镇").zones.names == ("水田镇", "东湖乡")


def test_encoding_overrides_a_wrong_cpg(tmp_path):
    TOWNS.to_file(tmp_path / "a.shp", encoding="GBK")
    (tmp_path / "a.cpg").write_text("1252")
    assert zones_of(tmp_path, tmp_path / "a.shp", encoding="GBK").zones.names[0] == "水田镇"


@pytest.mark.parametrize(
    ("name", "crs"),
    [("a.gpkg", 4526), ("a.geojson", 4326), ("a.gdb", 4547), ("a.shp", 4526), ("a.shp", 3857)],
)
def test_formats_and_coordinate_systems(tmp_path, name, crs):
    driver = "OpenFileGDB" if name.endswith("gdb") else None
    TOWNS.to_crs(crs).to_file(tmp_path / name, driver=driver)
    assert np.array_equal(zones_of(tmp_path, tmp_path / name).zones.index, EXPECTED)


def test_several_layers_and_none_named(tmp_path):
    for layer in ("towns", "roads"):
        TOWNS.to_file(tmp_path / "a.gpkg", layer=layer)
    assert "towns, roads" in refusal(project(tmp_path) | {"zones": tmp_path / "a.gpkg"})
    assert len(zones_of(tmp_path, tmp_path / "a.gpkg", layer="TOWNS").zones.names) == 2


def test_broken_shapes_are_repaired_or_skipped_and_counted(tmp_path):
    bow_tie = shapely.Polygon([TRANSFORM @ at for at in [(0, 0), (20, 40), (20, 0), (0, 40)]])
    layer = shapes(
        [bow_tie, shapely.force_3d(HALVES[1], 9), None, shapely.Polygon()], name=list("abcd")
    )
    inputs = zones_of(tmp_path, layer)
    assert "repaired: 1" in said(inputs)
    assert "skipped: 2" in said(inputs)
    assert (inputs.zones.index == 0).sum() == 400
    assert (inputs.zones.index == 1).sum() == 1200


def test_curves_are_linearised(tmp_path):
    (x, y), r = TRANSFORM @ (25, 20), 1500
    ring = f"{x - r} {y},{x} {y + r},{x + r} {y},{x} {y - r},{x - r} {y}"
    (tmp_path / "a.csv").write_text(f'WKT,name\n"CURVEPOLYGON(CIRCULARSTRING({ring}))",round\n')
    zones = zones_of(tmp_path, tmp_path / "a.csv", field="name", crs="EPSG:4547").zones
    assert (zones.index == 0).sum() == pytest.approx(np.pi * 15**2, rel=0.02)


def test_rows_of_one_name_are_never_merged_or_split_silently(tmp_path):
    thirds = [box(0, 0, 40, 10), box(0, 10, 40, 20), box(0, 20, 40, 50)]
    touching = zones_of(tmp_path, shapes(thirds, name=["a", "a", "b"]))
    assert np.array_equal(touching.zones.index, EXPECTED)
    assert "one zone: a" in said(touching)

    apart = shapes(thirds, name=["a", "b", "a"])
    assert "same_name" in refusal(project(tmp_path) | {"zones": apart})
    assert zones_of(tmp_path, apart, same_name="merge").zones.names == ("a", "b")
    assert zones_of(tmp_path, apart, same_name="separate").zones.names == (
        "a (row 1)",
        "a (row 3)",
        "b",
    )


def test_overlapping_or_distant_zones_are_refused(tmp_path):
    overlapping = shapes([box(0, 0, 40, 30), HALVES[1]], name=["a", "b"])
    assert "count twice: a, b" in refusal(project(tmp_path) | {"zones": overlapping})
    distant = shapes([box(0, 100, 40, 130)], name=["a"])
    assert "no zone overlaps" in refusal(project(tmp_path) | {"zones": distant})


def test_zones_as_a_raster_where_zero_is_a_zone(tmp_path):
    values = EXPECTED.astype(np.uint8) * 7
    values[0] = 15
    zones = zones_of(
        tmp_path, raster(tmp_path / "z.tif", values, nodata=15), names={7: "east"}
    ).zones
    assert zones.names == ("0", "east")
    assert (zones.index[0] == NO_ZONE).all()
    assert np.array_equal(zones.index[1:], EXPECTED[1:])


def test_survey_parcels_become_integer_codes_that_keep_their_text(tmp_path):
    parcels = [box(0, 0, 10, 10), box(0, 10, 10, 20), box(0, 20, 10, 40)]
    shapes(parcels, DLBM=["011", "013", "031"]).to_file(tmp_path / "second.gpkg")
    third = shapes(parcels, DLBM=["0101", "0301K", "0301K"])
    third.to_file(tmp_path / "third.gdb", driver="OpenFileGDB", layer="DLTB")
    second = {"011": "0101", "013": "0103", "031": "0301K"}
    maps = {
        2009: {"path": tmp_path / "second.gpkg", "field": "DLBM", "reclass": second},
        2019: {"path": tmp_path / "third.gdb", "layer": "DLTB", "field": "dlbm"},
    }
    assert "`resolution`" in refusal(project(tmp_path, maps))
    assert "limit" in refusal(project(tmp_path, maps, resolution=0.001))
    keys = project(tmp_path, maps, resolution=50, cropland=["0101", 103])
    inputs = gengdi.check(keys | {"change": {"years": 2020, "demand": "markov"}})
    legend = inputs.land.legend
    assert dict(zip(legend.labels, legend.codes, strict=True)) == {
        "0101": 101,
        "0103": 103,
        "0301K": 10001,
    }
    assert legend.roles["cropland"] == (0, 1)
    assert inputs.land.class_areas[2009] == pytest.approx([100, 100, 200], rel=1e-5)
    assert (codes(inputs.land, 2019)[:, 20:] == 10001).all()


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


def test_two_short_gbk_names_are_not_taken_for_western_text(tmp_path):
    shapes(HALVES, name=["东湖", "蔡甸"]).to_file(tmp_path / "a.shp", encoding="GBK")
    (tmp_path / "a.cpg").unlink()
    assert zones_of(tmp_path, tmp_path / "a.shp").zones.names == ("东湖", "蔡甸")


def test_a_shapefile_cut_short_loses_no_township(tmp_path):
    path = tmp_path / "a.shp"
    TOWNS.to_file(path)
    path.write_bytes(path.read_bytes()[:-60])
    assert "a.shp (zones): is cut short" in refusal(project(tmp_path) | {"zones": path})


def test_the_undeclared_background_of_a_zone_raster_is_no_zone(tmp_path):
    values = np.pad(1 + EXPECTED[2:-2, 2:-2].astype(np.uint8), 2)
    inputs = zones_of(tmp_path, raster(tmp_path / "z.tif", values))
    assert inputs.zones.names == ("1", "2")
    assert "z.tif: 0 is taken for nodata" in said(inputs)
