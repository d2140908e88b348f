"""The learning curve of a network's training."""

from dataclasses import dataclass
from typing import NamedTuple


class Point(NamedTuple):
    step: int
    seconds: float
    learned_score: float
    """The training score: the mean over the batches since the last point."""
    watched_score: float
    """The validation score. It is NaN once the validation labels join the training."""


@dataclass(frozen=True)
class Curve:
    points: list[Point]
    kept_step: int
    """The step of the best checkpoint."""
    resumed_step: int
    device: str
