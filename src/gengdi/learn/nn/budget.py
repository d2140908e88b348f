"""How long a network may train."""

import math
from typing import Annotated

from pydantic import Field

DEFAULT_MINUTES = 10

Minutes = Annotated[float, Field(gt=0, le=100_000)]
Epochs = Annotated[float, Field(gt=0, le=100_000)]
TilesPerEpoch = Annotated[int, Field(ge=1, le=1_000_000)]


def likely_seconds(budget_s: float) -> float:
    """For a first guess at a run's time. Most trainings stop before their limit."""
    return 0.7 * (budget_s if budget_s < math.inf else 60 * DEFAULT_MINUTES)


def budget_seconds(minutes: float | None, epochs: float | None) -> float:
    """With `epochs` alone, time sets no limit."""
    return 60 * (minutes or (math.inf if epochs else DEFAULT_MINUTES))
