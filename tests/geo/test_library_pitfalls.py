"""Where GDAL, PROJ and pyogrio do something other than one would think."""

import os
import subprocess
import sys

import pyogrio
import pytest
from affine import Affine
from made import CRS, TRANSFORM, box, county, crop_project, project, refusal, shapes
from numpy.testing import assert_array_equal

import gengdi
from gengdi.geo.cell_metrics import CellMetrics
from gengdi.geo.grid import Grid, parse_crs
from gengdi.geo.zones import one_zone
from gengdi.report.maps import Frame


@pytest.mark.parametrize("variable", ["PROJ_LIB", "PROJ_DATA"])
def test_another_programs_projection_database_does_no_harm(tmp_path, variable):
    (tmp_path / "proj.db").touch()
    maps = {year: str(path) for year, path in project(tmp_path)["land"]["maps"].items()}
    keys = {"land": {"maps": maps}, "change": {"years": 2020}}
    script = f"import gengdi; print(gengdi.check({keys}).land.grid.crs.proj.to_epsg())"
    foreign = os.environ | {variable: str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=foreign, capture_output=True)
    assert (done.stdout.strip(), done.stderr) == (b"4547", b"")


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
