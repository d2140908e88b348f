"""Zones from synthetic polygons and rasters."""

import numpy as np
from made import box, notes_text, project, raster, refusal, shapes

import gengdi
from gengdi.geo.zones import NO_ZONE

HALVES = [box(0, 0, 40, 20), box(0, 20, 40, 50)]
TOWNS = shapes(HALVES, 乡镇=["水田镇", "东湖乡"])
EXPECTED = np.broadcast_to(np.arange(50) >= 20, (40, 50))


def zones_of(tmp_path, path, **keys):
    return gengdi.check(project(tmp_path) | {"zones": {"path": path} | keys})


def test_several_layers_and_none_named(tmp_path):
    for layer in ("towns", "roads"):
        TOWNS.to_file(tmp_path / "a.gpkg", layer=layer)
    assert "towns, roads" in refusal(project(tmp_path) | {"zones": tmp_path / "a.gpkg"})
    assert len(zones_of(tmp_path, tmp_path / "a.gpkg", layer="TOWNS").zones.names) == 2


def test_rows_of_one_name_are_never_merged_or_split_silently(tmp_path):
    thirds = [box(0, 0, 40, 10), box(0, 10, 40, 20), box(0, 20, 40, 50)]
    touching = zones_of(tmp_path, shapes(thirds, name=["a", "a", "b"]))
    assert np.array_equal(touching.zones.index, EXPECTED)
    assert "one zone: a" in notes_text(touching)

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


def test_the_undeclared_background_of_a_zone_raster_is_no_zone(tmp_path):
    values = np.pad(1 + EXPECTED[2:-2, 2:-2].astype(np.uint8), 2)
    inputs = zones_of(tmp_path, raster(tmp_path / "z.tif", values))
    assert inputs.zones.names == ("1", "2")
    assert "z.tif: 0 is taken for nodata" in notes_text(inputs)
