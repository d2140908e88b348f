"""Synthetic vector files as zones and parcels: their formats, encodings and broken shapes."""

import zipfile

import numpy as np
import pytest
import shapely
from made import TRANSFORM, box, codes, notes_text, project, refusal, shapes

import gengdi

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


def test_broken_shapes_are_repaired_or_skipped_and_counted(tmp_path):
    bow_tie = shapely.Polygon([TRANSFORM @ at for at in [(0, 0), (20, 40), (20, 0), (0, 40)]])
    layer = shapes(
        [bow_tie, shapely.force_3d(HALVES[1], 9), None, shapely.Polygon()], name=list("abcd")
    )
    inputs = zones_of(tmp_path, layer)
    assert "repaired: 1" in notes_text(inputs)
    assert "skipped: 2" in notes_text(inputs)
    assert (inputs.zones.index == 0).sum() == 400
    assert (inputs.zones.index == 1).sum() == 1200


def test_curves_are_linearised(tmp_path):
    (x, y), r = TRANSFORM @ (25, 20), 1500
    ring = f"{x - r} {y},{x} {y + r},{x + r} {y},{x} {y - r},{x - r} {y}"
    (tmp_path / "a.csv").write_text(f'WKT,name\n"CURVEPOLYGON(CIRCULARSTRING({ring}))",round\n')
    zones = zones_of(tmp_path, tmp_path / "a.csv", field="name", crs="EPSG:4547").zones
    assert (zones.index == 0).sum() == pytest.approx(np.pi * 15**2, rel=0.02)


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


def test_two_short_gbk_names_are_not_taken_for_western_text(tmp_path):
    shapes(HALVES, name=["东湖", "蔡甸"]).to_file(tmp_path / "a.shp", encoding="GBK")
    (tmp_path / "a.cpg").unlink()
    assert zones_of(tmp_path, tmp_path / "a.shp").zones.names == ("东湖", "蔡甸")


def test_a_shapefile_cut_short_loses_no_township(tmp_path):
    path = tmp_path / "a.shp"
    TOWNS.to_file(path)
    path.write_bytes(path.read_bytes()[:-60])
    assert "a.shp (zones): is cut short" in refusal(project(tmp_path) | {"zones": path})
