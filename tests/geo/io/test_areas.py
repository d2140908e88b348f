"""Synthetic CAD drawings and KML files, whose areas are counted by hand in cells of 1 ha."""

import zipfile

import numpy as np
import pytest
import shapely
from made import CRS, TRANSFORM, box, codes, notes_text, project, refusal, shapes, whole

import gengdi
from gengdi.core import Notes
from gengdi.geo.io.layers import open_layer
from gengdi.geo.settings import AreaLayer, Layer, SummaryLayer, ZoneLayer
from gengdi.land.screen.settings import Exclusion


def line(*cells):
    return shapely.LineString([TRANSFORM @ (column, row) for row, column in cells])


def ring(*edges):
    return shapely.LineString(box(*edges).exterior)


def polyline(shape, layer="红线"):
    points = shape.coords[:-1] if shape.is_closed else shape.coords
    start = ["0", "LWPOLYLINE", "8", layer, "90", len(points), "70", int(shape.is_closed)]
    return start + [word for x, y in points for word in ("10", x, "20", y)]


def text(words, row, column):
    x, y = TRANSFORM @ (column, row)
    return ["0", "TEXT", "8", "注记", "10", x, "20", y, "40", 2, "1", words]


def drawing(folder, *entities, encoding="gbk"):
    words = ["0", "SECTION", "2", "ENTITIES", *(word for entity in entities for word in entity)]
    (folder / "a.dxf").write_text(
        "\n".join(map(str, [*words, "0", "ENDSEC", "0", "EOF\n"])), encoding
    )
    return {"path": folder / "a.dxf", "crs": CRS}


def hectares(layer, field=None):
    frame = open_layer(layer, "a", Notes()).frame.to_crs(CRS)
    if field:
        return (frame.dissolve(field).area / 1e4).round(2).to_dict()
    return round(frame.union_all().area / 1e4, 2)


RINGS = [ring(0, 0, 20, 20), ring(5, 5, 15, 15), ring(8, 8, 10, 10), ring(30, 30, 35, 35)]


@pytest.mark.parametrize("kind", ["dxf", "shp"])
def test_rings_holes_and_islands_beside_other_things(tmp_path, kind):
    lines = [*RINGS, RINGS[0], line((25, 0), (25, 50))]
    layer = drawing(tmp_path, *map(polyline, lines), text("说明", 2, 2))
    if kind == "shp":
        shapes(lines, number=range(6)).to_file(layer := tmp_path / "a.shp")
    inputs = gengdi.check(project(tmp_path, boundary=layer))
    assert inputs.land.mapped.sum() == 400 - 100 + 4 + 25
    assert "as holes: 1" in notes_text(inputs)
    assert "which have no area, are left out: 1" in notes_text(inputs)


@pytest.mark.parametrize(
    ("encoding", "name"), [("gbk", "红线"), ("utf-8", "红线"), ("ascii", r"\U+7EA2\U+7EBF")]
)
def test_a_frame_on_another_cad_layer_is_a_question(tmp_path, encoding, name):
    frame, house = polyline(ring(0, 0, 40, 50), "TK"), polyline(ring(6, 6, 8, 8), "JMD")
    keys = drawing(tmp_path, frame, polyline(RINGS[1], name), house, encoding=encoding)
    assert "CAD layers TK, 红线, JMD" in refusal(project(tmp_path, boundary=keys))
    assert hectares(AreaLayer(**keys, layer="红线")) == 100
    assert hectares(AreaLayer(**keys, layer="红线", encoding=encoding)) == 100
    assert hectares(AreaLayer(**keys, field="layer", value=["红线", "JMD"])) == 100


def test_texts_name_the_rings_that_they_lie_in(tmp_path):
    rings = map(polyline, [*RINGS[:2], ring(1, 1, 2, 2)])
    keys = drawing(
        tmp_path, *rings, text("水田镇", 18, 18), text("东湖乡", 6, 6), text("图名", 39, 1)
    )
    zones = ZoneLayer(**keys, layer="红线", field="text")
    assert hectares(zones, "Text") == {"水田镇": 299, "东湖乡": 100}
    assert hectares(AreaLayer(**keys, field="Text", value="水田镇")) == 299


def test_cad_layers_as_classes(tmp_path):
    keys = drawing(tmp_path, polyline(RINGS[1], "2"), polyline(ring(0, 0, 40, 50), "1"))
    keys["field"] = "Layer"
    land = gengdi.check(project(tmp_path) | {"zones": keys})
    assert np.bincount(land.zones.index.ravel()).tolist() == [100, 1900]
    assert hectares(Layer(**keys), "Layer") == {"1": 1900, "2": 100}
    later = shapes([box(0, 0, 40, 30), box(0, 30, 40, 50)], kind=[1, 2])
    maps = {2000: keys, 2010: {"path": later, "field": "kind"}}
    land = gengdi.check(project(tmp_path, maps, resolution=100)).land
    assert (codes(land, 2000) == 2).sum() == 100


def test_lines_that_meet_are_closed_and_doubtful_ones_questioned(tmp_path):
    corners = [(0, 0), (0, 10), (10, 10), (10, 0)]
    sides = [line(corners[n - 1], corners[n]) for n in range(4)]
    assert hectares(AreaLayer(path=shapes(sides))) == 100
    assert hectares(AreaLayer(path=shapes([line(*corners, (0.001, 0))]))) == 100
    gaping = shapes([RINGS[3], line(*corners, (1, 0))])
    assert "almost close, in rows 2" in refusal(project(tmp_path, boundary=gaping))
    streets = shapes([RINGS[3], *sides, line((0, 0), (10, 10))])
    assert "enclose land" in refusal(project(tmp_path, boundary=streets))
    assert "open lines, where polygons" in refusal(project(tmp_path, boundary=shapes(sides[:2])))


