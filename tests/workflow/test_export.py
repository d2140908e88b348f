"""What a bureau hands on, against the run's tables. The maps are synthetic."""

import re
import shutil
from pathlib import Path

import docx
import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pytest
from made import NAMES, box, project, raster, read, shapes, soil_project, soil_samples
from word_file import figure, tables_of, text_of

import gengdi
from gengdi.cli import main
from gengdi.geo.io.write import write_geopackage
from gengdi.report.word import writer


@pytest.fixture(scope="module")
def exported(demo, tmp_path_factory):
    """In Chinese, from a copy of the English demo's results that has nothing else beside it."""
    folder = tmp_path_factory.mktemp("export") / "结果 1"
    shutil.copytree(demo.folder, folder, ignore=shutil.ignore_patterns(".gengdi"))
    assert main(["export", str(folder), "--language", "zh"]) == 0
    return folder


@pytest.fixture(scope="module")
def tables(exported):
    return tables_of(exported / "report.docx")


def accounts(folder):
    """Each scenario's name in Chinese, its year, and its zones' rows with the region's last."""
    zones, totals = (pd.read_csv(folder / f"balance/{name}.csv") for name in ("balance", "totals"))
    table = pd.concat([zones, totals.assign(zone="合计")])
    for (scenario, year), rows in table.groupby(["scenario", "year"], sort=False):
        yield scenario.replace("baseline", "基准情景"), year, rows.set_index("zone")


def test_the_accounts_figures_are_those_of_balance_csv(demo, exported, tables):
    columns = {
        "期初耕地": "cropland",
        "减少": "lost",
        "新增": "gained",
        "净变化": "net",
        "缺口": "gap",
    }
    for scenario, year, account in accounts(exported):
        header, *rows = tables[f"耕地数量（{scenario} · {year}）"]
        assert [row[0][0] for row in rows] == list(account.index)
        for title, key in columns.items():
            cells = [row[header.index([title, "公顷"])] for row in rows]
            shown = [figure(cell[0].lstrip("<")) for cell in cells]
            assert shown == pytest.approx(account[f"{key}_ha"].tolist(), abs=0.0501)
            if key in ("lost", "net"):
                bounds = [list(map(figure, cell[1].split("~"))) for cell in cells]
                wanted = account[[f"{key}_lower_ha", f"{key}_upper_ha"]].to_numpy()
                assert bounds == pytest.approx(wanted, abs=0.0501)


def test_the_scenarios_stand_side_by_side_in_mu(demo, exported, tables):
    wanted, lost = [], {}
    for scenario, year, account in accounts(exported):
        wanted = wanted or [15 * account["cropland_ha"]]
        wanted += [15 * account["lost_ha"], 100 * account["lost_ha"] / account["cropland_ha"]]
        if scenario == "protect":
            wanted.append(15 * account["lost_ha"] - lost[year])
        lost[year] = 15 * account["lost_ha"]
    _, header, *rows = tables["耕地减少情景对比"]
    assert {cell[1] for cell in header[1:]} == {"亩", "%"}
    shown = [[figure(cell[0]) for cell in row[1:]] for row in rows]
    assert shown == pytest.approx(np.transpose(wanted), abs=0.501)
    sheet = openpyxl.load_workbook(exported / "balance/balance.xlsx")["Scenarios compared"]
    cells = [row[1:] for row in list(sheet.values)[3 : 3 + len(rows)]]
    assert cells == pytest.approx(np.transpose(wanted), abs=1e-4)


