"""The page of the classes, in a browser."""

import tomllib

import numpy as np
from gestures import choose_from
from made import county, raster
from playwright.sync_api import expect

import gengdi

PROJECT = """# The county.
area_unit = "亩"

[land]
maps = {{ {maps} }}
drivers = "missing.tif"  # to come
classes = {{ 3 = "<b>town</b>" }}

[change]
years = 2040
scale = {{ to = "<b>town</b>", by = 0.5 }}
"""


def choose(page, field, option):
    choose_from(page.get_by_label(field, exact=True), option)


def test_from_bare_codes_to_classes_that_a_run_accepts(open_app, tmp_path):
    maps = county(dates=6)[0]
    for year, cells in maps.items():
        cells[15:25, 20:30] = 7
        raster(tmp_path / f"{year}.tif", cells)
    file = tmp_path / "project.toml"
    file.write_text(PROJECT.format(maps=", ".join(f'{y} = "{y}.tif"' for y in maps)), "utf-8")
    page = open_app(tmp_path, "/classes")
    rows = page.locator(".class-table tbody tr")
    expect(page.get_by_text("Which class is cropland?")).to_be_visible()
    expect(page.get_by_label("Name of 3")).to_have_value("<b>town</b>")
    expect(rows.last.locator(".figure").last).to_have_text("1,500")

    choose(page, "Role of 1", "cropland")
    expect(page.get_by_text("Which class is cropland?")).to_have_count(0)
    for code, name in {1: "耕地", 2: "grass", 3: "城镇"}.items():
        page.get_by_label(f"Name of {code}").fill(name)
        page.keyboard.press("Enter")
    expect(rows.nth(1).locator(".reserve")).to_have_text("open")
    expect(page.get_by_label("Name of 3")).to_be_focused()
    page.get_by_label("Name of 2").fill("3")
    page.keyboard.press("Tab")
    expect(page.get_by_text("3 is the code of another class")).to_be_visible()
    expect(page.get_by_label("Name of 2")).to_have_value("grass")

    page.locator(".ground img").click()
    expect(page.locator(".map-caption")).to_contain_text("7 · 5.0%")
    page.get_by_role("button", name="It is no data").click()
    expect(rows).to_have_count(3)
    picture = page.locator(".ground img")
    source = picture.get_attribute("src")
    choose(page, "Date", "2005")
    expect(picture).not_to_have_attribute("src", source)
    expect(page.locator(".on-map")).to_contain_text("2005")
    page.get_by_label("Colour of 2").fill("#123456")
    choose(page, "Role of 3", "water")
    page.get_by_role("button", name="Undo").click()
    expect(rows.nth(2).locator(".role")).to_contain_text("built")
    assert page.evaluate("document.querySelector('.work').scrollWidth") <= 1366 - 164

    page.get_by_role("button", name="All 6 dates").click()
    shown = page.locator(".all-dates tbody tr", has_text="2010").locator("td")
    expect(shown).to_have_count(3)
    text = file.read_text("utf-8")
    assert "# The county." in text and "# to come" in text
    keys = tomllib.loads(text)
    assert keys["change"]["scale"]["to"] == "城镇" and "water" not in keys["land"]
    file.with_name("fixed.toml").write_text(text.replace("drivers =", "#"), "utf-8")
    land = gengdi.check(file.with_name("fixed.toml")).land
    assert land.legend.names == ("耕地", "grass", "城镇") and land.legend.colours[1] == "#123456"
    figures = [float(figure.replace(",", "")) for figure in shown.all_inner_texts()]
    assert np.allclose(figures, 15 * land.class_areas[2010], atol=0.51)


def test_no_land_then_a_missing_map_then_a_ready_legend(open_app, tmp_path):
    (file := tmp_path / "project.toml").write_text("[soil]\n")
    page = open_app(tmp_path, "/classes", "zh")
    expect(page.get_by_text("本项目没有土地利用图")).to_be_visible()
    file.write_text('[land]\nmaps = { 2020 = "土地.tif" }\n', "utf-8")
    expect(page.get_by_role("alert").filter(has_text="土地.tif")).to_be_visible()
    raster(tmp_path / "土地.tif", np.uint8([0, 82, 71, 23])[county()[0][2010]])
    page.get_by_role("button", name="重新读取").click()
    expect(page.get_by_text("编码与 NLCD 相符")).to_be_visible()
    choose(page, "现成分类体系", "NLCD · 与编码相符")
    expect(page.locator("td.role")).to_contain_text(["建设用地", "可开垦地类", "耕地"])
    expect(page.get_by_label("82 的名称")).not_to_have_value("")
    assert tomllib.loads(file.read_text("utf-8"))["land"]["legend"] == "nlcd"
    page.get_by_label("82 的名称").fill("旱地")
    page.reload()
    expect(page.get_by_label("82 的名称")).to_have_value("旱地")
