"""Editing a project file in place."""

import copy
import tomllib
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gengdi import InputError
from gengdi.workflow.keys import differences
from gengdi.workflow.project_file import ProjectFile

TEXT = """\
# 我的县
name = "甲县"  # title
zones.path = "乡镇.shp"

[change]
years = [2030]  # the plan's
restricted = "a.shp"

[[change.encouraged]]
path = "park.shp"  # the park
to = 5

[land]
maps = { 2010 = "a.tif", 2020 = "b.tif" }

[land.classes]
1 = "耕地"  # paddy too
2 = "林地"

[change.scenarios.protect]  # the bureau's
scale = { from = 1, to = 5, by = 0.6 }
"""
KEYS = [
    *(("name",), ("seed",), ("zones",), ("zones", "field"), ("reserve",), ("soil", "target")),
    *(("land", "maps"), ("land", "maps", "2015"), ("land", "classes"), ("land", "classes", "1")),
    *(("change", "years"), ("change", "encouraged"), ("change", "restricted", "path"), ("change",)),
    *(
        ("change", "scenarios", "protect"),
        ("change", "scenarios", "方案 1.2", "scale"),
        ("change", "msvm", "c"),
    ),
]
SCALARS = st.one_of(
    st.booleans(), st.integers(0, 9), st.just(0.5), st.text('a耕"\\\n#=', max_size=4)
)
TABLES = st.dictionaries(st.sampled_from(["path", "1", "a b"]), SCALARS, max_size=2)
VALUES = st.one_of(st.none(), SCALARS, TABLES, st.lists(SCALARS | TABLES, max_size=2))


def opened(folder, data=None):
    (folder / "project.toml").write_bytes(data or TEXT.encode())
    return ProjectFile(folder / "project.toml")


def edited(keys, key, value):
    """The same edit of plain dictionaries."""
    parent = keys = copy.deepcopy(keys)
    for name in key[:-1]:
        if not isinstance(parent.get(name), dict):
            if value is None:
                return keys
            parent[name] = {}
        parent = parent[name]
    if value is None:
        parent.pop(key[-1], None)
    else:
        parent[key[-1]] = value
    return keys


def leaves(keys, above=()):
    for name, value in keys.items():
        if isinstance(value, dict):
            yield from leaves(value, (*above, name))
        else:
            yield (*above, name), repr(value)


@settings(suppress_health_check=list(HealthCheck), max_examples=200)
@given(st.lists(st.tuples(st.sampled_from(KEYS), VALUES), max_size=4))
def test_the_file_holds_what_the_same_edits_make_of_a_dictionary(tmp_path, edits):
    file, wanted = opened(tmp_path), tomllib.loads(TEXT)
    for key, value in edits:
        file.edit({key: value})
        wanted = edited(wanted, key, value)
        assert tomllib.loads(file.path.read_text("utf-8")) == file.keys
        assert dict(leaves(file.keys)) == dict(leaves(wanted))
        assert file.keys.keys() - {"zones"} == wanted.keys() - {"zones"}


def test_comments_and_the_other_lines_stay(tmp_path):
    file = opened(tmp_path)
    classes = {"1": "水田", "2": "林地"}
    file.edit(
        {
            ("change", "years"): [2035],
            ("land", "classes"): classes,
            ("change", "encouraged", 0, "to"): 4,
        }
    )
    wanted = (
        TEXT.replace("[2030]", "[2035]").replace("耕地", "水田").replace("to = 5\n", "to = 4\n")
    )
    assert file.path.read_text("utf-8") == wanted


def test_a_file_from_notepad_keeps_its_text_and_its_line_ends(tmp_path):
    file = opened(tmp_path, TEXT.replace("\n", "\r\n").encode("gbk"))
    file.edit({("name",): "乙县"})
    assert file.path.read_bytes().decode() == TEXT.replace("甲", "乙").replace("\n", "\r\n")


def test_an_edit_from_outside_is_never_overwritten(tmp_path):
    file = opened(tmp_path)
    file.path.write_text("name = [", "utf-8")
    with pytest.raises(InputError, match="changed elsewhere"):
        file.edit({("seed",): 1})
    file.reload()
    with pytest.raises(InputError, match="not valid TOML"):
        file.edit({("seed",): 1})
    assert file.path.read_text("utf-8") == "name = ["


def test_a_save_that_fails_leaves_the_file_whole(tmp_path, monkeypatch):
    def full(source, target):
        raise OSError(28, "No space left on device")

    file = opened(tmp_path)
    monkeypatch.setattr(Path, "replace", full)
    with pytest.raises(InputError, match="No space"):
        file.edit({("seed",): 1})
    assert [path.read_text("utf-8") for path in tmp_path.iterdir()] == [TEXT]


def test_a_list_keeps_its_comments_when_a_path_gets_details(tmp_path):
    path = tmp_path / "project.toml"
    path.write_text('[land]\ndrivers = [\n  "a.tif",  # Surveyed.\n  "b.tif",\n]\n', "utf-8")
    file = ProjectFile(path)
    for second in ({"path": "b.tif", "name": "slope"}, "b.tif"):
        keys = {"land": {"drivers": ["a.tif", second]}}
        file.edit(differences(file.keys, keys))
        assert file.keys == keys and "# Surveyed." in path.read_text("utf-8")
