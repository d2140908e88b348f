"""The report in a real browser, which may reach nothing but the file."""

import os
import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = ("quic", "background-networking", "component-update", "sync")


@pytest.fixture(scope="module")
def browser():
    programs = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if not (program := next(programs, None)):
        (pytest.fail if os.environ.get("GENGDI_REQUIRE_DATA") else pytest.skip)("needs Chromium")
    with sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=program, args=[f"--disable-{feature}" for feature in QUIET]
        )


@pytest.fixture
def page(browser, demo):
    page, faults = browser.new_page(offline=True, viewport={"width": 1200, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "request",
        lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url),
    )
    page.goto((demo.folder / "report.html").as_uri())
    yield page
    page.close()
    assert not faults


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
    for part in (".map img", ".map use", ".scale", ".key"):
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
    table = page.locator("table:visible", has_text="Loss, gain and net change are physical").first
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


def test_a_sites_row_leads_to_its_place(page):
    page.locator("tr[data-site]:visible").nth(2).click()
    pin, window = (
        page.locator(selector).bounding_box() for selector in (".pin.chosen", ".map.zoomed")
    )
    assert window["x"] < pin["x"] + 22 < window["x"] + window["width"]
    assert window["y"] < pin["y"] + 22 < window["y"] + window["height"]


def test_on_paper_nothing_is_cut_off_or_folded(page):
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 within its margins
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("details:not([open]), nav:visible, .zoom:visible").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 688
