"""An image as the project gives it, with its bands chosen and its values scaled."""

from collections.abc import Sequence
from dataclasses import dataclass

from gengdi.core.errors import InputError
from gengdi.core.notes import Notes
from gengdi.crops.imagery.band_choice import matched, named
from gengdi.crops.imagery.channels import Channels
from gengdi.crops.imagery.compatibility import (
    check_offset_was_there,
    check_scale,
    offset_between,
    offset_error,
    percentiles_of,
)
from gengdi.crops.settings import ImageLayer
from gengdi.geo.io.image import Image
from gengdi.geo.io.scenes.bands import Band, image_of, open_bands
from gengdi.geo.nodata.undeclared import without_collar


@dataclass(frozen=True)
class ImageSource:
    layer: ImageLayer
    name: str
    bands: list[Band]

    @classmethod
    def open(
        cls,
        layer: ImageLayer,
        name: str,
        stated: Sequence[str] | None,
        channels: Channels | None,
        notes: Notes,
    ) -> "ImageSource":
        """With `channels`, it has the bands of that model, in their order."""
        expected = stated or (channels.bands if channels else None)
        count = len(expected) if expected else None
        found = open_bands(layer, name, notes, count, with_offsets=layer.offset is None)
        bands = matched(found, stated, channels) if channels else named(found, stated)
        source = cls(layer, name, bands)
        if channels and source.is_offset and source._learned_with_offset(channels):
            return cls.open(layer.model_copy(update={"offset": 0}), name, stated, channels, notes)
        if source.is_offset:
            offset = min(band.offset for band in bands)
            notes.add(
                f"{name}: the product's offset of {offset:g} is applied.",
                f"{name}：已按产品元数据加上偏移量 {offset:g}。",
            )
        return source

    @property
    def labels(self) -> list[str]:
        return [band.label for band in self.bands]

    @property
    def offset_known(self) -> bool:
        return self.layer.offset is not None or all(band.offset_known for band in self.bands)

    @property
    def is_offset(self) -> bool:
        """Whether a product's own offset is applied."""
        return any(band.offset for band in self.bands)

    @property
    def is_slow(self) -> bool:
        return all(band.is_slow for band in self.bands)

    def _learned_with_offset(self, channels: Channels) -> bool:
        """A model whose file tells nothing of its image learned from the values as stored."""
        return (
            not channels.labels
            and offset_between(percentiles_of(self.image(Notes()), self.is_slow), channels) > 0
        )

    def image(self, notes: Notes) -> Image:
        image = image_of(self.bands, self.name)
        if image.rpc and not image.grid.crs:
            raise InputError("is a raw scene; put it on the map with `gengdi crops prepare`")
        # A product's own JPEG 2000 files have no collar but 0, and are as their metadata says.
        if not self.is_slow:
            image = without_collar(image, notes)
        if self.is_offset and not self.is_slow:
            check_offset_was_there(percentiles_of(image, few=True))
        scale, offset = self.layer.scale, self.layer.offset or 0
        if (scale, offset) == (1, 0):
            return image
        return image.mapped(lambda values: values * scale + offset)

    def check_like_training(self, image: Image, channels: Channels, notes: Notes) -> None:
        """`image` is the part to map."""
        here = percentiles_of(image, few=self.is_slow)
        offset = offset_between(here, channels) if self.layer.offset is None else 0
        if offset > 0 or (offset < 0 and not self.offset_known):
            raise offset_error(offset, self.is_offset)
        check_scale(image.name, here, channels, notes)
