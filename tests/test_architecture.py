"""The layout of the source, and the recipes of docs/architecture.md, followed word for word."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made import county, raster, read

import gengdi
from gengdi.workflow.steps import STEPS

ROOT, SOURCE = Path(__file__).resolve().parents[1], Path(gengdi.__file__).parent
PROJECT = """
[land]
maps = {{ 2005 = "2005.tif", 2010 = "2010.tif" }}
[change]
years = 2015
{model}
[stock]
of = 3
"""


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.name)
def test_each_step_has_the_same_seven_files(step):
    names = {"__init__", "settings", "step", "inputs", "outputs", "result", "report"}
    assert names <= {path.stem for path in (SOURCE / step.name).glob("*.py")}


def test_no_folder_holds_more_than_25_files():
    folders = [path for top in (SOURCE, ROOT / "tests") for path in (top, *top.rglob("*/"))]
    sizes = {f: sum(p.is_file() for p in f.iterdir()) for f in folders if f.name != "__pycache__"}
    assert not {folder: size for folder, size in sizes.items() if size > 25}


def follow_recipes(folder):
    """Returns the files that were there before, and had to be edited."""
    page, edited = (ROOT / "docs" / "architecture.md").read_text("utf-8"), []
    for language, name, text in re.findall(r"```(\w+)\n# (\S+)\n(.*?)```", page, re.DOTALL):
        path = folder / name
        if language == "diff":
            lines = text.splitlines(keepends=True)
            old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
            before = path.read_text("utf-8")
            assert before.count(old) == 1, name
            text = before.replace(old, new)
            edited.append(name)
        else:
            assert not path.exists()
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, "utf-8")
    return edited


def test_a_new_step_and_a_new_model_appear_everywhere(tmp_path):
    shutil.copytree(SOURCE, tmp_path / "src" / "gengdi")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    assert len(follow_recipes(tmp_path)) == 3 + 1

    def command(*words):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "src"), "PYTHONUTF8": "1"}
        done = subprocess.run(
            [sys.executable, "-m", "gengdi", *words],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    maps, project = county()[0], tmp_path / "project.toml"
    for year in (2005, 2010):
        raster(tmp_path / f"{year}.tif", maps[year])
    project.write_text(PROJECT.format(model='model = "centroid"'))
    checked = command("check")
    assert "Classes to measure: 1" in checked and "with centroid" in checked

    cells, results = int((maps[2010] == 3).sum()), tmp_path / "results"
    assert f"{cells:,}" in command("run")
    summary = json.loads((results / "summary.json").read_bytes())
    assert summary["stock"] == {"cells": cells, "settings": {"of": ["3"]}}
    assert summary["change"]["model"] == "centroid"
    assert pd.read_csv(results / "stock" / "zones.csv")["cells"].tolist() == [cells]
    page = (results / "report.html").read_text("utf-8")
    assert '<h2 id="stock">Stock</h2>' in page and "centroid" in page

    shutil.copy(results / "change" / "model.npz", tmp_path)
    project.write_text(PROJECT.format(model='trained = "model.npz"'))
    command("run", "--out", "again")
    first, second = (
        read(tmp_path / name / "change" / "probability_3.tif") for name in ("results", "again")
    )
    assert np.ptp(first) > 0.1 and np.array_equal(first, second)

    command("stock", "2010.tif", "--of", "3", "--language", "zh")
    assert "存量" in (tmp_path / "stock-results" / "report.html").read_text("utf-8")
