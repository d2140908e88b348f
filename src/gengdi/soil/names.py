"""What a soil property is called: in the name of its folder, and in titles."""

import re
import unicodedata

from gengdi.core.text import fold, is_reserved_name, without_unit
from gengdi.soil.maps.grades import unit_in
from gengdi.soil.settings import Depth, depth_label

MAX_FOLDER_NAME = 40


def folder_names(targets: list[str]) -> list[str]:
    """A valid Windows folder name for each target, without its unit if it is still unique."""
    bare, names = [without_unit(target) for target in targets], list[str]()
    for target, name in zip(targets, bare, strict=True):
        text = " ".join(unicodedata.normalize("NFKC", target).split())
        text = text[: len(name)] if bare.count(name) == 1 else text
        text = re.sub(r"[^\w-]+", "_", text)[:MAX_FOLDER_NAME].strip("_") or "target"
        while is_reserved_name(text) or fold(text) in map(fold, names):
            text += f"_{len(names) + 1}"
        names.append(text)
    return names


def title_of(target: str, layer: Depth | None) -> str:
    return f"{target} ({depth_label(layer)})" if layer else target


def unit_suffix_of(target: str, unit: str | None) -> str:
    return "" if unit_in(target) == unit else f" ({unit})"
