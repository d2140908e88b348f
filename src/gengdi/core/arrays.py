"""Names for the commonest kinds of array, and a division that allows for zero."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]
Logits = NDArray[np.float32]
Bands = NDArray[np.float32]
"""Bands or channels on the first axis. NaN marks a pixel without data."""


def ratio(part: Any, whole: Any) -> Any:
    """NaN where the whole is not positive."""
    return part / np.where(whole > 0, whole, np.nan)
