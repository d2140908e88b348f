"""The first page: from a folder to a project file, and edits of an existing one's files."""

import tomllib

import made
import numpy as np
from gestures import choose_from
from made_folder import SHAPE, bureau_folder
from playwright.sync_api import expect

import gengdi


def row(page, name):
    return page.get_by_role("group", name=name, exact=True)


def choose(within, label, option):
    choose_from(within.locator(".q-select", has_text=label), option)


def pick(page, button, path):
    page.get_by_role("button", name=button).first.click()
    expect(page.locator(".picker .names > *").first).to_be_visible()
    (address := page.locator(".picker input").first).fill(str(path))
    return address


def test_a_bureaus_folder_becomes_a_project_that_keeps_the_balance(open_app, tmp_path):
    folder = bureau_folder(tmp_path / "某县")
    made.raster(folder / "现状.tif", made.county(SHAPE, 4)[0][2015])
    (folder / "驱动因子" / "人口密度.tif").rename(folder / "驱动因子" / "人口<b>密度.tif")
    page = open_app(folder, language="zh")
    expect(page.get_by_text("还有 3 项待确认")).to_be_visible()
    expect(row(page, "损坏.tif")).to_be_visible()

    page.get_by_role("button", name="预览 行政区划/乡镇界.shp").click()
    expect(page.get_by_role("cell", name="西河镇")).to_be_visible()
    assert page.get_by_role("dialog").locator("img").evaluate("image => image.naturalWidth") > 100
    page.get_by_role("button", name="关闭").click()

    page.get_by_role("checkbox", name="1", exact=True).click()
    page.get_by_role("radio", name="值为 1 处是限制区").click()
    page.get_by_role("radio", name="值为 0 处是限制区").click()
    page.get_by_role("radio", name="用作土地利用图").click()
    (year := page.get_by_role("dialog").get_by_label("年份")).fill("2015")
    year.press("Enter")
    expect(row(page, "现状.tif").get_by_label("年份")).to_have_value("2015")
    expect(page.get_by_text("项待确认")).to_have_count(0)

    row(page, "驱动因子/人口<b>密度.tif").get_by_role("button", name="不使用").click()
    expect(page.get_by_text("未使用的文件（2）")).to_be_visible()
    page.reload()
    page.wait_for_function("window.did_handshake")
    expect(page.get_by_role("radio", name="值为 0 处是限制区")).to_be_checked()
    assert not (folder / "project.toml").exists()
    page.get_by_label("目标年").fill("2035")
    page.get_by_role("button", name="创建项目").click()
    page.wait_for_url("**/classes")

    keys = tomllib.loads(text := (folder / "project.toml").read_text("utf-8"))
    assert (keys["name"], keys["area_unit"], keys["land"]["cropland"]) == ("某县", "亩", [1])
    assert keys["land"]["maps"]["2015"] == "现状.tif" and len(keys["land"]["drivers"]) == 2
    restricted = ["管控/生态保护红线.shp", {"path": "管控/限制区.tif", "value": 0}]
    assert keys["change"] == {"years": [2035], "restricted": restricted}
    assert "待确认" not in text and gengdi.check(folder).balance


def test_an_existing_projects_files_are_changed_in_place_and_the_demo_is_a_click_away(
    open_app, tmp_path
):
    (folder := tmp_path / "county").mkdir()
    (empty := tmp_path / "empty" / "demo").mkdir(parents=True)
    for year, codes in made.county(SHAPE)[0].items():
        made.raster(folder / f"lu{year}.tif", codes)
    made.raster(folder / "soil.tif", np.indices(SHAPE, np.uint8)[0] // 8)
    made.raster(tmp_path / "far.tif", (np.indices(SHAPE)[0] < 3).astype(np.uint8))
    (path := folder / "project.toml").write_text(
        '# Ours.\n[land]\nmaps = { 2000 = "lu2000.tif", 2004 = "lu2005.tif" }  # Two so far.\n'
        'cropland = [1]\ndrivers = "gone.tif"\n\n[change]\nyears = 2020  # The plan.\n'
    )
    page = open_app(folder)
    expect(row(page, "gone.tif")).to_contain_text("there is no such file")
    page.get_by_role("button", name="Add the balance").click()
    expect(page.get_by_text("keeps no balance")).to_have_count(0)
    row(page, "gone.tif").get_by_role("button", name="Leave out").click()
    expect(row(page, "gone.tif")).to_have_count(0)
    (year := row(page, "lu2005.tif").get_by_label("Year")).fill("2000")
    year.press("Enter")
    expect(year).to_have_value("2004")
    year.fill("2005")
    year.press("Enter")
    choose(row(page, "lu2010.tif"), "Use as", "Land map")
    choose(row(page, "soil.tif"), "Use as", "Driver")
    expect(row(page, "soil.tif").get_by_role("checkbox")).to_be_checked()

    pick(page, "Add files", tmp_path / "far.tif").press("Enter")
    choose(page.locator(".file", has_text="far.tif"), "Use as", "Red line")
    page.get_by_role("button", name="Use it").click()
    expect(page.get_by_text("Fill this in first.")).to_be_visible()
    page.get_by_role("dialog").locator(".q-select").click()
    page.get_by_role("option", name="1").click()
    page.keyboard.press("Tab")
    page.get_by_role("button", name="Use it").click()
    expect(page.get_by_text("Protected land")).to_be_visible()

    project, text = gengdi.load_project(path), path.read_text()
    assert all(comment in text for comment in ("# Ours.", "# Two so far.", "2020  # The plan."))
    assert {year: layer.path.name for year, layer in project.land.maps.items()} == {
        year: f"lu{year}.tif" for year in (2000, 2005, 2010)
    }
    assert [(d.path.name, d.categorical) for d in project.land.drivers] == [("soil.tif", True)]
    assert project.balance.red_line[0].value == ["1"] and gengdi.check(path).balance

    pick(page, "Other folder", empty.parent)
    page.locator(".picker").get_by_role("button").last.click()
    expect(page.get_by_text("This folder has no maps or tables.")).to_be_visible()
    page.get_by_role("button", name="Try the demo").click()
    page.wait_for_url("**/run")
    expect(page.locator(".project-name")).to_contain_text("Demo county")
    assert (empty.with_name("demo-2") / "project.toml").exists() and not any(empty.iterdir())
    assert path.read_text() == text
