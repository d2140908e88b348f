"""The report in a real browser, which may reach nothing but the file."""

import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from made import county, project, raster

import gengdi
from gengdi.workflow.overview import describe_inputs


@pytest.fixture
def page(open_page, demo):
    return open_page(demo.folder / "report.html")


def choose(page, scenario, year):
    page.select_option("#scenario", scenario)
    page.select_option("#year", year)


def zone_table(page):
    return page.locator("table:visible", has_text="Loss, gain and net change are physical").first


def test_it_opens_with_the_answer_and_every_map_is_whole(page, demo):
    assert page.locator("h2").all_inner_texts()[:3] == [
        "The answer",
        "How far to trust it",
        "Farmland balance",
    ]
    total = demo.balance.totals.loc["baseline", 2030]
    lost = "{lost_ha:,.1f}\xa0ha ({lost_lower_ha:,.1f} to {lost_upper_ha:,.1f})".format(**total)
    lead = page.locator(".lead:visible").first
    assert f"{lost} are expected to be lost by 2030" in lead.inner_text()
    built = page.locator(".lead:visible + p").first.inner_text()
    assert built.startswith(f"Lost to built land: {total['lost_to_built_ha']:,.1f}\xa0ha")
    off = demo.balance.backtest.error_ha("forecast", "lost")
    assert f"the loss was off by {off:,.1f}\xa0ha" in page.locator(".tested").inner_text()
    assert "Quantity accuracy" not in page.content()
    maps = page.locator("figure:has(.map)").count()
    assert maps > 15
    for part in (".map img", ".map use", ".north", ".reset", ".scale", ".key"):
        assert page.locator(f"figure:has(.map):has({part})").count() == maps
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("all('use').every(use => all(use.href.baseVal).length === 1)")
    assert not re.search(r"\b(nan|None|inf)\b", page.text_content("body").split("use strict")[0])


def test_the_reader_switches_scenario_and_year(page, demo):
    page.select_option("#scenario", "protect")
    page.select_option("#year", "2025")
    lost = demo.balance.totals.loc["protect", 2025]["lost_ha"]
    lead = page.locator(".lead:visible").first.inner_text()
    assert f"{lost:,.1f}\xa0ha (" in lead and "lost by 2025" in lead
    assert set(page.locator("h4:visible span").all_inner_texts()) == {"protect · 2025"}
    assert (
        page.locator("figcaption:visible").first.inner_text() == "Cropland, 2020 to 2025 (protect)"
    )


def test_tables_sort_by_value_and_keep_their_total(page, demo):
    rows = demo.balance.table.query("scenario == 'baseline' and year == 2030")
    table = zone_table(page)
    for header, key, rising in (
        ("Net", "net_ha", False),
        ("Net", "net_ha", True),
        ("Zone", "zone", True),
    ):
        table.locator("thead th", has_text=header).click()
        wanted = [*rows.sort_values(key, ascending=rising)["zone"], "Total"]
        assert table.locator("tr > th:first-child").all_inner_texts()[1:] == wanted


def test_zoom_keeps_the_scale_bar_true(page):
    figure = page.locator("figure:visible").first

    def metres_across():
        number, unit = figure.locator(".scale").inner_text().split()
        picture, bar = (figure.locator(selector).bounding_box() for selector in ("img", ".scale"))
        return float(number) * {"km": 1000, "m": 1}[unit] * picture["width"] / bar["width"]

    assert metres_across() == pytest.approx(400 * 30, rel=0.01)
    figure.scroll_into_view_if_needed()
    before = figure.locator("img").bounding_box()
    figure.get_by_text("+").click(click_count=2)
    zoomed = figure.locator("img").bounding_box()
    assert zoomed["width"] == pytest.approx(4 * before["width"], rel=0.01)
    assert metres_across() == pytest.approx(400 * 30, rel=0.01)
    page.mouse.move(before["x"] + 200, before["y"] + 100)
    page.mouse.down()
    page.mouse.move(before["x"] + 260, before["y"] + 100)
    assert figure.locator("img").bounding_box()["x"] == pytest.approx(zoomed["x"] + 60, abs=1)


