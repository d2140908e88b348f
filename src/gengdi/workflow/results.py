"""Running the steps that a project has sections for."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gengdi.core import progress
from gengdi.core.messages import Text
from gengdi.land.screen.rules import Screen
from gengdi.learn.checkpoints import Checkpoints
from gengdi.report.scores import Score
from gengdi.step import Context, Result
from gengdi.workflow.inputs import Inputs
from gengdi.workflow.steps import entry_of


@dataclass(frozen=True, repr=False)
class Results:
    """Each step's result is an attribute under its name, or None if the step did not run."""

    inputs: Inputs
    steps: dict[str, Result]
    scores: list[Score]
    """Each model's held-out score, beside its naive baselines."""
    folder: Path | None = None
    """Where they were written, if they were."""
    set_aside: tuple[Path, ...] = ()
    """Earlier results that the user had edited, under the names that they were moved to."""
    cache_hits: tuple[Text, ...] = ()
    """The titles of what was taken from the cache. `reused` has them in English."""

    def __getattr__(self, name: str) -> Any:
        return entry_of(vars(self).get("steps", {}), name)

    def __repr__(self) -> str:
        return "\n".join(
            [f"<Results of {self.inputs.project.name}>", *map(repr, self.steps.values())]
        )

    @property
    def reused(self) -> tuple[str, ...]:
        """What was taken from the last run, as nothing that it depends on had changed."""
        return tuple(map(str, self.cache_hits))

    @property
    def screen(self) -> Screen | None:
        """Which land may become cropland, and the rules that the rest fails."""
        return self.inputs.exchange.get(Screen)


def run_steps(inputs: Inputs, checkpoints: Checkpoints) -> Results:
    for warning in inputs.warnings:
        progress.announce(warning)
    context, results = Context(inputs.project, checkpoints, inputs.notes, inputs.exchange), {}
    for step, plan in inputs.steps:
        results[step.name] = result = step.run(plan, context)
        context.scores.extend(result.held_out_scores())
    return Results(inputs, results, context.scores)
