"""Soil samples with their target and covariates, and scenes with their labels."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import PurePosixPath

import pandas as pd
import shapely

from gengdi.core import Message, listing
from gengdi.core.text import fold, without_unit
from gengdi.geo.io.labels import DEFAULT_FIELDS
from gengdi.geo.io.scenes.band_names import NUMBER, band_number, natural_key
from gengdi.geo.io.tables.axes import axis_keys
from gengdi.soil.maps.grades import ORGANIC_MATTER
from gengdi.workflow.scan.draft import Draft
from gengdi.workflow.scan.drivers import is_categorical, is_elevation, varies
from gengdi.workflow.scan.files import Found
from gengdi.workflow.scan.roles import Place

# In order of preference.
PROPERTIES = (
    ORGANIC_MATTER.pattern + "|yjz",
    r"[st]?oc|(soil[ _]?)?organic[ _]?carbon|(土壤)?有机碳",
    r"(soil[ _]?|土壤)?ph值?|酸碱度",
    r"t[npk]|a[npk]|cec|clay|sand|silt|zinc|zn|cd|pb|cu|(全|有效|速效|碱解)[氮磷钾]|容重|[镉铅锌铜砷汞]",
)
NO_PROPERTY = r"f?id|objectid|fold|no\.?|.*[编序]号|year|年份"
MIN_SAMPLES, MAX_LABEL_CLASSES = 10, 60


def number_fields(found: Found) -> list[str]:
    """The columns that could be mapped, with the known soil properties first."""
    axes, ranks = axis_keys([None, None]), {}
    for field, cells in found.look.rows.items():
        name, numbers = without_unit(field), pd.to_numeric(cells, "coerce")
        is_other = any(name in axis for axis in axes) or re.fullmatch(NO_PROPERTY, name)
        if not is_other and numbers.count() >= MIN_SAMPLES and numbers.nunique() > 2:
            ranks[str(field)] = _rank(str(field))
    return sorted(ranks, key=lambda field: ranks[field])


def _rank(field: str) -> int:
    ranks = (
        i for i, pattern in enumerate(PROPERTIES) if re.fullmatch(pattern, without_unit(field))
    )
    return next(ranks, len(PROPERTIES))


def _add_covariates(draft: Draft, samples: Found) -> None:
    rasters = [*draft.used["elevation"], *draft.used["driver"]]
    if len(draft.maps) < 2:
        rasters += [found for found in draft.free if not found.says("labels", "cloud", "land")]
    has_elevation = False
    for found in rasters:
        if found.look.kind != "raster" or not varies(found) or (draft.maps and found.year):
            continue
        if is_elevation(found) and has_elevation:
            continue
        # A sample that lies off a covariate would be lost to the model.
        values = pd.Series(found.look.codes_under(samples.look))
        if found.sheets or values.notna().mean() >= 0.6:
            has_elevation |= is_elevation(found)
            draft.use("covariate", found, categorical=is_categorical(found) or None)


def find_samples(draft: Draft) -> None:
    fields = {found: number_fields(found) for found in draft.of_kind("points")}
    ranked = sorted(
        (f for f in fields if fields[f]), key=lambda f: (_rank(fields[f][0]), -f.look.count)
    )
    known = [found for found in ranked if _rank(fields[found][0]) < len(PROPERTIES)]
    named = [f for f in ranked if re.search("soil|土壤|土样|采样", fold(" ".join(f.names)))]
    if not (found := next(iter(known or named), None)):
        return
    if known:
        draft.use("samples", found, target=fields[found][0])
        if others := listing(
            field for field in fields[found][1:] if _rank(field) < len(PROPERTIES)
        ):
            draft.note(("soil", "target"), Message("workflow.scan.other_targets", names=others))
    else:
        answers = [draft.answer(name, "samples", found, target=name) for name in fields[found][:12]]
        draft.ask(
            "samples", Message("workflow.scan.which_target", file=found.place), [found], answers
        )
    has_depths = any(re.search("depth|top|upper|深度|层", fold(field)) for field in found.look.rows)
    if has_depths and len(set(shapely.to_wkb(found.look.shapes))) < 0.7 * len(found.look.shapes):
        draft.set(("soil", "depth"), [0, 20])
        draft.note(("soil", "depth"), Message("workflow.scan.topsoil"))
    _add_covariates(draft, found)


def label_field(found: Found) -> str | None:
    look = found.look
    fields = [f for f in look.rows if 2 <= len(look.values(f)) <= MAX_LABEL_CLASSES]
    by_name = {fold(field): field for field in fields}
    exact = (by_name[name] for name in DEFAULT_FIELDS if name in by_name)
    alike = (f for f in fields if re.search("crop|class|label|作物|类[别型]", fold(f)))
    return next(exact, None) or next(alike, None)


def _are_labels(found: Found) -> bool:
    if found.look.kind == "raster":
        return found.says("labels") and 2 <= len(found.look.codes) <= MAX_LABEL_CLASSES
    field = label_field(found)
    is_plain = found.topics <= {"test"} or bool(re.search("crop|作物", fold(field)))
    return bool(field) and (is_plain or found.says("labels"))


def join_band_files(draft: Draft) -> None:
    """Files such as B2.tif, B3.tif and B4.tif are one image."""
    scenes = defaultdict[str, list[Found]](list)
    for found in draft.of_kind("raster"):
        path = PurePosixPath(found.place.paths[0])
        if band_number(path.stem):
            scenes[f"{path.parent}/{re.sub(NUMBER, '', path.stem.lower())}"].append(found)
    for bands in (bands for bands in scenes.values() if len(bands) >= 3):
        paths = sorted((found.place.paths[0] for found in bands), key=natural_key)
        look = replace(bands[0].look, kind="image", count=len(bands), has_band_names=True)
        image = Found(Place(tuple(paths)), look, tuple(bands))
        draft.free = [*(found for found in draft.free if found not in bands), image]


def band_names(image: Found) -> list[str] | None:
    """Numbers for bands that the file does not name, as their colours cannot be told."""
    return None if image.look.has_band_names else [f"b{n + 1}" for n in range(image.look.count)]


def find_scenes(draft: Draft) -> None:
    images = [found for found in draft.of_kind("image") if not found.says("cloud", "land")]
    images.sort(key=lambda f: (f.says("test"), not f.says("image"), "ndvi" not in fold(f.names[0])))
    labels = list(filter(_are_labels, draft.of_kind("raster", "polygons", "points")))
    labels.sort(
        key=lambda found: (
            found.says("test"),
            "label" not in fold(found.names[0]),
            not found.says("labels"),
        )
    )
    pairs = [
        (a, b)
        for a in images
        for b in labels
        if a.overlap(b) > 0.3 and b.says("test") <= a.says("test")
    ]
    if pairs:
        image, known = pairs[0]
        draft.use("image", image, bands=band_names(image))
        if band_names(image):
            draft.note(("crops", "image"), Message("workflow.scan.unnamed_bands", file=image.place))
        draft.use("labels", known, field=label_field(known))
        draft.set(("crops", "model"), "boosted")
        for other, held_out in pairs:
            is_apart = other is not image and held_out.says("test") and other.says("test")
            if is_apart and other.look.count == image.look.count and not draft.used["predict"]:
                draft.use("predict", other, bands=band_names(image))
                draft.use("test_labels", held_out, field=label_field(held_out))
        rivals = [other for other, of in pairs if of is known and other in draft.free]
        if rivals:
            answers = [
                draft.answer(str(f.place), "image", f, bands=band_names(f))
                for f in (image, *rivals)
            ]
            text = Message("workflow.scan.which_image", file=image.place, count=len(answers))
            draft.ask("image", text, [image, *rivals], answers, 0)
    for found in (found for found in images if found in draft.free):
        draft.leave(found, Message("workflow.scan.image_without_labels"))
