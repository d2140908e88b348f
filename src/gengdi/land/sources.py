"""Which entries of a project name the same data, and what a pattern may take."""

from collections.abc import Sequence
from contextlib import suppress

from gengdi.core import InputError
from gengdi.core.text import fold
from gengdi.geo.io.layers import L, are_sheets, expand, files_of
from gengdi.geo.settings import Layer
from gengdi.runtime.files import is_result


def _sources(layer: Layer) -> frozenset[object]:
    with suppress(InputError):  # A pattern that matches nothing is reported when it is opened.
        if files := files_of(layer):
            return frozenset(file.resolve() for file in files)
    return frozenset(layer.paths or [id(layer.path)])


def layer_identity(layer: Layer) -> tuple[object, ...]:
    """Equal for two entries that give the same values."""
    values = frozenset(map(fold, getattr(layer, "value", ())))
    return _sources(layer), layer.band or 1, layer.layer, layer.field, values


def same_data(one: Layer, other: Layer) -> bool:
    """Whether two entries share a file, layer and band. A file's only layer need not be named."""
    layers = {fold(entry.layer) for entry in (one, other) if entry.layer}
    is_one_band = (one.band or 1) == (other.band or 1)
    return is_one_band and len(layers) < 2 and bool(_sources(one) & _sources(other))


def is_part(layer: Layer, whole: Layer) -> bool:
    """Whether a layer is that one, or some of its sheets."""
    has_same_keys = layer_identity(layer)[1:] == layer_identity(whole)[1:]
    return has_same_keys and _sources(layer) <= _sources(whole)


def expand_pattern(entry: L, excluded: Sequence[Layer] = ()) -> list[L] | None:
    """A pattern's layers, without earlier results and the `excluded`. None for a single layer."""
    if isinstance(entry.path, tuple) or (layers := expand(entry))[0] is entry:
        return None
    layers = [layer for layer in layers if not is_result(layer.path)]
    layers = [layer for layer in layers if not any(same_data(layer, other) for other in excluded)]
    if are_sheets(layers):
        return [entry.model_copy(update={"path": tuple(layer.path for layer in layers)})]
    return layers
