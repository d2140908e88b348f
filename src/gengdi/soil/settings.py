"""The `[soil]` section of the project file."""

import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, field_validator, model_validator

from gengdi.core.settings import Described, OneOrMore, Settings, lower_case, model_choice
from gengdi.geo.settings import AreaLayer, DriverLayer, Layer
from gengdi.soil.models import MODELS

Depth = tuple[float, float] | str
"""A layer's top and bottom in cm, or its name."""
_DEPTH = r"(\d+(?:[.,]\d+)?) ?(?:[cm]?m|厘?米|公分)? ?"
RANGE = re.compile(rf"(?<![\d.,a-z]){_DEPTH}(?:[-~‐‑‒–—―−〜_至到一]+|to) ?{_DEPTH}")
OPEN_RANGE = re.compile(rf"(?:[>≥]=? ?|大于){_DEPTH}|{_DEPTH}(?:\+|以下|[-~—–]) ?(?:cm)?")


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
    range: float = Field(ge=1e-6)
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


def parse_range(text: str) -> tuple[float, float] | None:
    """The limits in text such as 0-20, A (0~20 cm) or >60, in the text's own unit."""
    text = lower_case(text)
    if found := RANGE.search(text) or OPEN_RANGE.fullmatch(text):
        top, *bottom = (float(part.replace(",", ".")) for part in found.groups() if part)
        return top, (*bottom, math.inf)[0]
    return None


def depth_label(depth: Depth) -> str:
    return depth if isinstance(depth, str) else f"{depth[0]:g}–{depth[1]:g} cm"


def _thresholds(value: Any) -> Any:
    if value is None or lower_case(value) in ("organic_matter", ["organic_matter"]):
        return value and "organic_matter"
    try:
        numbers = {float(each) for each in (value if isinstance(value, list | tuple) else [value])}
    except (TypeError, ValueError):
        raise ValueError('must be a list of thresholds, or "organic_matter"') from None
    if len(numbers) > 20 or not all(abs(each) < float("inf") for each in numbers):
        raise ValueError("takes at most 20 thresholds, all finite")
    return sorted(numbers)


Unit = Annotated[str | None, BeforeValidator(spell_unit)]
Thresholds = Annotated[Literal["organic_matter"] | list[float] | None, BeforeValidator(_thresholds)]


class Target(Settings):
    """A column to map, with the settings that belong to one property."""

    column: str = Field(min_length=1)
    unit: Unit = None
    grades: Thresholds = None
    variogram: FixedVariogram | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_column(cls, value: Any) -> Any:
        return value if isinstance(value, dict | cls) else {"column": value}


class SoilSettings(Settings):
    points: Layer
    """The samples: a table with coordinates, or a layer of points."""
    target: str | list[Target]
    """The column to map, or several."""
    depth: list[float] | str | None = None
    """The layer to map, if the samples have several: its top and bottom in cm, or its name."""
    depth_columns: Annotated[OneOrMore[str], Field(max_length=2)] | None = None
    """The column of depths, those of the top and the bottom, or none; by default found by name."""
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
    resolution: float | None = Field(None, ge=1e-6, le=100_000)
    """The map's cell size in metres; by default that of the covariates."""
    boundary: AreaLayer | None = None
    """The area to map; by default what the covariates cover."""
    outliers: Annotated[Literal["keep", "drop"], BeforeValidator(lower_case)] = "keep"
    """keep, or drop the samples beyond three standard deviations from training."""
    variogram: FixedVariogram | None = None
    """A fixed variogram of the target, in place of a fitted one."""
    unit: Unit = None
    """The target's unit, such as g/kg or %; by default that in the column's header."""
    grades: Thresholds = None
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

    @field_validator("target", mode="wrap")
    @classmethod
    def _one_or_more(cls, value: Any, _: Any) -> Any:
        targets = TypeAdapter(OneOrMore[Target]).validate_python(value)
        if not targets:
            raise ValueError("must name a column")
        is_plain = len(targets) == 1 and targets[0].model_fields_set == {"column"}
        return targets[0].column if is_plain else targets

    @field_validator("depth", mode="wrap")
    @classmethod
    def _limits_or_name(cls, value: Any, _: Any) -> Any:
        if value is None:
            return None
        parts = list(map(str, value if isinstance(value, list | tuple) else [value]))
        text = lower_case(" ".join(parts))
        found = re.fullmatch(r"\[?(\d+\.?\d*)(?:[-~–—, ]+)(\d+\.?\d*) ?(?:cm|厘米)?\]?", text)
        if len(parts) == 1 and text and not found:
            return parts[0].strip()
        if not found or float(found[1]) >= float(found[2]) or float(found[2]) <= 1:
            raise ValueError(
                f"must be a top and a bottom in cm, as in [0, 20], or a layer's name, "
                f"and is {value!r}"
            )
        return [float(found[1]), float(found[2])]

    @model_validator(mode="after")
    def _properties_apart(self) -> Self:
        for key in ("unit", "grades", "variogram") if len(self.targets) > 1 else ():
            if getattr(self, key) is not None:
                raise ValueError(
                    f"`{key}` belongs to one property. With several, give it in the target: "
                    f'{{ column = "{self.targets[0].column}", {key} = ... }}'
                )
        return self

    @property
    def targets(self) -> list[Target]:
        return [Target(column=self.target)] if isinstance(self.target, str) else self.target

    @property
    def layer(self) -> Depth | None:
        return (self.depth[0], self.depth[1]) if isinstance(self.depth, list) else self.depth

    def of_target(self, target: Target) -> Self:
        """The settings of a run that maps this property alone."""
        given = {key: value for key, value in target if value is not None}
        return self.model_copy(update={"target": given.pop("column")} | given)
