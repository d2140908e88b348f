"""Synthetic boundary-point files, Earth Engine tables, and files with GBK in odd places."""

import json
import zipfile

import pandas as pd
import pytest
import shapely
from made import CRS, NORTH, WEST, box, project, refusal, shapes

import gengdi
from gengdi.core import InputError, Notes
from gengdi.geo.io.layers import open_layer
from gengdi.geo.io.vector_file import is_vector_table
from gengdi.geo.settings import ZoneLayer

TOWNS = shapes([box(0, 0, 40, 20), box(0, 20, 40, 50)], name=["水田镇", "东湖乡"])
PLOTS = {
    "地块一": [box(0, 0, 20, 20), box(5, 5, 15, 15), box(30, 0, 35, 5)],
    "地块二": [box(0, 20, 10, 30)],
}


def opened(path, **keys):
    return open_layer(ZoneLayer(path=path, **keys), path.name, Notes())


def boundary_points(datum="2000国家大地坐标系", zone=38, prefix=38, point="J{},{},{:.3f},{:.3f}"):
    lines = ["[属性描述]", f"坐标系={datum}", "投影类型=高斯克吕格", f"带号={zone}"]
    lines += ["转换参数=,,,,,,", "[地块坐标]"]
    for number, (name, rings) in enumerate(PLOTS.items(), 1):
        lines.append(f"{5 * len(rings)},1.5,{number},{name},面,,耕地,0101,@")
        for ring, shape in enumerate(rings, 1):
            corners = enumerate(shape.exterior.coords)
            lines += [point.format(n % 4 + 1, ring, y, x + prefix * 1e6) for n, (x, y) in corners]
    return "\r\n".join(lines)


def saved(folder, text, encoding="gbk"):
    (folder / "a.txt").write_bytes(text.encode(encoding))
    return folder / "a.txt"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (boundary_points(), "gbk"),
        (boundary_points(prefix=0), "utf-8-sig"),
        (boundary_points(zone=""), "utf-16"),
        (boundary_points().translate(str.maketrans("[],=@1", "【】，＝＠１")), "gbk"),
        (boundary_points(point="{0},{1},{3},{2}"), "utf-8"),
        (boundary_points(point="J{0}, 1, {2}, {3}, 12.5"), "gbk"),
    ],
    ids=["usual", "no prefix", "no zone", "full width", "easting first", "one ring number"],
)
def test_boundary_points(tmp_path, text, encoding):
    zones = gengdi.check(project(tmp_path) | {"zones": saved(tmp_path, text, encoding)}).zones
    assert zones.names == ("地块一", "地块二")
    assert [(zones.index == n).sum() for n in (0, 1)] == [400 - 100 + 25, 100]
    assert is_vector_table(tmp_path / "a.txt")
    assert list(opened(tmp_path / "a.txt").labels("地类编码")) == ["0101", "0101"]


@pytest.mark.parametrize(
    ("datum", "zone", "name"),
    [
        ("CGCS2000", 19, "CGCS2000 / Gauss-Kruger zone 19"),
        ("1980西安坐标系", 45, "Xian 1980 / 3-degree Gauss-Kruger zone 45"),
        ("80国家大地坐标系", 23, "Xian 1980 / Gauss-Kruger zone 23"),
        ("1954北京坐标系", 45, "Beijing 1954 / 3-degree Gauss-Kruger zone 45"),
        ("北京54", 23, "Beijing 1954 / Gauss-Kruger zone 23"),
    ],
)
def test_datums_and_zones(tmp_path, datum, zone, name):
    frame = opened(saved(tmp_path, boundary_points(datum, zone, 0))).frame
    assert frame.crs.name == name
    assert tuple(frame.total_bounds[[0, 3]]) == (zone * 1e6 + WEST, NORTH)


