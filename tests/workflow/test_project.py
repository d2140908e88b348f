import re

import pytest
from made import county, project, raster, refusal

import gengdi

MINIMAL = '[land]\nmaps = { 2000 = "a.tif", 2005 = "数据/b.tif" }\n[change]\nyears = [2010]\n'


def written(folder, text, encoding="utf-8"):
    (folder / "project.toml").write_bytes(text.encode(encoding))
    return folder / "project.toml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [MINIMAL, MINIMAL.replace("\n", "\r\n"), MINIMAL.replace('"数据/b.tif"', r"'数据\b.tif'")],
)
def test_paths_start_at_the_file_however_it_was_saved(tmp_path, text, encoding):
    loaded = gengdi.load_project(written(tmp_path, text, encoding))
    assert loaded.land.maps[2005].path == tmp_path / "数据" / "b.tif"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MINIMAL + "modle = 'mlp'", "change.modle: unknown key; did you mean `model`?"),
        (MINIMAL + "[change.scenarios.a]\ndemnd = 'trend'", "did you mean `demand`?"),
        (MINIMAL + "restricted = { path = 'a.tif', valeu = 0 }", "did you mean `value`?"),
        (MINIMAL + "[reserv]", "did you mean `reserve`?"),
        (MINIMAL + "zones = 'a.shp'", "belongs at the top of the file"),
        (MINIMAL + "cropland = [1]", "belongs under [land]"),
        (MINIMAL + "model = 'svm'", "no model 'svm'; choose from auto, boosted"),
        (MINIMAL + "demand = 'markow'", "not auto, markov, trend or the path"),
        (MINIMAL + "[change.scenarios.'../up']", "cannot be the name of a folder"),
        (MINIMAL + "[change.scenarios.Baseline]", "is taken"),
        (MINIMAL + "[balance]", "for an account"),
        (MINIMAL.replace("years = [2010]", ""), "change.years: is required"),
        (MINIMAL.replace("2010", "'soon'"), "change.years.0: input should be a valid integer"),
        (MINIMAL.replace("/b", "\\b"), "single quotes"),
        (MINIMAL.replace("/b", "\\d"), "is not valid TOML"),
        (MINIMAL.split("[change]")[0], "nothing to run"),
    ],
)
def test_a_faulty_project_file_is_explained(tmp_path, text, message):
    error = refusal(written(tmp_path, text))
    assert error.startswith("project.toml: ")
    assert message in error


def test_check_reports_all_problems_at_once(tmp_path):
    (tmp_path / "junk.tif").write_text("not a raster")
    keys = project(
        tmp_path, drivers=[tmp_path / name for name in ("gone.tif", "junk.tif", "*.img")]
    )
    keys["change"] |= {"years": [2010, 2020], "demand": tmp_path / "demand.csv"}
    keys["zones"] = raster(tmp_path / "zones.tif", county()[1])
    with pytest.raises(gengdi.InputError) as caught:
        gengdi.check(keys | {"reserve": {}})
    names = [
        "gone.tif",
        "junk.tif",
        "*.img",
        "change.years",
        "demand.csv",
        "zones.tif",
        "land.cropland",
    ]
    assert len(caught.value.problems) == len(names)
    assert all(any(name in problem for problem in caught.value.problems) for name in names)


def test_an_unknown_class_lists_the_known_ones(tmp_path):
    assert "land.cropland: the land maps have no class 7; they have 1, 2, 3" in refusal(
        project(tmp_path, cropland=7)
    )


def test_the_template_is_valid_with_every_line_in_use_and_never_overwrites(tmp_path):
    path = gengdi.init(tmp_path / "new")
    assert gengdi.load_project(path).change.years == [2030]
    text = re.sub(r"(?m)^# (?=\w+ = |\[)", "", path.read_text("utf-8"))
    path.write_text(text, "utf-8")
    assert gengdi.load_project(path).change.scenarios["protect"].scale[0].by == 0.6
    with pytest.raises(gengdi.InputError, match="exists already"):
        gengdi.init(tmp_path / "new")
    assert path.read_text("utf-8") == text
