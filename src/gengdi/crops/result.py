"""What the crops step returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gengdi.crops.areas.tables import Areas
from gengdi.crops.class_map import CropMap
from gengdi.crops.mapping.prediction import Rasters
from gengdi.crops.mapping.scoring import Validation
from gengdi.crops.mapping.trained_model import Mapper
from gengdi.crops.plan import CropPlan
from gengdi.geo.io.write import to_data_array, with_codes
from gengdi.geo.legend import NO_CLASS
from gengdi.learn.confusion import Confusion
from gengdi.learn.nn.curve import Curve
from gengdi.step import Result

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, repr=False)
class CropResult(Result):
    plan: CropPlan
    mapper: Mapper
    curve: Curve | None
    test: Validation | None
    rasters: Rasters
    classes: CropMap
    areas: Areas

    @property
    def scores(self) -> pd.DataFrame:
        """Per class, on held-out labels."""
        legend = self.mapper.legend
        own = self.test.scores if self.test else Confusion(np.zeros((len(legend),) * 2, int))
        scores = {name: getattr(own, name) for name in ("precision", "recall", "f1")}
        columns = {"class": legend.codes, "name": legend.names, "pixels": own.matrix.sum(1)}
        mapped = {
            f"mapped_as_{code}": row for code, row in zip(legend.codes, own.matrix.T, strict=True)
        }
        return pd.DataFrame(columns | scores | mapped)

    def map(self) -> "xr.DataArray":
        """The class codes. This holds the whole map in memory, as a run does not."""
        codes, nodata = with_codes(self.rasters.classes[:, :], self.mapper.legend)
        return to_data_array(codes, self.classes.grid, nodata, "class")

    def confidence(self) -> "xr.DataArray":
        """In percent."""
        return to_data_array(
            self.rasters.confidence[:, :], self.classes.grid, NO_CLASS, "confidence"
        )
