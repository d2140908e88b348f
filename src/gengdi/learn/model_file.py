"""A trained model on disk: NumPy arrays and a JSON description in one .npz, with no pickle."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.errors import InputError

FORMAT_VERSION = 1
DESCRIPTION = "description"

Arrays = dict[str, NDArray[Any]]


def save_model(path: Path, step: str, description: Mapping[str, Any], arrays: Arrays) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, "step": step, **description})
    with path.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays, **{DESCRIPTION: np.array(text)})


def load_model(path: Path, step: str) -> tuple[dict[str, Any], Arrays]:
    if not path.is_file():
        raise InputError(f"no such file: {path}")
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as file:
            arrays = dict(file)
        description = json.loads(str(arrays.pop(DESCRIPTION)))
        version, own = description["format_version"], description["step"]
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError("is no model that gengdi saved, or is damaged") from None
    if version > FORMAT_VERSION:
        raise InputError(f"was saved by a newer gengdi (format {version}); upgrade to use it")
    if own != step:
        raise InputError(f"is a model of {own}, not of {step}")
    return description, arrays
