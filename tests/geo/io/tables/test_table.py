import json

import numpy as np
import pandas as pd
import pytest
from made import (
    NAMES,
    county,
    project,
    refusal,
)

import gengdi
from gengdi import InputError
from gengdi.geo.io.tables.table import read_table
from gengdi.geo.settings import Layer

CLEAN = "year,耕地,林地\n2030,1200.5,30\n2035,7,1400\n"
NUMBERS = [[2030, 1200.5, 30], [2035, 7, 1400]]


def numbers(source):
    table = read_table(Layer(path=source), ["year"])
    filled = [column for column, header in enumerate(table.headers) if header]
    assert [table.headers[column] for column in filled[1:]] == ["耕地", "林地"]
    return [[table.number(row, column) for column in filled] for row in table.rows]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "，"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("year,", " Year , "),
        CLEAN.replace("\n", ",,\n\n,,,,\n"),
        "Demand per year, in cells\n\n" + CLEAN,
        CLEAN.replace("1200.5", '"1,200.5"').replace("1400", '"1,400"'),
        "year;耕地;林地\n2030;1.200,5;30\n2035;7;1.400\n",
        CLEAN.replace("1400", "1 400").replace("2030", "２０３０"),
    ],
)
def test_text_as_people_save_it(tmp_path, text, encoding):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert numbers(tmp_path / "t.csv") == NUMBERS


def test_workbooks_and_data_frames(tmp_path):
    frame = pd.DataFrame(NUMBERS, columns=["YEAR", "耕地", "林地"])
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"notes": ["see the next sheet"]}).to_excel(book, sheet_name="notes")
        frame.to_excel(book, startrow=3, startcol=1, index=False)
    assert (
        numbers(tmp_path / "t.xlsx")
        == numbers(frame)
        == numbers(frame.set_index("YEAR"))
        == NUMBERS
    )
    assert list(read_table(Layer(path=tmp_path / "t.xlsx"), ["year"]).rows) == [5, 6]


@pytest.mark.parametrize("cell", ["1,200", "1.200"])
def test_an_ambiguous_number_is_named(tmp_path, cell):
    (tmp_path / "t.csv").write_text(f"year;耕地;林地\n2030;{cell};30\n", "utf-8")
    with pytest.raises(InputError, match=r"row 2, column 耕地: .* may be 1.2 or 1200"):
        numbers(tmp_path / "t.csv")


def test_what_is_no_table(tmp_path):
    (tmp_path / "t.xlsx").write_text(CLEAN, "utf-8")
    with pytest.raises(InputError, match="cannot be read as a table"):
        numbers(tmp_path / "t.xlsx")
    (tmp_path / "t.csv").write_text("")
    with pytest.raises(InputError, match="no column named year"):
        numbers(tmp_path / "t.csv")


def test_a_demand_table_takes_an_encoding(tmp_path):
    names = NAMES | {1: "耕地", 2: "草地", 3: "建設用地"}
    cells = np.bincount(county()[0][2010].ravel())[1:] + np.array([-20, 0, 20])
    table = pd.DataFrame([[2020, *cells]], columns=["year", *names.values()])
    table.to_csv(path := tmp_path / "demand.csv", index=False, encoding="big5")
    keys = project(tmp_path, classes=names)
    keys["change"]["demand"] = path
    assert "demand.csv" in refusal(keys)
    keys["change"]["demand"] = {"path": path, "encoding": "big5"}
    gengdi.run(keys, out=tmp_path / "out")
    summary = json.loads((tmp_path / "out" / "summary.json").read_bytes())
    assert list(summary["change"]["demand_cells"]["baseline"]["2020"].values()) == list(cells)
