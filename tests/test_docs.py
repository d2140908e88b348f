"""The docs' examples run, in the demo's folder, and every setting is documented."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import gengdi
from gengdi.cli import main
from gengdi.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}


def blocks(language):
    return [
        pytest.param(block, id=path.name)
        for path, text in sorted(PAGES.items())
        if path.parent.name == "docs"
        for block in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    ]


@pytest.fixture
def county(demo, tmp_path, monkeypatch):
    ignore = shutil.ignore_patterns("results", ".gengdi")
    monkeypatch.chdir(shutil.copytree(demo.folder.parent, tmp_path / "county", ignore=ignore))


@pytest.mark.parametrize("text", blocks("toml"))
def test_project_files(county, text):
    Path("example.toml").write_text(text, "utf-8")
    inputs = gengdi.check("example.toml")
    assert bool(inputs.scenarios) == ("[change]" in text)


@pytest.mark.parametrize("text", blocks("sh"))
def test_commands(county, text):
    assert all(main(shlex.split(line)[1:]) == 0 for line in text.splitlines())


@pytest.mark.parametrize("text", blocks("python"))
def test_python(county, text, capsys):
    exec(text, {})
    assert 0 < float(capsys.readouterr().out) < 1


def test_every_setting_is_documented():
    def sections(base):
        return [each for own in base.__subclasses__() for each in (own, *sections(own))]

    assert gengdi.Project in sections(Settings)
    keys = {f.alias or name for each in sections(Settings) for name, f in each.model_fields.items()}
    text = "".join(PAGES.values())
    assert not [key for key in keys if f"`{key}`" not in text and f"[{key}]" not in text]


def test_links_lead_somewhere():
    links = [
        (path, link)
        for path, text in PAGES.items()
        for link in re.findall(r"\]\(([^)#:]+)[)#]", text)
    ]
    assert links
    assert not [link for path, link in links if not (path.parent / link).exists()]


@pytest.mark.parametrize("name", ["README.md", "README.zh.md"])
def test_the_readmes_project_file_is_valid(tmp_path, name):
    (text,) = re.findall(r"```toml\n(.*?)```", PAGES[ROOT / name], re.DOTALL)
    (tmp_path / "project.toml").write_text(text, "utf-8")
    (scenario,) = gengdi.load_project(tmp_path).change.scenarios.values()
    assert scenario.scale[0].by == 0.6
