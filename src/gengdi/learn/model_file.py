"""A trained model on disk: NumPy arrays and a JSON description in one .npz, with no pickle."""

import json
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.core import InputError
from gengdi.learn.migration import from_format_1
from gengdi.runtime.codec import UnstorableError, decode, encode
from gengdi.runtime.state import KINDS, State, kind_of

FORMAT_VERSION = 2
DESCRIPTION = "description"

Arrays = dict[str, NDArray[Any]]


def save_model(path: Path, step: str, description: Mapping[str, Any], arrays: Arrays) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, "step": step, **description})
    # `np.savez` is not used, because before NumPy 2.2 it always allows pickle.
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, values in (arrays | {DESCRIPTION: np.array(text)}).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asanyarray(values), allow_pickle=False)


@contextmanager
def open_model(path: Path, step: str) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Yields the description and the arrays. An error in the block is reported as damage."""
    if not path.is_file():
        raise InputError("learn.no_model_file", path=path)
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as file:
            # A model that was saved under NumPy 2.1 or older may hold this keyword as an array.
            arrays = {name: file[name] for name in file if name != "allow_pickle"}
        description = json.loads(str(arrays.pop(DESCRIPTION)))
        if (version := description["format_version"]) > FORMAT_VERSION:
            raise InputError("learn.newer_model", version=version)
        if description["step"] != step:
            raise InputError("learn.other_step", saved=description["step"], step=step)
        if version == 1:
            description["parameters"] = from_format_1(description["parameters"], step)
        yield description, arrays
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError("learn.damaged_model") from error


def _describe(value: Any) -> tuple[str, State]:
    if not (kind := kind_of(value)):
        raise UnstorableError(f"{type(value).__name__} cannot be saved; mark it with @stateful")
    return kind, value.to_state()


def to_parameters(model: Any) -> tuple[Any, Arrays]:
    arrays: Arrays = {}

    def leaf(value: Any) -> list[Any] | None:
        if not isinstance(value, np.ndarray):
            return None
        arrays[name := str(len(arrays))] = value
        return ["array", name]

    return encode(model, leaf, _describe), arrays


def from_parameters(parameters: Any, arrays: Arrays, modules: Iterable[str]) -> Any:
    """`modules` define the step's models. They are imported in turn, until each kind is known."""
    remaining = iter(modules)

    def build(kind: str, state: State) -> Any:
        while kind not in KINDS:
            import_module(next(remaining))
        return KINDS[kind].from_state(state)

    return decode(parameters, lambda _, name: arrays[name], build)
