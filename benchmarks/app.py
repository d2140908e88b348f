"""The app on Wuhan: its first page, its map's tiles and its server's memory. Needs Linux.

`python benchmarks/app.py FOLDER` measures a project that has results already.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
from cases import SHARED
from playwright.sync_api import Page, sync_playwright

from gengdi.app.shell import PAGES

EXAMPLE = Path(__file__).parents[1] / "examples" / "wuhan.toml"
GENGDI = sys.executable, "-m", "gengdi"
STARTS, ZOOMS, PAUSE_MS = 5, range(9), 3000
TILE = ".leaflet-left-pane .leaflet-tile-loaded"


@contextmanager
def served(folder: Path, page: Page) -> Iterator[psutil.Popen]:
    """Starts the command, and returns when the browser has drawn the first page."""
    command = [*GENGDI, "app", folder, "--no-browser", "--language", "en"]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(server.stdout.readline().strip(), wait_until="commit")
            page.wait_for_selector("main .page-title")
            yield server
        finally:
            page.goto("about:blank")
            server.terminate()


def cpu_seconds(server: psutil.Popen) -> float:
    return sum(server.cpu_times()[:2])


def tile_times(page: Page, server: psutil.Popen) -> Iterator[tuple[float, float]]:
    """Seconds, and the server's CPU seconds, of a tile within the map per layer and zoom."""
    address, random = urlsplit(page.url), np.random.default_rng(0)
    headers = {"Cookie": "; ".join(f"{c['name']}={c['value']}" for c in page.context.cookies())}
    connection, layers = HTTPConnection(address.netloc), page.get_by_role("combobox", name="Layer")
    layers.click()
    page.wait_for_selector("[role=option]")
    for number, name in enumerate(page.get_by_role("option").all_inner_texts()):
        before = page.get_attribute(TILE, "src").split("/")[3]
        if number:
            layers.click()
        page.get_by_role("option", name=name, exact=True).click()
        page.wait_for_selector("[role=option]", state="detached")
        page.wait_for_selector(f"{TILE}:not([src*='{before}'])" if number else TILE)
        page.wait_for_function("[...document.images].every(image => image.complete)")
        prefix = page.get_attribute(TILE, "src").rsplit("/", 3)[0]
        for zoom in ZOOMS:
            # The maps fill the north-western two thirds of the tile at zoom 0.
            column, row = (random.uniform(0.25, 0.5, 2) * 2**zoom).astype(int)
            start, cpu = time.perf_counter(), cpu_seconds(server)
            connection.request("GET", f"{prefix}/{zoom}/{column}/{row}.png", headers=headers)
            assert connection.getresponse().read().startswith(b"\x89PNG")
            yield time.perf_counter() - start, cpu_seconds(server) - cpu


def measure(folder: Path, page: Page) -> Iterator[list[str]]:
    starts = []
    for _ in range(STARTS):
        start = time.perf_counter()
        with served(folder, page) as server:
            starts.append((time.perf_counter() - start, cpu_seconds(server)))
    seconds, cpu = np.median(starts, axis=0)
    yield ["from the command to the first page", f"{seconds:.1f} s", f"{cpu:.1f} s"]
    with served(folder, page) as server:
        origin = f"http://{urlsplit(page.url).netloc}"
        for stage in PAGES:
            page.goto(origin + stage.path)
            page.wait_for_timeout(PAUSE_MS)
        start, cpu = time.perf_counter(), cpu_seconds(server)
        page.goto(f"{origin}/explore")
        page.wait_for_selector(TILE)
        seconds, cpu = time.perf_counter() - start, cpu_seconds(server) - cpu
        yield ["back to Explore, until its map shows", f"{seconds:.1f} s", f"{cpu:.1f} s"]
        seconds, cpu = 1000 * np.transpose(list(tile_times(page, server)))
        title = f"a tile, of {len(seconds)} across all layers and {len(ZOOMS)} zooms"
        figures = f"{np.median(seconds):.0f} ms at the median, {seconds.max():.0f} at most"
        yield [title, figures, f"{cpu.mean():.0f} ms on average"]
        status = Path(f"/proc/{server.pid}/status").read_text()
        peak_kb = int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
        yield ["the server's peak memory, after all pages", f"{peak_kb * 1024 / 1e9:.2f} GB", ""]


def rows(folder: Path | None = None) -> Iterator[list[str]]:
    yield ["`gengdi app`", "measured", "the server's CPU time"]
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as driver:
        if not folder:
            folder = Path(scratch)
            text = re.sub(r'"[./]*/shared/', f'"{SHARED.as_posix()}/', EXAMPLE.read_text("utf-8"))
            (folder / "project.toml").write_text(text, "utf-8")
            subprocess.run([*GENGDI, "run", folder], check=True, stdout=subprocess.DEVNULL)
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 650})
        page.set_default_timeout(120_000)
        yield from measure(folder, page)


if __name__ == "__main__":
    for row in rows(*map(Path, sys.argv[1:2])):
        print(" | ".join(row), flush=True)
