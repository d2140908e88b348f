"""The stages of a run, and the time that is left.

Each step guesses its seconds from the project's size. Each guess is scaled by how far off it was
in the last run, and then by how the stages so far have gone in this one.
"""

import json
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

from gengdi.app.jobs import Task
from gengdi.core.progress import READING

SHARES = {"anew": 1.0, "changed": 0.6, "same": 0.1}
"""The part of its guess that a step takes, by what it can reuse, until that has been measured."""
STEADY_AFTER_S = 2  # Before this, a task's rate says little.


@dataclass
class Stage:
    name: str
    kind: str = "anew"
    """One of `SHARES`."""
    guess: float = 0
    expected: float = 0
    started: float | None = None
    ended: float | None = None

    def spent(self, now: float) -> float:
        return 0 if self.started is None else (self.ended or now) - self.started

    @property
    def is_current(self) -> bool:
        return self.started is not None and self.ended is None


@dataclass
class Timeline:
    stages: list[Stage] = field(default_factory=list)
    is_measured: bool = False
    """Whether an earlier run has corrected the guesses."""

    def seconds_left(self, now: float, tasks: Iterable[Task]) -> float | None:
        """None until the inputs are read, as they give the project's size."""
        current = next((stage for stage in self.stages if stage.is_current), None)
        if not current or current.name == READING:
            return None
        done, spent = [stage for stage in self.stages if stage.ended], current.spent(now)
        # This weight keeps one short stage from setting the pace of the whole run.
        weight = 0.1 * sum(stage.expected for stage in self.stages)
        actual = weight + sum(stage.spent(now) for stage in done)
        expected = weight + sum(stage.expected for stage in done)
        allowed = current.expected * actual / expected
        # The longer a stage is overdue, the longer it is likely to go on.
        left = max(allowed - spent, 0.1 * allowed + 0.3 * (spent - allowed))
        for task in tasks:
            if task.total and task.done and now - task.started > STEADY_AFTER_S:
                left = max(left, (now - task.started) * (task.total / task.done - 1))
        # A stage may be slow for a reason of its own, so it at most doubles the pace.
        pace = (actual + min(spent + left, 2 * allowed)) / (expected + current.expected)
        return left + pace * sum(stage.expected for stage in self.stages if stage.started is None)


class Timekeeper:
    """Watches a run within its process, and keeps the timings for the next in a file."""

    def __init__(
        self, path: Path, kinds: Mapping[str, str], tell: Callable[[Timeline], None]
    ) -> None:
        """`kinds` has each stage that is known before the inputs are read."""
        self._path, self._kinds, self._tell = path, kinds, tell
        self._shares: dict[str, float] = {}
        with suppress(OSError, ValueError, TypeError, AttributeError):
            stored = json.loads(path.read_bytes()).items()
            self._shares = {key: share for key, share in stored if 0 < share < inf}
        self.timeline = Timeline([Stage(*item) for item in kinds.items()], bool(self._shares))

    def expect(self, seconds: Mapping[str, float]) -> None:
        known = {stage.name: stage for stage in self.timeline.stages}
        self.timeline.stages = [known.get(name, Stage(name)) for name in seconds]
        for stage in self.timeline.stages:
            default = SHARES[stage.kind] * self._shares.get(f"{stage.name} anew", 1)
            stage.guess = seconds[stage.name]
            stage.expected = stage.guess * self._shares.get(f"{stage.name} {stage.kind}", default)

    def begin(self, name: str) -> None:
        now = time.monotonic()
        for stage in self.timeline.stages:
            if stage.is_current:
                stage.ended = now
            if stage.name == name:
                stage.started = now
        self._tell(self.timeline)

    def save(self, has_reused: bool) -> None:
        """A first run that reused a cancelled run's cache is too fast, so it is not recorded."""
        stages, now = self.timeline.stages, time.monotonic()
        if has_reused and all(stage.kind == "anew" for stage in stages):
            return
        shares = {f"{s.name} {s.kind}": s.spent(now) / s.guess for s in stages if s.guess}
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_text(json.dumps(self._shares | shares, indent=1), "utf-8")
