"""GIS layers as data: where their shapes or cells are, and how to draw them.

A step describes its layers when it runs, and they are stored with the report. Its files are named
from the results folder.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gengdi.core import Message, Text

ZONES_FILE = "zones.gpkg"
"""The land maps' zones. It is written only if they divide the maps."""
HECTARES = Message("report.ha")


@dataclass(frozen=True)
class Field:
    name: str
    title: Text
    unit: Text = ""
    short_name: str = ""
    """In a shapefile, if `name` has more than 10 letters."""


ZONE = Field("zone", Message("report.zone"))


@dataclass(frozen=True)
class Category:
    title: Text
    colour: str
    values: Sequence[int | str] = ()
    """Those that it stands for, of the raster or of the layer's `styled_by`."""


@dataclass(frozen=True)
class Features:
    """The rows of a GeoPackage."""

    file: str
    where: Mapping[str, int | str] = field(default_factory=dict)
    joined: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """A table by columns, whose rows are matched with the file's by `zone`."""
    numbered_as: str = ""
    """The name of a field that takes each row's number in the file, from 1."""


@dataclass(frozen=True)
class Conversions:
    """The patches whose class differs between two land maps, cut at the zones' borders."""

    start_file: str
    end_file: str
    zones_file: str
    """Empty if the maps are one zone."""
    classes: Mapping[int, str]
    """The names by code."""
    from_codes: Sequence[int]
    to_codes: Sequence[int]
    constants: Mapping[str, int | str]
    """The columns that are the same in every row. `zone` is, without a file of zones."""
    has_scale: bool
    """Whether the cells' size is known."""


@dataclass(frozen=True, kw_only=True)
class Layer:
    title: Text
    group: Text = ""
    """Its heading in the QGIS project, which several steps may share."""
    categories: Sequence[Category] = ()
    is_shown: bool = False
    """Whether it is switched on within its group."""


@dataclass(frozen=True, kw_only=True)
class VectorLayer(Layer):
    """Polygons. Without categories, only their outlines are drawn."""

    name: str
    subject: str = ""
    year: int | None = None
    """These three make up its name in the files. The subject is a scenario or other user's text."""
    source: Features | Conversions
    fields: Sequence[Field]
    styled_by: str = ""
    """The field that chooses the category. Without one, the first category is for all."""
    is_zones: bool = False
    """Zones are drawn with borders and names, under the other polygons."""


@dataclass(frozen=True, kw_only=True)
class RasterLayer(Layer):
    file: str
    breaks: Sequence[float] = ()
    """Of a quantity: where each category but the first begins."""
    holds_net_shares: bool = False
    """Whether it gives each cell's share without field ridges, by which `Conversions` count."""


AnyLayer = VectorLayer | RasterLayer
LAYER_PARTS = Field, Category, Features, Conversions, VectorLayer, RasterLayer


def categories_of(
    key: Sequence[tuple[Text, str]], values: Sequence[int | str] | None = None
) -> list[Category]:
    """From a map's legend. By default the values are the positions in it."""
    pairs = zip(key, range(len(key)) if values is None else values, strict=True)
    return [Category(title, colour, [value]) for (title, colour), value in pairs]
