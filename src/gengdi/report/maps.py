"""Maps as small pictures. Their text is left to the browser, which has the reader's fonts."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import distance_transform_edt, find_objects

from gengdi.geo.grid import Grid
from gengdi.geo.ground import Ground
from gengdi.geo.zones import NO_ZONE, Zones

LONGER_SIDE = 1200
MOST_LABELS = 40
OUTLINE, BLANK = 254, 255

Key = Sequence[tuple[str, str]]
"""A name and a colour for each value of a map."""


@dataclass(frozen=True)
class Picture:
    uri: str
    key: Key
    frame: "Frame"
    dots: Sequence[tuple[float, float, str]] = ()
    """Pixels from the left and the top, and a colour."""


@dataclass(frozen=True)
class Label:
    text: str
    left_percent: float
    top_percent: float


@dataclass(frozen=True)
class ScaleBar:
    metres: float
    width_percent: float


class Frame:
    """The mapped area, north up and in true proportions, with the zones' outlines."""

    def __init__(self, grid: Grid, ground: Ground, mapped: NDArray[np.bool_], zones: Zones) -> None:
        rows, columns = (np.flatnonzero(mapped.any(axis=axis)) for axis in (1, 0))
        cell_width, cell_height = ground.cell_size_m
        width_m, height_m = (np.ptp(columns) + 1) * cell_width, (np.ptp(rows) + 1) * cell_height
        pixel_m = max(width_m, height_m) / LONGER_SIDE

        def spread(cells: NDArray[np.intp], length_m: float) -> NDArray[np.intp]:
            pixels = max(1, round(length_m / pixel_m))
            return (cells[0] + (np.arange(pixels) + 0.5) * (np.ptp(cells) + 1) / pixels).astype(
                np.intp
            )

        south_up = grid.affine.e > 0 and not grid.affine.is_identity
        self._top, self._bottom = (rows[0], rows[-1] + 1)[:: -1 if south_up else 1]
        self._left, self._right = columns[0], columns[-1] + 1
        rows, columns = spread(rows, height_m), spread(columns, width_m)
        self._at = np.ix_(rows[::-1] if south_up else rows, columns)
        self.height, self.width = len(rows), len(columns)

        self._mapped = self.sample(mapped)
        index = np.where(self._mapped, self.sample(zones.index), NO_ZONE)
        self._outline = np.zeros(index.shape, bool)
        self.labels: list[Label] = []
        if len(zones.names) > 1:
            beside = np.pad(index, 1, "edge")
            self._outline = (beside[:-2, 1:-1] != beside[2:, 1:-1]) | (
                beside[1:-1, :-2] != beside[1:-1, 2:]
            )
        if 1 < len(zones.names) <= MOST_LABELS:
            self.labels = _labels(index[::4, ::4], zones.names)
        self.scale_bar = _scale_bar(width_m) if ground.has_scale else None

    def sample(self, cells: Any) -> NDArray[Any]:
        """An array or lazy raster on the grid, at this frame's pixels."""
        return cells[self._at]

    def pixels(self, rows: NDArray[Any], columns: NDArray[Any]) -> list[list[float]]:
        """From the left and from the top, of positions on the grid."""
        left = (columns - self._left) / (self._right - self._left) * self.width
        top = (rows - self._top) / (self._bottom - self._top) * self.height
        return np.round([left, top]).astype(int).tolist()

    def picture(self, values: NDArray[Any], key: Key) -> Picture:
        """`values` are sampled positions in `key`. Any other value is left blank."""
        pixels = np.where(self._mapped & (values < len(key)), values, BLANK).astype(np.uint8)
        pixels[self._outline] = OUTLINE
        colours = [colour for _, colour in key] + ["#444444"] * (256 - len(key))
        image = Image.fromarray(pixels)
        image.putpalette(b"".join(bytes.fromhex(colour[1:]) for colour in colours))
        return Picture(_uri(image, "png", transparency=BLANK), key, self)

    def photograph(self, colours: NDArray[Any]) -> Picture:
        """From sampled red, green and blue between 0 and 1, on the last axis."""
        colours = np.where(self._mapped[..., None], np.nan_to_num(colours, nan=1), 1)
        colours[self._outline] = 1
        return Picture(
            _uri(Image.fromarray((255 * colours).astype(np.uint8)), "jpeg", quality=85), (), self
        )


def _uri(image: Image.Image, form: str, **options: Any) -> str:
    data = io.BytesIO()
    image.save(data, form, **options)
    return f"data:image/{form};base64,{base64.b64encode(data.getvalue()).decode()}"


def _labels(index: NDArray[Any], names: Sequence[str]) -> list[Label]:
    """Each name at the point deepest inside its zone."""
    labels = []
    for zone, box in enumerate(find_objects(index.astype(np.int32) + 1, len(names))):
        if box:
            depth = distance_transform_edt(np.pad(index[box] == zone, 1))[1:-1, 1:-1]
            row, column = np.unravel_index(depth.argmax(), depth.shape)
            left, top = (box[1].start + column) / index.shape[1], (box[0].start + row) / len(index)
            labels.append(Label(names[zone], 100 * left, 100 * top))
    return labels


def _scale_bar(width_m: float) -> ScaleBar:
    decade = 10 ** np.floor(np.log10(width_m / 4))
    metres = max(step * decade for step in (1, 2, 5) if step * decade <= width_m / 4 + 1e-9)
    return ScaleBar(metres, 100 * metres / width_m)
