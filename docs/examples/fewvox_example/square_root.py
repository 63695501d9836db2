"""A mixture rule: seconds of speech in, a number of mixtures out."""

import math
from typing import Annotated

from fewvox import MixtureRule, setting


class SquareRoot(MixtureRule):
    """scale·√t mixtures for t seconds of speech."""

    scale: Annotated[float, setting("Mixtures for one second of speech", 0, 100)] = 4.0

    def mixtures(self, speech_seconds):
        return max(1, round(self.scale * math.sqrt(speech_seconds)))
