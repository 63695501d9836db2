"""What `diarize` returns."""

from dataclasses import asdict, dataclass
from typing import Any

from fewvox.diarization.rttm import rttm_line
from fewvox.diarization.turns import SpeakerTurn
from fewvox.measures.diarization import DiarizationErrors


@dataclass(frozen=True)
class Talker:
    """One person's part in a recording."""

    speaker: str
    """Their name in the gallery, or a label such as `unknown-1`."""
    enrolled: bool
    seconds: float
    """Their talking time, with the short pauses within their turns."""
    turns: int
    confidence: float | None = None
    """For an enrolled speaker, the probability that the name is right, as `identify` gives it."""


@dataclass(frozen=True)
class Diarization:
    """Who speaks when in the clip whose id is `clip`."""

    clip: str
    recording: str
    """Its id in RTTM."""
    channel: int | None = None
    start: float = 0.0
    """Where the clip starts in its recording, in seconds."""
    end: float = 0.0
    speakers: tuple[Talker, ...] = ()
    """In the order in which they first speak."""
    turns: tuple[SpeakerTurn, ...] = ()
    """In order of their starts. Two people's turns may overlap."""
    errors: DiarizationErrors | None = None
    """Against the reference, if there was one."""
    error: str | None = None
    """Why the clip could not be read."""

    def to_rttm(self) -> str:
        """The turns, a line each."""
        return "".join(f"{rttm_line(self.recording, self.channel, *turn)}\n" for turn in self.turns)

    def to_json(self) -> dict[str, Any]:
        """What `--json` prints. The errors are `der` and `der_seconds`."""
        if self.error:
            return {"clip": self.clip, "error": self.error}
        fields = {name: getattr(self, name) for name in ("clip", "recording", "start", "end")}
        fields["speakers"] = list(map(asdict, self.speakers))
        fields["turns"] = [turn._asdict() for turn in self.turns]
        if self.errors:
            seconds = {name: round(value, 3) for name, value in asdict(self.errors).items()}
            fields |= {"der": self.errors.rate, "der_seconds": seconds}
        return fields
