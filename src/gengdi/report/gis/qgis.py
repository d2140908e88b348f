"""QGIS's styles (.qml) and project (.qgs), which are XML."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, indent, tostring

import pyproj

from gengdi.core import Message, Text, translate
from gengdi.report.gis.layers import AnyLayer, Category, Field, RasterLayer, VectorLayer

VERSION = "3.22.0"
BORDER_COLOUR = "#444444"
BACKDROP_OPACITY = 0.45  # At full strength, a zone with a gap has the colour of the lost land.
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
BREAK_TOLERANCE = 2e-6  # A class of QGIS includes its upper end, and one of the report its lower.


def _node(tag: str, *children: Element | str, **attributes: object) -> Element:
    element = Element(tag, {k: NOT_XML.sub("\ufffd", str(v)) for k, v in attributes.items()})
    for child in children:
        if isinstance(child, str):
            element.text = NOT_XML.sub("\ufffd", child)
        else:
            element.append(child)
    return element


def _document(children: Sequence[Element], **attributes: object) -> str:
    indent(root := _node("qgis", *children, version=VERSION, **attributes))
    return (
        f"<!DOCTYPE qgis PUBLIC 'http://mrcc.com/qgis.dtd' 'SYSTEM'>\n{tostring(root, 'unicode')}\n"
    )


def qml(style: Sequence[Element]) -> str:
    return _document(style)


def _literal(value: int | str) -> str:
    """A value in an expression."""
    if not isinstance(value, str):
        return str(value)
    quoted = "'" + value.replace("\\", "\\\\").replace("'", "''") + "'"
    return NOT_XML.sub(lambda found: f"' || char({ord(found[0])}) || '", quoted)


def _rgba(colour: str) -> str:
    return ",".join(map(str, (*bytes.fromhex(colour[1:]), 255)))


def _symbol(number: int, colour: str | None, is_zone: bool) -> Element:
    """A patch has a hairline of its own colour, so that it shows on a map of the whole region."""
    options = {
        "style": "solid" if colour else "no",
        "color": _rgba(colour or BORDER_COLOUR),
        "outline_color": _rgba(BORDER_COLOUR if is_zone or not colour else colour),
        "outline_width": 0.3 if is_zone else 0.05,
        "outline_width_unit": "MM",
    }
    values = (_node("Option", name=k, type="QString", value=v) for k, v in options.items())
    fill = _node("layer", _node("Option", *values, type="Map"), **{"class": "SimpleFill"})
    return _node("symbol", fill, type="fill", name=number)


def _zone_names() -> Element:
    halo = _node("text-buffer", bufferDraw=1, bufferSize=0.8, bufferColor=_rgba("#ffffff"))
    text = _node("text-style", halo, fieldName="zone", fontSize=9, textColor=_rgba("#222222"))
    wrapping = _node("text-format", autoWrapLength=24)
    place = _node("placement", placement=1, centroidInside=1)
    # As obstacles, the borders would hide every name that is wider than its zone.
    settings = _node("settings", text, wrapping, place, _node("rendering", obstacle=0))
    return _node("labeling", settings, type="simple")


def alias(field: Field, language: str) -> str:
    with_unit = Message("report.gis.with_unit", title=field.title, unit=field.unit)
    return translate(with_unit if field.unit else field.title, language)


def vector_style(
    layer: VectorLayer,
    names: Mapping[str, str],
    language: str,
    as_stored: Callable[[str], str] = str,
) -> list[Element]:
    """`names` and `as_stored` give the fields' names and the texts as the file has them."""
    rules, symbols = _node("rules", key="root"), _node("symbols")
    for number, category in enumerate(layer.categories or [Category("", "")]):
        rule = {"key": number, "symbol": number, "label": translate(category.title, language)}
        if layer.styled_by:
            values = (as_stored(v) if isinstance(v, str) else v for v in category.values)
            # A GeoPackage's true, which is 1 in a shapefile, equals no number in QGIS.
            field = f'"{names[layer.styled_by]}"'
            field = field if isinstance(category.values[0], str) else f"to_int({field})"
            rule["filter"] = f"{field} IN ({', '.join(map(_literal, values))})"
        rules.append(_node("rule", **rule))
        symbols.append(_symbol(number, category.colour, layer.is_zones))
    aliases = (
        _node("alias", field=names[field.name], name=alias(field, language), index=number)
        for number, field in enumerate(layer.fields)
    )
    renderer = _node("renderer-v2", rules, symbols, type="RuleRenderer")
    return [renderer, _node("aliases", *aliases), *([_zone_names()] if layer.is_zones else [])]


def vector_qml(layer: VectorLayer, style: Sequence[Element]) -> str:
    return _document(style, labelsEnabled=int(layer.is_zones))


