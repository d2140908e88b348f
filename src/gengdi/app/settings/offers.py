"""The names that a setting may take: classes, zones, and the layers and columns of its file."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from nicegui import run

from gengdi.app.settings.boxes import Control, Offers
from gengdi.app.workbench import Workbench
from gengdi.core.settings import lower_case
from gengdi.core.validation import validate
from gengdi.geo.settings import Layer


def _classes(bench: Workbench) -> dict[str, str]:
    declared = bench.file.get(("land", "classes"))
    names = bench.names.get("class", {}) | (declared if isinstance(declared, dict) else {})
    return {code: code if name == code else f"{name} ({code})" for code, name in names.items()}


def known_names(bench: Workbench, kind: str | None) -> dict[str, str]:
    """The names that are known without reading a file, each with its label."""
    return _classes(bench) if kind == "class" else dict(bench.names.get(kind or "", {}))


def _legend_classes(legend: str, language: str) -> dict[str, str]:
    from gengdi.land.legends.products import ready_legends

    classes = ready_legends().get(legend, {})
    return {code: f"{getattr(kind, language)} ({code})" for code, kind in classes.items()}


def _read(kind: str, layers: list[dict[str, Any]], project: Path) -> dict[str, str]:
    from gengdi.geo.io.contents import column_names, layer_names

    for given in layers:
        # Whatever is wrong with a file, it is for the check to say.
        with suppress(Exception):
            keys: dict[str, Any] = {
                key: given[key] for key in ("path", "layer", "encoding") if key in given
            }
            layer = validate(Layer, keys, project)
            if names := layer_names(layer) if kind == "layer" else column_names(layer):
                return {name: name for name in names}
    return {}


async def _offered(
    bench: Workbench, kind: str, layers: Iterable[Callable[[], Any]]
) -> dict[str, str]:
    if kind in ("layer", "column"):
        given = [layer() for layer in layers][: 1 if kind == "layer" else None]
        return await run.io_bound(_read, kind, given, bench.file.path) or {}
    legend = lower_case(bench.file.get(("land", "legend")))
    if kind == "class" and isinstance(legend, str) and "class" not in bench.names:
        return (await run.io_bound(_legend_classes, legend, bench.language) or {}) | _classes(bench)
    return known_names(bench, kind)


def offers_of(control: Control, kind: str | None) -> Offers | None:
    """A file is opened only when the user asks for its names."""
    return partial(_offered, control.bench, kind, control.layers) if kind else None
