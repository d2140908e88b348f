"""A model's held-out score beside its naive baselines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gengdi.core import Message, Quoted, Text, listing, sentences
from gengdi.report.blocks import Cell, Row, Table
from gengdi.report.numbers import number


@dataclass(frozen=True, kw_only=True)
class Score:
    step: Text
    model: str
    measure: Text
    held_out: Text
    """The data of the test, and what the model was given."""
    value: float
    baselines: Mapping[Text, float]
    naive: float
    """The baseline that the model has to beat."""
    lower_is_better: bool = False
    decimals: int = 3

    @property
    def beats(self) -> bool:
        return self.value < self.naive if self.lower_is_better else self.value > self.naive

    @property
    def sentence(self) -> Message:
        baselines = (
            Message("report.baseline_score", name=name, value=number(value, self.decimals))
            for name, value in self.baselines.items()
        )
        stated = Message(
            "report.score",
            step=self.step,
            measure=self.measure,
            value=number(self.value, self.decimals),
            held_out=self.held_out,
            baselines=listing(baselines),
            model=Quoted(self.model),
        )
        return sentences(stated, None if self.beats else Message("report.score_not_better"))

    @property
    def warning(self) -> Message:
        return Message("report.not_better", step=self.step, model=Quoted(self.model))


def score_table(scores: Sequence[Score]) -> Table:
    def row(score: Score) -> Row:
        direction = Message("report.lower_is_better") if score.lower_is_better else ""
        verdict = Message("report.beats" if score.beats else "report.beats_not")
        cells: list[Cell | Text] = [
            Cell(score.step, Quoted(score.model)),
            Cell(score.held_out, style="text"),
            Cell(score.measure, direction, "text"),
            *(number(value, score.decimals) for value in (score.value, score.naive)),
            Cell(verdict, style="text" if score.beats else "bad"),
        ]
        return Row(cells, "score")

    header: list[Cell | Text] = [
        Message("report.step"),
        *(Cell(Message(key), style="text") for key in ("report.held_out", "report.measure")),
        *(Message("report.model"), Message("report.naive"), ""),
    ]
    rows = [row(score) for score in scores]
    return Table(header, rows, Message("report.scores_how"), title=Message("report.scores"))
