"""The page from which the results are opened, exported and downloaded."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from nicegui import run, ui
from PIL import Image

from gengdi.app import widgets
from gengdi.app.handover.downloads import ARCHIVES, result_files, url_of
from gengdi.app.running import status
from gengdi.app.running.answer import written_at
from gengdi.app.running.outdated import warn_if_outdated
from gengdi.app.running.page import STYLE as PROGRESS_STYLE
from gengdi.app.running.work import export_results
from gengdi.app.workbench import Workbench
from gengdi.core import Message, Text

STYLE = Path(__file__).with_name("handover.css").read_text("utf-8")
LANGUAGES = {"zh": "中文", "en": "English"}
REPORT, WORD = "report.html", "report.docx"


class Contents(NamedTuple):
    sizes: dict[str, int]
    """The bytes of each file, and of each archive's files."""
    workbooks: list[str]
    figures: dict[str, str]
    """Each picture's title by its file."""


def _title(picture: Path) -> str:
    with suppress(OSError), Image.open(picture) as image:
        return str(image.info.get("Title", picture.stem))
    return picture.stem


def _contents(results: Path) -> Contents:
    files = result_files(results, (REPORT, WORD, "*/*.xlsx"))
    # Neither an edited file that was set aside nor Excel's lock file is the workbook.
    workbooks = [name for name in files if name.endswith(f"/{Path(name).parent}.xlsx")]
    sizes = {}
    with suppress(OSError):  # A run in a terminal may be replacing them.
        sizes = {name: path.stat().st_size for name, path in files.items()}
        for name, patterns in ARCHIVES.items():
            if (results / name).is_dir():
                sizes[name] = sum(
                    p.stat().st_size for p in result_files(results, patterns).values()
                )
    pictures = result_files(results, ["figures/*.png"])
    return Contents(sizes, workbooks, {name: _title(path) for name, path in pictures.items()})


def open_folder(folder: Path) -> None:
    if sys.platform == "win32":
        os.startfile(folder)
    else:
        program = "open" if sys.platform == "darwin" else "xdg-open"
        with suppress(subprocess.TimeoutExpired):  # It may last as long as its window.
            quiet = subprocess.DEVNULL
            opener = subprocess.Popen(
                [program, folder], stdout=quiet, stderr=quiet, start_new_session=True
            )
            if opener.wait(3):
                raise OSError(program)


