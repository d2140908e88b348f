"""Maps on matplotlib's axes, in map coordinates, so that the user can draw more on them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gengdi.core import InputError
from gengdi.geo.grid import MAX_OVERVIEW_SIDE, crs_of, to_map
from gengdi.geo.io.data_array import array_grid
from gengdi.report.typesetting import printable, wrapped

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

CLASSES, RAMP = "gengdi_classes", "gengdi_ramp"
"""Keys of an array's `encoding`: each class's code, name and colour; a quantity's colours."""
LEGEND_ROWS, MAX_LABELS = 20, 40


def _lines(text: str, limit_em: float) -> str:
    return "\n".join(wrapped(printable(text, "en"), limit_em))


def _plain(*texts: str) -> dict[str, Any]:
    """The properties of a text that is no formula, in fonts that have its characters."""
    from gengdi.report.figures.fonts import families

    return {"fontfamily": families("".join(texts)), "parse_math": False, "usetex": False}


def _axes(ax: Axes | None, figsize: Any = None) -> Axes:
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=figsize, layout="compressed")[1] if ax is None else ax


def _finish(ax: Axes, title: str, crs: Any) -> None:
    is_geographic = crs is not None and crs.is_geographic
    ax.set_aspect(1 / np.cos(np.radians(np.mean(ax.get_ylim()))) if is_geographic else 1)
    ax.ticklabel_format(style="plain", useOffset=False)
    ax.locator_params(nbins=4)
    ax.set_title(_lines(title, 36), **_plain(printable(title, "en")))


def _add_legend(ax: Axes, key: Sequence[tuple[str, str]]) -> None:
    from matplotlib.patches import Patch

    patches = [Patch(facecolor=colour, edgecolor="#666666", linewidth=0.5) for _, colour in key]
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}
    columns = -(-len(key) // LEGEND_ROWS)
    # The names are set afterwards, as matplotlib leaves out one that starts with an underscore.
    legend = ax.legend(patches, ["-"] * len(key), frameon=False, ncols=columns, **place)
    properties = _plain(*(names := [_lines(name, 20) for name, _ in key]))
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **properties)


def masked(array: xr.DataArray) -> xr.DataArray:
    """With NaN for nodata."""
    return array.where(array != array.attrs.get("_FillValue", np.nan))


def _overview(array: xr.DataArray) -> tuple[np.ma.MaskedArray, int]:
    """Every so many cells, as a screen shows no more, and that step."""
    step = -(-max(array.shape) // MAX_OVERVIEW_SIDE)
    values = array.variable[::step, ::step].to_numpy()
    is_nodata = np.isnan(values) | (values == array.attrs.get("_FillValue", np.nan))
    return np.ma.masked_array(values, is_nodata), step


def _as_map(array: xr.DataArray) -> xr.DataArray:
    return array.squeeze([name for name in array.dims[:-2] if array.sizes[name] == 1])


def can_draw(array: xr.DataArray) -> bool:
    """Whether it is still one map on a grid, with no value that its legend lacks."""
    if (array := _as_map(array)).ndim != 2 or not array.size:
        return False
    try:
        array_grid(array)
    except InputError:
        return False
    codes = [code for code, *_ in array.encoding.get(CLASSES, ())]
    return not codes or bool(np.isin(_overview(array)[0].compressed(), codes).all())


def draw_array(
    array: xr.DataArray, title: str = "", ax: Axes | None = None, figsize: Any = None
) -> AxesImage:
    from matplotlib.colors import BoundaryNorm, LinearSegmentedColormap, ListedColormap
    from matplotlib.transforms import Affine2D

    array, ax = _as_map(array), _axes(ax, figsize)
    title = title or " ".join(map(str, filter(None, [array.name, _year_of(array)])))
    grid, dimensions = array_grid(array)
    values, step = _overview(array.transpose(*dimensions))
    style: dict[str, Any] = {"interpolation": "nearest", "origin": "upper"}
    if classes := array.encoding.get(CLASSES):
        codes, _, colours = zip(*classes, strict=True)
        edges = [*(code - 0.5 for code in codes), codes[-1] + 0.5]
        style |= {"cmap": ListedColormap(colours), "norm": BoundaryNorm(edges, len(codes))}
    else:
        style["cmap"] = LinearSegmentedColormap.from_list("gengdi", array.encoding[RAMP])

    rows, columns = np.multiply(values.shape, step).tolist()
    x, y = to_map(grid, [0, rows], [0, columns], None)
    extent = x[0], x[1], y[1], y[0]
    if not grid.affine.is_rectilinear:
        extent = 0, columns, rows, 0
        style["transform"] = Affine2D(np.reshape(tuple(grid.affine), (3, 3))) + ax.transData
    image = ax.imshow(values, extent=extent, **style)
    x, y = to_map(grid, [[0], [grid.height]], [0, grid.width], None)
    # An array with no place on Earth is drawn as a matrix is, with its first row at the top.
    is_matrix = grid.crs is None and grid.affine.e > 0
    ax.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max())[:: -1 if is_matrix else 1])
    _finish(ax, title, crs_of(grid))

    if not classes:
        ax.figure.colorbar(image, ax=ax)
    else:
        listed = np.unique(values.compressed()) if len(classes) > LEGEND_ROWS else codes
        _add_legend(ax, [(name, colour) for code, name, colour in classes if code in listed])
    return image


def _year_of(array: xr.DataArray) -> Any:
    return array["year"].item() if "year" in array.coords else None


def plot_array(array: xr.DataArray, title: str, ax: Axes | None) -> Axes:
    return draw_array(array, title, ax).axes


def plot_shapes(
    layers: Iterable[tuple[str, str, Any]], zones: Any, title: str, ax: Axes | None
) -> Axes:
    """Each layer is a name, a colour and a GeoDataFrame. `zones` are outlines by their names."""
    from matplotlib.patheffects import withStroke

    ax, key = _axes(ax), []
    for name, colour, frame in layers:
        if len(shapes := frame[~(frame.is_empty | frame.geometry.isna())]):
            shapes.plot(ax=ax, color=colour, edgecolor=colour, linewidth=0.4, aspect=None)
            key.append((name, colour))
    zones = zones[~(zones.is_empty | zones.isna())]
    zones.plot(ax=ax, facecolor="none", edgecolor="#444444", linewidth=0.5, aspect=None)
    if len(zones) <= MAX_LABELS:
        properties = _plain(*(names := [_lines(name, 12) for name in zones.index]))
        properties["path_effects"] = [withStroke(linewidth=2, foreground="white")]
        for name, point in zip(names, zones.representative_point(), strict=True):
            ax.text(point.x, point.y, name, ha="center", va="center", size="small", **properties)
    ax.set(xlabel="", ylabel="")
    _finish(ax, title, zones.crs)
    _add_legend(ax, key)
    return ax
