"""The docs' examples run, in the demo's folder, and every setting is documented."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import pytest
import rasterio.features
import shapely
from made import read, shapes

import gengdi
from gengdi.cli import main
from gengdi.core.settings import Settings

ROOT = Path(__file__).resolve().parents[1]
TUTORIAL = ROOT / "docs" / "tutorial.md"
PAGES = {path: path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]}


def blocks(language):
    return [
        pytest.param(block, id=path.name)
        for path, text in sorted(PAGES.items())
        if path.parent.name == "docs" and path.stem not in ("tutorial", "architecture")
        for block in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    ]


@pytest.fixture
def county(demo, tmp_path, monkeypatch):
    ignore = shutil.ignore_patterns("results", ".gengdi")
    monkeypatch.chdir(shutil.copytree(demo.folder.parent, tmp_path / "county", ignore=ignore))


def write_survey(year):
    """The demo's land map, as parcels."""
    with rasterio.open(f"land_{year}.tif") as file:
        found = list(rasterio.features.shapes(read(file.name).data, transform=file.transform))
    codes = [("0101", "0301", "0404", "1101", "0702")[int(value) - 1] for _, value in found]
    layer = shapes(
        [shapely.geometry.shape(part) for part, _ in found], DLBM=codes, ZLDWDM="420115100001"
    )
    layer.to_file(f"survey_{year}.gdb", driver="OpenFileGDB", layer="DLTB")


def test_the_tutorial_from_start_to_end(county, capsys):
    for language, text in re.findall(r"```(\w+)\n(.*?)```", PAGES[TUTORIAL], re.DOTALL):
        if language == "sh":
            assert all(main(shlex.split(line)[1:]) == 0 for line in text.splitlines())
        elif language == "python":
            exec(text, {})
        else:
            with Path({"toml": "county.toml", "csv": "tasks.csv"}[language]).open("a") as file:
                file.write(text)
    assert (
        "kept from the last run: change test, change model, scenario baseline, reserve"
        in capsys.readouterr().out
    )
    account = gpd.read_file("my-results/balance/balance.gpkg").groupby("scenario")
    assert account["basic_lost_ha"].sum().astype(bool).to_dict() == {
        "baseline": True,
        "protect": False,
    }
    assert account["retention_ha"].sum().tolist() == pytest.approx([74_400 / 15] * 2)
    assert len(gpd.read_file("visit_first.gpkg")) > 3


@pytest.mark.parametrize("text", blocks("toml"))
def test_project_files(county, text):
    for year in set(re.findall(r"survey_(\d+).gdb", text)):
        write_survey(year)
    Path("example.toml").write_text(text, "utf-8")
    inputs = gengdi.check("example.toml")
    assert bool(inputs.change) == ("[change]" in text)


@pytest.mark.parametrize("text", blocks("sh"))
def test_commands(county, text):
    assert all(main(shlex.split(line)[1:]) == 0 for line in text.splitlines())


@pytest.mark.parametrize("text", blocks("python"))
def test_python(county, text, capsys):
    exec(text, {})
    assert 0 < float(capsys.readouterr().out) < 1


def test_every_setting_is_documented():
    def sections(base):
        return [cls for child in base.__subclasses__() for cls in (child, *sections(child))]

    assert gengdi.Project in sections(Settings)
    keys = {f.alias or name for each in sections(Settings) for name, f in each.model_fields.items()}
    text = "".join(PAGES.values())
    assert not [key for key in keys if f"`{key}`" not in text and f"[{key}]" not in text]


def test_the_reference_is_up_to_date():
    """If it is not, run `python docs/build_reference.py`."""
    built = runpy.run_path(ROOT / "docs" / "build_reference.py")["pages"]()
    assert built == {
        path.name: text for path, text in PAGES.items() if path.parent.name == "reference"
    }


def test_links_lead_somewhere():
    links = [
        (path, link) for path, text in PAGES.items() for link in re.findall(r"\]\(([^):]+)\)", text)
    ]
    assert links
    for path, link in links:
        name, _, anchor = link.partition("#")
        target = (path.parent / name).resolve() if name else path
        assert target.exists(), link
        headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
        anchors = {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings}
        assert not anchor or anchor in anchors, link


def test_the_benchmarks_start():
    command = [sys.executable, ROOT / "benchmarks" / "run.py", "--help"]
    assert b"--only" in subprocess.run(command, capture_output=True, check=True).stdout


@pytest.mark.parametrize("name", ["README.md", "README.zh.md"])
def test_the_readmes_project_file_is_valid(tmp_path, name):
    (text,) = re.findall(r"```toml\n(.*?)```", PAGES[ROOT / name], re.DOTALL)
    (tmp_path / "project.toml").write_text(text, "utf-8")
    (scenario,) = gengdi.load_project(tmp_path).change.scenarios.values()
    assert scenario.scale[0].by == 0.6
