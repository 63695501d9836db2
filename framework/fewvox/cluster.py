"""Running the pipeline's own tasks on a dask.distributed cluster."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from fewvox.errors import InputError
from fewvox.registry import FILE_MODULE_PREFIX
from fewvox.runtime import Item, Result, running

CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Cluster:
    """A connection to a scheduler."""

    client: Any

    @property
    def workers(self) -> int:
        return max(1, len(self.client.nthreads()))

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], device: str | None
    ) -> Iterator[Result]:
        """Results in order. The scheduler runs a lost worker's tasks again elsewhere."""
        import cloudpickle

        for name, module in list(sys.modules.items()):
            if name.startswith(FILE_MODULE_PREFIX):
                cloudpickle.register_pickle_by_value(module)
        # The function holds the voices: as a task of its own it is sent once and survives a worker.
        shared = self.client.submit(cloudpickle.loads, cloudpickle.dumps(function), pure=False)
        futures = [
            self.client.submit(_run, shared, cloudpickle.dumps(item), device, pure=False)
            for item in items
        ]
        futures.reverse()
        while futures:
            yield futures.pop().result()


def _run(function: Callable[[Any], Result], item: bytes, device: str | None) -> Result:
    import cloudpickle

    with running(device=device):
        return function(cloudpickle.loads(item))


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """Connects to the scheduler at `address`, such as `tcp://127.0.0.1:8786`."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--dask needs the extra: install fewvox[dask]") from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * CONNECT_SECONDS)
        except TimeoutError as error:
            raise InputError(f"the Dask scheduler at {address} has no workers") from error
        yield Cluster(client)
