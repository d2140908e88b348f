"""What the results of this run and of an earlier one share: their steps, reprs and plot."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from gengdi.core import Message
from gengdi.report.notebook.display import Shown, as_html, as_text
from gengdi.report.scores import Score
from gengdi.workflow.steps import STEPS, entry_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ResultsView:
    steps: Mapping[str, Shown]

    @property
    def name(self) -> str:
        """The project's name."""
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        return entry_of(vars(self).get("steps", {}), name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(step.name for step in STEPS)]

    def _contents(self) -> tuple[Message, list[Shown], str]:
        results = list(self.steps.values())
        title = Message("workflow.results_of", name=self.name)
        return title, results, results[0].display.language if results else "en"

    def __repr__(self) -> str:
        return as_text(*self._contents())

    def _repr_html_(self) -> str:
        return as_html(*self._contents())

    @property
    def scores(self) -> list[Score]:
        """Each model's held-out score, beside its naive baselines."""
        return [score for result in self.steps.values() for score in result.held_out_scores()]

    def plot(self, *args: Any, **keywords: Any) -> Axes:
        """The `plot` of change, or without it of crops, reserve or soil. Returns the Axes."""
        return max(self.steps.values(), key=lambda step: step.plot_rank).plot(*args, **keywords)
