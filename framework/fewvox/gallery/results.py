"""What a gallery answers."""

from dataclasses import asdict, dataclass
from typing import Any


class _Result:
    def to_json(self) -> dict[str, Any]:
        """The fields, as `--json` prints them. `error` is left out unless there is one."""
        fields = asdict(self)  # type: ignore[call-overload]
        return {name: value for name, value in fields.items() if value or name != "error"}


@dataclass(frozen=True)
class Speaker(_Result):
    """What a gallery holds of one person."""

    speaker: str
    clips: int
    speech_seconds: float
    texts: tuple[str, ...]


@dataclass(frozen=True)
class Enrolment(Speaker):
    """A speaker after an enrolment."""

    added: int
    ignored: int
    """Takes that the gallery already had."""
    advice: str | None
    """What more speech would help, if any."""
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Candidate:
    speaker: str
    score: float


@dataclass(frozen=True)
class Identification(_Result):
    """`speaker` is None for a stranger, and for a clip with an `error`."""

    clip: str
    speaker: str | None = None
    score: float | None = None
    """The best candidate's score, whether or not it was high enough."""
    threshold: float | None = None
    """What that score had to exceed. It depends on how the other speakers scored."""
    speech_seconds: float | None = None
    candidates: tuple[Candidate, ...] = ()
    error: str | None = None


@dataclass(frozen=True)
class Verification(_Result):
    """True if the claim is accepted."""

    clip: str
    speaker: str
    accepted: bool = False
    score: float | None = None
    threshold: float | None = None
    speech_seconds: float | None = None
    error: str | None = None

    def __bool__(self) -> bool:
        return self.accepted


@dataclass(frozen=True)
class Turn(_Result):
    """One person's speech, in seconds from the start. `speaker` is None for a stranger."""

    start: float
    end: float
    speaker: str | None
    score: float


@dataclass(frozen=True)
class Confusion:
    """How many of `speaker`'s held-out clips went to `rival`, and their mean lead over them."""

    speaker: str
    rival: str
    clips: int
    mistaken: int
    margin: float


@dataclass(frozen=True)
class Check(_Result):
    """Errors on held-out enrolment speech. Rates are None where nothing could be measured."""

    recipe: str
    speakers: int
    speakers_tested: int
    tests: int
    error_rate: float | None
    """The share of clips whose best-scoring speaker is wrong."""
    accepted_and_right: float | None
    confusions: tuple[Confusion, ...]