def raster_style(layer: RasterLayer, language: str) -> list[Element]:
    def entry(tag: str, category: Category, value: object) -> Element:
        title = translate(category.title, language)
        return _node(tag, value=value, color=category.colour, alpha=255, label=title)

    if not layer.breaks:
        entries = (entry("paletteEntry", c, v) for c in layer.categories for v in c.values)
        renderer = _node("rasterrenderer", _node("colorPalette", *entries), type="paletted")
    else:
        ends = [*(f"{end - abs(end) * BREAK_TOLERANCE:.9g}" for end in layer.breaks), "inf"]
        items = (entry("item", *pair) for pair in zip(layer.categories, ends, strict=True))
        legend = _node("rampLegendSettings", useContinuousLegend=0)
        shader = _node("colorrampshader", *items, legend, colorRampType="DISCRETE")
        span = {"classificationMin": layer.breaks[0], "classificationMax": layer.breaks[-1]}
        shading = _node("rastershader", shader)
        renderer = _node("rasterrenderer", shading, type="singlebandpseudocolor", **span)
    renderer.attrib |= {"band": "1", "opacity": "1"}
    return [_node("pipe", renderer)]


@dataclass(frozen=True)
class ProjectLayer:
    layer: AnyLayer
    source: str
    """As seen from the project's folder."""
    style: Sequence[Element]
    crs: pyproj.CRS | None
    bounds: Sequence[float] | None
    """None for a layer without features."""


def _crs(tag: str, crs: pyproj.CRS | None) -> Element:
    return _node(tag, _node("spatialrefsys", _node("wkt", crs.to_wkt() if crs else "")))


def _checked(is_shown: bool) -> str:
    return "Qt::Checked" if is_shown else "Qt::Unchecked"


def _map_layer(key: str, item: ProjectLayer, language: str) -> Element:
    layer = item.layer
    kind: dict[str, Any] = {"type": "raster"}
    is_backdrop = False
    if isinstance(layer, VectorLayer):
        is_backdrop = layer.is_zones and layer.is_shown and bool(layer.categories)
        kind = {"type": "vector", "geometry": "Polygon", "labelsEnabled": int(layer.is_zones)}
    return _node(
        "maplayer",
        _node("id", key),
        _node("datasource", item.source),
        _node("layername", translate(layer.title, language)),
        _crs("srs", item.crs),
        _node("provider", "ogr" if isinstance(layer, VectorLayer) else "gdal"),
        *item.style,
        _node("layerOpacity", str(BACKDROP_OPACITY if is_backdrop else 1)),
        **kind,
    )


def _depth(item: ProjectLayer) -> int:
    return int(item.layer.is_zones) if isinstance(item.layer, VectorLayer) else 2


def _tree(items: Mapping[str, ProjectLayer], language: str) -> Iterator[Element]:
    """The layers without a group, and then the groups, of which only the first is switched on."""
    groups: dict[Text, list[Element]] = {item.layer.group: [] for item in items.values()}
    for key, item in sorted(items.items(), key=lambda pair: _depth(pair[1])):
        name, is_shown = translate(item.layer.title, language), item.layer.is_shown
        state = {"checked": _checked(is_shown), "expanded": int(is_shown)}
        groups[item.layer.group].append(_node("layer-tree-layer", id=key, name=name, **state))
    yield from groups.pop("", ())
    for number, (title, layers) in enumerate(groups.items()):
        state = {"checked": _checked(not number), "expanded": int(not number)}
        yield _node("layer-tree-group", *layers, name=translate(title, language), **state)


def project(title: str, layers: Sequence[ProjectLayer], language: str) -> str:
    """It opens on the extent of the first layer of zones or raster, in that layer's CRS."""
    items = {f"gengdi_layer_{number}": item for number, item in enumerate(layers, 1)}
    first = max(layers, key=lambda item: (item.bounds is not None, _depth(item) > 0))
    sides = zip(("xmin", "ymin", "xmax", "ymax"), first.bounds or (), strict=False)
    extent = _node("extent", *(_node(side, str(value)) for side, value in sides))
    properties = [
        _node("SpatialRefSys", _node("ProjectionsEnabled", "1", type="int")),
        _node("Paths", _node("Absolute", "false", type="bool")),
    ]
    parts = [
        _node("title", title),
        _crs("projectCrs", first.crs),
        _node("layer-tree-group", *_tree(items, language)),
        _node("mapcanvas", extent, _crs("destinationsrs", first.crs), name="theMapCanvas"),
        _node("projectlayers", *(_map_layer(*pair, language) for pair in items.items())),
        _node("properties", *properties),
    ]
    return _document(parts, projectname=title)
