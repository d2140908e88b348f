"""The `[reserve]` section of the project file."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from gengdi.reserve.models import MODELS
from gengdi.settings import Described, Settings, model_choice


class ReserveSettings(Settings):
    model: Annotated[Any, model_choice(MODELS), Described] = "auto"
    """The inflow model: auto, boosted or logistic."""
    geohash: int | None = Field(None, ge=4, le=9)
    """The Geohash precision; by default 7 (about 152 m), or coarser if the land maps are."""
    square_m: float | None = Field(None, gt=0)
    """Use squares of this side, in whole cells of the land maps, in place of Geohash cells."""

    @model_validator(mode="after")
    def _one_kind_of_cell(self) -> Self:
        if self.geohash and self.square_m:
            raise ValueError("give `geohash` or `square_m`, not both")
        return self
