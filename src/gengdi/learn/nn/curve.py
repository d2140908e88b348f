"""The learning curve of a network's training."""

from dataclasses import dataclass
from typing import NamedTuple


class CurvePoint(NamedTuple):
    step: int
    seconds: float
    training_score: float
    """The mean over the batches since the last point."""
    validation_score: float
    """It is NaN once the validation labels join the training."""


@dataclass(frozen=True)
class LearningCurve:
    points: list[CurvePoint]
    best_step: int
    """The step of the best checkpoint."""
    resumed_step: int
    device: str
