"""How the project file names a layer."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from gengdi.core import InputError
from gengdi.core.settings import Code, Column, LayerName, OneOrMore, Settings, Sources, lower_case

Statistic = Literal["sum", "mean", "mode", "share", "distance"]


class Layer(Settings):
    """A raster or vector layer: a path, or a table with `path` and more."""

    path: Sources
    """The file, or a pattern or list of sheets; in Python, also an array or a (Geo)DataFrame."""
    layer: LayerName | None = None
    """The layer of a GeoPackage or File Geodatabase, or the variable of a NetCDF file.

    It may also be a CAD layer, a KML folder, or the sheet of a workbook.
    """
    field: Column | None = None
    """The attribute of a vector layer to use.

    For a raster of classes, it is the column of names in its `.vat.dbf`.
    """
    encoding: str | None = None
    """The encoding of a vector file's or a CSV file's text."""
    band: int | None = Field(None, ge=1)
    """The band of a raster that has several."""
    nodata: float | None = Field(None, allow_inf_nan=True)
    """The value for no data, in place of what a raster says."""
    crs: str | None = None
    """The coordinate system, in place of what the file says.

    For vectors and points it may be `"GCJ-02"`.
    """

    has_classes: ClassVar[bool] = False
    """Whether its codes are classes, whose names the file may hold."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return value if isinstance(value, dict | cls) else {"path": value}

    @property
    def paths(self) -> tuple[Path, ...]:
        """The files and patterns as given; none for data in memory."""
        if isinstance(self.path, tuple):
            return self.path
        return (self.path,) if isinstance(self.path, Path) else ()


class DriverLayer(Layer):
    name: str | None = None
    """The name in tables and the report; by default the file's."""
    categorical: bool = False
    """The values are category codes, such as soil types."""
    value: OneOrMore[Code] = Field(default_factory=list)
    """The values of `field` whose rows the distance is measured to."""

    @property
    def keeps_lines(self) -> bool:
        """Whether a vector layer's points and lines count, as they do for a distance."""
        return self.field is None or bool(self.value)

    @model_validator(mode="after")
    def _value_selects_rows(self) -> Self:
        if self.value and not isinstance(self, AreaLayer):
            if self.field is None:
                raise InputError("geo.value_needs_field")
            if self.categorical:
                raise InputError("geo.distance_not_categorical")
        return self


class AreaLayer(Layer):
    value: OneOrMore[Code] = Field(default_factory=list)
    """The raster values, or the values of `field`, that make up the area.

    A raster must give it, as codes or class names, unless it is a boolean array. Masks from PLUS
    and FLUS need `value = 0`.
    """
    outside: bool = False
    """Take everything but that area."""


class SummaryLayer(AreaLayer, DriverLayer):
    by: Annotated[Statistic | None, BeforeValidator(lower_case)] = None
    """The statistic per cell of the reserve map; by default the one that fits the layer."""

    @property
    def keeps_lines(self) -> bool:
        return self.by != "share"

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.outside:
            raise InputError("geo.outside_unused")
        if self.value and self.by in ("mean", "mode"):
            raise InputError("geo.value_with_statistic", by=self.by)
        if self.categorical and self.by not in (None, "mode"):
            raise InputError("geo.categories_need_mode", by=self.by)
        return self


class ZoneLayer(Layer):
    has_classes = True
    main_keys = ("field",)
    names: dict[Code, str] = Field(default_factory=dict)
    """Names for the zones' codes."""
    same_name: Literal["merge", "separate"] | None = None
    """Whether rows that share a name are one zone or several."""
    digits: int | None = Field(None, ge=1)
    """Zones are the rows whose codes begin alike: 9 digits of ZLDWDM are a township."""
