"""Which of an image's bands are used, under which names, and which is which of a model's."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gengdi.core.errors import InputError
from gengdi.core.messages import Message, listing
from gengdi.crops.imagery.channels import Channels
from gengdi.geo.io.scenes.band_names import (
    DEFAULT_NAMES,
    band_key,
    band_number,
    natural_key,
    only_count,
)
from gengdi.geo.io.scenes.bands import Band, in_several_files


def _positions(wanted: Sequence[str], found: Sequence[str]) -> list[int] | None:
    """Of each wanted name. One that repeats, as in a stack of dates, is matched in its order."""
    if not (wanted and all(wanted)) or any(found.count(n) != wanted.count(n) for n in wanted):
        return None
    places = {name: [at for at, other in enumerate(found) if other == name] for name in wanted}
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
    if set(moved) & set(keys) and (only_count(labels) or not only_count(keys)):
        return True
    # Sensors number their bands from blue to infrared. Numbers from 1 may be an RGB picture's.
    numbers = {name: band_number(band.label) for band, name in zip(bands, names, strict=True)}
    rising = [numbers[name] for name in DEFAULT_NAMES if numbers.get(name)]
    return rising != sorted(rising, key=natural_key) and "b1" not in rising


def _described(bands: Sequence[Band]) -> Message:
    return listing([band.label or band.image.name for band in bands], 30)


def _in_order(bands: Sequence[Band], names: Sequence[str]) -> list[Band]:
    if len(names) != len(bands):
        fault = f"has {len(bands)} bands, and {len(names)} are expected: {listing(names)}"
        known = {key for band in bands for key in (band.label, band.common_name)}
        if in_several_files(bands):
            fault += f". Its bands are {_described(bands)}"
            if unknown := listing(name for name in names if band_key(name) not in known):
                fault += f", and none is {unknown}"
        raise InputError(fault)
    if _contradict(bands, names):
        raise InputError(
            f"calls its bands {_described(bands)}, and {listing(names)} are expected. Give their "
            "order in the file as { path = …, bands = […] }"
        )
    return _renamed(bands, names)


def _picked(bands: Sequence[Band], names: Sequence[str]) -> list[Band] | None:
    """From several files, by number or common name. In a stack, nir2 is the second date's."""

    def called(name: str) -> list[Band]:
        return [band for band in bands if band_key(name) in (band.label, band.common_name)]

    picked, dates = [], set()
    for name in names:
        later = None if called(name) else re.fullmatch(r"(.+?)_?(\d)", name)
        found, date = (called(later[1]), int(later[2])) if later else (called(name), 1)
        if not 0 < date <= len(found):
            return None
        dates.add((date, len(found)))
        # A number gives way to the common name, from which the indices follow.
        band = found[date - 1]
        picked.append(band if band_number(name) and not later else replace(band, name=name))
    uses_every_date = max(date for date, _ in dates) == max(count for _, count in dates)
    return picked if uses_every_date and len({band.name for band in picked}) == len(names) else None


def named(bands: Sequence[Band], stated: Sequence[str] | None) -> list[Band]:
    """Under the stated names, which may not contradict the files' own."""
    several = in_several_files(bands)
    if stated and several and (picked := _picked(bands, stated)):
        return picked
    usual = [band for band in bands if band.by_default] or bands
    if stated:
        return _in_order(usual if len(usual) == len(stated) else bands, stated)
    bands = usual
    if "" in (names := Counter(band.name for band in bands)) or max(names.values()) > 1:
        order = f"this order: {_described(bands)}. Name a second date like nir2"
        raise InputError(
            f"needs `bands`: the names of its {len(bands)} bands in "
            + (order if several else "file order, such as blue, green, red, nir")
        )
    return list(bands)


def _learned_labels(channels: Channels) -> list[str]:
    return channels.labels if any(channels.labels) else channels.bands


def _by_name(bands: Sequence[Band], channels: Channels) -> list[Band] | None:
    """By the model's own names, else by what the training image's file called the bands."""
    labels, learned = [band.label for band in bands], _learned_labels(channels)
    keys = list(map(band_key, channels.bands))
    tries = [
        (keys, [band_key(band.name) for band in bands]),
        (keys, [band.label if band.label in keys else band.common_name for band in bands]),
    ]
    if len(labels) == len(learned):
        tries.append((learned, labels))
    if len(labels) == len(learned) or not (only_count(labels) or only_count(learned)):
        tries.append((list(map(band_number, learned)), list(map(band_number, labels))))
    for wanted, found in tries:
        if positions := _positions(wanted, found):
            chosen = [bands[position] for position in positions]
            if not any(map(_is_other_colour, chosen, channels.bands)):
                return _renamed(chosen, channels.bands)
    return None


def matched(bands: Sequence[Band], stated: Sequence[str] | None, channels: Channels) -> list[Band]:
    """The model's bands, in its order. Bands that have no telling names are taken as they come."""
    bands = named(bands, stated) if stated else bands
    counted = only_count([band.name for band in bands]) and only_count(channels.bands)
    if (stated or not counted) and (found := _by_name(bands, channels)):
        return found
    if stated:
        keys = [band_key(band.name) for band in bands]
        missing = listing(name for name in channels.bands if band_key(name) not in keys)
        raise InputError(f"lacks {missing}; the model learned from {listing(channels.bands)}")
    ordered = _in_order(bands, channels.bands)
    here = [band_key(band.label) for band in bands]
    there = list(map(band_key, _learned_labels(channels)))
    moved = [label for label, other in zip(here, there, strict=True) if label != other]
    if set(filter(None, moved)) & set(there) and not (only_count(here) or only_count(there)):
        raise InputError(
            f"calls its bands {listing(here)}, and the training image {listing(there)}. Say which "
            f"is which of {listing(channels.bands)} as {{ path = …, bands = […] }}"
        )
    return ordered
