"""Synthetic files that are cut short, mislabelled or no layers at all."""

import json
import shutil

import numpy as np
import pytest
from made import (
    CRS,
    box,
    project,
    refusal,
    shapes,
)
from saved import layer, shapefile, tiff

from gengdi import InputError
from gengdi.core import Notes
from gengdi.geo.io.image import open_image
from gengdi.geo.io.layers import expand, open_layer
from gengdi.geo.settings import Layer

VALUES = np.arange(1.0, 2001).reshape(40, 50)
THIRDS = [box(0, 0, 40, 10), box(0, 10, 40, 20), box(0, 20, 40, 50)]
TOWNS = shapes(THIRDS, 乡镇=["水田镇", "东湖乡", "西山乡"])


def opened(path, **keys):
    return open_layer(Layer(path=path, **keys), "", Notes())


def halved(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    return path


@pytest.mark.parametrize(("suffix", "driver"), [(".dat", "ENVI"), (".bil", "EHdr")])
@pytest.mark.parametrize("read", [opened, lambda path: open_image(Layer(path=path), "")])
def test_a_raw_raster_cut_short_is_not_filled_with_zeros(tmp_path, suffix, driver, read):
    read(path := tiff(tmp_path / "a", VALUES, suffix, driver=driver))
    with pytest.raises(InputError, match="cut short"):
        read(halved(path))


def test_faulty_vector_files_are_explained(tmp_path):
    shapefile(tmp_path / "short", TOWNS)
    halved(tmp_path / "short.dbf")
    shapefile(tmp_path / "wrong", TOWNS, "UTF-8")
    layer(tmp_path / "metres", TOWNS.set_crs(4326, allow_override=True), ".geojson", 4326)
    for folder in ("2020", "2023"):
        (tmp_path / "two" / folder).mkdir(parents=True)
        shapefile(tmp_path / "two" / folder / "a", TOWNS)
    shutil.make_archive(tmp_path / "two", "zip", tmp_path / "two")
    halved(shutil.copy(tmp_path / "two.zip", tmp_path / "short.zip"))
    for name, message in {
        "short.shp": "cut short",
        "wrong.shp": 'encoding = "GBK"',
        "metres.geojson": "do not fit its coordinate system",
        "two.zip": "holds 2020, 2023",
        "short.zip": "no whole zip file",
    }.items():
        with pytest.raises(InputError, match=message):
            opened(tmp_path / name)
    assert opened(tmp_path / "wrong.shp", encoding="GBK").fields == ["乡镇"]
    assert opened(tmp_path / "metres.geojson", crs=CRS).frame.area.sum() == 2000 * 100**2


def test_a_pattern_takes_nothing_that_gis_programs_leave_behind(tmp_path):
    (tmp_path / "info").mkdir()
    for name in ("a.TIF", "a.TIF.vat.dbf", "a.TIF.enp", "a.lyr", "a.mxd", "a.sta", "log", "~$a"):
        (tmp_path / name).touch()
    assert [match.path.name for match in expand(Layer(path=tmp_path / "*"))] == ["a.TIF"]


def test_a_word_that_is_valid_in_two_encodings_needs_its_encoding(tmp_path):
    path = shapefile(tmp_path / "a", shapes(THIRDS[:1], name=["平原"]))
    assert opened(path).frame.name[0] == "平原".encode("gbk").decode()
    assert opened(path, encoding="GBK").frame.name[0] == "平原"


def test_a_feature_with_a_misspelt_type(tmp_path):
    layer = json.loads(shapes([box(0, 0, 40, 25), box(0, 25, 40, 50)]).to_json(to_wgs84=True))
    layer["features"][1]["type"] = "feature"
    (path := tmp_path / "a.geojson").write_text(json.dumps(layer))
    assert '1 of its features lack "type"' in refusal(project(tmp_path, boundary=path))
