"""Whether results still match their project."""

import json
import os
import shutil

import made
import pytest
import tomlkit

import gengdi
from gengdi.workflow import inputs, runner
from gengdi.workflow.changes import ChangesSinceRun, changes_since_run, dump
from gengdi.workflow.project_file import ProjectFile


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    made.soil_samples()[0].to_csv(folder / "samples.csv", index=False)
    made.shapes([made.box(0, 0, 40, 50)], name=["all"]).to_file(folder / "zones.shp")
    keys = made.soil_project("samples.csv", crs=str(made.CRS))
    keys["zones"] = {"path": "zones.shp", "field": "name"}
    (folder / "project.toml").write_text(tomlkit.dumps(keys))
    gengdi.run(folder, language="zh")
    return folder


@pytest.fixture
def folder(original, tmp_path):
    """A project that was moved after its run."""
    return shutil.copytree(original, tmp_path / "新 位置")


def changes(folder):
    return changes_since_run(folder / "project.toml", folder / "results")


def test_a_move_a_comment_a_touch_and_a_default_spelled_out_change_nothing(folder):
    ProjectFile(path := folder / "project.toml").edit({("seed",): 0})
    path.write_text(f"# A comment\n{path.read_text()}")
    (folder / "samples.csv").touch()
    assert not changes(folder)


@pytest.mark.parametrize(
    ("key", "value"),
    [("seed", 1), ("language", "en"), ("soil.target", "x"), ("zones.field", "other")],
)
def test_a_changed_setting_is_named(folder, key, value):
    ProjectFile(folder / "project.toml").edit({tuple(key.split(".")): value})
    assert changes(folder) == ChangesSinceRun(keys=(key,))


def test_an_input_is_compared_by_its_contents_with_all_its_parts(folder):
    assert not changes(folder)
    before = (samples := folder / "samples.csv").stat()
    samples.write_text(samples.read_text() + "\n")
    os.utime(samples, ns=(before.st_atime_ns, before.st_mtime_ns))
    (folder / "zones.dbf").unlink()
    assert sorted(changes(folder).files) == ["samples.csv", "zones.dbf"]


def test_a_fault_in_the_project_is_a_change_and_without_results_nothing_is(folder):
    ProjectFile(folder / "project.toml").edit({("seed",): -1})
    assert changes(folder).is_invalid
    shutil.rmtree(folder / "results")
    assert not changes(folder)


def test_a_setting_that_the_runs_version_lacked_is_no_change(folder):
    summary = json.loads((path := folder / "results/summary.json").read_bytes())
    del summary["soil"]["settings"]["covariates"]
    path.write_text(json.dumps(summary))
    assert not changes(folder)


@pytest.mark.parametrize("moment", ["training_warnings", "run_steps"])
def test_an_input_that_is_saved_or_removed_during_the_run_is_a_change(folder, monkeypatch, moment):
    module = inputs if moment == "training_warnings" else runner
    go_on = getattr(module, moment)

    def edit_first(*arguments):
        with (folder / "samples.csv").open("a") as samples:
            samples.write("\n")
        (folder / "zones.shp").unlink()
        return go_on(*arguments)

    monkeypatch.setattr(module, moment, edit_first)
    notes = made.notes_text(gengdi.run(folder).inputs)
    assert "during the run" in notes and "samples.csv" in notes
    assert sorted(changes(folder).files) == ["samples.csv", "zones.shp"]


def test_the_first_releases_summary_fits_its_project_until_that_is_edited(tmp_path):
    """It has no unit, no `value` in a driver, and another default demand."""
    file = ProjectFile(tmp_path / "project.toml")
    land = {"maps": {"2000": "a.tif", "2005": "b.tif"}, "drivers": [{"path": "c.tif"}]}
    file.edit({("land",): land, ("change",): {"years": [2010]}})
    project = gengdi.load_project(file.path)
    land, change = dump(project.land), dump(project.change) | {"demand": "markov"}
    del land["drivers"][0]["value"]
    summary = {"inputs": {}, "land": {"settings": land}, "change": {"settings": change}}
    (tmp_path / "results").mkdir()
    (tmp_path / "results/summary.json").write_text(json.dumps(summary))
    assert not changes(tmp_path)
    file.edit({("change", "demand"): "auto", ("land", "drivers", 0, "name"): "c"})
    assert changes(tmp_path).keys == ("change.demand", "land.drivers.name")
