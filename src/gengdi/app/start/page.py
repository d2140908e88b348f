"""The folder, the project that is proposed for it or is in it, and the way on."""

from pathlib import Path

from nicegui import app, ui

from gengdi.app import widgets
from gengdi.app.jobs import Job
from gengdi.app.settings.picker import pick_path, pick_paths
from gengdi.app.start import options, tasks
from gengdi.app.start.editor import TARGET_YEARS, Editor
from gengdi.app.start.files import file_lists
from gengdi.app.start.questions import question_list
from gengdi.app.workbench import Workbench
from gengdi.core import InputError, Message
from gengdi.workflow.init import create_project
from gengdi.workflow.keys import applied, value_at
from gengdi.workflow.project import PROJECT_FILE
from gengdi.workflow.scan.proposal import Proposal
from gengdi.workflow.scan.roles import Place, held_back, uses_in
from gengdi.workflow.scan.writing import commented_project

STYLE = Path(__file__).with_name("start.css").read_text("utf-8")
DISPOSABLE_JOBS = ("scan", "look", "demo", "check")


class _Start:
    def __init__(self, bench: Workbench) -> None:
        self.bench, self.editor = bench, Editor(bench, Proposal(), self.redraw)
        self.scan = bench.jobs.get("scan") or self._start_scan()
        self._folder_panel()
        self.status = ui.element("div").classes("part")
        self.questions, self.files = (
            ui.element("div").classes("part"),
            ui.element("div").classes("part"),
        )
        self.actions = ui.element("div").classes("actions")
        self._show()
        self.timer = ui.timer(0.2, self._follow_scan)

    def _start_scan(self) -> Job:
        places = [use.place for use in uses_in(self.bench.file.keys)]
        return self.bench.start("scan", tasks.scan, self.bench.folder, places)

    def _folder_panel(self) -> None:
        bench = self.bench
        with widgets.panel(bench) as panel:
            panel.classes("folder")
            ui.icon("folder_open")
            ui.label(str(bench.folder)).classes("name")
            widgets.button(bench, Message("app.start.other_folder"), self._choose_folder)
            widgets.button(bench, Message("app.start.look_again"), self._look_again)
            widgets.button(bench, Message("app.start.add_file"), self._add_file)
            widgets.button(bench, Message("app.start.demo"), self._demo)

    def _show(self) -> None:
        """A project's files are listed at once, and get their previews when the scan ends."""
        self.is_waiting, self.progress = self.scan.is_running, None
        self.editor.proposal = self.scan.result or self.editor.proposal
        with self.status.clear():
            if self.is_waiting:
                with widgets.waiting(self.bench, Message("workflow.scan.looking")):
                    self.progress = ui.label()
            widgets.problems(self.bench, self.scan.problems)
        with self.questions.clear():
            question_list(self.editor)
        self.redraw()

    async def _follow_scan(self) -> None:
        if self.scan.is_running:
            if self.progress and (task := next(iter(self.scan.tasks.values()), None)):
                self.progress.text = f"{task.done} / {task.total}"
            return
        if (latest := self.bench.jobs.get("scan", self.scan)) is not self.scan:
            self.scan, self.editor.proposal = latest, Proposal()
            self._show()
        elif self.is_waiting:
            self._show()
        elif unseen := [
            u.place for u in uses_in(self.editor.keys) if not self.editor.preview(u.place)
        ]:
            if not await self._look_at(unseen):
                self.timer.cancel()
            self.redraw()

    async def _look_at(self, places: list[Place]) -> list[Place]:
        job = await self.bench.start("look", tasks.look_at, self.bench.folder, places).finished()
        self._tell(job.problems)
        self.editor.proposal.previews.update(job.result or {})
        return list(job.result or ())

    def _tell(self, problems: list[Message]) -> None:
        with self.status:
            widgets.notify_errors(self.bench, problems)

    def redraw(self) -> None:
        editor, proposal = self.editor, self.editor.proposal
        is_blank = editor.is_draft and not (
            uses_in(editor.keys) or editor.unused() or proposal.questions
        )
        with self.files.clear():
            if is_blank and not self.is_waiting:
                self._nothing_found()
            elif editor.is_draft and not self.is_waiting:
                self._name_and_year()
            file_lists(editor)
        self.actions.visible = not is_blank
        with self.actions.clear():
            self._draw_actions()

    def _nothing_found(self) -> None:
        bench = self.bench
        with widgets.empty_state(bench, "folder_off", Message("app.start.nothing_found")):
            widgets.button(
                bench, Message("app.start.choose_folder"), self._choose_folder, primary=True
            )
            ui.label(bench.say(Message("app.start.what_to_bring"))).classes("text-body2")

    def _name_and_year(self) -> None:
        bench, editor = self.bench, self.editor
        if not uses_in(editor.keys):
            widgets.callout(bench, Message("app.start.nothing_used"), "warning")
            return

        def set_year(year: int) -> None:
            editor.set_keys(applied(editor.keys, {TARGET_YEARS: [year]}))
            if value_at(editor.keys, TARGET_YEARS) != [year]:
                ui.notify(bench.say(Message("app.start.year_too_early")), type="warning")
                self.redraw()

        with widgets.panel(bench) as panel:
            panel.classes("folder")
            name = ui.input(bench.say(Message("app.start.name")), value=editor.keys.get("name", ""))
            name.props("dense outlined").classes("name").on_value_change(
                lambda event: editor.set_keys(
                    applied(editor.keys, {("name",): event.value.strip() or None})
                )
            )
            if years := value_at(editor.keys, TARGET_YEARS):
                options.year_input(bench, Message("app.start.target_year"), years[0], set_year)

    @property
    def _next(self) -> tuple[Message, str]:
        has_land = "land" not in held_back(self.editor.keys)
        return (
            (Message("app.page_classes"), "/classes")
            if has_land
            else (Message("app.page_settings"), "/settings")
        )

    def _draw_actions(self) -> None:
        bench, proposal, (title, path) = self.bench, self.editor.proposal, self._next
        if not self.editor.is_draft:
            widgets.go(bench, Message("app.start.next", page=title), path)
            return
        if not proposal.can_run:
            ui.label(bench.say(Message("app.start.cannot_create"))).classes("quiet")
        elif count := len(proposal.open_questions):
            ui.label(bench.say(Message("app.start.open_questions", count=count))).classes("quiet")
        create = widgets.button(bench, Message("app.start.create"), self._create, primary=True)
        create.props("icon-right=arrow_forward").set_enabled(proposal.can_run)

    def _leave_for(self, path: str) -> None:
        app.storage.client["revision"] = self.bench.revision
        ui.navigate.to(path)

    def _create(self) -> None:
        bench, proposal = self.bench, self.editor.proposal
        if app.storage.client["revision"] != bench.revision:
            return  # Another tab has changed the project, and this one is about to follow.
        is_denied = any(q.classes and q.chosen == len(q.answers) - 1 for q in proposal.questions)
        try:
            create_project(
                bench.file.path, commented_project(proposal, bench.language, not is_denied)
            )
        except InputError as error:
            self._tell(list(error.messages))
            return
        bench.notice_outside_edit()
        self._leave_for(self._next[1])

    async def _confirm(self, question: Message, action: Message) -> bool:
        with widgets.dialog(self.bench, question, "start-dialog") as box:
            widgets.dialog_buttons(self.bench, box, action, lambda: box.submit(True))
        return bool(await box)

    async def _may_leave(self) -> bool:
        jobs = self.bench.jobs.items()
        is_busy = any(job.is_running and kind not in DISPOSABLE_JOBS for kind, job in jobs)
        return not is_busy or await self._confirm(
            Message("app.start.is_busy"), Message("app.start.stop")
        )

    async def _choose_folder(self) -> None:
        chosen = await pick_path(self.bench, Message("app.start.choose_folder"), folder=True)
        if chosen is not None and await self._may_leave():
            self.bench.open((self.bench.folder / chosen).resolve() / PROJECT_FILE)
            with self.status:
                self._leave_for("/")

    async def _look_again(self) -> None:
        editor = self.editor
        warning = Message("app.start.loses_edits"), Message("app.start.look_again")
        if editor.is_draft and editor.proposal.is_edited and not await self._confirm(*warning):
            return
        self.scan, editor.proposal = self._start_scan(), Proposal()
        self._show()

    async def _add_file(self) -> None:
        if not (paths := await pick_paths(self.bench, Message("app.start.add_file"))):
            return
        with self.status:
            busy = widgets.waiting(self.bench, Message("workflow.scan.looking"))
        await self.scan.finished()
        self.editor.proposal = self.scan.result or self.editor.proposal
        places = await self._look_at([Place((path,)) for path in paths])
        seen = self.editor.proposal.previews
        self.editor.added = [place for place in places if seen[place].kind]
        failed = [p for p in places if not any(p.paths == q.paths for q in self.editor.added)]
        self._tell([Message("core.at", where=p, problem=seen[p].facts) for p in failed])
        if not busy.is_deleted:
            busy.delete()
        self.redraw()

    async def _demo(self) -> None:
        bench = self.bench
        if not await self._may_leave():
            return
        with widgets.dialog(bench, Message("app.start.demo"), "start-dialog") as box:
            widgets.waiting(bench, Message("app.start.writing_demo"))
        box.props("persistent")
        job = await bench.start("demo", tasks.write_demo, bench.folder, bench.language).finished()
        self._tell(job.problems)
        if job.result:
            bench.open(job.result)
            self._leave_for("/run")
        else:
            box.delete()


def build(bench: Workbench) -> None:
    ui.add_css(STYLE)
    _Start(bench)
