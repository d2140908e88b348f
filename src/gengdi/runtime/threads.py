"""How many threads a run may use. Every library that has a pool of its own is told from here."""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from typing import Any

from gengdi.core.errors import InputError

MAX_THREADS = 1024

_limit: int | None = None
_own = threading.local()


def count() -> int:
    """One inside a job, as the jobs fill the threads already."""
    from dask.system import CPU_COUNT

    return 1 if is_job() else _limit or CPU_COUNT


def is_job() -> bool:
    return getattr(_own, "is_job", False)


def become_job() -> None:
    _own.is_job = True


@contextmanager
def limited(threads: int | None) -> Iterator[None]:
    global _limit
    if threads is not None and not 1 <= threads <= MAX_THREADS:
        raise InputError(f"threads: must be between 1 and {MAX_THREADS}, and is {threads}")
    before, _limit = _limit, threads or _limit
    try:
        with one_blas_thread():
            yield
    finally:
        _limit = before


@lru_cache(1)
def _pools(modules: int) -> Any:
    """The search takes a while, and finds more only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def one_blas_thread() -> AbstractContextManager[Any]:
    """On several, sums are taken in another order, and results would differ."""
    return _pools(len(sys.modules)).limit(limits=1)
