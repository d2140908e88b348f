"""How the project file names a layer, and its `[land]` section."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from gengdi.settings import Classes, Code, OneOrMore, Settings, Sources, lower_case


class Layer(Settings):
    """A raster or vector layer: a path, or a table with `path` and more."""

    path: Sources
    """The file, or a pattern or list of sheets; in Python, also a DataArray or GeoDataFrame."""
    layer: str | None = None
    """The layer of a GeoPackage or File Geodatabase, or the variable of a NetCDF file."""
    field: str | None = None
    """The attribute of a vector layer to use."""
    encoding: str | None = None
    """The encoding of a shapefile's text."""
    band: int | None = Field(None, ge=1)
    """The band of a raster that has several."""
    nodata: float | None = Field(None, allow_inf_nan=True)
    """The value for no data, in place of what a raster says."""
    crs: str | None = None
    """The coordinate system, in place of what the file says."""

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


class LandMapLayer(Layer):
    reclass: dict[Code, Code] = Field(default_factory=dict)
    """Codes of this date to replace, as old = new."""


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
                raise ValueError(
                    "`value` picks rows of a vector layer, and needs their `field`. For the "
                    "distance to some of a raster's cells, convert those to polygons"
                )
            if self.categorical:
                raise ValueError("`value` gives a distance, which is not `categorical`")
        return self


class DatedDriver(DriverLayer):
    year: int | None = Field(None, ge=0, le=3000)
    """The year from which this version of the driver of that `name` holds."""


class AreaLayer(Layer):
    value: OneOrMore[Code] = Field(default_factory=list)
    """The raster values, or the values of `field`, that make up the area."""
    outside: bool = False
    """Take everything but that area."""


class SummaryLayer(AreaLayer, DriverLayer):
    by: Annotated[
        Literal["sum", "mean", "mode", "share", "distance"] | None, BeforeValidator(lower_case)
    ] = None
    """By default what fits the layer."""

    @property
    def keeps_lines(self) -> bool:
        return self.by != "share"

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.outside:
            raise ValueError("`outside` has no use here")
        if self.value and self.by in ("mean", "mode"):
            raise ValueError(f"`value` selects for a share, a distance or a sum, not a {self.by}")
        if self.categorical and self.by not in (None, "mode"):
            raise ValueError(f"categories have no {self.by}; their summary is the mode")
        return self


class ZoneLayer(Layer):
    names: dict[Code, str] = Field(default_factory=dict)
    """Names for the zones' codes."""
    same_name: Literal["merge", "separate"] | None = None
    """Whether rows that share a name are one zone or several."""
    digits: int | None = Field(None, ge=1)
    """Zones are the rows whose codes begin alike: 9 digits of ZLDWDM are a township."""


LegendName = Literal["clcd", "cnlucc", "globeland30", "worldcover", "esri", "nlcd"]


class LandSettings(Settings):
    maps: dict[Annotated[int, Field(ge=0, le=3000)], LandMapLayer] = Field(min_length=1)
    """The land map of each year."""
    reclass: dict[Code, Code] = Field(default_factory=dict)
    """Codes of all dates to replace, as old = new. `*` stands for any characters."""
    survey: Annotated[Literal["codes", "groups", "none"] | None, BeforeValidator(lower_case)] = None
    """The national land survey's legend: its codes, or groups of them. By default for DLBM."""
    legend: Annotated[LegendName | None, BeforeValidator(lower_case)] = None
    """The maps' product, for names and roles: clcd, cnlucc, globeland30, worldcover, esri, nlcd."""
    classes: dict[Code, str] = Field(default_factory=dict)
    """A name for each class code."""
    cropland: Classes = Field(default_factory=list)
    """The classes that are cropland."""
    paddy: Classes | None = None
    """The cropland classes that are paddy; by default those named so."""
    built: Classes | None = None
    """The classes that are built on; by default those named so."""
    forest: Classes | None = None
    """The classes that are forest; by default those named so."""
    water: Classes | None = None
    """The classes that are lakes, rivers and wetland; by default those named so."""
    reclaimable: Classes | None = None
    """The classes that may become cropland; by default grass, bare land, orchards and the like."""
    drivers: OneOrMore[DatedDriver] = Field(default_factory=list)
    """Layers that may explain change. A vector layer becomes the distance to it."""
    elevation: DriverLayer | None = None
    """An elevation model in metres: a driver, and the source of slopes."""
    boundary: AreaLayer | None = None
    """The study area; by default all that the last map covers."""
    crs: str | None = None
    """The coordinate system of the layers that state none."""
    resolution: float | None = Field(None, gt=0, le=100_000)
    """Cell size in metres, for land maps that are parcels or have no georeferencing."""

    @model_validator(mode="after")
    def _one_legend(self) -> Self:
        if self.legend and self.survey in ("codes", "groups"):
            raise ValueError("`legend` and `survey` each give the codes a meaning; keep one")
        return self
