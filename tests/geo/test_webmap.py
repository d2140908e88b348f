"""Tiles and clicks on the plane, against the cells that pyproj and rasterio find."""

import made
import numpy as np
import psutil
import pyproj
import pytest
import rasterio
import shapely
from affine import Affine

from gengdi.core import InputError
from gengdi.geo.io.results import read_grid
from gengdi.geo.io.write import write_raster
from gengdi.geo.webmap import tiles
from gengdi.geo.webmap.plane import Plane
from gengdi.geo.webmap.polygons import Polygons

CELLS = np.arange(30 * 40, dtype=np.int16).reshape(30, 40)
RED, BLUE, CLEAR = [255, 0, 0, 255], [0, 0, 255, 255], [0, 0, 0, 0]


def whole_tile(path, plane):
    return tiles.read_tile(path, plane, plane.tile(plane.cell_zoom, 0, 0))


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize(
    ("place", "rows", "metres"),
    [
        ({}, CELLS, 4000),
        ({"crs": None}, CELLS, 4000),
        ({"crs": None, "transform": None}, CELLS, None),
        ({"crs": None, "transform": Affine(0.01, 0, 114, 0, -0.01, 30)}, CELLS, None),
        ({"transform": Affine(100, 0, made.WEST, 0, 100, made.NORTH)}, CELLS[::-1], 4000),
    ],
    ids=["projected", "no CRS", "no place", "degrees without a CRS", "south up"],
)
def test_a_map_is_drawn_north_up_with_a_true_scale_or_none(tmp_path, place, rows, metres):
    plane = Plane.of(path := made.raster(tmp_path / "map.tif", CELLS, nodata=7, **place))
    tile = whole_tile(path, plane)
    assert tile[:30, :40].tolist() == np.ma.masked_equal(rows, 7).tolist()
    assert tile.count() == CELLS.size - 1
    assert tiles.read_cell(path, plane, plane.width * 0.999, -0.001) == rows[0, -1]
    assert tiles.read_cell(path, plane, -0.001, -0.001) is None
    widths = [plane.width * unit for unit in plane.unit_m]
    assert widths == pytest.approx([metres] * 9 if metres else [], rel=1e-4)


def test_a_map_in_degrees_has_true_proportions(tmp_path):
    place = {"crs": "EPSG:4326", "transform": Affine(0.1, 0, 120, 0, -0.1, 51.5)}
    plane = Plane.of(made.raster(tmp_path / "map.tif", CELLS, **place))
    length = pyproj.Geod(ellps="WGS84").line_length
    across, down = length([120, 124], [50, 50]), length([122, 122], [48.5, 51.5])
    assert plane.width / plane.height == pytest.approx(across / down, rel=1e-3)
    assert plane.width * plane.unit_m[4] == pytest.approx(across, rel=1e-3)
    assert plane.unit_m == sorted(plane.unit_m)
    assert plane.to_map(*plane.from_map(121.3, 49.2)) == pytest.approx((121.3, 49.2))


def test_a_raster_in_another_crs_lies_where_it_belongs(tmp_path):
    plane = Plane.of(made.raster(tmp_path / "land.tif", CELLS))
    place = {"crs": "EPSG:4490", "transform": Affine(0.0007, 0, 114.004, 0, -0.0007, 30.718)}
    path, tile = made.raster(tmp_path / "soil.tif", CELLS, **place), plane.tile(0, 0, 0)
    rows, columns = np.random.default_rng(0).integers(100, size=(2, 300))
    x, y = plane.to_map(*(tile @ (columns + 0.5, rows + 0.5)))
    lon, lat = pyproj.Transformer.from_crs(made.CRS, 4490, always_xy=True).transform(x, y)
    with rasterio.open(path) as file:
        wanted = [cell.tolist()[0] for cell in file.sample(zip(lon, lat, strict=True), masked=True)]
    assert len(set(wanted)) > 100
    assert tiles.read_tile(path, plane, tile)[rows, columns].tolist() == wanted


def test_a_large_map_shows_every_cell_close_up_and_all_its_parts_from_afar(tmp_path):
    cells = np.random.default_rng(0).integers(100, size=(1500, 2000), dtype=np.uint8)
    cells[:, 1000:] += 100
    path = made.raster(tmp_path / "map.tif", cells)
    write_raster(path, cells, read_grid(path), 255)
    plane = Plane.of(path)
    close = tiles.read_tile(path, plane, plane.tile(plane.cell_zoom + 2, 21, 9))
    assert np.array_equal(close, np.kron(cells[576:640, 1344:1408], np.ones((4, 4))))
    far = tiles.read_tile(path, plane, plane.tile(0, 0, 0))
    assert far[:187, :124].max() < 100 <= far[:187, 126:250].min()
    assert far[188:].count() == far[:, 250:].count() == 0


def test_colours_follow_the_legend_and_the_file_as_it_is_now(tmp_path):
    path = made.raster(tmp_path / "a.tif", np.uint8([[1, 2, 3, 9]]), nodata=9)
    later = made.raster(tmp_path / "b.tif", np.uint8([[2, 2, 1, 2]]))
    plane = Plane.of(path)

    def drawn(painter):
        return painter(plane, plane.tile(plane.cell_zoom, 0, 0))[0, :4].tolist()

    classes = tiles.classes(path, {3: "#0000ff", 1: "#ff0000", 9: "#ff0000"})
    assert drawn(classes) == [RED, CLEAR, BLUE, CLEAR]
    assert drawn(tiles.quantity(path, [2], ["#ff0000", "#0000ff"])) == [RED, BLUE, BLUE, CLEAR]
    changes = tiles.changes(path, later, {(3, 1): "#ff0000", (1, 2): "#0000ff"})
    assert drawn(changes) == [BLUE, CLEAR, RED, CLEAR]
    assert not [file for file in psutil.Process().open_files() if str(tmp_path) in file.path]
    later.replace(path)
    assert drawn(classes) == [CLEAR, CLEAR, RED, CLEAR]
    path.write_text("<VRTDataset/>")
    with pytest.raises(InputError):
        drawn(classes)


def test_polygons_keep_their_holes_and_the_least_shows_from_afar(tmp_path):
    plane = Plane.of(made.raster(tmp_path / "map.tif", CELLS))
    ring = made.box(0, 0, 9, 9) - made.box(3, 3, 6, 6)
    speck = shapely.Point(made.TRANSFORM @ (20.5, 20.5)).buffer(1)
    polygons = Polygons(plane, made.shapes([ring, speck]).to_crs(4326))
    picture = polygons.draw(plane.tile(plane.cell_zoom, 0, 0), [0, 1], ["#ff0000", "#0000ff"])
    assert picture[[1, 4, 20], [1, 4, 20]].tolist() == [RED, CLEAR, BLUE]
    places = (plane.from_map(*made.TRANSFORM @ (at, at)) for at in (1, 4, 20.5))
    assert [polygons.at(*place) for place in places] == [0, None, 1]