def test_a_distance_is_to_the_line_and_not_to_its_area_or_a_text(tmp_path):
    keys = drawing(tmp_path, polyline(ring(0.5, 0.5, 20.5, 20.5)), text("环路", 10.5, 10.5))
    (driver,) = gengdi.check(project(tmp_path, drivers=keys)).land.drivers
    assert whole(driver.values)[10, 10] == pytest.approx(1000, abs=0.1)


def test_a_rule_or_an_indicator_takes_areas_unless_it_measures_distance():
    lines = shapes([RINGS[0], line((25, 0), (25, 50))])
    assert hectares(Exclusion(path=lines)) == hectares(SummaryLayer(path=lines, by="share")) == 400
    assert hectares(Exclusion(path=lines, below=100)) == hectares(SummaryLayer(path=lines)) == 0


def test_contours_are_no_areas(tmp_path):
    contours = {"path": shapes([RINGS[1], line((0, 0), (0, 50))], z=[20, 10]), "field": "z"}
    assert "where polygons" in refusal(project(tmp_path, drivers=contours))


def test_dwg_is_named(tmp_path):
    (tmp_path / "a.dwg").write_bytes(b"AC1027" + bytes(200))
    assert "save it as DXF" in refusal(project(tmp_path, boundary=tmp_path / "a.dwg"))


def placemark(name, shape):
    points = shapely.get_coordinates(shapes([shape]).to_crs(4326).geometry.values)
    body = f"<coordinates>{' '.join(f'{x},{y},0' for x, y in points)}</coordinates>"
    if shape.geom_type == "Polygon":
        body = f"<outerBoundaryIs><LinearRing>{body}</LinearRing></outerBoundaryIs>"
    return (
        f"<Placemark><name>{name}</name><{shape.geom_type}>{body}</{shape.geom_type}></Placemark>"
    )


@pytest.mark.parametrize(
    ("name", "declared", "encoding"),
    [("a.kml", "UTF-8", "utf-8"), ("a.kmz", "GB2312", "gbk"), ("a.kml", "UTF-8", "gbk")],
)
def test_kml_folders_with_pins(tmp_path, name, declared, encoding):
    west, east = box(0, 0, 40, 20), box(0, 20, 40, 50)
    folders = [
        ("乡镇", placemark("水田镇", west) + placemark("驻地", west.centroid)),
        ("空", ""),
        ("乡镇", placemark("东湖乡", east) + placemark("路", line((1, 1), (9, 9)))),
    ]
    body = "".join(f"<Folder><name>{title}</name>{marks}</Folder>" for title, marks in folders)
    kml = f'<?xml version="1.0" encoding="{declared}"?>\n'
    kml += f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{body}</Document></kml>'
    if name.endswith("z"):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("doc.kml", kml.encode(encoding))
    else:
        (tmp_path / name).write_text(kml, encoding)
    zones = gengdi.check(project(tmp_path) | {"zones": tmp_path / name}).zones
    assert zones.names == ("水田镇", "东湖乡")
    assert np.bincount(zones.index.ravel()).tolist() == [800, 1200]
    assert len(open_layer(Layer(path=tmp_path / name), name, Notes()).frame) == 4


THIRDS = [ring(0, 0, 30, 10), ring(0, 10, 10, 30), ring(20, 10, 30, 30), ring(10, 20, 20, 30)]


@pytest.mark.parametrize(
    ("inner", "expected"),
    [
        ([ring(0, 0, 10, 10)], 900),
        ([*THIRDS, ring(10, 10, 20, 20)], 900),
        ([ring(2, 2, 28, 28)] * 2, 900 - 26 * 26),
        ([line((0, 15), (10, 10), (10, 20), (0, 15))], 850),
    ],
    ids=["on the edge", "filling it", "a hole drawn twice", "a hole that touches"],
)
def test_rings_that_divide_an_outline_are_no_holes(tmp_path, inner, expected):
    layer = drawing(tmp_path, *map(polyline, [ring(0, 0, 30, 30), *inner]))
    assert hectares(AreaLayer(**layer)) == expected


@pytest.mark.parametrize("name", ["a.kml", "a.ovkml", "a.ovkmz"])
@pytest.mark.parametrize("folder", [None, "红线"])
def test_kml_folders_of_one_name_beside_a_picture(tmp_path, name, folder):
    edges = "<north>31</north><south>30</south><east>115</east><west>113</west>"
    picture = f"<GroundOverlay><Icon><href>a.png</href></Icon><LatLonBox>{edges}</LatLonBox>"
    marks = [placemark("a", box(0, 0, 10, 10)), placemark("b", box(20, 0, 30, 20))]
    marks.append(f"{picture}</GroundOverlay>")
    body = "".join(f"<Folder><name>红线</name>{mark}</Folder>" for mark in marks)
    kml = f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{body}</Document></kml>'
    if name.endswith("z"):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("doc.kml", kml)
    else:
        (tmp_path / name).write_text(kml, "utf-8")
    assert hectares(AreaLayer(path=tmp_path / name, layer=folder)) == 300
