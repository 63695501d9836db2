"""What the methods of `Gallery` return."""

from dataclasses import asdict, dataclass
from typing import Any


class _Result:
    def to_json(self) -> dict[str, Any]:
        """The fields as a dict, as `--json` prints them. `error`, `reason` and `learnt` are
        omitted where they are None."""
        fields = asdict(self)  # type: ignore[call-overload]
        return {
            name: value
            for name, value in fields.items()
            if value is not None or name not in ("error", "reason", "learnt")
        }


@dataclass(frozen=True)
class Speaker(_Result):
    """An enrolled speaker: the name, the number of clips, their speech and their distinct texts."""

    speaker: str
    clips: int
    speech_seconds: float
    texts: tuple[str, ...]


@dataclass(frozen=True)
class Enrolment(Speaker):
    """A speaker's totals after `Gallery.enrol`, and what that call changed."""

    added: int
    """How many clips were added."""
    ignored: int
    """How many clips were skipped because the gallery already had them."""
    advice: str | None
    """What further speech to enrol, or None if there is enough even for another room."""
    warnings: tuple[str, ...]
    """Possible faults, such as clipping, or a clip that sounds like another speaker."""


@dataclass(frozen=True)
class StoredTake(_Result):
    """A take that a gallery holds."""

    speaker: str
    id: str
    """What `Gallery.remove` takes as `take`."""
    text: str | None
    seconds: float
    speech_seconds: float
    learnt: bool
    """Whether it was learnt from use, and not enrolled."""


@dataclass(frozen=True)
class Candidate:
    """An enrolled speaker, with a clip's score against them."""

    speaker: str
    score: float


@dataclass(frozen=True)
class Identification(_Result):
    """The result of identifying one clip, whose id is `clip`."""

    clip: str
    speaker: str | None = None
    """None for a stranger, and for a clip with an `error`."""
    score: float | None = None
    """The best candidate's score, whether or not it passed the threshold."""
    threshold: float | None = None
    """What `score` had to exceed; it varies from clip to clip. None with `closed_set`."""
    speech_seconds: float | None = None
    candidates: tuple[Candidate, ...] = ()
    """The `top` best-scoring speakers, best first."""
    error: str | None = None
    """Why the clip could not be scored."""
    confidence: float | None = None
    """The probability that the clip is the best candidate's, if strangers and enrolled people ask
    equally often. None for a gallery that can set no threshold."""
    reason: str | None = None
    """Why the speaker is unknown, and what to do about it."""
    learnt: bool | None = None
    """With `learn`, whether the clip was kept as a take."""


@dataclass(frozen=True)
class Verification(_Result):
    """The decision on a claim that the clip with id `clip` is `speaker`. Truthy if accepted."""

    clip: str
    speaker: str
    accepted: bool = False
    score: float | None = None
    threshold: float | None = None
    """What `score` had to exceed; it varies from clip to clip."""
    speech_seconds: float | None = None
    error: str | None = None
    """Why the clip could not be scored."""
    confidence: float | None = None
    """The probability that the claim is true, if true and false claims are equally common."""
    reason: str | None = None
    """Why the claim was rejected, and what to do about it."""
    learnt: bool | None = None
    """With `learn`, whether the clip was kept as a take."""

    def __bool__(self) -> bool:
        return self.accepted


@dataclass(frozen=True)
class Turn(_Result):
    """A stretch of one person's speech, in seconds from the start of the recording."""

    start: float
    end: float
    speaker: str | None
    """None for a stranger."""
    score: float
    """The mean of the best candidate's score over the turn's windows."""
    label: str
    """The speaker's name or, for a stranger, `unknown-1`, `unknown-2` and so on."""


@dataclass(frozen=True)
class Confusion:
    """A speaker and the `rival` for whom they are most easily mistaken."""

    speaker: str
    rival: str
    clips: int
    """How many held-out clips `speaker` has."""
    mistaken: int
    """On how many of them `rival` scored highest."""
    margin: float
    """The mean of `speaker`'s score minus `rival`'s on those clips."""


@dataclass(frozen=True)
class Check(_Result):
    """Error rates from cross-validation on a gallery's enrolment speech. The held-out clips are
    heard as if in another room, and also as they were recorded."""

    recipe: str
    speakers: int
    speakers_tested: int
    """How many of the enrolled `speakers` had speech held out."""
    tests: int
    """How many held-out clips were scored."""
    error_rate: float | None
    """The closed-set identification error in another room. None if only one speaker is enrolled."""
    accepted_and_right: float | None
    """The share of clips that were named correctly in another room. None with no threshold."""
    same_room_error_rate: float | None
    same_room_accepted_and_right: float | None
    confusions: tuple[Confusion, ...]
    """The most easily confused pairs in another room, worst first."""


def rounded(number: float) -> float:
    """Without the digits that float32 does not have."""
    return float(f"{number:.6g}")
