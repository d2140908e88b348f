"""The order of a report: the answer, how far to trust it, each step, and the inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gengdi.core import Message, Text
from gengdi.report.blocks import Block, Bullets, Details, Paragraph, Section
from gengdi.report.scores import Score, score_table


class Chapter(NamedTuple):
    anchor: str
    title: Text
    label: Text
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: Text
    chapters: Sequence[Chapter]


def _answer(leading: Sequence[Section], warnings: Sequence[Text]) -> Iterator[Block]:
    for section in leading:
        yield from section.answer
        if section is leading[0]:
            yield from (Paragraph(text, "warning") for text in dict.fromkeys(warnings))
        yield from section.exhibits


def _trust(sections: Sequence[Section], scores: Sequence[Score]) -> Iterator[Block]:
    tested = [section for section in sections if section.tests]
    yield from (block for section in sections for block in section.test_summary)
    if len(tested) == 1:
        yield from tested[0].tests
        return
    if scores:
        yield score_table(scores)
    for section in tested:
        yield Details(Message("report.in_detail", step=section.title), section.tests)


def compose(
    sections: Sequence[Section], scores: Sequence[Score], inputs: Sequence[Text]
) -> Iterator[Chapter]:
    def chapter(name: str, blocks: Sequence[Block]) -> Chapter:
        title = Message(f"report.{name}")
        return Chapter(name, title, title, blocks)

    sections = sorted(sections, key=lambda section: -section.rank)
    leading = [section for section in sections if section.rank == sections[0].rank]
    warnings: list[Text] = [score.warning for score in scores if not score.beats]
    warnings += [text for section in sections for text in section.warnings]
    yield chapter("answer", list(_answer(leading, warnings)))
    yield chapter("trust", list(_trust(sections, scores)))
    for section in sections:
        blocks = list(section.body)
        if section.rank < sections[0].rank and section.repeats_answer:
            blocks[:0] = *section.answer, *section.exhibits
        if blocks:
            yield Chapter(section.anchor, section.title, section.label, blocks)
    yield chapter("inputs", [Bullets(list(dict.fromkeys(inputs)))])
