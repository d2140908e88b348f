"""The choice of a command's language, and that a Chinese one leaves no English sentence."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from made import county, raster
from openpyxl import load_workbook

import gengdi
from gengdi.cli import help as chinese_page
from gengdi.cli import main
from gengdi.cli.commands import build_app
from gengdi.core.help import chinese_help, help_text, paragraphs
from gengdi.core.language import system_language
from gengdi.core.messages import Translated
from gengdi.core.settings import Settings
from gengdi.workflow.demo import write_county
from gengdi.workflow.project import template
from gengdi.workflow.steps import STEPS

CHINESE = re.compile("[\u4e00-\u9fff]")
PROJECT = """
[land]
maps = { 2000 = "lu2000.tif", 2005 = "lu2005.tif", 2010 = "lu2010.tif" }
classes = { 1 = "耕地", 2 = "草地", 3 = "建设用地" }
cropland = 1
[change]
years = 2015
model = "logistic"
[reserve]
model = "logistic"
"""


def commands(parent=None, words=()):
    parent = parent or build_app([step.name for step in STEPS])
    yield words
    for name in parent:
        if not name.startswith("-"):
            yield from commands(parent[name], (*words, name))


def english_words(text):
    """Those that are no key, flag, file or command, and that do not stand in quotes."""
    code = r"`.*?`|'.*?'|\".*?\"|\[[a-z]+\]|-[\w-]+|[\w/-]*[._/][\w./-]+|gengdi( [a-z]+)*"
    return set(re.findall("[A-Za-z][a-z]{2,}", re.sub(code, " ", text, flags=re.ASCII)))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for year, cells in county()[0].items():
        raster(f"lu{year}.tif", cells)
    (tmp_path / "project.toml").write_text(PROJECT, "utf-8")
    return tmp_path


@pytest.mark.parametrize(
    "words",
    [
        "--language zh crops sample --help",
        "crops --language ZH sample -h",
        "crops sample --language=zh-CN --help",
        "crops sample --help --language 中文",
        "--help --language zh_CN crops sample",
    ],
)
def test_the_flag_may_stand_anywhere(words, capsys):
    assert main(words.split()) == 0
    assert capsys.readouterr().out.startswith("用法：gengdi crops sample")


def test_the_flag_ends_the_values_of_the_one_before_it(folder, capsys):
    assert (
        main(["change", "--years", "2015", "--language", "zh", "lu2000.tif", "2005=gone.tif"]) == 2
    )
    assert "gone.tif (land.maps.2005)：文件不存在" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flag", "stated", "system", "is_chinese"),
    [
        ([], "", "en_GB.UTF-8", False),
        ([], "", "zh_CN.UTF-8", True),
        ([], "language = 'en'", "zh_CN.UTF-8", False),
        ([], "language = 'zh'", "C", True),
        ([], "language = “中文”", "C", True),
        ([], "language = 'zh'\n[land", "C", True),
        ([], "# language = 'zh'", "C", False),
        (["--language", "en"], "language = 'zh'", "zh_CN.UTF-8", False),
        (["--language", "zh"], "language = 'en'", "C", True),
    ],
)
def test_the_flag_outranks_the_project_and_that_the_system(
    tmp_path, monkeypatch, capsys, flag, stated, system, is_chinese
):
    monkeypatch.setenv("LANG", system)
    (tmp_path / "project.toml").write_text(f"{stated}\nfaulty = 1", "gbk")
    for words in (["check", str(tmp_path)], ["run", "--fresh", str(tmp_path), "--oot"]):
        assert main([*words, *flag]) == 2
        assert capsys.readouterr().err.startswith("错误：" if is_chinese else "error: ")


@pytest.mark.parametrize(
    ("variables", "menus", "language"),
    [
        ({"LC_ALL": "en_US.UTF-8", "LANG": "zh_CN.UTF-8"}, 0x0804, "en"),
        ({"LANGUAGE": "fr:zh_CN:en", "LC_ALL": "C"}, 0x0409, "zh"),
        ({"LC_ALL": "", "LC_MESSAGES": "zh_TW.Big5"}, 0x0409, "zh"),
        ({}, 0x0804, "zh"),
        ({}, 0x0409, "en"),
    ],
)
def test_the_systems_language(monkeypatch, variables, menus, language):
    kernel = SimpleNamespace(GetUserDefaultUILanguage=lambda: menus)
    monkeypatch.setattr("ctypes.windll", SimpleNamespace(kernel32=kernel), raising=False)
    monkeypatch.setattr("gengdi.core.language.sys", SimpleNamespace(platform="win32"))
    monkeypatch.delenv("LANG")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert system_language() == language


def test_all_help_has_chinese_for_its_present_english(monkeypatch, capsys):
    """A new or edited docstring needs its paragraphs in a help.po."""

    def settings(base):
        return [cls for child in base.__subclasses__() for cls in (child, *settings(child))]

    texts = [field.description for cls in settings(Settings) for field in cls.model_fields.values()]

    def record(english):
        texts.append(english)
        return Translated({"zh": ""})

    monkeypatch.setattr(chinese_page, "help_text", record)
    for words in commands():
        assert main([*words, "--help", "--language", "zh"]) == 0
    wanted = {part for text in filter(None, texts) for part in paragraphs(text)}
    names = {part for part in wanted if re.fullmatch(r"[a-z-]+|[A-Z_]+", part)}
    assert wanted - names - chinese_help().keys() == set()
    assert chinese_help().keys() - wanted == set()
    assert all(map(CHINESE.search, chinese_help().values()))


def test_help_names_the_same_keys_in_both_languages():
    for english, chinese in chinese_help().items():
        assert {*re.findall(r"`[\w.]+`", english)} <= {*re.findall(r"`[\w.]+`", chinese)}
    seed = help_text(gengdi.Project.model_fields["seed"].description)
    assert seed.en.startswith("The same seed") and "\n\n结果与线程数无关" in seed.zh


@pytest.mark.parametrize("words", list(commands()), ids=" ".join)
def test_chinese_help_has_the_same_flags_and_no_english_frame(words, capsys):
    pages = {}
    for language in ("en", "zh"):
        assert main([*words, "--help", "--language", language]) == 0
        pages[language] = capsys.readouterr().out
    english, chinese = ({*re.findall(r"--[a-z-]+", page)} for page in pages.values())
    assert english == chinese and "--language" in chinese
    assert not re.search("Usage|OPTIONS|VALUE|PATH|default|required\\]| the |…", pages["zh"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("rnu", '没有命令 "rnu"。是否应为 "run"？可用的命令有 app, demo'),
        ("exprt", "crops, soil 等。"),
        ("run --thread 2", "没有选项 --thread。是否应为 --threads？"),
        ("run -xyz", "没有选项 -xyz。"),
        ("run --threads two", '--threads 应为整数，实际为 "two"'),
        ("run --fresh=maybe", "--fresh 应为 true 或 false"),
        ("run --out", "缺少 --out 的取值"),
        ("run --out a --out b", "--out 重复出现"),
        ("run a b", "多余的参数：'b'"),
        ("soil a.csv", "缺少 --target 的取值"),
        ("soil --target om", "缺少 POINTS。样点"),
        ("change lu2000.tif --years", "change.years：至少应有 1 项"),
        ("change lu2000.tif lu2005.tif --years 2010 --scale {by=}", "第 1 行第 13 列：取值无效"),
        ("compare lu2000.tif lu2005.tif gone.tif", "gone.tif（模拟图）：文件不存在"),
        ("compare lu2000.tif lu2005.tif project.toml", "不是可识别的文件格式"),
        ("compare --start a b c", "也须加选项名"),
        ("check gone.toml", "无法读取（文件或文件夹不存在）"),
        ("init lu2000.tif/new", "无法写入"),
        ("export gone", "gone"),
    ],
)
def test_complaints_are_chinese(folder, capsys, words, message):
    assert main(["--language", "zh", *words.split()]) == 2
    error = capsys.readouterr().err
    assert error.startswith("错误：") and message in error and "？。" not in error
    names = {"true", "false", "gone", *(words[0] for words in commands() if words)}
    assert english_words(error) <= names


@pytest.mark.parametrize("words", ["run --language fr", "--language", "init --language="])
def test_an_unknown_language_is_refused(folder, capsys, words):
    assert main(words.split()) == 2
    assert "choose from en, zh" in capsys.readouterr().err


def test_a_chinese_run_prints_and_writes_the_figures_of_the_csv_in_its_unit(folder, capsys):
    (folder / "project.toml").write_text(f'area_unit = "万亩"\n{PROJECT}', "utf-8")
    assert main(["check", "--language", "zh"]) == main(["--language", "zh", "run"]) == 0
    printed = capsys.readouterr().out
    assert english_words(printed) <= {"logistic", "Geohash", "Region", "Gauss", "Kruger", "degree"}
    total = pd.read_csv("results/balance/totals.csv").iloc[0]
    assert re.search(rf"耕地减少（万亩） +{total.lost_ha * 15 / 10_000:.3f}（", printed)
    page = Path("results/report.html").read_text("utf-8")
    assert '<html lang="zh-CN">' in page and "<title>研究区" in page
    assert f">{total.lost_ha * 15 / 10_000:.4f}<" in page
    assert "期初耕地（万亩）" in {
        cell
        for sheet in load_workbook("results/balance/balance.xlsx")
        for row in sheet.values
        for cell in row
    }

    assert main(["export", "--oot"]) == 2  # An export speaks the language of the run.
    assert capsys.readouterr().err.startswith("错误：")


def test_a_legends_tables_have_the_same_columns_and_figures_in_both_languages(folder):
    words = [
        "change",
        "lu2005.tif",
        "lu2010.tif",
        "--years",
        "2015",
        "--legend",
        "clcd",
        "--model",
        "logistic",
    ]
    for language in ("en", "zh"):
        assert main([*words, "--out", language, "--language", language]) == 0
    names = [path.relative_to("en") for path in Path("en").rglob("*.csv")]
    for english, chinese in ([pd.read_csv(top / name) for top in ("en", "zh")] for name in names):
        assert list(english) == list(chinese)
        pd.testing.assert_frame_equal(*(t.select_dtypes("number") for t in (english, chinese)))
    assert len(names) > 2 and pd.read_csv("zh/legend.csv")["name"][0] == "耕地"


def test_python_stays_english_on_a_chinese_system(folder, monkeypatch):
    monkeypatch.setenv("LANG", "zh_CN.UTF-8")
    assert gengdi.check(folder).project.language == "en"
    with pytest.raises(gengdi.InputError, match="No such file"):
        gengdi.check("gone.toml", language="zh")


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [("gbk", "错误：-1.toml：无法读取"), ("cp1252", "error: -1.toml: cannot")],
)
def test_a_pipe_in_a_code_page_gets_what_it_can_show(tmp_path, encoding, expected):
    command = [sys.executable, "-m", "gengdi", "check", "−1.toml", "--language", "zh"]
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
    assert done.returncode == 2
    assert done.stderr.decode(encoding).replace(f"{tmp_path}{os.sep}", "").startswith(expected)


@pytest.mark.parametrize(
    ("unit", "spellings"),
    [
        ("ha", ["公顷", "Hectares", "hm²"]),
        ("km2", ["平方公里", "平方千米", "km²", "KM2"]),
        ("mu", ["亩", " MU "]),
        ("wan_mu", ["万亩", "wan_mu"]),
    ],
)
def test_units_of_area(unit, spellings):
    for spelling in spellings:
        assert (
            gengdi.load_project(tomllib.loads(PROJECT) | {"area_unit": spelling}).area_unit == unit
        )


def test_the_two_templates_have_the_same_keys_in_the_same_lines(tmp_path):
    def keys(language):
        lines = template("project", language).splitlines()
        return [
            found for line in lines if (found := re.findall(r"\b[a-z_]+ =|\[[a-z]+[.\]]", line))
        ]

    assert keys("zh") == keys("en") and len(keys("en")) > 40
    assert main(["init", str(tmp_path), "--language", "zh"]) == 0
    path = tmp_path / "project.toml"
    path.write_text(re.sub(r"(?m)^# (?=\w+ = |\[)", "", path.read_text("utf-8")), "utf-8")
    project = gengdi.load_project(path)
    assert (project.language, project.area_unit) == ("zh", "mu")
    assert project.change.scenarios["耕地保护"].scale[0].by == 0.6


def test_the_chinese_demo_is_the_same_county(demo, tmp_path):
    chinese, english = gengdi.check(write_county(tmp_path, "zh")), demo.inputs
    names = [*chinese.land.legend.names, *chinese.zones.names, *chinese.crops.model.legend.names]
    assert all(map(CHINESE.search, [chinese.project.name, *names]))
    assert chinese.land.legend.roles == english.land.legend.roles
    assert (chinese.land.last == english.land.last).all()
    assert (
        chinese.crops.model.legend.names[english.crops.model.legend.names.index("wheat")] == "小麦"
    )
    for key, values in english.balance.ledger.parameters.per_zone.items():
        assert chinese.balance.ledger.parameters.per_zone[key] == pytest.approx(values)
