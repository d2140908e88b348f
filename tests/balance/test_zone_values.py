"""The figures that a project gives per zone, in its file or in a table."""

import numpy as np
import pytest
from made import NAMES, box, notes_text, project, refusal, shapes

import gengdi

ZONES = shapes([box(0, 0, 40, 20), box(0, 20, 40, 50)], name=["城关镇", "007"])


def keys(folder, text=None, encoding="utf-8", **balance):
    if text:
        (folder / "targets.csv").write_bytes(text.encode(encoding))
        balance["zone_table"] = folder / "targets.csv"
    sections = project(folder, classes=NAMES, cropland=1)
    return sections | {"zones": ZONES, "reserve": {}, "balance": balance}


@pytest.mark.parametrize(
    "text",
    [
        "zone,retention_ha,new_grade,new_paddy_share\n城关镇,200,8,0.25\n007,1000,9,0",
        "Zone;Retention (km²);New grade;New paddy share\n7;10;9;0\n\n城关镇;2,0;8;0,25\nTotal;12;;",
        "耕地保护任务\n序号,乡镇,耕地保有量（万亩）,新增耕地等别,新增水田比例（%）\n"
        "1,城 关 镇,0.3,8,25\n2,007,1.5,9,0\n,合计,1.8,,\n注：2020 年",
        '名称,耕地保有量(亩),补充耕地等级,新增水田比例\n城关镇,"3,000",8,25%\n007,"15,000",9,0%',
    ],
)
def test_a_table_as_officials_write_it(tmp_path, text):
    per_zone = gengdi.check(keys(tmp_path, text, "gb18030")).balance.ledger.parameters.per_zone
    assert np.allclose([*per_zone.values()], [[200, 1000], [8, 9], [0.25, 0]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("乡镇,耕地保有量\n城关镇,1\n007,2", "has no unit"),
        ("乡镇,耕地保有量（千公顷）\n城关镇,1\n007,2", "has no unit"),
        ("zone,retention_ha\n城关乡,1\n007,2", "no row for 城关镇, and rows for 城关乡"),
        ("zone,retention_ha\n城关镇,1\n城关镇,2", "in rows 2 and 3"),
        ("zone,new_grade\n城关镇,16\n007,2", "row 2, column new_grade: 16 is not between 1 and 15"),
        ("zone,new_grade\n城关镇,good\n007,2", "good is no number"),
        ("zone,new_paddy_share\n城关镇,30\n007,2", "30 is not between 0 and 1"),
        ("zone,new paddy share (%)\n城关镇,0.3\n007,1", "a share or a percentage"),
        ("zone,耕地等别\n城关镇,8\n007,2", "has no figure under"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, text, cause):
    assert cause in refusal(keys(tmp_path, text))


def test_the_project_file_fills_a_tables_blanks(tmp_path):
    inputs = gengdi.check(keys(tmp_path, "zone,new_grade\n007,5", new_grade=9))
    assert list(inputs.balance.ledger.parameters.per_zone["new_grade"]) == [9, 5]
    assert "has no row for 城关镇" in notes_text(inputs)
    assert "needs a figure per zone" in refusal(keys(tmp_path, retention_ha=500))
    assert "east is no zone" in refusal(keys(tmp_path, new_grade={"east": 5}))
