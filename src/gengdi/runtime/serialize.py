"""A function with all that it refers to, as files that a cluster's workers map into memory."""

import hashlib
import io
import mmap
import pickle
import sys
import threading
import uuid
import weakref
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from gengdi.core.errors import InputError
from gengdi.core.version import program
from gengdi.runtime import threads
from gengdi.runtime.scratch import ScratchRaster

ALIGNMENT = 64

_loading = threading.Lock()


class SerializedFunction(NamedTuple):
    """Small enough to go with every task."""

    python: str
    program: str
    path: str
    code: bytes
    """A hash of the pickle, which a worker checks before it runs what the folder holds."""

    def __call__(self, job: Any) -> Any:
        threads.become_job()
        with _loading:
            work = _unpacked(self)
            threads.one_blas_thread()
        return work(job)


def _python() -> str:
    """Functions are shipped as bytecode, which changes with each minor version."""
    return "{}.{}".format(*sys.version_info)


def _by_name(module: str, name: str) -> Any:
    return getattr(import_module(module), name)


def _hash(data: Any) -> bytes:
    return hashlib.sha256(data).digest()


class Serializer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._copies: weakref.WeakKeyDictionary[ScratchRaster, Path] = weakref.WeakKeyDictionary()

    def _new_path(self) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        return self._folder / uuid.uuid4().hex

    def _reduced(self, value: Any) -> Any:
        if isinstance(value, ScratchRaster):
            if value not in self._copies:
                value.copy_to(path := self._new_path())
                self._copies[value] = path
            return ScratchRaster, (value.shape, value.dtype, str(self._copies[value]))
        if type(value).__name__ == "CPUDispatcher":  # or each worker would compile it anew
            return _by_name, (value.py_func.__module__, value.py_func.__name__)
        return None

    def ship(self, work: Callable[[Any], Any]) -> SerializedFunction:
        reduced, data, path = self._reduced, io.BytesIO(), self._new_path()
        spans: list[tuple[int, int]] = []

        class Pickler(cloudpickle.Pickler):
            def reducer_override(self, value: Any) -> Any:
                return reduced(value) or super().reducer_override(value)

        with path.open("wb") as file:

            def write(buffer: pickle.PickleBuffer) -> None:
                start = file.seek(-(-file.tell() // ALIGNMENT) * ALIGNMENT)
                spans.append((start, start + file.write(buffer.raw())))

            Pickler(data, 5, buffer_callback=write).dump(work)
            file.write(b"\0")  # an empty file cannot be mapped
        path.with_suffix(".work").write_bytes(code := pickle.dumps((data.getvalue(), spans)))
        return SerializedFunction(_python(), program(), str(path), _hash(code))


@lru_cache(2)
def _unpacked(shipment: SerializedFunction) -> Callable[[Any], Any]:
    """Once per worker, however many tasks it gets."""
    if shipment.python != _python():
        raise InputError(
            f"a worker runs Python {_python()}, and this machine {shipment.python}. "
            "Install the same version on all"
        )
    if shipment.program != program():
        raise InputError("a worker has another version of gengdi or of its libraries")
    path = Path(shipment.path)
    try:
        code = path.with_suffix(".work").read_bytes()
    except OSError:
        code = b""
    if _hash(code) != shipment.code:
        raise InputError(f"a worker does not see {path.parent}; all must share it, by that path")
    data, spans = pickle.loads(code)
    with path.open("rb") as file:
        memory = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    return pickle.loads(data, buffers=[memory[start:end] for start, end in spans])
