"""What the files do not tell, asked beside the picture from which it can be judged."""

from typing import Any

from nicegui import events, ui

from gengdi.app import widgets
from gengdi.app.start import options, previews
from gengdi.app.start.editor import Editor
from gengdi.core import Message
from gengdi.workflow.keys import applied, as_code, value_at
from gengdi.workflow.scan.proposal import Question
from gengdi.workflow.scan.roles import ROLES, Use, uses_in


class _QuestionRow:
    def __init__(self, editor: Editor, question: Question) -> None:
        self.editor, self.question, bench = editor, question, editor.bench
        self.boxes: dict[str, ui.checkbox] = {}
        self.is_resetting = False
        places = [question.shows] if question.shows else question.about[:3]
        preview = editor.preview(places[0]) if len(places) == 1 else None
        with ui.element("div").classes("question").props("role=group") as self.box:
            self.box.props["aria-label"] = bench.say(question.text)
            for place in places:
                previews.thumbnail(bench, place, editor.preview(place))
            with ui.element("div").classes("about"):
                ui.label(bench.say(question.text)).classes("name")
                if question.classes:
                    self._classes({code: rest for code, *rest in preview.key} if preview else {})
                elif preview and 0 < len(preview.key) <= 12:
                    previews.key(preview)
                labels = {i: bench.say(answer.label) for i, answer in enumerate(question.answers)}
                self.radio = ui.radio(labels, value=question.chosen, on_change=self._answer)
                self.radio.props("dense inline")
        self._mark()

    def _classes(self, key: dict[str, Any]) -> None:
        chosen = list(map(str, value_at(self.editor.keys, self.question.key) or ()))
        with ui.element("div").classes("key"):
            for code, name in self.question.classes.items():
                with ui.element("span"):
                    title = code if name in ("", code) else f"{code} {name}"
                    self.boxes[code] = box = ui.checkbox(title, value=code in chosen)
                    box.props("dense").on_value_change(self._tick)
                    if code in key:
                        previews.swatch(key[code][0])
                        ui.label(f"{key[code][1]:.0%}").classes("quiet")

    def _mark(self) -> None:
        self.box.classes(**{"add" if self.question.is_answered else "remove": "answered"})

    def _settle(self, chosen: int | None, is_answered: bool) -> None:
        """Shows the state without taking that for the user's next answer."""
        self.question.chosen, self.question.is_answered = chosen, is_answered
        self.is_resetting, self.radio.value = True, chosen
        ticked = (
            list(map(str, value_at(self.editor.keys, self.question.key) or ()))
            if self.boxes
            else []
        )
        for code, box in self.boxes.items():
            box.value = code in ticked
        self.is_resetting = False
        self._mark()
        self.editor.redraw()

    def _tick(self) -> None:
        if self.is_resetting:
            return
        question, codes = self.question, [as_code(c) for c, box in self.boxes.items() if box.value]
        earlier = {} if question.chosen is None else question.answers[question.chosen].changes
        undone = {key: None for key, value in earlier.items() if value}
        self.editor.set_keys(applied(self.editor.keys, undone | {question.key: codes or None}))
        self._settle(None, bool(codes))

    async def _answer(self, event: events.ValueChangeEventArguments[Any]) -> None:
        editor, question = self.editor, self.question
        if event.value in (None, question.chosen):
            return None
        answer, uses = question.answers[event.value], []
        for name, entry in answer.uses:
            place = Use(ROLES[name], (), entry).place
            preview, role = editor.preview(place), ROLES[name]
            if name == "map":
                if not (
                    dated := await options.completed(editor.bench, role, place, preview, entry)
                ):
                    return self._settle(question.chosen, question.is_answered)
                entry = dated
            uses.append((name, entry))
        paths = {(path, place.layer) for place in question.about for path in place.paths}
        old = [
            use for use in uses_in(editor.keys) if (use.place.paths[0], use.place.layer) in paths
        ]
        if not editor.replace(old, uses):
            return self._settle(question.chosen, question.is_answered)
        editor.set_keys(applied(editor.keys, answer.changes))
        return self._settle(event.value, True)


def question_list(editor: Editor) -> None:
    if editor.is_draft and editor.proposal.questions:
        title, explanation = Message("app.start.questions"), Message("app.start.about_questions")
        with widgets.panel(editor.bench, title, explanation):
            for question in editor.proposal.questions:
                _QuestionRow(editor, question)
