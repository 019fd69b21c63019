"""Where the batches run: one after another in this process, or on Dask workers."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import ModuleType
from typing import Any

lazy from dask import compute, delayed
lazy from distributed import Client, LocalCluster
lazy from rich.console import Console
lazy from rich.progress import track

from shrinkage.data.cluster import DaskSource
from shrinkage.data.rows import InTurn, Source
from shrinkage.tables.logs import quiet

CONNECT_SECONDS = 5


@dataclass(frozen=True)
class Runner:
    """Runs here. With `progress`, long work shows a bar on standard error."""

    progress: bool = False
    local = True

    def track(self, items: Sequence[Any], doing: str) -> Iterable[Any]:
        if not self.progress or len(items) < 2:
            return items
        return track(items, doing, console=Console(file=sys.stderr), transient=True)

    def each(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterable[Any]:
        return map(function, items)

    def source(self, items: Sequence[Any], doing: str) -> Source[Any]:
        return InTurn(lambda: self.track(items, doing))


class ClusterRunner(Runner):
    """Runs on the workers of the current Dask client."""

    local = False

    def each(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterable[Any]:
        return compute(*(delayed(function)(delayed(item, traverse=False)) for item in items))

    def source(self, items: Sequence[Any], doing: str) -> Source[Any]:
        return DaskSource([delayed(item, traverse=False) for item in items], self.progress)


@contextmanager
def runner_for(workers: int | None, scheduler: str | None, progress: bool) -> Iterator[Runner]:
    if not workers and not scheduler:
        yield Runner(progress)
        return
    try:
        from distributed import KilledWorker
    except ImportError:
        raise ValueError("workers= and scheduler= need Dask: install shrinkage[dask].") from None
    # Dask logs each step of a cluster's life. What goes wrong reaches the caller as an error.
    with (
        quiet("distributed", "tornado.application", "asyncio"),
        _local_client(workers) if workers else _remote_client(str(scheduler)),
    ):
        try:
            yield ClusterRunner(progress)
        except KilledWorker:
            raise ConnectionError(
                "Every worker that tried one part of the work died, perhaps for lack of memory."
            ) from None


@contextmanager
def _local_client(workers: int) -> Iterator[None]:
    # Loopback only, and no dashboard: a cluster runs whatever code it is sent.
    private = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    # A new process runs its parent's main script again, unless there seems to be none.
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        cluster = LocalCluster.__new__(LocalCluster)  # at hand to close if it fails to start
        try:
            LocalCluster.__init__(
                cluster,
                n_workers=workers,
                threads_per_worker=1,
                scheduler_kwargs=scheduler,
                **private,
            )
        except (RuntimeError, OSError) as error:
            with suppress(Exception):
                cluster.close(timeout=CONNECT_SECONDS)
            raise ConnectionError(
                f"The workers could not start ({error}). Without workers=, the fit runs here."
            ) from None
        with cluster, Client(cluster):
            yield
    finally:
        sys.modules["__main__"] = main


@contextmanager
def _remote_client(address: str) -> Iterator[None]:
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"No Dask scheduler answers at {address}: {error}.") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * CONNECT_SECONDS)
        except TimeoutError:
            raise ConnectionError(f"The Dask scheduler at {address} has no workers.") from None
        yield
