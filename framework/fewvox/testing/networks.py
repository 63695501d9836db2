"""The checks of a network: those of a feature, and that a step of training can be traced."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import jax

from fewvox.core.weights import save_weights
from fewvox.interfaces.network import Network, initial_weights, is_trained
from fewvox.interfaces.plugin import calling
from fewvox.registry.recipes.training import merged
from fewvox.testing.features import FeatureSuite
from fewvox.testing.suite import Checks, Outcome
from fewvox.trainer.step import trace_step


class NetworkSuite(FeatureSuite):
    """A network that has no weights yet is checked with its initial ones."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self._network = network

    def run(self, kind: str, name: str) -> Iterator[Outcome]:
        with TemporaryDirectory() as folder:
            self._file = Path(folder, "initial.safetensors")
            yield from super().run(kind, name)

    def checks(self) -> Checks:
        checks = super().checks()
        if not is_trained(self._network):
            del checks["better than chance"]
        return checks | ({"training": self.training} if self._network.traceable else {})

    def shapes(self) -> None:
        if not is_trained(self._network):
            with calling(self._network, "build"):
                save_weights(self._file, initial_weights(self._network, jax.random.key(0)))
            self.feature = replace(self._network, weights=str(self._file))
        super().shapes()

    def training(self) -> None:
        trace_step(self._network, merged(self._network.training))
