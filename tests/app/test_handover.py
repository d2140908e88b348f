"""Exporting and downloading the results, and the guards of the route that serves them."""

import http.client
import io
import zipfile
from types import SimpleNamespace
from urllib.parse import quote, urlsplit

import made
import numpy as np
import tomlkit
from playwright.sync_api import expect

import gengdi
from gengdi.app.handover.downloads import CHUNK_BYTES, zipped


def fetch(server, path):
    """The path goes as it is written, where a browser would tidy it."""
    address = urlsplit(server.url)
    connection = http.client.HTTPConnection(address.netloc)
    connection.request("GET", f"{path}?{address.query}")
    with connection.getresponse() as response:
        body = response.read()
    connection.close()
    return response, body


def download(page, card):
    with page.expect_download() as started:
        page.locator(f".card.{card}").get_by_role("link").click()
    return started.value.suggested_filename, started.value.path()


def test_the_results_are_opened_exported_and_downloaded(open_app, tmp_path):
    classes = {"1": "crop", "2": "grass", "3": "town"}
    keys = made.project(tmp_path, classes=classes, cropland=[1], built=[3], reclaimable=[2])
    keys["land"]["maps"] = {str(year): str(path) for year, path in keys["land"]["maps"].items()}
    keys["change"]["years"], keys["reserve"] = [2015, 2020], {"model": "logistic"}
    (tmp_path / "project.toml").write_text(tomlkit.dumps(keys), "utf-8")
    page, results = open_app(tmp_path, "/hand-on"), tmp_path / "results"
    expect(page.locator(".empty")).to_contain_text("nothing to hand on")
    gengdi.run(tmp_path)
    name, path = download(page, "workbook")
    assert path.read_bytes() == (results / "balance" / name).read_bytes()

    page.get_by_label("Language of the export").click()
    page.get_by_role("option", name="中文").click()
    page.get_by_role("button", name="Export Word").click()
    with page.context.expect_page() as opened:
        page.locator(".card.report").get_by_role("link").click()
    report = opened.value
    report.locator("#year").select_option("2015")
    report.locator("nav a").nth(1).click()
    report.reload()
    expect(report.locator("#year")).to_have_value("2015")
    report.evaluate("addEventListener('beforeprint', () => window.printed = true); print()")
    report.wait_for_function("() => window.printed")
    assert report.evaluate("origin") == "null"
    assert report.evaluate("fetch('/run').then(() => 'sent', () => 'stopped')") == "stopped"
    assert report.evaluate("open('/run') === null && opener === null")
    assert "token" not in report.url
    ticket = SimpleNamespace(url=report.url)
    paths = ("/results/report.html", "/results/summary.json", "/run")
    assert [fetch(ticket, path)[0].status for path in paths] == [200, 403, 403]
    assert "token" not in fetch(page.server, paths[0])[0].headers["Location"]
    report.close()

    expect(page.get_by_text("the GIS layers are ready")).to_be_visible()
    assert download(page, "word")[1].read_bytes() == (results / "report.docx").read_bytes()
    pictures = sorted((results / "figures").glob("*.png"))
    assert not pictures[0].name.isascii()
    expect(page.locator(".gallery img")).to_have_count(len(pictures))
    page.locator(".gallery img").first.scroll_into_view_if_needed()
    page.wait_for_function("document.querySelector('.gallery img').naturalWidth > 100")
    with zipfile.ZipFile(download(page, "figures")[1]) as archive:
        assert archive.read(f"figures/{pictures[0].name}") == pictures[0].read_bytes()
    with zipfile.ZipFile(download(page, "gis")[1]) as archive:
        rasters = {path.relative_to(results).as_posix() for path in results.glob("*/**/*.tif")}
        assert {"gis/layers.gpkg", "gis/project.qgs", *rasters} <= {*archive.namelist()}

    expect(page.locator(".outdated")).to_be_hidden()
    made.raster(tmp_path / "lu2010.tif", made.county()[0][2005])
    expect(page.locator(".outdated")).to_contain_text("lu2010.tif")


def test_nothing_is_served_but_the_visible_files_within_the_results(serve, tmp_path):
    results, secret = tmp_path / "results", tmp_path / "secret.txt"
    for name in (
        ".gengdi/files.json",
        "gis/.hidden",
        "gis/耕地 #1%.csv",
        "gis/a.svg",
        "../secret.txt",
    ):
        (results / name).parent.mkdir(parents=True, exist_ok=True)
        (results / name).write_text(name, "utf-8")
    (results / "gis/out.txt").symlink_to(secret)
    (results / "gis/up").symlink_to(tmp_path)
    (results / "gis/state").symlink_to(results / ".gengdi")
    (results / "gis/loop").symlink_to(results / "gis/loop")
    server = serve(tmp_path)
    refused = [
        *("../secret.txt", "%2e%2e/secret.txt", "gis/..%2f..%2fsecret.txt", "..%5csecret.txt"),
        *(quote(str(secret)), quote(str(results / "gis/a.svg")), "C:/secret.txt", "%5c%5c.%5cC$"),
        *("gis/out.txt", "gis/up/secret.txt", "gis/state/files.json", "gis/loop"),
        *(
            ".gengdi/files.json",
            "gis/.hidden",
            "gis/a.svg::$DATA",
            "gis/a.svg%00",
            "gis",
            "x" * 5000,
        ),
    ]
    assert {name: fetch(server, f"/results/{name}")[0].status for name in refused} == dict.fromkeys(
        refused, 404
    )
    assert fetch(server, "/archives/.gengdi.zip")[0].status == 404
    with zipfile.ZipFile(io.BytesIO(fetch(server, "/archives/gis.zip")[1])) as archive:
        assert archive.namelist() == ["gis/a.svg", "gis/耕地 #1%.csv"]

    response, body = fetch(server, f"/results/{quote('gis/耕地 #1%.csv')}")
    assert body.decode() == "gis/耕地 #1%.csv" and response.headers["Cache-Control"] == "no-store"
    assert response.headers["Content-Disposition"].endswith(f"utf-8''{quote('耕地 #1%.csv')}")
    policy = fetch(server, "/results/gis/a.svg")[0].headers["Content-Security-Policy"]
    assert policy.startswith("sandbox") and "allow-same-origin" not in policy
    server.url = server.url.replace("token=", "token=x")
    assert {fetch(server, p)[0].status for p in ("/results/gis/a.svg", "/archives/gis.zip")} == {
        403
    }


def test_an_archive_is_made_in_small_pieces(tmp_path):
    (path := tmp_path / "large").write_bytes(np.random.default_rng(0).bytes(5 * CHUNK_BYTES))
    pieces = list(zipped({"图层": path}))
    assert max(map(len, pieces)) < 2 * CHUNK_BYTES
    assert zipfile.ZipFile(io.BytesIO(b"".join(pieces))).read("图层") == path.read_bytes()
