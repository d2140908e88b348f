"""Random draws of each zone's true loss and gain, relative to those of a simulated map."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Draws:
    """Each field has a row per draw and a column per zone. The defaults give the map itself."""

    loss: Any = 1.0
    gain: Any = 1.0
    """Both are factors on what the map shows beyond the conversions that a plan requires."""
    unforeseen: Any = 0.0
    """In a zone where the map shows no such loss, the share of its cropland that is lost."""

    def lost(self, mapped: Any, required: Any, stock: Any = None) -> Any:
        """The drawn loss, in any unit. It may be a part of the loss, such as that of paddy."""
        drawn = required + (mapped - required) * self.loss
        if stock is None:
            return drawn
        return np.minimum(drawn + self.unforeseen * (stock - mapped), np.maximum(stock, mapped))

    def gained(self, mapped: Any, required: Any) -> Any:
        return required + (mapped - required) * self.gain
