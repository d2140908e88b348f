"""How a network's training went."""

from dataclasses import dataclass
from typing import NamedTuple


class Point(NamedTuple):
    step: int
    seconds: float
    learned_score: float
    """On the training batches since the last point."""
    watched_score: float
    """NaN once the watched labels are learned from."""


@dataclass(frozen=True)
class Curve:
    points: list[Point]
    kept_step: int
    """Of the best checkpoint."""
    resumed_step: int
    device: str
