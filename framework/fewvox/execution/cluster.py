"""Running the pipeline's own tasks on a dask.distributed cluster."""

import io
import pickle
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from fewvox.core.errors import FewvoxError, InputError
from fewvox.execution.context import changed, current
from fewvox.interfaces.detector import Detector
from fewvox.interfaces.feature import Feature
from fewvox.interfaces.plugin import FILE_MODULE_PREFIX

CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Cluster:
    """A connection to a scheduler."""

    client: Any

    @property
    def workers(self) -> int:
        return max(1, len(self.client.nthreads()))

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """Results in order. The scheduler runs a lost worker's tasks again elsewhere."""
        import cloudpickle
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        for name, module in list(sys.modules.items()):
            if name.startswith(FILE_MODULE_PREFIX):
                cloudpickle.register_pickle_by_value(module)
        features: set[Feature | Detector] = set()
        # The function holds the voices: as a task of its own it is sent once and survives a worker.
        shared = self.client.submit(pickle.loads, _pickled(function, features), pure=False)
        payloads = [_pickled(item, features) for item in items]
        files = _pickled([(each, each.fingerprint()) for each in features], set())
        futures = [
            self.client.submit(_run, shared, payload, files, current().device, pure=False)
            for payload in payloads
        ]
        del payloads
        futures.reverse()
        try:
            while futures:
                yield futures.pop().result()
        except KilledWorker as error:
            raise FewvoxError(
                "a task ended every Dask worker that tried it, most likely for lack of memory; "
                "give the workers more with --memory-limit, or see their logs"
            ) from error
        except (CancelledError, CommClosedError) as error:
            raise FewvoxError("the Dask scheduler was lost, or cancelled the work") from error


def _pickled(value: Any, features: set[Feature | Detector]) -> bytes:
    """The value as a worker gets it. Each feature or detector within it is added to `features`."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, Feature | Detector):
                features.add(part)
            return super().reducer_override(part)

    Pickler(stream := io.BytesIO()).dump(value)
    return stream.getvalue()


def _run[Result](
    function: Callable[[Any], Result], item: bytes, files: bytes, device: str | None
) -> Result:
    for feature, fingerprint in pickle.loads(files):
        if feature.fingerprint() != fingerprint:
            raise InputError(
                f"the Dask worker on {socket.gethostname()} has another network file than this "
                f"machine for {type(feature).__name__}; give every worker the same file"
            )
    with changed(device=device):
        return function(pickle.loads(item))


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
