"""How many threads a run may use. Every library that has a pool of its own is told from here."""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from typing import Any

from gengdi.core import InputError

MAX_THREADS = 1024

_limit: int | None = None
_local = threading.local()


def count() -> int:
    """How many threads the caller may use: one inside a job, as jobs already run in parallel."""
    from dask.system import CPU_COUNT

    return 1 if is_job() else _limit or CPU_COUNT


def is_job() -> bool:
    return getattr(_local, "is_job", False)


def become_job() -> None:
    _local.is_job = True


@contextmanager
def limited(threads: int | None) -> Iterator[None]:
    global _limit
    if threads is not None and not 1 <= threads <= MAX_THREADS:
        raise InputError("runtime.thread_count", limit=MAX_THREADS, threads=threads)
    before, _limit = _limit, threads or _limit
    try:
        with one_blas_thread():
            yield
    finally:
        _limit = before


@lru_cache(1)
def _pools(modules: int) -> Any:
    """The BLAS libraries. The search is slow, so it is repeated only after a new import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def one_blas_thread() -> AbstractContextManager[Any]:
    """Several BLAS threads would sum in another order, and so change the results."""
    return _pools(len(sys.modules)).limit(limits=1)
