"""From an image and its labels to what a model learns from, refusing what cannot work."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.crops.areas.reference import Reference
from gengdi.crops.imagery.channels import Channels, possible_indices
from gengdi.crops.imagery.source import ImageSource
from gengdi.crops.legend import crop_legend
from gengdi.crops.models.pixels import HALO, pick
from gengdi.crops.plan import Learning, pixel_size_m
from gengdi.crops.settings import CropSettings
from gengdi.crops.training.data import Examples
from gengdi.crops.training.gather import ClassReader, gather
from gengdi.crops.training.holdout import Role, split
from gengdi.crops.training.mosaic import SIDE, UNLABELLED, classes_at
from gengdi.crops.training.schedule import design_of, schedule_of
from gengdi.geo.grid import to_grid
from gengdi.geo.io.image import Image
from gengdi.geo.io.labels import Labels
from gengdi.learn.choice import estimator_name
from gengdi.runtime.tiles import Tile, map_jobs

TESTED, WATCHED = 0.2, 0.08  # shares of the labels
MAX_LEARNED = 0.2  # of the field points, beyond what chance explains
SCALING_PIXELS = 200_000


def plan_learning(
    source: ImageSource,
    image: Image,
    labels: Labels,
    settings: CropSettings,
    weights: Path | None,
    seed: int,
    notes: Notes,
) -> Learning:
    legend, is_network = (
        crop_legend(labels.texts.values(), labels.names | settings.classes),
        settings.model == "upernet",
    )
    design = design_of(settings)
    mosaic = gather(
        image, labels, legend, max(design.tile, design.halo) if is_network else HALO, seed, notes
    )
    counts = np.bincount(mosaic.classes.ravel(), minlength=UNLABELLED + 1)[: len(legend)]
    if empty := listing(map(legend.title, np.flatnonzero(counts == 0))):
        if np.count_nonzero(counts) < 2:
            raise InputError(f"the labels of class {empty} all lie where {image.name} has no data")
        notes.add(
            f"Class {empty} is labelled only where the image has no data, so it is not learned.",
            f"类别 {empty} 的标注全部位于影像的无效区域，未参与学习。",
        )
    shares = {} if settings.test_labels else {Role.TEST: TESTED}
    parts = split(mosaic, shares | ({Role.WATCH: WATCHED} if is_network else {}), seed)
    pixels = mosaic.bands_at(pick(parts[Role.LEARN], len(legend), SCALING_PIXELS, seed))
    indices = possible_indices(image.bands) if settings.indices else []
    channels = Channels.fit(image.bands, indices, pixels)
    channels = replace(channels, labels=source.labels, offset_known=source.offset_known)
    examples = Examples(mosaic, parts, channels, len(legend), seed)
    if shares:
        untested = set(np.flatnonzero(counts)) - set(np.unique(parts[Role.TEST]))
        if names := listing(map(legend.title, sorted(untested))):
            notes.add(
                f"Class {names} is labelled in too few places to hold one out, and is not scored.",
                f"类别 {names} 的标注地块太少，无法留出检验，未计算精度。",
            )
    name, module, options = settings.model, settings.model, None
    if is_network:
        options = schedule_of(
            settings, weights, int(counts.sum()), (len(mosaic.classes) - 1) * SIDE**2
        )
    elif not isinstance(settings.model, str):
        name, module, options = estimator_name(settings.model), "estimator", settings.model
    return Learning(name, module, examples, options, legend, image.shape, pixel_size_m(image))


IsLearned = Callable[[NDArray[Any], NDArray[Any]], NDArray[np.bool_]]
"""Whether rows and columns of the mapped image lie on a label that is learned from."""


def learned_places(image: Image, source: Image, learning: Learning) -> IsLearned:
    mosaic = learning.examples.mosaic

    def learned(rows: NDArray[np.float64], columns: NDArray[np.float64]) -> NDArray[np.bool_]:
        places = np.nan_to_num(to_grid(image.grid, rows, columns, source.grid), nan=-1)
        there = np.floor(np.clip(places, -1, 2**30)).astype(np.intp)
        return classes_at(mosaic.classes, mosaic.find(*there)) != UNLABELLED

    return learned


def check_unlearned(reference: Reference, learned: IsLearned, shape: tuple[int, int]) -> None:
    """A random point may fall on a label. Labels that were put on the points flatter the map."""
    anywhere = np.random.default_rng(0).random((2, 5000)) * np.array(shape)[:, None]
    found = learned(reference.rows, reference.columns)
    if found.mean() > MAX_LEARNED + 2 * learned(*anywhere).mean():
        raise InputError(
            f"{found.sum()} of its {len(found)} points are among the labels that are learned from, "
            "so it cannot check the map. Draw a new sample for that"
        )


def without_learned(
    read: ClassReader, tiles: Sequence[Tile], learned: IsLearned, notes: Notes
) -> tuple[ClassReader, list[Tile]]:
    """A test area's labels, less those at places that are learned from."""

    def fresh(tile: Tile) -> NDArray[np.uint8]:
        classes = read(tile)
        rows, columns = np.nonzero(classes != UNLABELLED)
        seen = learned(rows + tile.top + 0.5, columns + tile.left + 0.5)
        classes[rows[seen], columns[seen]] = UNLABELLED
        return classes

    def count(tile: Tile) -> list[np.intp]:
        return [np.count_nonzero(own(tile) != UNLABELLED) for own in (read, fresh)]

    given, left = np.sum(map_jobs(count, tiles), 0)
    if not left:
        raise InputError("all of it is learned from too; a test needs labels of another area")
    if left < given:
        notes.add(
            f"{given - left:,} of {given:,} test pixels are learned from too, and are not scored.",
            f"{given:,} 个检验像元中有 {given - left:,} 个同时用于训练，未计入精度。",
        )
    return fresh, list(tiles)
