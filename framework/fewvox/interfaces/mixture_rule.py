"""The MixtureRule interface: seconds of speech in, a number of mixtures out."""

from abc import abstractmethod

from fewvox.interfaces.plugin import Plugin


class MixtureRule(Plugin):
    """Chooses the number of Gaussians in a speaker's GMM from their seconds of training speech."""

    @abstractmethod
    def mixtures(self, speech_seconds: float) -> int:
        """How many mixtures to train, at least one. Runs on the host."""