@pytest.mark.parametrize(
    "keys", [{"zone": 39}, {"zone": "", "prefix": 0}, {"datum": "武汉2000独立坐标系"}]
)
def test_a_doubtful_header_is_settled_by_crs(tmp_path, keys):
    path = saved(tmp_path, boundary_points(**keys))
    with pytest.raises(InputError, match=r"line 7.*crs = "):
        opened(path)
    assert tuple(opened(path, crs=CRS).frame.total_bounds[[0, 3]]) == (WEST, NORTH)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (boundary_points().rsplit("\r\n", 2)[0], "3 of its 5 points"),
        (boundary_points()[:-8], "far from the others"),
        (boundary_points().replace("J2,2", "J2"), "line 14 is neither"),
        (boundary_points().replace(",@", "", 1), "no plot's line"),
    ],
    ids=["lines lost", "number cut", "value lost", "mark lost"],
)
def test_damaged_boundary_points(tmp_path, text, cause):
    assert cause in refusal(project(tmp_path, boundary=saved(tmp_path, text)))


@pytest.mark.parametrize("crs", [None, CRS])
def test_earth_engine_table(tmp_path, crs):
    outlines = TOWNS.segmentize(3).to_crs(crs or 4326)  # too long for the csv module's default
    more = {"crs": {"type": "name", "properties": {"name": crs}}} if crs else {"geodesic": False}
    geo = [json.dumps(more | shapely.geometry.mapping(shape)) for shape in outlines]
    table = pd.DataFrame({"system:index": [0, 1], "code": [1.0, 2.0], ".geo": geo})
    table.to_csv(path := tmp_path / "a.csv", index=False)
    zones = gengdi.check(project(tmp_path) | {"zones": {"path": path, "field": "code"}}).zones
    assert zones.names == ("1", "2")
    assert (zones.index == 0).sum() == 800
    table.assign(**{".geo": [geo[0], geo[1][:32767]]}).to_csv(path, index=False)
    assert "row 3 has no whole shape" in refusal(project(tmp_path, boundary=path))


def test_gbk_in_a_prj(tmp_path):
    TOWNS.to_file(tmp_path / "a.shp")
    wkt = (tmp_path / "a.prj").read_text()
    (tmp_path / "a.prj").write_text('PROJCS["高斯投影三度带"' + wkt[wkt.index(",") :], "gbk")
    frame = opened(tmp_path / "a.shp").frame
    assert frame.to_crs(CRS).total_bounds == pytest.approx(TOWNS.total_bounds, abs=0.001)


class GbkMember(zipfile.ZipInfo):
    def _encodeFilenameFlags(self):
        return self.filename.encode("gbk"), self.flag_bits


def test_gbk_in_a_zip_files_names(tmp_path):
    for name, rows in (("乡镇", TOWNS), ("县界", TOWNS[:1])):
        rows.to_file(tmp_path / f"{name}.shp")
    parts = list(tmp_path.iterdir())
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        for part in parts:
            archive.writestr(GbkMember(f"行政区\\{part.name}"), part.read_bytes())
    with pytest.raises(InputError, match="乡镇, 县界"):
        opened(path)
    assert list(opened(path, layer="乡镇").labels("name")) == ["水田镇", "东湖乡"]


@pytest.mark.parametrize("stated", [None, "GBK"])
@pytest.mark.parametrize("name", ["a.geojson", "a.gml", "a.gpkg"])
def test_gbk_in_formats_of_utf8(tmp_path, name, stated):
    TOWNS.to_file(path := tmp_path / name)
    if name != "a.gpkg":
        path.write_text(path.read_text("utf-8"), "gbk")
    assert list(opened(path, encoding=stated).labels("name")) == ["水田镇", "东湖乡"]


def test_lists_and_dictionaries_are_text():
    frame = TOWNS.assign(name=[["甲", 1], {"code": 2}])
    vector = open_layer(ZoneLayer(path=frame), "a", Notes())
    assert list(vector.labels("name")) == ['["甲", 1]', '{"code": 2}']
    assert frame["name"][0] == ["甲", 1]
