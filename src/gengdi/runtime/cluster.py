"""A Dask cluster that shares a folder with this machine."""

import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from gengdi.core.errors import InputError, about

PATIENCE_S = 20

_current: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)


class Cluster:
    def __init__(self, client: Any, folder: Path) -> None:
        from gengdi.runtime.serialize import Serializer

        self._client, self._shipper = client, Serializer(folder)

    @property
    def threads(self) -> int:
        return max(sum(self._client.nthreads().values()), 1)

    def check_workers(self) -> None:
        """Raises if any worker could not run what is shipped to it."""
        shipment = self._shipper.ship(bool)
        trials = [
            self._client.submit(
                _run, shipment, 0, pure=False, workers=[worker], allow_other_workers=True
            )
            for worker in self._client.nthreads()
        ]
        for trial in trials:
            trial.result()

    @contextmanager
    def running(self, work: Callable[[Any], Any]) -> Iterator[Callable[[Any], Future[Any]]]:
        """Yields a function that starts `work` on one job."""
        from distributed import KilledWorker

        shipment, executor = self._shipper.ship(work), self._client.get_executor(pure=False)
        try:
            yield lambda job: executor.submit(_run, shipment, job)
        except KilledWorker:
            raise OSError("a task killed several workers in turn; they may lack memory") from None
        finally:
            executor.shutdown(wait=False)
            with suppress(OSError):  # Windows keeps a file that a worker has mapped
                Path(shipment.path).unlink()


def _run(shipment: Callable[[Any], Any], job: Any) -> Any:
    return shipment(job)


def current() -> Cluster | None:
    return _current.get()


@contextmanager
def connected(address: str | None, folder: Path) -> Iterator[None]:
    """Inside, work that can be spread goes to the cluster. `folder` is gengdi's own."""
    if address is None:
        yield
        return
    from distributed import Client

    try:
        client = Client(address, timeout=PATIENCE_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"scheduler {address}: cannot be reached ({error})") from None
    shutil.rmtree(folder, ignore_errors=True)
    token = _current.set(cluster := Cluster(client, folder))
    try:
        with about(f"scheduler {address}"):
            try:
                client.wait_for_workers(1, timeout=PATIENCE_S)
            except TimeoutError:
                raise InputError("has no worker") from None
            cluster.check_workers()
        yield
    finally:
        _current.reset(token)
        client.close()
        shutil.rmtree(folder, ignore_errors=True)
