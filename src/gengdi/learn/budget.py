"""How long a network may train."""

import math

MINUTES = 10


def budget_seconds(minutes: float | None, epochs: float | None) -> float:
    """With `epochs` alone, time sets no limit."""
    return 60 * (minutes or (math.inf if epochs else MINUTES))
