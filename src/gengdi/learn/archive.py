"""gengdi's own objects as JSON and arrays. Reading them back imports no foreign code."""

import hashlib
import json
import weakref
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.geo.scratch import ScratchRaster
from gengdi.settings import Settings

TREE = "tree.json"
STRIP_CELLS = 2**22
Cells = NDArray[Any] | ScratchRaster

_digests: weakref.WeakKeyDictionary[ScratchRaster, str] = weakref.WeakKeyDictionary()


class ForeignError(TypeError):
    """An object that is not gengdi's, such as a user's estimator."""


def _state(value: Any) -> Mapping[str, Any]:
    if hasattr(value, "__setstate__") and not isinstance(value, Settings):
        return value.__getstate__()
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    if is_dataclass(value):  # without its cached properties
        return {own.name: getattr(value, own.name) for own in fields(value)}
    return vars(value)


def _encode(value: Any, name_of: Callable[[Cells], str]) -> Any:
    def each(values: Any) -> list[Any]:
        return [_encode(own, name_of) for own in values]

    if isinstance(value, np.generic):
        return ["scalar", value.dtype.str, value.item()]
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, np.ndarray):
        return ["array", name_of(value)]
    if isinstance(value, ScratchRaster):
        return ["scratch", name_of(value), value.shape, value.dtype.str]
    if type(value) in (list, tuple):
        return [type(value).__name__, *each(value)]
    if isinstance(value, dict):
        return ["dict", *map(each, value.items())]
    if isinstance(value, pd.DataFrame):
        return ["table", *(each([name, own.tolist()]) for name, own in value.items())]
    if isinstance(value, Path):
        with value.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    kind = type(value)
    if not kind.__module__.startswith("gengdi."):
        raise ForeignError(kind)
    return ["object", kind.__module__, kind.__name__, _encode(dict(_state(value)), name_of)]


def _decode(tree: Any, archive: zipfile.ZipFile) -> Any:
    def each(trees: Any) -> list[Any]:
        return [_decode(own, archive) for own in trees]

    def array(name: str) -> NDArray[Any]:
        with archive.open(name) as member:
            return np.lib.format.read_array(member, allow_pickle=False)

    match tree:
        case ["scalar", dtype, value]:
            return np.dtype(dtype).type(value)
        case ["array", name]:
            return array(name)
        case ["scratch", name, shape, dtype]:
            raster = ScratchRaster(tuple(shape), dtype)
            for rows in _strips(raster):
                raster[rows, :] = array(f"{name}-{rows.start}")
            return raster
        case ["list", *items]:
            return each(items)
        case ["tuple", *items]:
            return tuple(each(items))
        case ["dict", *pairs]:
            return dict(map(each, pairs))
        case ["table", *columns]:
            return pd.DataFrame(dict(map(each, columns)))
        case ["object", module, name, state]:
            return _rebuilt(module, name, _decode(state, archive))
    return tree


def _rebuilt(module: str, name: str, state: dict[str, Any]) -> Any:
    kind = getattr(import_module(module), name) if module.startswith("gengdi.") else None
    if not isinstance(kind, type) or kind.__module__ != module:
        raise ForeignError(name)
    if issubclass(kind, tuple):
        return kind(**state)
    if issubclass(kind, Settings):
        return kind.model_construct(**state)
    value: Any = object.__new__(kind)
    getattr(value, "__setstate__", vars(value).update)(state)
    return value


def _strips(raster: ScratchRaster) -> Iterator[slice]:
    step = max(STRIP_CELLS // raster.shape[1], 1)
    return (slice(top, top + step) for top in range(0, raster.shape[0], step))


def _digest(cells: Cells) -> str:
    if isinstance(cells, np.ndarray):
        own = hashlib.sha256(repr((cells.dtype.str, cells.shape)).encode())
        own.update(np.ascontiguousarray(cells).data)
        return own.hexdigest()
    if cells not in _digests:
        _digests[cells] = fingerprint([_digest(cells[rows, :]) for rows in _strips(cells)])
    return _digests[cells]


def fingerprint(value: Any) -> str:
    """A hash of a value's contents. A path stands for its file's bytes."""
    return hashlib.sha256(json.dumps(_encode(value, _digest)).encode()).hexdigest()


def write_archive(path: Path, value: Any) -> None:
    with zipfile.ZipFile(path, "w", compresslevel=1) as archive:

        def write(name: str, values: NDArray[Any]) -> None:
            # Class maps shrink tenfold; other arrays would only cost time.
            archive.compression = zipfile.ZIP_DEFLATED * (values.itemsize == 1)
            with archive.open(name, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, values, allow_pickle=False)

        def store(cells: Cells) -> str:
            name = str(len(archive.filelist))
            if isinstance(cells, np.ndarray):
                write(name, cells)
            else:
                for rows in _strips(cells):
                    write(f"{name}-{rows.start}", cells[rows, :])
            return name

        archive.writestr(TREE, json.dumps(_encode(value, store)))


def read_archive(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        return _decode(json.loads(archive.read(TREE)), archive)
