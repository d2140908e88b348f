"""The areas of a layer that also holds lines or points. CAD draws an area as a closed line."""

from collections.abc import Collection

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from gengdi.core import InputError, Notes, listing
from gengdi.core.text import fold
from gengdi.geo.io.cad import CAD_LAYER, is_text_field
from gengdi.geo.settings import AreaLayer, DriverLayer, Layer
from gengdi.geo.vector import Vector, single_parts

Shapes = NDArray[np.object_]

# These are shares of a line's length. A smaller gap between its ends closes it, or may be meant to.
MAX_CLOSED_GAP, MAX_DOUBTFUL_GAP = 0.001, 0.05
MAX_HOLE_SHARE = 0.99  # An inner ring with more of the outer one's area is that ring, drawn again.
MIN_INSIDE_SHARE = 0.99  # So much of a hole lies inside the ring around it, which it may touch.
MAX_EDGE_SHARE = 0.05  # So much of a hole's outline may run along the ring around it.
EDGE_TOLERANCE = 1e-5  # A ring within this share of the outline's length runs along it.
MAX_UNUSED_SHARE = 0.01  # Open lines may enclose this share of the rings' area between them.


def _gaps(lines: Shapes) -> NDArray[np.float64]:
    """The distance between each line's ends, as a share of its length."""
    ends = shapely.distance(shapely.get_point(lines, 0), shapely.get_point(lines, -1))
    lengths = shapely.length(lines)
    encloses = (lengths > 0) & (shapely.get_num_points(lines) > 3)
    return np.divide(ends, lengths, out=np.ones(len(lines)), where=encloses)


def _joined(lines: pd.Series) -> pd.Series:
    """Lines that meet end to end become one, in the row of one of them."""
    pieces = lines.to_numpy()
    joined = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(pieces)))
    line, piece = shapely.STRtree(pieces).query(joined, "covers")
    line, first = np.unique(line, return_index=True)
    return pd.Series(joined[line], lines.index[piece[first]])


