"""Where GDAL, PROJ and pyogrio do something other than one would think."""

import os
import subprocess
import sys

import numpy as np
import pyogrio
import pytest
from affine import Affine
from made import CRS, TRANSFORM, box, county, crop_project, project, raster, refusal, said, shapes
from numpy.testing import assert_array_equal

import gengdi
from gengdi.geo.cell_metrics import CellMetrics
from gengdi.geo.grid import Grid, parse_crs
from gengdi.geo.zones import one_zone
from gengdi.report.maps import Frame
from gengdi.runtime.tiles import Tile


def test_nodata_has_a_vote_when_a_finer_mask_is_aligned(tmp_path):
    fine = np.full((160, 200), 255, np.uint8)
    fine[39:81, 39:81] = 1  # ten cells, and a quarter of one on each side
    path = raster(tmp_path / "a.tif", fine, nodata=255, transform=TRANSFORM @ Affine.scale(1 / 4))
    land = gengdi.check(project(tmp_path, boundary={"path": path, "value": 1})).land
    assert land.mapped[10:20, 10:20].sum() == land.mapped.sum() == 100


@pytest.mark.parametrize("variable", ["PROJ_LIB", "PROJ_DATA"])
def test_another_programs_projection_database_does_no_harm(tmp_path, variable):
    (tmp_path / "proj.db").touch()
    maps = {year: str(own) for year, own in project(tmp_path)["land"]["maps"].items()}
    keys = {"land": {"maps": maps}, "change": {"years": 2020}}
    script = f"import gengdi; print(gengdi.check({keys}).land.grid.crs.proj.to_epsg())"
    foreign = os.environ | {variable: str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=foreign, capture_output=True)
    assert (done.stdout.strip(), done.stderr) == (b"4547", b"")


@pytest.mark.parametrize(
    ("crs", "datum"), [(2435, "Beijing 1954"), (2383, "Xian 1980"), (32650, None)]
)
def test_an_old_datum_beside_another_is_said(tmp_path, crs, datum):
    road = shapes([box(5, 5, 9, 9)]).to_crs(crs)
    notes = said(gengdi.check(project(tmp_path, drivers=road)))
    assert f"different datums ({datum})" in notes if datum else "datums" not in notes


def test_cells_keep_their_size_where_a_datum_shift_ends():
    """PROJ knows a shift from Beijing 1954 for the Ordos basin, which ends at 35° north."""
    grid = Grid((129, 2), Affine(0.001, 0, 109, 0, -0.001, 35.0645), parse_crs("EPSG:4214"))
    assert CellMetrics(grid).heights_m(Tile(0, 0, 129, 2)) == pytest.approx(110.94, abs=0.01)


def test_an_exclamation_mark_in_a_path(tmp_path):
    (folder := tmp_path / "final!").mkdir()
    shapes([box(5, 5, 9, 9)]).to_file(tmp_path / "a.gpkg")
    road = (tmp_path / "a.gpkg").rename(folder / "a.gpkg")
    if sys.platform != "win32":
        assert "has ! or ; in its path" in refusal(project(tmp_path, drivers=road))
    gengdi.run(crop_project(folder, fields=[0]), folder)
    assert len(pyogrio.read_dataframe((folder / "crops" / "fields.gpkg").read_bytes())) > 5


@pytest.mark.parametrize(("across", "down"), [(-1, 1), (1, -1), (-1, -1)])
def test_a_mirrored_grid_is_drawn_north_up(across, down):
    def drawn(values, transform):
        grid, mapped = Grid(values.shape, transform, parse_crs(CRS)), values > 0
        return Frame("", grid, CellMetrics(grid), mapped, one_zone("", mapped)).sample(values)

    values = county()[0][2000]
    mirrored = drawn(values[::down, ::across], TRANSFORM @ Affine.scale(across, down))
    assert_array_equal(mirrored, drawn(values, TRANSFORM))
