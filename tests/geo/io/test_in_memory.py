"""DataArrays and data frames give what their synthetic files give, under every key."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import rioxarray
import shapely
import xarray as xr
from affine import Affine
from made import (
    BANDS,
    CRS,
    NAMES,
    SPECTRA,
    TRANSFORM,
    box,
    codes,
    county,
    project,
    raster,
    shapes,
    soil_samples,
)
from numpy.testing import assert_array_equal

import gengdi
from gengdi import InputError
from gengdi.core import Notes
from gengdi.geo.io.image import open_image
from gengdi.geo.io.layers import open_layer
from gengdi.geo.io.raster import class_titles
from gengdi.geo.io.tables.points import read_points
from gengdi.geo.io.tables.table import read_table
from gengdi.geo.settings import Layer
from gengdi.runtime.tiles import Tile

MAPS, DRIVER = county()
SAMPLES, HEIGHTS = soil_samples()
ROWS, COLUMNS = np.indices(DRIVER.shape)
FIELDS = ((ROWS // 5 + COLUMNS // 5) % 3).astype(np.uint8)
IMAGE = (SPECTRA.T[:, FIELDS] + ROWS + 2 * COLUMNS).astype(np.uint16)
TOWNS = shapes([box(0, 0, 40, 20), box(0, 20, 40, 50)], name=["东乡", "西乡"], grade=[7, 9])
ALL = Tile(0, 0, 40, 50)


def loaded(path, **options):
    with rioxarray.open_rasterio(path, **options) as array:
        return array.load()


def saver(folder, transform=TRANSFORM, crs=CRS):
    """Saves an array, a layer or a table under a name, and returns the path."""

    def save(name, data):
        if isinstance(data, gpd.GeoDataFrame):
            data.to_file(path := folder / f"{name}.gpkg")
        elif isinstance(data, pd.DataFrame):
            data.to_csv(path := folder / f"{name}.csv", index=False)
        else:
            cells = data[..., :: 1 if transform.e < 0 else -1, :].copy()
            cells[..., 0, 0] = 255
            path = raster(folder / f"{name}.tif", cells, nodata=255, transform=transform, crs=crs)
        return path

    return save


def every_key(give):
    """A project in which each key has a layer or a table. `give` takes a name and the data."""

    def layer(name, data, /, **keys):
        return {"path": give(name, data)} | keys

    def mask(name, cells, **keys):
        return layer(name, cells.astype(np.uint8), value=1, **keys)

    area, grades = (ROWS > 30) & (COLUMNS > 30), (7 + COLUMNS // 25).astype(np.uint8)
    cells = np.bincount(MAPS[2010][:38].ravel())[1:] + np.array([-10, 0, 10])
    demand = pd.DataFrame([[2015, *cells]], columns=["year", *NAMES.values()])
    targets = pd.DataFrame({"zone": TOWNS.name, "retention_ha": [300, 500]})
    x, y = TRANSFORM @ (COLUMNS[2:36:3, ::3].ravel() + 1.5, ROWS[2:36:3, ::3].ravel() + 0.5)
    reference = pd.DataFrame({"x": x, "y": y, "class": FIELDS[2:36:3, 1::3].ravel() + 1})
    points = shapes(shapely.points(SAMPLES.x, SAMPLES.y), om=SAMPLES.om)
    return {
        "zones": layer("zones", TOWNS, field="name"),
        "land": {
            "maps": {year: give(f"lu{year}", cells) for year, cells in MAPS.items()},
            "classes": NAMES,
            "cropland": 1,
            "crs": CRS,
            "drivers": [
                layer("driver", DRIVER, name="driver"),
                layer("road", shapes([box(9, 0, 10, 50)]), name="road"),
            ],
            "elevation": layer("dem", HEIGHTS, name="dem"),
            "boundary": mask("boundary", ROWS < 38),
        },
        "change": {"years": 2015, "model": "logistic", "restricted": mask("restricted", area)}
        | {"demand": layer("demand", demand)}
        | {"scenarios": {"plan": {"probabilities": {3: layer("urban", grades / 10)}}}},
        "reserve": {"square_m": 200, "model": "logistic"}
        | {"indicators": layer("indicator", DRIVER, name="indicator")},
        "balance": {
            "red_line": mask("red_line", area),
            "basic_farmland": layer("basic", TOWNS[:1]),
            "paddy_fields": mask("paddy", ROWS < 9),
            "recoverable": mask("recoverable", ROWS < 5),
            "exclude": layer("exclude", grades, above=7.5, name="poor"),
            "quality": layer("quality", grades),
            "zone_table": layer("targets", targets),
        },
        "soil": {"points": give("samples", SAMPLES), "at": give("at", points), "target": "om"}
        | {"covariates": layer("covariate", HEIGHTS, name="covariate"), "crs": CRS}
        | {"boundary": mask("soil_area", ROWS < 38), "model": "kriging"},
        "crops": {
            "image": layer("image", IMAGE, crs=CRS),
            "predict": layer("later", IMAGE + 5, crs=CRS),
            "labels": layer("labels", np.where(COLUMNS < 30, FIELDS + 1, 255), crs=CRS),
            "test_labels": layer("test", np.where(COLUMNS < 30, 255, FIELDS + 1), crs=CRS),
            "reference": layer("reference", reference, crs=CRS),
            "boundary": layer("crop_area", shapes([box(0, 0, 38, 50)])),
            "bands": BANDS,
            "model": "forest",
        },
    }


def outputs(folder):
    """The cells of every raster, and the text of every table."""
    contents = {path: path.read_text("utf-8") for path in folder.rglob("*.csv")}
    for path in folder.rglob("*.tif"):
        with rasterio.open(path) as file:
            contents[path] = file.read().tobytes(), file.transform, file.crs
    return {path.relative_to(folder): content for path, content in contents.items()}


FORMS = {
    "with a band dimension": ({}, loaded),
    "two dimensions, lazy": ({}, lambda path: rioxarray.open_rasterio(path).squeeze(drop=True)),
    "masked, bands last": ({}, lambda path: loaded(path, masked=True).transpose("x", "y", "band")),
    "dask": ({}, lambda path: rioxarray.open_rasterio(path, chunks=16)),
    "y ascending": ({"transform": TRANSFORM @ Affine(1, 0, 0, 0, -1, 40)}, loaded),
    "without CRS": ({"crs": None}, loaded),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_key_gives_the_results_of_its_file(tmp_path, form):
    profile, open_array = FORMS[form]
    save, given = saver(tmp_path, **profile), []

    def in_memory(name, data):
        if not isinstance(data, pd.DataFrame):
            data = open_array(tmp_path / f"{name}.tif")
        given.append((data, data.copy(deep=True)))
        return data

    expected = outputs(gengdi.run(every_key(save), tmp_path / "files").folder)
    actual = outputs(gengdi.run(every_key(in_memory), tmp_path / "memory").folder)
    assert actual.keys() == expected.keys()
    differing = {name.name for name in expected if actual[name] != expected[name]}
    assert differing <= {"rules.csv"}  # It names the files.
    assert all(data.equals(copy) for data, copy in given)


def opened(data, **keys):
    return open_layer(Layer(path=data, **keys), "", Notes())


def test_an_array_of_rows_and_columns_has_no_georeferencing(tmp_path):
    maps = {year: xr.DataArray(cells) for year, cells in MAPS.items()}
    land = gengdi.check(project(tmp_path, maps, resolution=100)).land
    assert_array_equal(codes(land, 2010), MAPS[2010])


def test_a_numpy_array_takes_the_grid_of_a_layer_of_its_shape(tmp_path):
    land = gengdi.check(project(tmp_path, drivers=DRIVER)).land
    assert_array_equal(land.drivers[0].values[:, :], DRIVER.astype(np.float32))


def test_a_boolean_array_is_an_area(tmp_path):
    area = np.median(DRIVER) < DRIVER
    assert_array_equal(gengdi.check(project(tmp_path, boundary=area)).land.mapped, area)


def test_dimensions_of_length_one_and_degrees_as_in_netcdf():
    axes = {"time": [2020], "level": [0], "lat": 30 + ROWS[:, 0] / 8, "lon": 114 + COLUMNS[0] / 8}
    layer = opened(xr.DataArray(DRIVER[None, None], axes))
    assert layer.grid.crs.epsg == 4326
    assert layer.grid.affine @ (0.5, 0.5) == (114, 30)
    assert_array_equal(layer.read(ALL), DRIVER)


def test_a_lazy_array_is_not_loaded(tmp_path):
    with rioxarray.open_rasterio(raster(tmp_path / "a.tif", DRIVER)) as array:
        for lazy in (array, array[0]):
            assert_array_equal(opened(lazy).read(Tile(3, 4, 5, 6)), DRIVER[3:5, 4:6])
            assert not lazy.variable._in_memory


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda array: array.drop_isel(x=7), "along x are not evenly spaced"),
        (lambda array: array.astype(str), "where numbers are needed"),
        (lambda array: array.expand_dims(time=2, level=2), "has 4 dimensions"),
        (lambda array: xr.DataArray(array.values), "needs dimensions named y and x"),
    ],
)
def test_an_array_that_is_no_raster(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        opened(change(loaded(raster(tmp_path / "a.tif", DRIVER))))


def test_band_names_and_class_titles_come_along(tmp_path):
    with rasterio.open(path := raster(tmp_path / "a.tif", IMAGE), "r+") as file:
        file.descriptions = BANDS
    array = loaded(path)
    assert open_image(Layer(path=array), "").bands == tuple(BANDS)
    assert open_image(Layer(path=array[::-1]), "").bands == tuple(BANDS[::-1])
    assert open_image(Layer(path=array.assign_coords(band=list("abcd"))), "").bands[0] == "a"
    with rasterio.open(path := raster(tmp_path / "b.tif", FIELDS), "r+") as file:
        file.update_tags(1, CLASS_1="1 (水稻)")
    assert class_titles(Layer(path=loaded(path))) == {"1": ("1", "水稻")}


def test_a_named_index_is_a_column():
    assert opened(TOWNS.dissolve("name")).labels("name").tolist() == ["东乡", "西乡"]
    for table in (SAMPLES.set_index(["x", "y"]), SAMPLES.set_index("x", drop=False)):
        assert read_table(Layer(path=table), ["x"], ["y"]).headers == ["x", "y", "om"]


def test_a_geodataframe_without_shapes_is_a_table():
    points = read_points(Layer(path=gpd.GeoDataFrame(SAMPLES)), "", (None, None), CRS)
    assert_array_equal(points.x, SAMPLES.x)
