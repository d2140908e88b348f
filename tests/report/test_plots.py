"""Plots in a notebook, judged by the pixels that they draw."""

import pickle
import warnings

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import rioxarray
import xarray as xr
from affine import Affine
from made import CRS, TRANSFORM, county
from matplotlib.collections import QuadMesh
from matplotlib.colors import to_hex

import gengdi
from gengdi.change import LandChangeModel
from gengdi.geo.grid import Grid
from gengdi.geo.io.write import to_data_array
from gengdi.geo.legend import Legend
from gengdi.report.notebook.arrays import with_legend

NAMES = "_水田", r"$\oops$", "built"
COLOURS = "#ff0000", "#00ff00", "#0000ff"
CODES = np.array([[1, 1, 20], [300, 9999, 20]], np.uint16)


@pytest.fixture(autouse=True)
def figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def class_map(codes=CODES, transform=TRANSFORM, crs=CRS):
    legend = Legend((1, 20, 300), ("1", "20", "300"), NAMES, colours=dict(enumerate(COLOURS)))
    array = to_data_array(codes, Grid(codes.shape, transform, crs), 9999, "地类 $1$")
    return with_legend(array, legend)


def colours_at(ax, places):
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # matplotlib warns of each character that it cannot draw.
        ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1]
    return [to_hex(pixels[int(y), int(x)] / 255) for x, y in ax.transData.transform(places)]


def legend_of(ax):
    legend = ax.get_legend()
    pairs = zip(legend.get_texts(), legend.legend_handles, strict=True)
    return {text.get_text(): to_hex(patch.get_facecolor()) for text, patch in pairs}


@pytest.mark.parametrize(
    "transform",
    [TRANSFORM, TRANSFORM @ Affine.rotation(30), TRANSFORM @ Affine.scale(-1, -1)],
    ids=["north up", "rotated", "south up"],
)
def test_each_cell_has_its_class_colour_in_its_place(transform):
    before = dict(mpl.rcParams)
    ax = class_map(transform=transform).plot().axes
    centres = [transform @ (column + 0.5, row + 0.5) for row, column in np.ndindex(CODES.shape)]
    red, green, blue = COLOURS
    assert colours_at(ax, centres) == [red, red, green, blue, "#ffffff", green]
    assert legend_of(ax) == dict(zip(NAMES, COLOURS, strict=True))
    assert not (ax.xaxis_inverted() or ax.yaxis_inverted()) and dict(mpl.rcParams) == before


def test_a_slice_and_a_pickle_keep_the_legend():
    part = pickle.loads(pickle.dumps(class_map()[:, 1:].transpose()))
    ax = part.plot(ax=plt.subplots(1, 2)[1][0]).axes
    assert colours_at(ax, [TRANSFORM @ (1.5, 0.5), TRANSFORM @ (2.5, 1.5)]) == list(COLOURS[:2])


def test_a_map_is_drawn_on_the_current_axes_as_xarray_does():
    ax = plt.subplot(1, 2, 2)
    assert class_map().plot().axes is ax and class_map().plot(figsize=(3, 2)).axes is not ax


def test_degrees_get_their_true_aspect_and_a_large_map_is_thinned():
    array = class_map(np.ones((4000, 4000), np.uint16), Affine(1e-4, 0, 10, 0, -1e-4, 60.2), 4326)
    image = array.plot()
    assert image.axes.get_aspect() == pytest.approx(2) and max(image.get_array().shape) <= 2000


@pytest.mark.parametrize(
    "derive",
    [
        lambda array: array == 1,
        lambda array: array * 0 + 1,
        lambda array: array.clip(1, 20),
        lambda array: xr.ones_like(array),
        lambda array: xr.where(array == 20, 1, 300),
        lambda array: array.copy(data=CODES + 1),
        lambda array: array.expand_dims(run=2).max("run"),
        lambda array: xr.DataArray(CODES),
    ],
)
def test_other_arrays_are_drawn_by_xarray(derive):
    artist = derive(class_map()).plot()
    assert isinstance(artist, QuadMesh) and artist.axes.get_legend() is None


def test_a_map_is_a_plain_data_array(tmp_path):
    array = class_map()
    assert type(array) is xr.DataArray and b"gengdi." not in pickle.dumps(array)
    assert array.plot(cmap="Greys").get_array().max() == 300
    assert array.plot.imshow(vmax=5).get_clim()[1] == 5 and array.plot.hist()[0].sum() == 6
    array.rio.to_raster(tmp_path / "map.tif")
    array.rename("land").astype("int32").to_netcdf(tmp_path / "map.nc")
    assert np.array_equal(rioxarray.open_rasterio(tmp_path / "map.tif")[0], CODES)
    assert np.array_equal(xr.load_dataset(tmp_path / "map.nc", decode_cf=False)["land"], CODES)


def test_an_estimators_maps_have_their_legend():
    model = LandChangeModel("logistic", classes={1: "耕地", 2: "草地", 3: "建设用地"})
    maps = model.fit(county()[0]).simulate([2015, 2020])
    ax = maps.sel(year=2020).plot().axes
    assert list(legend_of(ax)) == ["耕地", "草地", "建设用地"] and "2020" in ax.get_title()
    assert ax.yaxis_inverted() and len(maps.plot(col="year").axs.flat) == 2


@pytest.mark.parametrize("is_loaded", [False, True])
def test_the_steps_of_the_demo(demo, is_loaded):
    results = gengdi.load(demo.folder) if is_loaded else demo
    legend = pd.read_csv(demo.folder / "legend.csv")
    ax = results.plot()
    assert legend_of(ax) == dict(zip(legend["name"], legend["colour"], strict=True))
    assert np.array_equal(ax.images[0].get_array(), demo.change.map(2030))
    axes = plt.subplots(2, 3)[1].ravel()
    drawn = [
        (results.change.plot(2025, "protect", ax=axes[0]), demo.change.map(2025, "protect")),
        (results.crops.plot(ax=axes[1]), demo.crops.map()),
        (results.soil.plot(ax=axes[2]), demo.soil.map()),
        (results.soil.plot("grade", ax=axes[3]), demo.soil.map("grade")),
        (results.reserve.plot(ax=axes[4]), demo.reserve.probability()),
    ]
    for given, (ax, array) in zip(axes, drawn, strict=False):
        values = ax.images[0].get_array().astype(float).filled(np.nan)
        assert ax is given and np.array_equal(values, array.where(array != array.rio.nodata), True)
    assert list(legend_of(axes[1])) == list(demo.crops.areas.by_class["name"])

    ax = results.balance.plot(2025, "protect")
    zones = demo.balance.on_map().query("scenario == 'protect' and year == 2025")
    assert {text.get_text() for text in ax.texts} == set(zones["zone"])
    sites = demo.balance.sites_on_map().union_all().buffer(100)
    for text in ax.texts:
        text.set_visible(False)
    places = zones.buffer(-100).difference(sites).representative_point().get_coordinates()
    assert colours_at(ax, places.to_numpy()) == [legend_of(ax)[name] for name in zones["verdict"]]


def test_control_characters_are_not_drawn_and_long_names_wrap():
    legend = Legend((1, 20, 300), ("1", "20", "300"), ("a\tb\x01c", "长" * 30, "built"))
    array = to_data_array(CODES, Grid(CODES.shape, TRANSFORM, CRS), 9999, "map")
    texts = with_legend(array, legend).plot().axes.get_legend().get_texts()
    assert [text.get_text() for text in texts[:2]] == ["a b c", f"{'长' * 20}\n{'长' * 10}"]
