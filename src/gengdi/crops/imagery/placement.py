"""Placing an image, its labels and other layers on one another."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from gengdi.core import InputError, Notes, sentences
from gengdi.crops.imagery.source import ImageSource
from gengdi.geo.crs.georeference import Defaults, Georeferencer
from gengdi.geo.grid import Grid, is_georeferenced
from gengdi.geo.io.image import Image
from gengdi.geo.io.labels import Labels, open_labels, read_labels
from gengdi.geo.io.layers import OpenedLayer
from gengdi.geo.io.raster import Raster
from gengdi.geo.settings import Layer


@dataclass(frozen=True)
class LayerPlacer:
    """A layer without georeferencing takes it from the image, and an image from its labels."""

    defaults: Defaults | None
    notes: Notes

    def layer(self, layer: OpenedLayer, image: Image) -> OpenedLayer:
        return Georeferencer([image.band(0), layer], self.defaults, self.notes).place(layer)

    def image(self, source: ImageSource, labels: OpenedLayer | None = None) -> ImageSource:
        band = source.image.band(0)
        placed = Georeferencer([labels or band, band], self.defaults, self.notes).place(band)
        assert isinstance(placed, Raster)
        return replace(source, image=replace(source.image, grid=placed.grid))

    def labels(
        self,
        layer: Layer,
        name: str,
        source: ImageSource,
        codes: Collection[str],
        part: Grid | None = None,
    ) -> tuple[ImageSource, Labels]:
        """The placed image, and the labels on its grid or a `part`. `codes` are known classes."""
        opened = open_labels(layer, name, source.image.grid, self.notes)
        try:
            image = (source := self.image(source, opened)).image
        except InputError as error:
            fault = sentences(*error.messages)
            raise InputError("crops.imagery.fault", image=source.image.name, fault=fault) from None
        opened = self.layer(opened, image)
        grid = opened.grid if isinstance(opened, Raster) else image.grid
        if grid.shape != image.grid.shape and not is_georeferenced(grid):
            raise InputError("crops.imagery.labels_other_shape", image=image.name)
        return source, read_labels(opened, layer, part or image.grid, codes, self.notes)
