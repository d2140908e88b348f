"""Keys that are set, and that nothing in this project reads."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from gengdi.crops.settings import NETWORK
from gengdi.errors import listing
from gengdi.notes import Notes
from gengdi.workflow.project import Project

SCREEN = {"min_probability", "max_slope", "red_line", "closed_classes", "exclude", "recoverable"}


def _any_of(models: Iterable[Any], *names: str) -> bool:
    return any(isinstance(own, str) and own in names for own in models)


def _unread(project: Project) -> Iterator[tuple[str, Collection[str]]]:
    if (crops := project.crops) and not _any_of([crops.model], "upernet"):
        yield "crops", NETWORK
    if change := project.change:
        models = [*change.compare, *(own.model for own in change.per_scenario().values())]
        if not _any_of(models, "craunet", "craunet+auto"):
            yield "change", ["minutes", "craunet"]
        if not _any_of(models, "msvm"):
            yield "change", ["msvm"]
    elif balance := project.balance:
        yield "balance", balance.model_fields_set - SCREEN
    if (reserve := project.reserve) and not _any_of(
        [reserve.model, *reserve.compare], "safe", "tabtransformer"
    ):
        yield "reserve", ["minutes", "epochs"]


def note_idle_keys(project: Project, notes: Notes) -> None:
    idle = [
        f"{section}.{key}"
        for section, keys in _unread(project)
        for key in sorted(getattr(project, section).model_fields_set.intersection(keys))
    ]
    if names := listing(idle, 30):
        notes.add(
            f"With these steps and models, nothing uses {names}.",
            f"所选步骤和模型用不到 {names}。",
        )
