"""Names for the commonest kinds of array."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]
Bands = NDArray[np.float32]
"""Bands or channels on the first axis. NaN marks a pixel without data."""
