"""The checkpoints of long trainings, and the cache of results for the next run."""

import hashlib
import pickle
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.core.version import code_hash
from gengdi.runtime.cache import ResultCache
from gengdi.runtime.disk import move


def checkpoint_name(step: str, settings: object, arrays: Iterable[NDArray[Any]]) -> str:
    """A hash of all that a training depends on, so that changed inputs start afresh."""
    digest = hashlib.sha256(repr((code_hash(), settings)).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return f"{step}-{digest.hexdigest()[:20]}.pt"


@dataclass(frozen=True)
class Checkpoints:
    """They are stored in a folder that only gengdi uses. Without one, nothing is saved."""

    folder: Path | None = None
    cache: ResultCache = field(default_factory=ResultCache)

    def load(self, name: str) -> dict[str, Any] | None:
        import torch

        if self.folder:
            with suppress(OSError, RuntimeError, EOFError, pickle.UnpicklingError):
                return torch.load(self.folder / name, map_location="cpu", weights_only=True)
        return None

    def save(self, name: str, state: dict[str, Any]) -> None:
        import torch

        if self.folder:
            self.folder.mkdir(parents=True, exist_ok=True)
            with (draft := self.folder / "draft").open("wb") as file:
                torch.save(state, file)
            move(draft, self.folder / name)

    def clear(self) -> None:
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)
