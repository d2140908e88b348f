"""A raster kept on disk, so that memory does not grow with the number of drivers."""

import shutil
import tempfile
import threading
import weakref
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gengdi.runtime.disk import writing_temporary


def _temporary_file() -> IO[bytes]:
    with writing_temporary():
        return tempfile.TemporaryFile(prefix="gengdi-")


def _close(file: IO[bytes]) -> None:
    with suppress(OSError):  # On a full disk, closing repeats the write that failed.
        file.close()


class ScratchRaster:
    """Read and written by windows. The system removes its file, even if the process is killed."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike, copy: str | None = None) -> None:
        """`copy` is a file of `copy_to`, which is then only read."""
        self.shape = shape
        self.dtype = np.dtype(dtype)
        self._file = Path(copy).open("rb") if copy else _temporary_file()  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, _close, self._file)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds its cells as an array, since the file ends with this process."""
        return np.asarray, (self[:, :],)

    def copy_to(self, path: Path) -> None:
        with self._lock, path.open("wb") as file:
            self._file.seek(0)
            shutil.copyfileobj(self._file, file)

    def __getitem__(self, window: tuple[slice, slice]) -> NDArray[Any]:
        # A mapping that is dropped at once keeps the file's pages out of this process's memory.
        with self._lock:
            mapped = np.memmap(self._file, self.dtype, "r", shape=self.shape)
        return np.array(mapped[window])

    def __setitem__(self, window: tuple[slice, slice], values: NDArray[Any]) -> None:
        # Plain writes: a full disk then raises an error, where a mapping would crash.
        top, left = (part.start or 0 for part in window)
        with self._lock, writing_temporary():
            for row, line in enumerate(np.ascontiguousarray(values, self.dtype), top):
                self._file.seek((row * self.shape[1] + left) * self.dtype.itemsize)
                self._file.write(line.data)
            self._file.flush()
