"""Where a long training keeps its state, so that it can go on after an interruption."""

import pickle
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Checkpoints:
    """A folder of gengdi's own; without one, nothing is kept.

    A name holds a hash of all that the training depends on, so changed inputs start afresh.
    """

    folder: Path | None = None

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
            draft.replace(self.folder / name)

    def clear(self) -> None:
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)
