"""Choosing and naming an image's bands, and matching them to those of a trained model."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gengdi.core import InputError, Message, listing
from gengdi.crops.imagery.channels import Channels
from gengdi.geo.io.scenes.band_names import (
    DEFAULT_NAMES,
    are_generic,
    band_key,
    band_number,
    natural_key,
)
from gengdi.geo.io.scenes.bands import Band, in_several_files


def _positions(wanted: Sequence[str], available: Sequence[str]) -> list[int] | None:
    """Each wanted name's position. A repeated one, as in a stack of dates, goes in order."""
    if not (wanted and all(wanted)) or any(available.count(n) != wanted.count(n) for n in wanted):
        return None
    places = {name: [i for i, other in enumerate(available) if other == name] for name in wanted}
    return [places[name].pop(0) for name in wanted]


def _renamed(bands: Sequence[Band], names: Sequence[str]) -> list[Band]:
    return [replace(band, name=name) for band, name in zip(bands, names, strict=True)]


def _is_other_colour(band: Band, name: str) -> bool:
    """Sentinel-2's narrow B8A may stand for the near infrared."""
    known = (band.label if band.label in DEFAULT_NAMES else band.common_name).removesuffix("08")
    return name in DEFAULT_NAMES and known not in ("", name)


def _contradict(bands: Sequence[Band], names: Sequence[str]) -> bool:
    labels, keys = [band_key(band.label) for band in bands], list(map(band_key, names))
    moved = [label for label, key in zip(labels, keys, strict=True) if label != key]
    if any(map(_is_other_colour, bands, names)):
        return True
    if set(moved) & set(keys) and (are_generic(labels) or not are_generic(keys)):
        return True
    # Sensors number their bands from blue to infrared. Numbers from 1 may be an RGB picture's.
    numbers = {name: band_number(band.label) for band, name in zip(bands, names, strict=True)}
    rising = [numbers[name] for name in DEFAULT_NAMES if numbers.get(name)]
    return rising != sorted(rising, key=natural_key) and "b1" not in rising


def _described(bands: Sequence[Band]) -> Message:
    return listing([band.label or band.image.name for band in bands], 30)


def _in_order(bands: Sequence[Band], names: Sequence[str]) -> list[Band]:
    lists = {"bands": _described(bands), "names": listing(names)}
    if len(names) != len(bands):
        key = "crops.imagery.band_count"
        known = {name for band in bands for name in (band.label, band.common_name)}
        unknown = listing(name for name in names if band_key(name) not in known)
        if in_several_files(bands):
            key = "crops.imagery.unknown_bands" if unknown else "crops.imagery.band_file_count"
        counts = {"count": len(bands), "expected": len(names)}
        raise InputError(key, **counts, **lists, unknown=unknown)
    if _contradict(bands, names):
        raise InputError("crops.imagery.other_bands", **lists)
    return _renamed(bands, names)


def _picked(bands: Sequence[Band], names: Sequence[str]) -> list[Band] | None:
    """Picks bands from several files by number or common name. nir2 is a second date's nir."""

    def called(name: str) -> list[Band]:
        return [band for band in bands if band_key(name) in (band.label, band.common_name)]

    picked, dates = [], set()
    for name in names:
        later = None if called(name) else re.fullmatch(r"(.+?)_?(\d)", name)
        versions, date = (called(later[1]), int(later[2])) if later else (called(name), 1)
        if not 0 < date <= len(versions):
            return None
        dates.add((date, len(versions)))
        # A number gives way to the common name, from which the indices follow.
        band = versions[date - 1]
        picked.append(band if band_number(name) and not later else replace(band, name=name))
    uses_every_date = max(date for date, _ in dates) == max(count for _, count in dates)
    return picked if uses_every_date and len({band.name for band in picked}) == len(names) else None


def name_bands(bands: Sequence[Band], stated: Sequence[str] | None) -> list[Band]:
    """The bands to use, under the stated names, which may not contradict those in the files."""
    several = in_several_files(bands)
    if stated and several and (picked := _picked(bands, stated)):
        return picked
    defaults = [band for band in bands if band.is_default] or bands
    if stated:
        return _in_order(defaults if len(defaults) == len(stated) else bands, stated)
    bands = defaults
    if "" in (names := Counter(band.name for band in bands)) or max(names.values()) > 1:
        key = "crops.imagery.name_band_files" if several else "crops.imagery.name_bands"
        raise InputError(key, count=len(bands), bands=_described(bands))
    return list(bands)


def _training_labels(channels: Channels) -> list[str]:
    return channels.labels if any(channels.labels) else channels.bands


def _by_name(bands: Sequence[Band], channels: Channels) -> list[Band] | None:
    """Matches by the model's band names, or else by the labels in the training image's file."""
    labels, trained_on = [band.label for band in bands], _training_labels(channels)
    keys = list(map(band_key, channels.bands))
    attempts = [
        (keys, [band_key(band.name) for band in bands]),
        (keys, [band.label if band.label in keys else band.common_name for band in bands]),
    ]
    if len(labels) == len(trained_on):
        attempts.append((trained_on, labels))
    if len(labels) == len(trained_on) or not (are_generic(labels) or are_generic(trained_on)):
        attempts.append((list(map(band_number, trained_on)), list(map(band_number, labels))))
    for wanted, available in attempts:
        if positions := _positions(wanted, available):
            chosen = [bands[position] for position in positions]
            if not any(map(_is_other_colour, chosen, channels.bands)):
                return _renamed(chosen, channels.bands)
    return None


def match_bands(
    bands: Sequence[Band], stated: Sequence[str] | None, channels: Channels
) -> list[Band]:
    """The model's bands, in its order. Bands without a meaningful name keep their order."""
    bands, names = name_bands(bands, stated) if stated else bands, listing(channels.bands)
    counted = are_generic([band.name for band in bands]) and are_generic(channels.bands)
    if (stated or not counted) and (matches := _by_name(bands, channels)):
        return matches
    if stated:
        keys = [band_key(band.name) for band in bands]
        missing = listing(name for name in channels.bands if band_key(name) not in keys)
        raise InputError("crops.imagery.lacks_bands", missing=missing, names=names)
    ordered = _in_order(bands, channels.bands)
    labels = [band_key(band.label) for band in bands]
    trained_on = list(map(band_key, _training_labels(channels)))
    moved = [label for label, other in zip(labels, trained_on, strict=True) if label != other]
    is_generic = are_generic(labels) or are_generic(trained_on)
    if set(filter(None, moved)) & set(trained_on) and not is_generic:
        lists = {"bands": listing(labels), "training": listing(trained_on)}
        raise InputError("crops.imagery.ambiguous_bands", names=names, **lists)
    return ordered
