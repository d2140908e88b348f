"""The stage Explore. It shows the results folder, and follows each run that replaces it."""

from functools import lru_cache
from pathlib import Path

from nicegui import app, run, ui

from gengdi.app import widgets
from gengdi.app.explore.atlas import Atlas
from gengdi.app.explore.explorer import Explorer
from gengdi.app.explore.position import Position
from gengdi.app.explore.stored import Stored
from gengdi.app.explore.tables import Tables
from gengdi.app.running.outdated import warn_if_outdated
from gengdi.app.workbench import Workbench
from gengdi.core import InputError, Message
from gengdi.report.gis.layers import RasterLayer
from gengdi.report.notebook.loaded import SUMMARY_FILE

STYLE = Path(__file__).with_name("explore.css").read_text("utf-8")

Stamp = tuple[int, int] | None


def _stamp(results: Path) -> Stamp:
    """Tells one run from the next. The summary is the last file that a run puts in place."""
    try:
        status = (results / SUMMARY_FILE).stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


@lru_cache(maxsize=1)
def _read(results: Path, _: Stamp) -> tuple[Stored, Atlas | None]:
    stored = Stored(results)
    has_maps = any(isinstance(layer, RasterLayer) for layer in stored.layers)
    return stored, Atlas(stored) if has_maps else None


def _open(results: Path, stamp: Stamp, language: str) -> tuple[Stored, Atlas | None, Tables]:
    stored, atlas = _read(results, stamp)
    return stored, atlas, Tables(stored, atlas.plane if atlas else None, language)


def _follow_runs(bench: Workbench, shown: Stamp) -> None:
    """The summary is gone while a run swaps its files, so the page waits for a second look."""
    last = shown

    def reload_if_replaced() -> None:
        nonlocal last
        before, last = last, _stamp(bench.results)
        if shown != last == before:
            timer.cancel()
            ui.navigate.reload()

    timer = ui.timer(1, reload_if_replaced)


def _lead_to_run(bench: Workbench, icon: str, text: Message) -> None:
    with widgets.empty_state(bench, icon, text):
        widgets.go(bench, Message("app.page_running"), "/run")


def _caveats(bench: Workbench, stored: Stored) -> None:
    with ui.element("div").classes("caveats").props("tabindex=0 role=note"):
        warn_if_outdated(bench)
        for caveat in stored.caveats:
            widgets.callout(bench, caveat.text, "warning" if caveat.style == "warning" else "note")


async def build(bench: Workbench) -> None:
    ui.add_css(STYLE)
    _follow_runs(bench, stamp := _stamp(bench.results))
    if not stamp:
        return _lead_to_run(bench, "map", Message("app.explore.no_results"))
    waiting = widgets.waiting(bench, Message("app.explore.reading"))
    await (client := ui.context.client).connected()
    try:
        if not (opened := await run.io_bound(_open, bench.results, stamp, bench.language)):
            return None
    except InputError as error:
        return _lead_to_run(bench, "error_outline", error.messages[0])
    finally:
        if not client.is_deleted:
            waiting.delete()
    if not client.has_socket_connection:  # The user has left meanwhile.
        return None
    position = app.storage.tab.setdefault(f"explore {bench.results}", Position())
    explorer = Explorer(bench, *opened, position)
    with ui.element("div").classes("actions"):
        _caveats(bench, opened[0])
        widgets.go(bench, Message("app.page_handover"), "/hand-on")
    return await explorer.draw()
