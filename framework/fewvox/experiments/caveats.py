"""What a reader must know before taking a result's scores at face value."""

from collections.abc import Iterator

from fewvox.experiments.protocol import Protocol
from fewvox.pipeline.recogniser import Recogniser
from fewvox.pipeline.training.fitting import uses_background
from fewvox.pipeline.training.separate_cohort import SeparateCohort

HEARD = (
    "Its background was learnt from speakers of this evaluation, so the scores depend on who "
    "else takes part, and may be better than for other people."
)
IN_COHORT = (
    "Its cohort holds speakers of this evaluation, so the scores depend on who else takes part, "
    "and are not what other people would get."
)
RELATIVE = "Its scorers compare the voices with each other, so a pair's score depends on the rest."
TWO_BANDS = "Some voices are narrowband and others are not, and each band has its own scale."
ALIGNED = (
    "Identification aligns the two on the other voices; the EER and score files use each pair's "
    "own score."
)


def caveats(protocol: Protocol, recogniser: Recogniser) -> Iterator[str]:
    """A sentence or two for each way in which a score depends on more than its pair."""
    recorded, background = protocol.original or protocol, recogniser.background
    corpora = list(filter(None, (recorded.enrol, recorded.test, recorded.strangers)))
    parts = {HEARD: background} if uses_background(recogniser.recipe) else {}
    if isinstance(background, SeparateCohort):
        parts = {HEARD: background.models, IN_COHORT: background.members}
    yield from (caveat for caveat, part in parts.items() if any(map(part.heard, corpora)))
    if recogniser.depends_on_other_voices(in_trial_lists=bool(protocol.trials)):
        yield RELATIVE
    if recogniser.has_both_bands:
        yield TWO_BANDS if protocol.trials else f"{TWO_BANDS} {ALIGNED}"