def test_the_uncertainty_and_the_matrices_follow_the_year(page, demo):
    losses = pd.read_csv(demo.folder / "change/losses.csv").query("scenario == 'protect'")
    for year, other in ((2025, "2030"), (2030, "2025")):
        choose(page, "protect", str(year))
        section = page.locator("[data-scenario]:visible", has_text="Uncertainty, from 20 runs")
        assert f"Chance of change by {year}" in section.inner_text()
        upper = section.locator("tbody td:last-child").all_inner_texts()
        assert upper == [f"{ha:,.0f}" for ha in losses[losses["year"] == year]["upper_ha"]]
        titles = page.locator(":is(h3, h4, figcaption, summary):visible").all_inner_texts()
        assert not [title for title in titles if other in title or "baseline" in title]


def test_the_order_and_the_view_outlast_a_switch_a_link_and_a_reload(page, demo):
    zone_table(page).locator("thead th", has_text="Gained").click()
    choose(page, "protect", "2025")
    rows = demo.balance.table.query("scenario == 'protect' and year == 2025")
    wanted = rows.sort_values("gained_ha", ascending=False)["zone"].tolist()
    assert wanted != rows["zone"].tolist()
    for act in (lambda: None, page.locator("nav a", has_text="Soil").click, page.reload):
        act()
        assert zone_table(page).locator("tbody th").all_inner_texts() == wanted
        assert "lost by 2025" in page.locator(".lead:visible").first.inner_text()
        assert page.input_value("#scenario") == "protect"
    assert page.url.endswith("#soil")
    page.locator("nav a", has_text="Crops").click()
    choose(page, "baseline", "2030")
    page.go_back()
    page.wait_for_url(re.compile("year=2030#soil"))
    assert page.input_value("#year") == "2030"


def test_an_address_from_another_run_opens_the_first_view(page):
    key = zone_table(page).get_attribute("data-sort")
    page.goto(f"{page.url}?scenario=gone&year=1999&{key}=99")
    assert set(page.locator("h4:visible span").all_inner_texts()) == {"baseline · 2030"}


@pytest.mark.parametrize("width", [320, 700, 1200])
def test_the_bar_hides_no_heading_that_is_jumped_to(page, width):
    def is_clear(link):
        bar, heading = (page.locator(at).bounding_box() for at in ("nav", link))
        return heading["y"] >= bar["y"] + bar["height"]

    page.set_viewport_size({"width": width, "height": 700})
    for link in page.locator("nav a").all():
        link.click()
        assert is_clear(link.get_attribute("href"))
    address = page.url.replace("#inputs", "#balance")
    page.goto("about:blank")
    page.goto(address)
    assert is_clear("#balance") and page.locator("#balance").bounding_box()["y"] < 200


def test_a_sites_number_is_its_row_in_the_files_and_leads_to_its_place(page, demo):
    choose(page, "protect", "2025")
    sites = pd.read_csv(demo.folder / "balance/sites.csv")
    layer = gpd.read_file(demo.folder / "balance/sites.gpkg", fid_as_index=True)
    rows = page.locator("tr[data-site]:visible")
    assert rows.count() == len(sites.query("scenario == 'protect' and year == 2025"))
    for zone, number, rank, area, *_ in (text.split("\t") for text in rows.all_inner_texts()):
        for site in (sites.iloc[int(number) - 1], layer.loc[int(number)]):
            assert site[["zone", "scenario", "year"]].tolist() == [zone, "protect", 2025]
            assert (site["rank"], f"{site['area_ha']:.2f}") == (int(rank), area)
    assert page.locator(".map:visible:has(.number) .place").count() == 6
    zone, number, *_ = rows.nth(2).inner_text().split("\t")
    rows.nth(2).click()
    assert page.inner_text(".number.chosen") == f"{number} · {zone}"
    pin, image = (page.locator(at).bounding_box() for at in (".pin.chosen", ".zoomed img"))
    west, south, east, north = rasterio.open(demo.folder / "balance/excluded.tif").bounds
    x = west + (pin["x"] + pin["width"] / 2 - image["x"]) / image["width"] * (east - west)
    y = north - (pin["y"] + pin["height"] / 2 - image["y"]) / image["height"] * (north - south)
    assert layer.geometry[int(number)].distance(shapely.Point(x, y)) < 10
    page.click(".zoomed .reset")
    assert page.locator(".zoomed, .chosen").count() == 0


