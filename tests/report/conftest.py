"""A real browser, which may reach nothing but the file."""

import re
import zlib

import pytest


@pytest.fixture
def open_page(browser):
    page, faults = browser.new_page(offline=True, viewport={"width": 1200, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "request",
        lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url),
    )

    def open_file(path):
        page.goto(path.as_uri())
        return page

    yield open_file
    page.close()
    assert not faults


@pytest.fixture
def paper():
    def scales(page):
        """Prints the page, and gives the scale at which each sheet of the PDF is drawn."""
        streams = re.findall(rb"(?s)stream\r?\n(x.*?)endstream", page.pdf(format="A4"))
        texts = (zlib.decompressobj().decompress(stream, 400) for stream in streams)
        drawn = (re.findall(rb"(?m)^([\d.]+) 0 0 \S+ \S+ \S+ cm", text) for text in texts)
        sheets = [round(float(found[0]) * float(found[1]), 3) for found in drawn if len(found) > 1]
        assert sheets
        return sheets

    return scales
