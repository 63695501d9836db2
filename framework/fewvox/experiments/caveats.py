"""What a reader must know before taking a result's scores at face value."""

from collections.abc import Iterator

from fewvox.experiments.protocol import Protocol
from fewvox.pipeline.recogniser import Recogniser
from fewvox.pipeline.training.fitting import uses_background

HEARD = (
    "Its background was learnt from speakers of this evaluation, so the scores depend on who "
    "else takes part, and may be better than for other people."
)
RELATIVE = "Its scorers compare the voices with each other, so a pair's score depends on the rest."
TWO_BANDS = "Some voices are narrowband and others are not, and each band has its own scale."
ALIGNED = (
    "Identification aligns the two on the other voices; the EER and score files use each pair's "
    "own score."
)


def caveats(protocol: Protocol, recogniser: Recogniser) -> Iterator[str]:
    """A sentence or two for each way in which a score depends on more than its pair."""
    corpora = filter(None, (protocol.enrol, protocol.test, protocol.strangers))
    if uses_background(recogniser.recipe) and any(map(recogniser.background.heard, corpora)):
        yield HEARD
    if recogniser.depends_on_other_voices(in_trial_lists=bool(protocol.trials)):
        yield RELATIVE
    if recogniser.has_both_bands:
        yield TWO_BANDS if protocol.trials else f"{TWO_BANDS} {ALIGNED}"
