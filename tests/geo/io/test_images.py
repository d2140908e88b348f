"""The nodata and the bands of synthetic images."""

import numpy as np
import pytest
import rasterio
from made import (
    BANDS,
    crop_project,
    raster,
    refusal,
    scene,
)
from numpy.testing import assert_allclose, assert_array_equal
from saved import RASTERS

from gengdi.geo.io.image import open_image
from gengdi.geo.settings import Layer
from gengdi.runtime.tiles import Tile

VALUES = np.arange(1.0, 2001).reshape(40, 50)


@pytest.mark.parametrize(
    ("nodata", "missing"),
    [(None, [1, 0, 1, 0, 0]), (0, [1, 0, 1, 0, 0]), (255, [0, 0, 1, 1, 0]), (7, [0, 0, 0, 0, 1])],
)
def test_nodata_of_an_image(tmp_path, nodata, missing):
    bands = np.uint16([[[0, 0, 65535, 255, 7]], [[0, 255, 65535, 255, 9]]])
    image = open_image(Layer(path=raster(tmp_path / "a.tif", bands, nodata=nodata)), "")
    assert_array_equal(np.isnan(image.read(Tile(0, 0, 1, 5)))[:, 0], [missing] * 2)


def test_alpha_is_a_mask_if_the_bands_are_one_fewer(tmp_path):
    bands = np.uint8([[[5, 6]]] * 3 + [[[0, 255]]])
    path = raster(tmp_path / "a.tif", bands, photometric="RGB", alpha="YES")
    read = open_image(Layer(path=path), "", 3).read
    assert_array_equal(read(Tile(0, 0, 1, 2)), [[[np.nan, 6]]] * 3)


@pytest.mark.parametrize("way", ["plain", "DataArray"])
def test_an_images_band_is_chosen(tmp_path, way):
    source = RASTERS[way](tmp_path / "a", np.array([VALUES, 2 * VALUES]))
    image = open_image(Layer(path=source, band=2), "")
    assert_allclose(image.read(Tile(0, 0, 40, 50)), [2 * VALUES], 1e-6)


def test_bands_that_contradict_the_files_names(tmp_path):
    with rasterio.open(raster(tmp_path / "a.tif", scene()[0]), "r+") as file:
        file.descriptions = BANDS[::-1]
    assert "nir, red, green, blue" in refusal(crop_project(tmp_path, tmp_path / "a.tif"))
