"""Reading and checking what `[crops]` names, into the step's plan."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from operator import is_
from pathlib import Path

import numpy as np

from gengdi.crops.census import CropPlan, Learning, pixel_size_m
from gengdi.crops.classes import positions_of
from gengdi.crops.gather import ClassReader, class_reader
from gengdi.crops.learning import (
    IsLearned,
    check_unlearned,
    learned_places,
    plan_learning,
    without_learned,
)
from gengdi.crops.likeness import like_training, note_pixel_sizes, with_bands
from gengdi.crops.mapper import Mapper
from gengdi.crops.reference import read_reference
from gengdi.crops.settings import CropSettings, ImageLayer
from gengdi.errors import InputError, Problems
from gengdi.geo.georeference import Georeferencer
from gengdi.geo.grid import is_georeferenced, overview_of, shape_of
from gengdi.geo.image import Image, open_image, read_through
from gengdi.geo.labels import Labels, open_labels, read_labels
from gengdi.geo.layers import Opened, layer_name, layer_place, open_layer
from gengdi.geo.legend import Legend
from gengdi.geo.masks import MaskReader, mask_reader
from gengdi.geo.raster import Raster
from gengdi.geo.settings import Layer
from gengdi.geo.text import fold
from gengdi.geo.tiles import Tile
from gengdi.geo.undeclared import without_collar
from gengdi.geo.zoning import read_zoning, whole_region
from gengdi.notes import Notes
from gengdi.workflow.project import Project


class CropInputs:
    """Each input is checked as far as those that it depends on could be read."""

    def __init__(
        self, project: Project, settings: CropSettings, notes: Notes, problems: Problems
    ) -> None:
        self._project, self._settings = project, settings
        self._notes, self._problems = notes, problems
        self.files: list[Path] = []

    @contextmanager
    def _reading(self, layer: Layer, key: str) -> Iterator[str]:
        """Yields the layer's name. Faults go to the problems."""
        name = layer_name(layer, key)
        self.files += [layer.path] if isinstance(layer.path, Path) else []
        with self._problems.collect(layer_place(layer, key)):
            yield name

    def _place(self, layer: Opened, beside: Opened) -> Opened:
        return Georeferencer([beside, layer], self._project.land, self._notes).place(layer)

    def _image(self, layer: ImageLayer, key: str, bands: Sequence[str] | None) -> Image | None:
        with self._reading(layer, key) as name:
            stated = layer.bands or bands
            image = open_image(layer, name, len(stated) if stated else None)
            if image.rpc and not image.grid.crs:
                raise InputError("is a raw scene; put it on the map with `gengdi crops prepare`")
            image = with_bands(without_collar(image, self._notes), layer, stated)
            pixel_size_m(image)
            return image
        return None

    def _placed(self, image: Image, beside: Opened | None) -> Image:
        """An image without a coordinate system may take that of its labels."""
        placed = self._place(image.band(0), beside or image.band(0))
        assert isinstance(placed, Raster)
        return replace(image, grid=placed.grid)

    def _labels(self, layer: Layer, name: str, image: Image) -> tuple[Image, Labels]:
        opened = open_labels(layer, name, image.grid, self._notes)
        try:
            image = self._placed(image, opened)
        except InputError as error:
            raise InputError(f"the image {image.name} {error}") from None
        opened, named = self._place(opened, image.band(0)), self._settings.classes
        if (
            isinstance(opened, Raster)
            and opened.shape != image.shape
            and not is_georeferenced(opened.grid)
        ):
            raise InputError(f"has no georeferencing, and another shape than {image.name}")
        return image, read_labels(opened, layer, image.grid, named, self._notes)

    def _weights(self) -> Path | None:
        settings = self._settings
        if settings.weights and settings.model == "upernet":
            from gengdi.crops.network.pretrained import find_weights, read_weights

            with self._problems.collect("crops.weights"):
                path = find_weights(settings.weights, settings.backbone)
                read_weights(path, settings.backbone)
                return path
        return None

    def _test(
        self, image: Image, legend: Legend, learned: IsLearned | None
    ) -> tuple[ClassReader, list[Tile]] | None:
        if layer := self._settings.test_labels:
            with self._reading(layer, "crops.test_labels") as name:
                _, labels = self._labels(layer, name, image)
                labels = labels.by_name(legend.names)
                positions_of(legend, labels.texts.values())
                test = class_reader(labels, legend), list(labels.sheets)
                return without_learned(*test, learned, self._notes) if learned else test
        return None

    def _boundary(self, image: Image) -> MaskReader | None:
        if layer := self._settings.boundary:
            with self._reading(layer, "crops.boundary") as name:
                opened = self._place(open_layer(layer, name, self._notes), image.band(0))
                coarse, _ = overview_of(image.grid)
                whole = Tile(0, 0, *shape_of(coarse))
                if not mask_reader(opened, layer, coarse, Notes())(whole).any():
                    raise InputError("leaves nothing of the image. Check its coordinate system")
                inside = mask_reader(opened, layer, image.grid, self._notes)
                if not _has_data(image, inside):
                    raise InputError(f"lies wholly where {image.name} has no data")
                return inside
        return None

    def plan(self) -> CropPlan | None:
        """None if there are faults, which go to the problems."""
        settings, notes, weights = self._settings, self._notes, self._weights()
        model: Learning | Mapper | None = None
        if settings.trained:
            with self._reading(Layer(path=settings.trained), "crops.trained"):
                model = Mapper.load(settings.trained)
        bands = settings.bands or (model.channels.bands if isinstance(model, Mapper) else None)
        source = image = self._image(settings.image, "crops.image", bands)
        if settings.labels and source:
            with self._reading(settings.labels, "crops.labels") as name:
                source, labels = self._labels(settings.labels, name, source)
                image, seed = source, self._project.seed
                model = plan_learning(source, labels, settings, weights, seed, notes)
        elif settings.labels:
            with self._reading(settings.labels, "crops.labels"):
                if isinstance(path := settings.labels.path, Path) and not path.exists():
                    raise InputError(f"no such file: {path}")
        if settings.predict:
            image = self._image(
                settings.predict, "crops.predict", source.bands if source else bands
            )
        if not (model and image and source):
            return None
        layer, key = (
            (settings.predict, "predict") if settings.predict else (settings.image, "image")
        )
        with self._reading(layer, f"crops.{key}"):
            if settings.predict or isinstance(model, Mapper):
                channels = model.channels if isinstance(model, Mapper) else model.examples.channels
                image = like_training(self._placed(image, None), channels, notes)
                note_pixel_sizes(image.name, pixel_size_m(image), model.pixel_m, notes)
            read_through(image)
        # Two images without a coordinate system may well share made-up coordinates.
        paths = layer.path, settings.image.path
        same = paths[0] == paths[1] if all(isinstance(own, Path) for own in paths) else is_(*paths)
        learned = None
        if isinstance(model, Learning) and (same or (image.grid.crs and source.grid.crs)):
            learned = learned_places(image, source, model)
        return self._mapping(model, image, learned)

    def _mapping(
        self, model: Learning | Mapper, image: Image, learned: IsLearned | None
    ) -> CropPlan:
        settings, notes, legend = self._settings, self._notes, model.legend
        zoning = whole_region(self._project.name, image.grid)
        reference, outlined, official = None, [], {}
        if zones := self._project.zones:
            with self._reading(zones, "zones") as name:
                opened = self._place(open_layer(zones, name, notes), image.band(0))
                zoning = read_zoning(opened, zones, image.grid, notes)
        if settings.reference:
            with self._reading(settings.reference, "crops.reference") as name:
                reference = read_reference(settings.reference, name, image.grid, legend, notes)
                if learned:
                    check_unlearned(reference, learned, image.shape)
        with self._problems.collect("crops.fields"):
            every = [fold(each) for each in settings.fields] == ["all"]
            outlined = list(range(len(legend))) if every else positions_of(legend, settings.fields)
        with self._problems.collect("crops.official_ha"):
            positions = positions_of(legend, settings.official_ha)
            official = dict(zip(positions, settings.official_ha.values(), strict=True))
        if (pixel_m := pixel_size_m(image)) is None and (settings.min_patch_m2 or official):
            self._problems.add(
                f"{image.name}: has no pixel size, which areas need. Georeference it"
            )
        least = math.ceil(settings.min_patch_m2 / (pixel_m or 1) ** 2 - 0.01)
        inside, outlined = self._boundary(image), sorted(set(outlined))
        test = self._test(image, legend, learned)
        return CropPlan(model, image, inside, test, least, outlined, zoning, reference, official)


def _has_data(image: Image, inside: MaskReader) -> bool:
    """Reads only until it finds some."""
    band, (height, width) = image.band(0), image.shape
    corners = ((top, left) for top in range(0, height, 1024) for left in range(0, width, 1024))
    tiles = (Tile(top, left, top + 1024, left + 1024).clipped(image.shape) for top, left in corners)
    return any(
        (own := inside(tile)).any() and np.isfinite(band.read(tile)[own]).any() for tile in tiles
    )
