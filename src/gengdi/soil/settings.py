"""The `[soil]` section of the project file."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from gengdi.geo.settings import AreaLayer, DriverLayer, Layer
from gengdi.settings import Described, OneOrMore, Settings, lower_case, model_choice
from gengdi.soil.models import MODELS


class Covariate(DriverLayer):
    """A layer, or a column. Plain text is a column if the samples have one so named."""

    column: str | None = None
    """The column of the samples."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        value = value if isinstance(value, dict | cls) else {"path": value}
        if isinstance(value, dict) and isinstance(
            text := value.get("path", value.get("column")), str
        ):
            return {"path": text, "column": text} | value
        return value


class FixedVariogram(Settings):
    model: Annotated[Literal["spherical", "exponential", "gaussian"], BeforeValidator(lower_case)]
    nugget: float = Field(0, ge=0)
    partial_sill: float = Field(ge=0)
    range: float = Field(gt=0)
    """In metres, as gstat takes it."""

    @model_validator(mode="after")
    def _has_sill(self) -> Self:
        if not self.nugget + self.partial_sill:
            raise ValueError("`nugget` and `partial_sill` are both 0")
        return self


def spell_unit(text: Any) -> Any:
    """One spelling for percent and one for grams per kilogram; any other unit as it is."""
    plain = "".join(lower_case(text).split()) if isinstance(text, str) else ""
    if plain in ("%", "percent", "pct", "百分比"):
        return "%"
    return "g/kg" if re.fullmatch(r"g(/kg|[·.]?kg[-−]1)|克/千克|克/公斤", plain) else text


class SoilSettings(Settings):
    points: Layer
    """The samples: a table with coordinates, or a layer of points."""
    target: str = Field(min_length=1)
    """The column to map."""
    x: str | None = None
    """The column of eastings or longitudes; by default found by its name."""
    y: str | None = None
    """The column of northings or latitudes; by default found by its name."""
    crs: str | None = None
    """The samples' coordinate system; by default degrees, or that of the covariates."""
    covariates: OneOrMore[Covariate] = Field(default_factory=list)
    """Layers, or columns of the samples, that may explain the target."""
    elevation: Covariate | None = None
    """Heights in metres: a covariate, and the source of slope. By default one named dem."""
    model: Annotated[Any, model_choice(MODELS, "regressor"), Described] = "auto"
    """auto, kriging, forest, process, bpnn-g, bpnn-f or mea-bpnn-f."""
    at: Layer | None = None
    """Points at which to predict too."""
    neighbours: int | Literal["all"] | None = None
    """How many samples each kriging uses, or all. By default all of up to 200, else 32."""
    resolution: float | None = Field(None, gt=0)
    """The map's cell size in metres; by default that of the covariates."""
    boundary: AreaLayer | None = None
    """The area to map; by default what the covariates cover."""
    outliers: Annotated[Literal["keep", "drop"], BeforeValidator(lower_case)] = "keep"
    """keep, or drop the samples beyond three standard deviations from training."""
    variogram: FixedVariogram | None = None
    """A fixed variogram of the target, in place of a fitted one."""
    unit: Annotated[str | None, BeforeValidator(spell_unit)] = None
    """The target's unit, such as g/kg or %; by default that in the column's header."""
    grades: Literal["organic_matter"] | list[float] | None = None
    """The thresholds between grades, or organic_matter for the national ones."""
    folds: str | None = None
    """A column of the samples that gives the folds to score on, in place of random ones."""

    @field_validator("neighbours", mode="plain")
    @classmethod
    def _count_or_all(cls, value: Any) -> Any:
        text = lower_case(str(value))
        if value is None or text == "all":
            return value and text
        if not text.isdecimal() or int(text) < 1:
            raise ValueError(f'must be a count of 1 or more, or "all", and is {value!r}')
        return int(text)

    @field_validator("grades", mode="plain")
    @classmethod
    def _thresholds(cls, value: Any) -> Any:
        if value is None or lower_case(value) in ("organic_matter", ["organic_matter"]):
            return value and "organic_matter"
        try:
            numbers = {
                float(each) for each in (value if isinstance(value, list | tuple) else [value])
            }
        except (TypeError, ValueError):
            raise ValueError('must be a list of thresholds, or "organic_matter"') from None
        if len(numbers) > 20 or not all(abs(each) < float("inf") for each in numbers):
            raise ValueError("takes at most 20 thresholds, all finite")
        return sorted(numbers)
