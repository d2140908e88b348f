"""How well a test's simulated map has the observed amount of each class."""

import numpy as np
import pandas as pd

from gengdi.core.arrays import Floats


def quantity_accuracy(landscape: pd.DataFrame) -> Floats:
    """From the landscape indices of the observed map, followed by those of the simulated one."""
    observed, simulated = landscape["cells"].to_numpy().reshape(2, -1)
    return 1 - abs(simulated - observed) / np.where(observed, observed, np.nan)