def _split_lines(shapes: pd.Series, groups: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The polygons that lines enclose, and the open lines, by row. Only a group's lines join."""
    parts, rows = single_parts(shapes.to_numpy())
    lines = pd.Series(parts, shapes.index[rows], object)[shapely.get_dimensions(parts) == 1]
    closed = _gaps(lines.to_numpy()) <= MAX_CLOSED_GAP
    pieces = lines[~closed].groupby(groups[lines.index[~closed]].to_numpy())
    lines = pd.concat([lines[closed], *(_joined(group) for _, group in pieces)])
    closed = _gaps(lines.to_numpy()) <= MAX_CLOSED_GAP
    points, ring = shapely.get_coordinates(lines[closed].to_numpy(), return_index=True)
    polygons = shapely.polygons(shapely.linearrings(points, indices=ring)) if len(ring) else []
    polygons = shapely.make_valid(polygons, method="structure", keep_collapsed=False)
    rings = pd.Series(polygons, lines.index[closed], object)
    return rings[shapely.area(rings.to_numpy()) > 0], lines[~closed]


def _check_open_lines(lines: pd.Series, rings: pd.Series) -> None:
    """Raises if leaving out the open lines might lose land."""
    if len(rows := lines.index[_gaps(lines.to_numpy()) <= MAX_DOUBTFUL_GAP]):
        raise InputError("geo.io.almost_closed", rows=listing(rows + 1))
    enclosed = shapely.polygonize(lines.to_numpy()).area if len(lines) else 0
    if enclosed > MAX_UNUSED_SHARE * shapely.area(rings.to_numpy()).sum():
        raise InputError("geo.io.open_lines_enclose")


def _containers(polygons: Shapes) -> list[list[int]]:
    """For each polygon, the polygons that contain it."""
    areas, around = shapely.area(polygons), [list[int]() for _ in polygons]
    outer, inner = shapely.STRtree(shapely.point_on_surface(polygons)).query(polygons, "contains")
    smaller = areas[inner] < MAX_HOLE_SHARE * areas[outer]
    outer, inner = outer[smaller], inner[smaller]
    shared = shapely.area(shapely.intersection(polygons[outer], polygons[inner]))
    for pair in np.flatnonzero(shared >= MIN_INSIDE_SHARE * areas[inner]):
        around[inner[pair]].append(outer[pair])
    return around


def _is_part(inner: shapely.Geometry, outer: shapely.Geometry, filled: float) -> bool:
    """Whether a ring divides the one around it, as townships do a county's outline."""
    if filled > MAX_HOLE_SHARE * outer.area:
        return True
    tolerance = EDGE_TOLERANCE * inner.length
    edge = shapely.clip_by_rect(outer.boundary, *inner.envelope.buffer(tolerance).bounds)
    return bool((inner.boundary & edge.buffer(tolerance)).length > MAX_EDGE_SHARE * inner.length)


def _cut_holes(rings: pd.Series, names: list[str]) -> pd.Series:
    """A ring inside another is cut out of it. It is an area itself if it has another name.

    Otherwise, unless it is a part of the other, it is a hole. A ring inside a hole is an island.
    """
    polygons = rings.to_numpy()
    faces, areas, around = polygons.copy(), shapely.area(polygons), _containers(polygons)
    is_hole, filled = np.zeros(len(polygons), bool), np.zeros(len(polygons))
    # A ring that is drawn twice fills no more.
    for ring in np.unique(shapely.to_wkb(shapely.normalize(polygons)), return_index=True)[1]:
        if around[ring]:
            outer = np.array(around[ring])
            filled[outer[MAX_HOLE_SHARE * areas[outer] <= areas[outer].min()]] += areas[ring]
    for ring in np.argsort(-areas):
        if around[ring]:
            parent = min(around[ring], key=lambda other: (areas[other], is_hole[other]))
            if not is_hole[parent] and names[ring] in ("", names[parent]):
                is_hole[ring] = not _is_part(polygons[ring], polygons[parent], filled[parent])
            faces[around[ring]] = shapely.difference(faces[around[ring]], polygons[ring])
    return pd.Series(faces, rings.index)[~is_hole]


def _texts_inside(polygons: pd.Series, texts: pd.Series) -> list[str]:
    """For each polygon, the texts (the index of the points) that lie in it and in no inner one."""
    areas, inside = shapely.area(polygons.to_numpy()), [list[str]() for _ in polygons]
    point, polygon = shapely.STRtree(polygons.to_numpy()).query(texts.to_numpy(), "within")
    smallest = pd.Series(areas[polygon]).groupby(point).transform("min").to_numpy()
    for pair in np.flatnonzero(MAX_HOLE_SHARE * areas[polygon] <= smallest):
        inside[polygon[pair]].append(texts.index[point[pair]])
    return [" ".join(dict.fromkeys(names)) for names in inside]


def _joined_labels(vector: Vector, fields: Collection[str | None]) -> pd.Series:
    names = pd.Series("", vector.frame.index)
    for field in filter(None, fields):
        names += vector.labels(field).astype(object).fillna("").astype(str)
    return names


def _check_one_cad_layer(names: Collection[str], layer: Layer) -> None:
    """Asks which CAD layer is meant, as a sheet's frame and its buildings are closed lines too."""
    if len(names) > 1 and (layer.field is None or is_text_field(layer.field)):
        raise InputError("geo.io.several_cad_layers", names=listing(names, 30), field=CAD_LAYER)


def _with_shapes(frame: gpd.GeoDataFrame, shapes: pd.Series) -> gpd.GeoDataFrame:
    """The rows that have any of these shapes, each with the union of its shapes."""
    several = shapes.index.duplicated(keep=False)
    unions = shapes[several].groupby(level=0).agg(lambda parts: shapely.union_all(parts.values))
    shapes = pd.concat([shapes[~several], unions]).sort_index()
    frame = frame.loc[shapes.index].copy()
    frame[frame.geometry.name] = gpd.GeoSeries(shapes, crs=frame.crs)
    return frame


def as_areas(vector: Vector, layer: Layer, notes: Notes) -> gpd.GeoDataFrame:
    """Closed lines become polygons, and the rest is left out. A layer with no area is unchanged."""
    frame = vector.frame
    dimensions = shapely.get_dimensions(frame.geometry.values)
    if (dimensions == 2).all():
        return frame
    shapes = pd.Series(frame.geometry.to_numpy(), frame.index)
    points, polygons = shapes[dimensions == 0], shapes[dimensions == 2]
    is_named = layer.field or isinstance(layer, AreaLayer)
    names = _joined_labels(vector, [layer.field] if is_named else vector.fields)
    cad_layers = _joined_labels(vector, [vector.field_among([fold(CAD_LAYER)])])
    rings, lines = _split_lines(shapes[dimensions == 1], names + "\n" + cad_layers)
    areas = pd.concat([rings, polygons])

    keeps_all = type(layer) is Layer  # Labels may also be points and lines.
    if polygons.empty and not keeps_all:
        gives_values = isinstance(layer, DriverLayer) and not isinstance(layer, AreaLayer)
        if gives_values and len(lines) and vector.numbers(layer.field)[1].empty:
            return frame  # Open lines with numbers are contours, and so are the closed ones.
        _check_open_lines(lines, rings)
    if rings.empty and (polygons.empty or keeps_all):
        return frame
    if len(rings) and not keeps_all:
        _check_one_cad_layer(cad_layers[areas.index].unique(), layer)

    area_names = names[areas.index].tolist()
    if is_text_field(layer.field):
        texts = _texts_inside(areas, points.set_axis(names[points.index]).drop("", errors="ignore"))
        area_names = [given or text for given, text in zip(area_names, texts, strict=True)]
        names.update(pd.Series(area_names, areas.index).groupby(level=0).max())
        frame = frame.assign(**{str(vector.column(layer.field).name): names})
    faces = _cut_holes(rings, area_names[: len(rings)])
    if len(rings):
        holes = len(rings) - len(faces)
        notes.add("geo.io.closed_lines", name=vector.name, areas=len(faces), holes=holes)
    if keeps_all:
        return _with_shapes(frame, pd.concat([faces, polygons, lines, points]))
    if others := len(points) + len(lines):
        notes.add("geo.io.without_area", name=vector.name, count=others)
    return _with_shapes(frame, pd.concat([faces, polygons]))
