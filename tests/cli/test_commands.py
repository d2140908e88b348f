import json
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pytest
from made import county, raster, read, soil_samples

import gengdi
from gengdi.cli import main
from gengdi.core import progress

HEAVY = {"numpy", "pandas", "rasterio", "numba", "dask", "sklearn", "lightgbm", "scipy"}


@pytest.fixture
def maps(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [raster(f"lu{year}.tif", cells) for year, cells in county()[0].items()]


def imported_by(code):
    code += "; import sys; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    return set(done.stdout.decode(errors="replace").split())


def test_help_needs_no_heavy_import():
    modules = imported_by("from gengdi.cli import main; main(['--help']); main(['balance', '-h'])")
    assert "--min-probability" in modules
    assert not modules & HEAVY


def test_kernels_import_without_gdal():
    modules = imported_by(
        "import gengdi.change.allocation.cars_kernel, gengdi.geo.kernels, "
        "gengdi.learn.models.perceptron"
    )
    assert not modules & {"rasterio", "pyogrio", "pyproj"}


def test_check_prints_what_it_understood(demo, capsys):
    assert main(["check", str(demo.folder.parent / "project.toml")]) == 0
    printed = capsys.readouterr().out
    assert "300 x 400 cells of 30.0 x 30.0 m" in printed
    assert "soil_type (categories)" in printed


def test_soil_from_a_workbook_and_an_elevation_model(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    samples, heights = soil_samples(30)
    samples.rename(columns={"om": "有机质"}).to_excel("样点.xlsx", index=False)
    flags = ["--target", "有机质", "--covariate", raster("dem.tif", heights), "--neighbours", "all"]
    assert main(["soil", "样点.xlsx", *flags]) == 0
    assert "Slope is derived from dem.tif" in capsys.readouterr().out
    mapped = read(tmp_path / "soil-results" / "soil" / "prediction.tif")
    assert np.corrcoef(mapped.ravel(), heights.ravel())[0, 1] > 0.8


def test_a_step_command_is_the_project_file_in_flags(maps, tmp_path, capsys):
    scale = "{ from = 1, to = 3, by = 0.5 }"
    flags = ["--years", "2015", "2020", "--model", "logistic", "--scale", scale, "--seed", "4"]
    assert main(["change", f"2000={maps[0]}", *maps[1:], *flags, "--out", "by flags"]) == 0
    (tmp_path / "project.toml").write_text(
        "seed = 4\n[land]\n"
        "maps = { 2000 = 'lu2000.tif', 2005 = 'lu2005.tif', 2010 = 'lu2010.tif' }\n"
        f"[change]\nyears = [2015, 2020]\nmodel = 'logistic'\nscale = {scale}\n"
    )
    assert main(["run", "project.toml"]) == 0
    assert "figure of merit" in capsys.readouterr().out
    name = "change/baseline/2020.tif"
    assert np.array_equal(read(tmp_path / "by flags" / name), read(tmp_path / "results" / name))


def test_reserve_and_balance_commands(maps, tmp_path):
    assert (
        main(
            ["balance", *maps, "--cropland", "1", "--years", "2015", "--reserve-model", "logistic"]
        )
        == 0
    )
    assert main(["reserve", "lu*.tif", "--cropland", "1", "--language", "zh"]) == 0
    assert (tmp_path / "balance-results" / "balance" / "balance.xlsx").exists()
    assert {path.name for path in (tmp_path / "reserve-results").glob("[!.]*")} == {
        "balance",
        *("reserve", "legend.csv", "report.html", "report.json.gz", "summary.json"),
    }


def test_compare(maps, capsys):
    assert main(["compare", maps[0], maps[1], maps[1], "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["simulated"]["figure_of_merit"] == 1
    assert main(["compare", *maps]) == 0
    assert "Nearest class" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "gone.toml"], "gone.toml"),
        (["run", "--oot", "x"], "--oot"),
        (["change", "lu2000.tif", "[b]2005.tif", "--years", "2030"], "[b]2005.tif"),
        (["change", "lu2000.tif", "later.tif", "--years", "2030"], "YEAR=later.tif"),
        (["change", "lu2000.tif", "lu2005.tif", "--years", "soon"], "change.years"),
        (
            ["change", "lu2000.tif", "lu2005.tif", "--years", "2030", "--out", "lu2010.tif"],
            "lu2010.tif",
        ),
        (["compare", "lu2000.tif", "lu2005.tif", "gone.tif"], "gone.tif (simulated map)"),
    ],
)
def test_bad_input_gives_status_2_before_any_training(
    maps, tmp_path, capsys, monkeypatch, arguments, message
):
    monkeypatch.setattr("gengdi.workflow.runner.run_steps", None)
    assert main(arguments) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("*results"))


def test_long_work_reports_its_progress(maps):
    done = {}

    def listener(label, total):
        label = str(label)
        done[label] = [0, total]
        return nullcontext(lambda: done[label].__setitem__(0, done[label][0] + 1))

    with progress.listening(listener):
        gengdi.run({"land": {"maps": {2000: maps[0], 2005: maps[1]}}, "change": {"years": 2010}})
    assert done["Scoring cells"] == [1, 1]
    assert done["Writing results"] == [17, 17]
