"""The estimated time and memory of a large training, on a machine with no GPU."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from math import inf
from typing import Any

from gengdi.core import Message, sentences
from gengdi.runtime.memory import require_memory, run_bytes

# A training below both sizes takes at most a few hours and gigabytes, and is not measured.
MIN_PIXELS, MIN_BATCH_PIXELS = 10**9, 2**19
UNITS = {"learn.nn.days": 86_400, "learn.nn.hours": 3600, "learn.nn.minutes": 60}


@dataclass(frozen=True, kw_only=True)
class TrainingSize:
    section: str
    is_preset: bool
    build: Callable[[], Any]
    """Makes the network."""
    channels: int
    probe_side: int
    batch_pixels: int
    steps: float
    budget_s: float
    memory_remedy: Message

    @property
    def is_large(self) -> bool:
        is_long = self.budget_s == inf and self.steps * self.batch_pixels >= MIN_PIXELS
        return self.is_preset or is_long or self.batch_pixels >= MIN_BATCH_PIXELS


def _duration(seconds: float) -> Message:
    key = next((key for key, size in UNITS.items() if seconds >= 2 * size), "learn.nn.minutes")
    return Message(key, count=max(float(f"{seconds / UNITS[key]:.2g}"), 2))


def training_warnings(trainings: Iterable[TrainingSize]) -> Iterator[Message]:
    """Raises if a batch does not fit in memory."""
    for training in (size for size in trainings if size.is_large):
        from gengdi.learn.nn.device import choose_device
        from gengdi.learn.nn.step_cost import measure_step

        if choose_device().type != "cpu":
            return
        cost = measure_step(training.build, training.channels, training.probe_side)
        needed = cost.parameter_bytes + cost.bytes_per_pixel * training.batch_pixels
        subject = Message("learn.nn.training_step", section=training.section)
        require_memory(run_bytes(0, needed), subject, training.memory_remedy)
        seconds = cost.seconds_per_pixel * training.batch_pixels * training.steps
        duration = _duration(min(seconds, training.budget_s))
        yield sentences(
            Message("learn.nn.no_gpu", section=training.section, duration=duration),
            Message("learn.nn.set_minutes") if training.budget_s == inf else None,
        )
