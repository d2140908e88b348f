"""The frame around every page: the stages of the work, the project's name and the language."""

import inspect
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from nicegui import app, run, ui

from gengdi.app import widgets
from gengdi.app.workbench import WRITERS, Workbench
from gengdi.core import Message

STYLE = Path(__file__).with_name("app.css").read_text("utf-8")


class Page(NamedTuple):
    """A stage. Its package has a module `page`, whose `build(bench)` may be a coroutine."""

    package: str
    path: str
    icon: str
    needs_project: bool = True
    """Whether it shows the project file, and so is drawn again when that changes elsewhere."""

    @property
    def title(self) -> Message:
        return Message(f"app.page_{self.package}")


PAGES = (
    Page("start", "/", "folder_open"),
    Page("classes", "/classes", "palette"),
    Page("settings", "/settings", "tune"),
    Page("scenarios", "/scenarios", "alt_route"),
    Page("running", "/run", "play_circle"),
    Page("explore", "/explore", "map", needs_project=False),
    Page("handover", "/hand-on", "ios_share", needs_project=False),
)


def _busy_sign(bench: Workbench, kind: str, tells_of_end: bool) -> None:
    """It turns while a job of this kind is going on."""
    sign = ui.spinner(size="16px", color=None).props("role=status")
    sign.props["aria-label"] = bench.say(Message(f"app.running.{kind}_running"))

    def update() -> None:
        job = bench.jobs.get(kind)
        if tells_of_end and sign.visible and job and not job.is_running:
            is_done = job.state == "done"
            ui.notify(bench.say(bench.news_of(kind)), type="positive" if is_done else "warning")
        sign.set_visibility(bool(job and job.is_running))

    sign.set_visibility(False)
    update()
    ui.timer(1, update)


def _navigation(bench: Workbench, current: Page) -> None:
    def switch_language() -> None:
        bench.language = "en" if bench.language == "zh" else "zh"
        ui.navigate.reload()

    with ui.element("nav").classes("stages"):
        ui.label("gengdi 耕地").classes("brand")
        ui.label(str(bench.file.get(("name",), bench.folder.name))).classes("project-name")
        for page in PAGES:
            with ui.link(target=page.path).classes("stage") as link:
                ui.icon(page.icon)
                ui.label(bench.say(page.title))
                if kind := WRITERS.get(page.package):
                    _busy_sign(bench, kind, page is not current)
            if page is current:
                link.props("aria-current=page")
        ui.space()
        language = ui.button(bench.say(Message("app.other_language")), icon="translate", color=None)
        language.props("flat no-caps").on_click(switch_language)


def _follow_file(bench: Workbench) -> None:
    """Every edit is saved at once, so a page that is out of date has nothing to lose."""

    def reload_if_changed() -> None:
        bench.notice_outside_edit()
        if app.storage.client["revision"] != bench.revision:
            timer.cancel()
            ui.run_javascript("sessionStorage.changed = 1; location.reload()")

    timer = ui.timer(1, reload_if_changed)
    # A box saves as it is left, which a reload or a closed tab would not do.
    ui.run_javascript("addEventListener('beforeunload', () => document.activeElement.blur())")


def _follow_folder(bench: Workbench) -> None:
    """Another tab may open another project, whose results must not stand under this one's name."""
    file = bench.file

    def reload_if_replaced() -> None:
        if bench.file is not file:
            timer.cancel()
            ui.navigate.reload()

    timer = ui.timer(1, reload_if_replaced)


async def _tell_of_change(bench: Workbench) -> None:
    script = "const was = sessionStorage.changed; delete sessionStorage.changed; return was"
    if await ui.run_javascript(script, timeout=60):
        ui.notify(bench.say(Message("app.reloaded", file=bench.file.path.name)))


async def show(bench: Workbench, page: Page) -> None:
    # A page's libraries load on its first visit, while the server goes on answering.
    module = await run.io_bound(import_module, f"gengdi.app.{page.package}.page")
    bench.notice_outside_edit()
    app.storage.client["revision"] = bench.revision
    ui.add_css(STYLE)
    ui.colors(primary="#2f6b3c", negative="#b3400a", positive="#2f6b3c")
    ui.page_title(f"{bench.say(page.title)} · gengdi")
    ui.query("html").props(f"lang={'zh-CN' if bench.language == 'zh' else 'en'}")
    _navigation(bench, page)
    if page.needs_project:
        _follow_file(bench)
        ui.timer(0, lambda: _tell_of_change(bench), once=True)
    else:
        _follow_folder(bench)
    with ui.element("div").classes(f"work {page.package}"):
        ui.label(bench.say(page.title)).classes("page-title").props("role=heading aria-level=1")
        if page.needs_project and (error := bench.file.error):
            widgets.problems(bench, error.messages)
            ui.label(bench.say(Message("app.mend_file", path=bench.file.path)))
        elif page.needs_project and not bench.file.exists and page is not PAGES[0]:
            with widgets.empty_state(bench, "folder_open", Message("app.no_project")):
                widgets.go(bench, PAGES[0].title, PAGES[0].path)
        elif module and inspect.isawaitable(built := module.build(bench)):
            await built