def test_maps_and_sites_work_from_the_keyboard(page):
    figure = page.locator(".map").locator("visible=true").first
    figure.focus()
    whole = figure.locator("img").bounding_box()
    for key in ("+", "+", "-", "ArrowRight"):
        page.keyboard.press(key)
    moved = figure.locator("img").bounding_box()
    assert moved["width"] == pytest.approx(2 * whole["width"], abs=1)
    assert moved["x"] == pytest.approx(whole["x"] - 0.7 * whole["width"], abs=1)
    page.keyboard.press("0")
    assert figure.locator("img").bounding_box() == whole
    page.locator("table:visible:has([data-site]) thead th").last.focus()
    for key in ("Tab", "ArrowDown", "ArrowDown", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    second = page.locator("tr[data-site]:visible").nth(1).get_attribute("data-site")
    assert page.get_attribute(".zoomed .pin.chosen", "data-site") == second
    page.keyboard.press("Escape")
    assert page.locator(".zoomed").count() == 0


def test_a_click_on_a_site_and_a_zoom_leave_the_pdf_as_it_was(page, paper):
    before = paper(page)
    page.locator("tr[data-site]:visible").nth(2).click()
    page.locator(".map:visible").first.get_by_text("+").click(click_count=6)
    assert paper(page) == before
    assert page.locator(".zoomed").count() == 2


def test_on_a_phone_the_zone_stays_in_view_and_nothing_overflows(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("all('details').forEach(details => { details.open = true; })")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    sites = page.locator("table:visible:has([data-site])")
    compared = page.locator("table:visible", has_text="Loss rate")
    for table, keys in ((zone_table(page), 1), (compared, 1), (sites, 2)):
        cells = table.locator("tbody tr:first-child > *").all()[:keys]
        cells[0].scroll_into_view_if_needed()
        before = [cell.bounding_box()["x"] for cell in cells]
        assert table.evaluate("t => (t.parentNode.scrollLeft = 999, t.parentNode.scrollLeft)") > 200
        assert [cell.bounding_box()["x"] for cell in cells] == pytest.approx(before, abs=1)


@pytest.mark.parametrize(
    ("language", "rule", "use"),
    [
        ("en", "Lakes, rivers and wetland, unless marked as recoverable", "water (recoverable)"),
        ("zh", "河湖水域和湿地（标注为可恢复的除外）", "water（可恢复）"),
    ],
)
def test_sites_on_water_stand_beside_the_exception(open_page, tmp_path, language, rule, use):
    ponds = raster(tmp_path / "ponds.tif", np.uint8(np.indices((40, 50))[1] < 40))
    keys = project(
        tmp_path, county()[0], cropland=1, classes={1: "cropland", 2: "water", 3: "built"}
    )
    keys["change"]["scenarios"] = {"fast": {"scale": {"from": 1, "to": 3, "by": 3}}}
    keys["reserve"] = {"square_m": 200, "model": "logistic"}
    keys |= {"language": language, "balance": {"recoverable": {"path": ponds, "value": 1}}}
    results = gengdi.run(keys, tmp_path / "out")
    page = open_page(tmp_path / "out/report.html")
    page.select_option("#scenario", "fast")
    sites = page.locator("tr[data-site]:visible").all_inner_texts()
    assert sites and all(use in site for site in sites)
    for place in (".box dl > div", "tbody tr", ".note:visible"):
        text = page.locator(place, has_text=rule).inner_text()
        assert "ponds.tif" in text and ("except" in text) == (language == "en")
    book = pd.read_excel(tmp_path / "out/balance/balance.xlsx", None, dtype=str, engine="calamine")
    cells = [str(cell) for sheet in book.values() for cell in sheet.to_numpy().ravel()]
    assert use in cells and any(cell.endswith(rule) for cell in cells)
    checked = (getattr(block, "text", "") for block in describe_inputs(results.inputs))
    assert any(rule in text.text(language) for text in checked if text)


def test_on_paper_nothing_is_cut_off_or_folded(page):
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 within its margins
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("details:not([open]), nav:visible, .zoom:visible").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 688
