"""What the soil step returns."""

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.geo.io.write import to_data_array
from gengdi.land.exchange import SoilCover
from gengdi.soil.exploration import Exploration
from gengdi.soil.kriging.variogram import Variogram
from gengdi.soil.maps.grades import NO_GRADE
from gengdi.soil.maps.mapping import UNMAPPED, Maps
from gengdi.soil.plan import SoilPlan
from gengdi.soil.validation import Validation
from gengdi.step import Result

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, repr=False)
class SoilResult(Result):
    plan: SoilPlan
    exploration: Exploration
    variogram: Variogram
    """Of the target, as plain kriging uses it."""
    residuals: Exploration | None
    """Of a trend, before they are kriged."""
    weights: dict[str, float]
    """Of a stack's members."""
    folds: Validation
    blocks: Validation
    maps: Maps | None
    zones: pd.DataFrame | None
    at: pd.DataFrame | None
    properties: dict[str, "SoilResult"] = field(default_factory=dict)
    """Each property's result, by the name of its folder. The step's result is the first."""

    @property
    def cover(self) -> SoilCover | None:
        """The map, as later steps take it."""
        if not self.maps:
            return None
        plan, layers = self.plan, self.maps.layers
        cover = SoilCover(
            plan.area.grid,
            plan.target,
            plan.title + plan.unit_suffix,
            layers["prediction"],
            layers["std"],
        )
        if not plan.grades:
            return cover
        probabilities = partial(self.maps.errors.grade_probabilities, plan.grades.thresholds)
        return cover._replace(grade_ranges=plan.grades.ranges, grade_probabilities=probabilities)

    @property
    def samples(self) -> pd.DataFrame:
        """Every row of the samples, with what became of it and its held-out prediction."""
        held_out = self.folds.held_out._asdict()
        return self.plan.samples.with_columns({f"held_out_{k}": own for k, own in held_out.items()})

    @property
    def scores(self) -> pd.DataFrame:
        rows = [
            {"test": test, "model": name, "samples": own.samples} | errors._asdict()
            for test, own in (("folds", self.folds), ("blocks", self.blocks))
            for name, errors in (
                own.baselines | own.parts | {self.plan.method.name: own.scores}
            ).items()
        ]
        return pd.DataFrame(rows)

    def map(self, layer: str = "prediction") -> "xr.DataArray":
        """prediction, std, lower, upper, grade or extrapolation."""
        values, nodata = self.cells(layer)
        return to_data_array(values, self.plan.area.grid, nodata, layer)

    def cells(self, layer: str) -> tuple[NDArray[Any], float]:
        """A map's values, and its nodata."""
        if self.maps is None:
            raise ValueError("there is no map, as some covariates are only columns of the samples")
        found: dict[str, tuple[Any, float]] = {
            k: (own, np.nan) for k, own in self.maps.layers.items()
        }
        found["extrapolation"] = self.maps.support, UNMAPPED
        if self.maps.grades is not None:
            found["grade"] = self.maps.grades, NO_GRADE
        if layer not in found:
            raise ValueError(f"there is no map {layer!r}, only {', '.join(found)}")
        return found[layer]
