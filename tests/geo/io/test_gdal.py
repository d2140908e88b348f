"""gengdi works beside another program's PROJ, and leaves the user's process as it was."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import rasterio.warp
from affine import Affine
from made import CRS, TRANSFORM, box, county, project, raster, read, shapes
from rasterio.env import PROJDataFinder, get_gdal_config

import gengdi
from gengdi.geo.grid import Grid
from gengdi.geo.io.stream import Layout, write_tiles

BUNDLED = PROJDataFinder().search_wheel()
pytestmark = pytest.mark.skipif(not BUNDLED, reason="this rasterio has no database of its own")

# Importing rasterio, pyogrio or scikit-learn adds these, with or without gengdi.
LIBRARY_DEFAULTS = [
    *("GDAL_CURL_CA_BUNDLE", "PROJ_CURL_CA_BUNDLE", "KMP_DUPLICATE_LIB_OK", "KMP_INIT_AT_FORK")
]

EARLIER_USE = """
import contextlib, rasterio
with contextlib.suppress(Exception), rasterio.open("lu2000.tif") as file:
    file.crs.to_epsg(), rasterio.crs.CRS.from_epsg(4490)
"""
SCRIPT = """
import csv, locale, logging, os, subprocess, sys, warnings
from concurrent.futures import ThreadPoolExecutor

def process_state():
    return dict(os.environ), csv.field_size_limit(), locale.setlocale(locale.LC_ALL), [
        logging.root.level, *logging.root.handlers
    ]

before = process_state()
import gengdi
from gengdi.core import Notes
from gengdi.geo.io.layers import open_layer
from gengdi.geo.io.tables.table import read_table
from gengdi.geo.settings import Layer
from gengdi.runtime.tiles import Tile

def epsg(name):
    opened = open_layer(Layer(path=name), name, Notes())
    return opened.frame.crs.to_epsg() if name.endswith("gpkg") else opened.grid.crs.epsg

with warnings.catch_warnings(), ThreadPoolExecutor(4) as pool:
    assert list(pool.map(epsg, ["driver.tif", "boundary.gpkg"] * 8)) == [4490, 4526] * 8
assert open_layer(Layer(path="plain.tif"), "", Notes()).read(Tile(0, 0, 2, 2)).all()
read_table(Layer(path="table.csv"), ["year"])
gengdi.run("project.toml", out="python", threads=4)

assert process_state() == before
inherited = subprocess.check_output([sys.executable, "-c", "import os; print(dict(os.environ))"])
assert eval(inherited) == before[0]

import rasterio
with warnings.catch_warnings(record=True) as caught:
    rasterio.open("plain.tif").close()
assert len(caught) == 1, ("the user's files must still warn", caught, warnings.filters)
"""


@pytest.fixture
def folder(tmp_path):
    """A project that reads, warps and writes, with the results on a machine that has no PROJ."""
    maps = project(tmp_path)["land"]["maps"]
    driver, degrees = np.zeros((60, 70), np.float32), Affine(0.001, 0, 113.99, 0, -0.001, 30.73)
    grids = {"src_transform": TRANSFORM, "src_crs": CRS, "dst_transform": degrees}
    rasterio.warp.reproject(county()[1], driver, dst_crs="EPSG:4490", **grids)
    raster(tmp_path / "driver.tif", driver, crs="EPSG:4490", transform=degrees)
    with pytest.warns(rasterio.errors.NotGeoreferencedWarning):
        raster(tmp_path / "plain.tif", np.ones((2, 2), np.uint8), crs=None, transform=None)
    shapes([box(2, 2, 38, 48)]).to_crs(4526).to_file(tmp_path / "boundary.gpkg")
    (tmp_path / "table.csv").write_text("year,cells\n2020,1\n")
    years = ", ".join(f"{year} = {json.dumps(path.name)}" for year, path in maps.items())
    (tmp_path / "project.toml").write_text(
        f'[land]\nmaps = {{ {years} }}\ndrivers = "driver.tif"\n'
        'boundary = "boundary.gpkg"\n[change]\nyears = 2020\nmodel = "logistic"\n'
    )
    gengdi.run(tmp_path / "project.toml", out=tmp_path / "expected")
    return tmp_path


def foreign_proj(folder, database):
    (folder := folder / "proj").mkdir()
    if database == "damaged":
        (folder / "proj.db").write_text("no database")
    if database == "old":
        shutil.copyfile(Path(BUNDLED, "proj.db"), folder / "proj.db")
        with closing(sqlite3.connect(folder / "proj.db")) as connection, connection:
            connection.execute("UPDATE metadata SET value = 0 WHERE key LIKE '%LAYOUT.VERSION%'")
    return str(folder)


def check_run(folder, arguments, variables, out):
    environment = dict.fromkeys(LIBRARY_DEFAULTS, "TRUE") | os.environ | variables
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    written, expected = (folder / name / "change/baseline/2020.tif" for name in (out, "expected"))
    assert np.array_equal(read(written).data, read(expected).data)
    with rasterio.open(written) as file:
        assert file.crs.to_epsg() == 4547
    return done.stderr


@pytest.mark.parametrize(
    ("variable", "database", "earlier"),
    [("PROJ_LIB", "old", ""), ("PROJ_DATA", "none", ""), ("PROJ_DATA", "damaged", EARLIER_USE)],
    ids=["old database", "empty folder", "after the user's own rasterio"],
)
def test_python_beside_another_proj(folder, variable, database, earlier):
    variables = {variable: foreign_proj(folder, database)}
    errors = check_run(folder, ["-c", earlier + SCRIPT], variables, "python")
    assert earlier or not errors


def test_the_command_beside_another_proj(folder):
    variables = dict.fromkeys(["PROJ_LIB", "PROJ_DATA"], foreign_proj(folder, "old"))
    command = ["-m", "gengdi", "run", "project.toml", "--out", "command", "--threads", "4"]
    assert "PROJ" not in check_run(folder, command, variables, "command")


def test_the_users_cache_size_is_restored(tmp_path):
    grid, before = Grid((2, 2), TRANSFORM, CRS), get_gdal_config("GDAL_CACHEMAX")
    with rasterio.Env():
        write_tiles(tmp_path / "a.tif", lambda tile: np.ones(tile.shape), grid, Layout("uint8", 0))
        assert get_gdal_config("GDAL_CACHEMAX") == before
