"""A Dask cluster that shares a folder with this machine."""

import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any

from gengdi.core import InputError, Message, about

TIMEOUT_S = 20

_current: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)


class Cluster:
    def __init__(self, client: Any, folder: Path) -> None:
        from gengdi.runtime.serialize import Serializer

        self._client, self._serializer = client, Serializer(folder)

    @property
    def threads(self) -> int:
        return max(sum(self._client.nthreads().values()), 1)

    def check_workers(self) -> None:
        """Raises if any worker could not run the functions that are sent to it."""
        client, function = self._client, self._serializer.serialize(bool)
        probe = partial(client.submit, _run, function, 0, pure=False, allow_other_workers=True)
        client.gather([probe(workers=[worker]) for worker in client.nthreads()])

    @contextmanager
    def running(self, work: Callable[[Any], Any]) -> Iterator[Callable[[Any], Future[Any]]]:
        """Yields a function that starts `work` on one job."""
        from distributed import KilledWorker

        function, executor = self._serializer.serialize(work), self._client.get_executor(pure=False)
        try:
            yield lambda job: executor.submit(_run, function, job)
        except KilledWorker:
            raise OSError(Message("runtime.workers_killed")) from None
        finally:
            executor.shutdown(wait=False)
            with suppress(OSError):  # Windows cannot delete a file that a worker has mapped.
                Path(function.path).unlink()


def _run(function: Callable[[Any], Any], job: Any) -> Any:
    return function(job)


def current() -> Cluster | None:
    return _current.get()


@contextmanager
def connected(address: str | None, folder: Path) -> Iterator[None]:
    """Inside, distributable jobs go to the cluster. `folder` holds their files, and is emptied."""
    if address is None:
        yield
        return
    from distributed import Client

    try:
        client = Client(address, timeout=TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError("runtime.unreachable", address=address, error=error) from None
    shutil.rmtree(folder, ignore_errors=True)
    token = _current.set(cluster := Cluster(client, folder))
    try:
        with about(Message("runtime.scheduler", address=address)):
            try:
                client.wait_for_workers(1, timeout=TIMEOUT_S)
            except TimeoutError:
                raise InputError("runtime.no_worker") from None
            cluster.check_workers()
        yield
    finally:
        _current.reset(token)
        client.close()
        shutil.rmtree(folder, ignore_errors=True)