def test_the_flow_table_adds_up_as_printed_and_agrees_with_the_account(demo, exported, tables):
    sheet = openpyxl.load_workbook(exported / "balance/balance.xlsx")["Land-use flows"]
    in_workbook = {row[:3]: list(row[3:7]) for row in sheet.values}
    for scenario, year, account in accounts(exported):
        _, header, *rows = tables[f"土地利用现状变更表（{scenario}，2020—{year} 年；单位：公顷）"]
        targets, zones = [cell[0] for cell in header[6:]], {}
        for (zone,), (name,), *cells in rows:
            classes = zones.setdefault(zone, {}) if zone else zones[next(reversed(zones))]
            classes[name] = np.rint([100 * figure(cell[0]) for cell in cells])
        assert list(zones) == ["全域", *account.index[:-1]]
        for zone, classes in zones.items():
            total = classes.pop("合计")
            assert (sum(classes.values()) == total).all()
            for name, (opening, increase, decrease, closing, *to) in classes.items():
                assert opening + increase - decrease == closing and sum(to) == decrease
                assert increase == (total[4 + targets.index(name)] if name in targets else 0)
            row = account.loc["合计" if zone == "全域" else zone]
            areas = row[["cropland_ha", "gained_ha", "lost_ha"]].tolist()
            assert classes["cropland"][:3] / 100 == pytest.approx(areas, abs=0.01)
            period = f"{scenario.replace('基准情景', 'baseline')}, 2020 to {year}"
            key = period, zone.replace("全域", "All zones"), "cropland"
            assert in_workbook[key] == (classes["cropland"][:4] / 100).tolist()


def test_it_has_the_form_of_an_official_document(demo, exported):
    word = docx.Document(exported / "report.docx")
    body, paragraphs = word.element.body, word.paragraphs
    chapters = [part.text for part in paragraphs if part.style.name == "Heading 1"]
    assert chapters[:3] == ["结论", "可信程度", "耕地占补平衡"]
    contents = [text_of(part._p) for part in paragraphs if part.style.name == "toc 1"]
    assert contents == [f"{number} {title}" for number, title in enumerate(chapters, 1)]
    assert body.xpath(".//w:hyperlink/@w:anchor") == body.xpath(".//w:bookmarkStart/@w:name")
    assert any(code.text.startswith(" TOC") for code in body.xpath(".//w:instrText"))
    above = [text_of(table._tbl.getprevious()) for table in word.tables]
    below = [text_of(holder.getnext()) for holder in body.xpath("w:p[.//w:drawing]")]
    for label, captions in (
        (
            "表",
            [c for c in above if "（续）" not in c],
        ),
        ("图", below),
    ):
        numbers, titles = zip(*(text.split("\N{EN SPACE}") for text in captions), strict=True)
        assert list(numbers) == [f"{label} {number + 1}" for number in range(len(captions))]
        assert len(set(titles)) == len(titles)
    for table in word.tables:
        rules = table._tbl.xpath("w:tblPr/w:tblBorders/* | .//w:tcBorders/*")
        assert {rule.tag.rpartition("}")[2] for rule in rules} == {"top", "bottom"}
        assert table._tbl.xpath("w:tr[1]/w:trPr/w:tblHeader")
    fonts = [
        word.styles[name].element.xpath(".//@w:eastAsia")[0] for name in ("Normal", "Heading 1")
    ]
    assert fonts == ["宋体", "黑体"]
    box = "\n".join(part.text for part in paragraphs if part.style.name == "Box")
    assert "25°" in box and "red_line.gpkg" in box and "乘以 0.6" in box
    assert not re.search(r"\b(nan|None|inf)\b", text_of(body))
    for suffix in ("png", "svg"):
        names = sorted(path.name[:2] for path in exported.glob(f"figures/*.{suffix}"))
        assert names == [f"{number + 1:02}" for number in range(len(below))]


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".gengdi" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def small_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    keys = project(folder, classes=NAMES, cropland=1) | {"language": "zh"}
    gengdi.export(gengdi.run(keys, folder / "results").folder)
    return keys, folder / "results"


@pytest.fixture
def small(small_run, tmp_path):
    return small_run[0], shutil.copytree(small_run[1], tmp_path / "results")


def test_a_run_removes_the_exports_that_it_outdates_and_sets_aside_the_edited(small):
    keys, folder = small
    assert "结论" in text_of(docx.Document(folder / "report.docx").element.body)
    exports = {
        n: data for n, data in files_in(folder).items() if re.match("report.docx|fig|gis", n)
    }
    gengdi.run(keys, folder)
    assert exports.items() <= files_in(folder).items()
    (folder / "report.docx").write_bytes(b"signed")
    (folder / "figures/mine.png").write_bytes(b"mine")
    results = gengdi.run(keys | {"change": keys["change"] | {"years": 2025}}, folder)
    left = files_in(folder)
    assert not exports.keys() & left.keys()
    assert (left["report.edited-1.docx"], left["figures/mine.png"]) == (b"signed", b"mine")
    assert results.set_aside == (folder / "report.edited-1.docx",)


