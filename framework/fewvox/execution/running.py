"""Choosing where work runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from fewvox.execution.context import Progress, changed, current


@contextmanager
def running(
    *, device: str | None = None, dask: str | None = None, progress: Progress | None = None
) -> Iterator[None]:
    """A context manager that sets where the work within it runs.

    `device` is `"cpu"`, `"gpu"` or `"tpu"`; by default it is the best that JAX finds. `dask` is the
    address of a Dask scheduler to spread the work over. `progress` is a `rich.progress.Progress`
    that shows each stage.
    """
    outer = current()
    with ExitStack() as stack:
        cluster = outer.cluster
        if dask:
            from fewvox.execution.cluster import connect

            cluster = stack.enter_context(connect(dask))
        elif device:
            from fewvox.execution.devices import find_devices

            find_devices(device)
        progress = progress or outer.progress
        with changed(device=device or outer.device, cluster=cluster, progress=progress):
            yield
