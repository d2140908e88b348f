"""Full-width and invisible characters in a project file."""

import pytest
from made import refusal

import gengdi

MINIMAL = '[land]\nmaps = { 2000 = "a.tif", 2005 = "数据/b.tif" }\n[change]\nyears = [2010]\n'


def written(folder, text, encoding="utf-8"):
    (folder / "project.toml").write_bytes(text.encode(encoding))
    return folder / "project.toml"


@pytest.mark.parametrize(
    ("plain", "typed", "correction"),
    [
        ('"a.tif",', '"a.tif"，', "line 2: type , in place of ， (U+FF0C)"),
        (
            '"a.tif"',
            "“a（一）.tif”",
            'line 2: type " in place of “ (U+201C), and type " in place of ” (U+201D)',
        ),
        ('"a.tif"', '"a.tif”', 'line 2: type " in place of ” (U+201D)'),
        ('"a.tif"', '“a.tif"', 'line 2: type " in place of “ (U+201C)'),
        ("[change]", "【change]  # 变化，“模拟”", "line 3: type [ in place of 【 (U+3010)"),
        ("years =", "years ＝", "line 4: type = in place of ＝ (U+FF1D)"),
        ("2010", "20１0", "line 4: type 1 in place of １ (U+FF11)"),
        ("2010", "2010、2020", "line 4: type , in place of 、 (U+3001)"),
        (
            "years ",
            "years\u3000",
            "line 4: type a plain space in place of the wide or non-breaking one (U+3000)",
        ),
        ("years", "\u200byears", "line 4: delete the invisible character U+200B"),
        (
            "years",
            "patch_size = { 耕地 = 5 }\nyears",
            'line 4: Chinese needs quotes, also as a key: write "耕地"',
        ),
    ],
)
def test_a_lookalike_is_named_with_its_line_and_its_correction(tmp_path, plain, typed, correction):
    text = MINIMAL.replace(plain, typed) + "[change.scenarios.'保护（严格），“一”']\n"
    assert refusal(written(tmp_path, text)) == f"project.toml: is not valid TOML: {correction}"


@pytest.mark.parametrize("typed", ["'\"a.tif\"'", '"\u202aa.tif"'])
def test_a_path_as_explorer_copies_it(tmp_path, typed):
    loaded = gengdi.load_project(written(tmp_path, MINIMAL.replace('"a.tif"', typed)))
    assert loaded.land.maps[2000].path == tmp_path / "a.tif"


def test_a_full_width_mark_in_a_path_is_named_unless_the_file_has_it(tmp_path):
    (tmp_path / "a.tif").touch()
    path = written(tmp_path, MINIMAL.replace("a.tif", "a。tif"))
    assert "land.maps.2000.path: no such file: a。tif; type . in place of 。" in refusal(path)
    (tmp_path / "a。tif").touch()
    assert gengdi.load_project(path).land.maps[2000].path.name == "a。tif"


def test_a_space_before_a_path_stays_only_if_the_file_has_it(tmp_path):
    path = written(tmp_path, MINIMAL.replace("a.tif", " a.tif"))
    assert gengdi.load_project(path).land.maps[2000].path.name == "a.tif"
    (tmp_path / " a.tif").touch()
    assert gengdi.load_project(path).land.maps[2000].path.name == " a.tif"
