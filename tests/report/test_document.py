"""The order of a report's chapters, from hand-made sections."""

from gengdi.report.blocks import Details, Paragraph, Section, Table, walk
from gengdi.report.document import compose
from gengdi.report.scores import Score

PARTS = ("answer", "exhibits", "test_summary", "tests", "body")


def section(name, rank=0, **fields):
    """Each of its parts is one paragraph, which says what it is."""
    parts = {part: [Paragraph(f"{name} {part}")] for part in PARTS}
    return Section(anchor=name, title=name.title(), label=name, rank=rank, **parts | fields)


def score(value, **fields):
    names = {"step": "Toy", "model": "mean", "measure": "RMSE", "held_out": "folds"}
    return Score(**names, value=value, baselines={"naive": 0.5}, naive=0.5, **fields)


def chapters(sections, scores=(), inputs=()):
    return {chapter.anchor: chapter.blocks for chapter in compose(sections, scores, inputs)}


def paragraphs(blocks):
    return [str(block.text) for block in walk(blocks) if isinstance(block, Paragraph)]


def test_the_highest_rank_gives_the_answer_and_the_others_begin_with_their_own():
    report = chapters([section("low"), section("high", 2), section("last"), section("mid", 1)])
    assert list(report) == ["answer", "trust", "high", "mid", "low", "last", "inputs"]
    assert paragraphs(report["answer"]) == ["high answer", "high exhibits"]
    assert paragraphs(report["high"]) == ["high body"]
    assert paragraphs(report["low"]) == ["low answer", "low exhibits", "low body"]


def test_sections_of_one_rank_share_the_answer_and_an_empty_chapter_is_left_out():
    report = chapters([section("a"), section("b", body=())])
    assert paragraphs(report["answer"]) == ["a answer", "a exhibits", "b answer", "b exhibits"]
    assert list(report) == ["answer", "trust", "a", "inputs"]


def test_an_answer_that_a_higher_rank_covers_is_not_repeated():
    report = chapters([section("low", repeats_answer=False), section("high", 1)])
    assert paragraphs(report["low"]) == ["low body"]


def test_every_warning_stands_once_beside_the_answer():
    sections = [section("low", warnings=["mind"]), section("high", 1, warnings=["mind"])]
    scores = [score(0.6), score(0.4, lower_is_better=True), failed := score(0.5)]
    assert paragraphs(chapters(sections, scores)["answer"]) == [
        *("high answer", failed.warning.en, "mind", "high exhibits")
    ]


def test_one_steps_tests_are_shown_and_those_of_several_are_folded_under_the_scores():
    alone = chapters([section("a"), section("b", tests=(), test_summary=())], [score(1)])["trust"]
    assert alone == [Paragraph("a test_summary"), Paragraph("a tests")]
    several = chapters([section("a"), section("b", 1)], [score(1)])["trust"]
    assert [type(block) for block in several] == [Paragraph, Paragraph, Table, Details, Details]
    assert paragraphs(several) == ["b test_summary", "a test_summary", "b tests", "a tests"]


def test_an_input_is_listed_once():
    assert chapters([section("a")], inputs=["x", "y", "x"])["inputs"][0].items == ["x", "y"]
