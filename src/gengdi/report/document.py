"""The order of a report: the answer, how far to trust it, each step, and the inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gengdi.core import Message, Text
from gengdi.report.blocks import Block, Box, Bullets, Details, Paragraph, Section, View, walk
from gengdi.report.gis.layers import AnyLayer
from gengdi.report.scores import Score, score_table


@dataclass(frozen=True)
class Chapter:
    anchor: str
    title: Text
    label: Text
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    title: Text
    subtitle: Text
    chapters: Sequence[Chapter]
    appendix: Sequence[Block] = ()
    scores: Sequence[Score] = ()
    language: str = "en"
    """That of the run. The texts are there in every language."""
    layers: Sequence[AnyLayer] = ()
    """For a GIS."""

    @property
    def views(self) -> list[tuple[str, int]]:
        """Each scenario and year, in the scenarios' order and the latest year first."""
        blocks = walk(block for chapter in self.chapters for block in chapter.blocks)
        views = [(b.scenario, b.year) for b in blocks if isinstance(b, View) and b.year]
        scenarios = list(dict.fromkeys(scenario for scenario, _ in views))
        return sorted(set(views), key=lambda view: (scenarios.index(view[0]), -view[1]))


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
    assumptions = [row for section in sections for row in section.assumptions]
    box = [Box(Message("report.assumptions"), assumptions)] if assumptions else []
    yield chapter("answer", [*_answer(leading, warnings), *box])
    yield chapter("trust", list(_trust(sections, scores)))
    for section in sections:
        blocks = list(section.body)
        if section.rank < sections[0].rank and section.repeats_answer:
            blocks[:0] = *section.answer, *section.exhibits
        if blocks:
            yield Chapter(section.anchor, section.title, section.label, blocks)
    yield chapter("inputs", [Bullets(list(dict.fromkeys(inputs)))])