class HandoverPage:
    def __init__(self, bench: Workbench) -> None:
        self.bench = bench
        self._drawn: object = None
        warn_if_outdated(bench)
        self.body = ui.element("div").classes("part grow")
        with ui.element("div").classes("actions") as self.actions:
            label = Message("app.handover.language")
            self.language = widgets.select(bench, label, LANGUAGES, bench.run_language)
            self.cancel = status.cancel_button(bench)
            self.export = widgets.button(bench, "", self.start, "ios_share", primary=True)

    async def start(self) -> None:
        self.bench.start_writing("export", export_results, self.bench.results, self.language.value)
        await self.update()

    def _state(self) -> tuple[object, ...]:
        bench, exported = self.bench, None
        with suppress(OSError):
            exported = (bench.results / WORD).stat().st_mtime
        writer = bench.writer
        return (
            (writer,) if writer else (bench.jobs.get("export"), written_at(bench.results), exported)
        )

    async def update(self) -> None:
        if (state := self._state()) == self._drawn:
            return
        self._drawn = state
        contents = await run.io_bound(_contents, self.bench.results)
        if contents and state == self._drawn and not self.body.is_deleted:
            with self.body.clear():
                self._draw(contents)

    def _draw(self, contents: Contents) -> None:
        bench, writer, job = self.bench, self.bench.writer, self.bench.jobs.get("export")
        has_results, is_exported = bool(written_at(bench.results)), WORD in contents.sizes
        self.actions.set_visibility(has_results or bool(writer))
        self.cancel.set_visibility(bool(writer))
        self.language.set_visibility(not writer)
        self.export.set_visibility(not writer)
        self.export.props["outline"] = is_exported
        self.export.text = bench.say(
            Message("app.handover.export_again" if is_exported else "app.handover.export")
        )
        if writer:
            status.show_progress(bench, writer)
        elif job and has_results and (is_exported or job.state != "done"):
            status.show_ending(bench, "export")
        if has_results:
            self._cards(contents)
            self._folder()
            self._gallery(contents.figures)
        elif not writer:
            with widgets.empty_state(bench, "ios_share", Message("app.handover.no_results")):
                widgets.go(bench, Message("app.page_running"), "/run")

    @contextmanager
    def _card(self, kind: str, icon: str, size: int | None) -> Iterator[None]:
        with widgets.panel(self.bench) as card:
            card.classes(f"card {kind}")
            with ui.element("div").classes("card-title"):
                ui.icon(icon)
                widgets.heading(self.bench, Message(f"app.handover.{kind}_title"))
            ui.label(self.bench.say(Message(f"app.handover.{kind}_about"))).classes("quiet")
            with ui.element("div").classes("card-foot"):
                yield
                if size is not None:
                    ui.label(f"{max(size / 1e6, 0.1):,.1f} MB").classes("quiet small")

    def _link(self, text: Text, url: str, opens: bool = False) -> None:
        button = ui.button(self.bench.say(text), icon="open_in_new" if opens else "download")
        button.props("no-caps outline dense padding='2px 10px'").props["href"] = url
        button.props("target=_blank rel=noopener" if opens else "download")

    def _cards(self, contents: Contents) -> None:
        sizes, download = contents.sizes, Message("app.handover.download")
        exports = [
            ("word", "description", WORD, url_of(WORD)),
            ("figures", "image", "figures", "/archives/figures.zip"),
            ("gis", "layers", "gis", "/archives/gis.zip"),
        ]
        with ui.element("div").classes("cards"):
            if REPORT in sizes:
                with self._card("report", "article", sizes[REPORT]):
                    self._link(Message("app.handover.open"), url_of(REPORT), opens=True)
            for name in contents.workbooks:
                with self._card("workbook", "table_chart", sizes.get(name)):
                    self._link(download, url_of(name))
            for kind, icon, name, url in exports:
                with self._card(kind, icon, sizes.get(name)):
                    if name in sizes:
                        self._link(download, url)
                    else:
                        ui.label(self.bench.say(Message("app.handover.not_yet"))).classes("not-yet")

    def _folder(self) -> None:
        bench = self.bench

        async def show() -> None:
            try:
                await run.io_bound(open_folder, bench.results)
            except OSError:
                ui.notify(bench.say(Message("app.handover.cannot_open")), type="warning")

        with widgets.panel(bench) as panel:
            panel.classes("folder")
            ui.label(bench.say(Message("app.handover.folder"))).classes("panel-title")
            ui.label(str(bench.results)).classes("path")
            widgets.button(bench, Message("app.handover.open_folder"), show, "folder_open")

    def _gallery(self, figures: dict[str, str]) -> None:
        if not figures:
            return
        title = Message("app.handover.gallery", count=len(figures))
        with widgets.panel(self.bench, title), ui.element("div").classes("gallery"):
            for name, caption in figures.items():
                with ui.link(target=url_of(name), new_tab=True) as link:
                    link.props["title"] = caption
                    picture = ui.element("img").props("loading=lazy decoding=async alt=''")
                    # A page that is open would otherwise keep the pictures of the last export.
                    picture.props["src"] = f"{url_of(name)}?{hash(self._drawn)}"
                    ui.label(caption)


async def build(bench: Workbench) -> None:
    ui.add_css(PROGRESS_STYLE + STYLE)
    page = HandoverPage(bench)
    await page.update()
    ui.timer(status.TICK_S, page.update)