def test_an_outline_that_moves_by_less_than_a_cell_outdates_the_exports(small):
    keys, folder = small

    def run(border):
        zones = shapes([box(0, 0, 40, border), box(0, border, 40, 50)], name=["west", "east"])
        gengdi.run(keys | {"zones": {"path": zones, "field": "name"}}, folder)

    run(25)
    gengdi.export(folder)
    run(25)
    assert len(gpd.read_file(folder / "gis/layers.gpkg", layer="boundaries")) == 2
    run(25.0001)
    assert not (folder / "gis").exists()


def test_the_same_polygons_make_the_same_file_whenever_they_are_written(tmp_path):
    path, written = tmp_path / "zones.gpkg", set()
    for _ in range(30):
        write_geopackage(path, shapes([box(0, 0, 4, 5)], zone=["west"]))
        written.add(path.read_bytes())
    assert len(written) == 1


def test_layers_made_from_an_edited_map_go_when_a_run_restores_it(small):
    keys, folder = small
    path = next(folder.glob("change/*/*2020.tif"))
    raster(path, np.full_like(read(path).data, 3))
    gengdi.export(folder)
    gengdi.run(keys, folder)
    assert not (folder / "gis").exists()


def test_each_soil_figure_names_its_target_and_the_title_follows_the_language(tmp_path):
    samples = soil_samples()[0].assign(potassium=lambda table: table.om + table.x % 7)
    keys = soil_project(samples.rename(columns={"om": "humus"}), target=["humus", "potassium"])
    keys["soil"]["resolution"] = 500
    export = gengdi.export(gengdi.run(keys, tmp_path).folder, language="zh")
    assert all(re.search("humus|potassium", path.name) for path in export.figures.iterdir())
    assert docx.Document(export.document).paragraphs[0].text == "研究区"


def test_a_second_export_replaces_the_first_and_leaves_the_results(small):
    _, folder = small
    (folder / "change/flows.csv").write_text("edited")
    before = files_in(folder)
    export = gengdi.export(folder.parent, language="en")
    after = files_in(folder)
    assert all(name.isascii() for name in after if name.startswith("figures"))
    assert all(after[name] == data for name, data in before.items() if name.startswith("change"))
    assert "change/flows.csv" in export.notes[0].en and not export.set_aside


def test_an_export_that_fails_leaves_the_earlier_one_whole(small, monkeypatch, capsys):
    _, folder = small
    before = files_in(folder)

    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(writer, "write_word", full)
    assert main(["export", str(folder), "--language", "en"]) == 1
    assert "No space left" in capsys.readouterr().err
    assert files_in(folder) == before


def test_only_a_file_that_is_to_be_replaced_has_to_be_closed(small, monkeypatch):
    keys, folder = small
    opened, path_open = {"2020.tif"}, Path.open

    def open_as_on_windows(path, mode="r", *more, **options):
        if path.name in opened and "+" in mode:
            raise PermissionError(13, "The file is being used by another process")
        return path_open(path, mode, *more, **options)

    monkeypatch.setattr(Path, "open", open_as_on_windows)
    monkeypatch.setattr("gengdi.runtime.disk.RETRY_PAUSES_S", ())
    gengdi.export(folder)
    opened, before = {"report.docx"}, files_in(folder)
    for action in (lambda: gengdi.export(folder), lambda: gengdi.run(keys, folder)):
        with pytest.raises(gengdi.InputError, match=r"report\.docx: .* open in another program"):
            action()
    assert files_in(folder) == before


def test_a_folder_that_holds_no_results_is_left_alone(tmp_path):
    for folder in (tmp_path, tmp_path / "absent"):
        with pytest.raises(gengdi.InputError, match="run its project again"):
            gengdi.export(folder)
    assert not list(tmp_path.iterdir())
    (tmp_path / "report.json.gz").write_text("half")
    with pytest.raises(gengdi.InputError, match="is damaged"):
        gengdi.export(tmp_path)
