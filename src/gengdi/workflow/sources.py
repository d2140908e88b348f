"""Which entries of a project name the same data, and what a pattern may take."""

from collections.abc import Sequence
from pathlib import Path

from gengdi.geo.layers import L, expand
from gengdi.geo.settings import Layer
from gengdi.geo.text import fold
from gengdi.workflow.folder import is_result


def identity(layer: Layer) -> tuple[object, ...]:
    source = layer.path.resolve() if isinstance(layer.path, Path) else id(layer.path)
    values = frozenset(map(fold, getattr(layer, "value", ())))
    return source, layer.band or 1, layer.layer, layer.field, values


def same_data(one: Layer, other: Layer) -> bool:
    """Whatever the field. A file's only layer need not be named."""
    layers = {fold(own.layer) for own in (one, other) if own.layer}
    return identity(one)[:2] == identity(other)[:2] and len(layers) < 2


def matches(entry: L, barred: Sequence[Layer] = ()) -> list[L] | None:
    """A pattern's files, without earlier results and the `barred`. None for a single file."""
    if (found := expand(entry))[0] is entry:
        return None
    found = [own for own in found if not is_result(own.path)]
    return [own for own in found if not any(same_data(own, other) for other in barred)]
