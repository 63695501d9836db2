"""Reading a transcript before the long work, and writing it afterwards."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from os import PathLike
from pathlib import Path

from fewvox.core.clips import Clip
from fewvox.core.errors import FewvoxWarning, InputError
from fewvox.core.files import atomic_write, check_writable, read_text
from fewvox.diarization.turns import SpeakerTurn
from fewvox.meetings.transcripts.attribution import Attribution
from fewvox.meetings.transcripts.other_turns import OtherTurns
from fewvox.meetings.transcripts.subtitles import Srt, Vtt
from fewvox.meetings.transcripts.whisper import WhisperJson

TEXTS: dict[str, type[Srt | WhisperJson]] = {".srt": Srt, ".vtt": Vtt, ".json": WhisperJson}
SUFFIXES = *TEXTS, ".rttm"


class Transcript:
    """A file that is to be written again, to `output`, with the names of the clips' speakers."""

    def __init__(
        self, path: str | PathLike[str], output: str | PathLike[str], clips: Sequence[Clip]
    ) -> None:
        self.path, self.output = Path(path), Path(output)
        if (suffix := self.path.suffix.lower()) not in SUFFIXES:
            raise InputError(
                f"{path}: a transcript's name must end in one of {', '.join(SUFFIXES)}"
            )
        text = read_text(path, verbatim=True)
        self._check_output(suffix)
        self.document: Srt | WhisperJson | OtherTurns
        if suffix not in TEXTS:
            self.document = OtherTurns(text, str(path), clips)
        elif len(clips) == 1:
            self.document = TEXTS[suffix](text, str(path))
        else:
            raise InputError(f"{path}: a transcript is of one recording, not {len(clips)}")

    def write(self, turns: Sequence[SpeakerTurn], names: Mapping[Hashable, str]) -> None:
        """`turns` are those of the recording, and `names` those of the voices."""
        if isinstance(self.document, OtherTurns):
            text = self.document.named(names)
        else:
            text = self.document.named(attribution := Attribution(turns))
            if attribution.unnamed:
                cause = f"no speech was found near {attribution.unnamed} of its cues"
                warnings.warn(
                    f"{self.path}: {cause}, which get no name", FewvoxWarning, stacklevel=3
                )
        with atomic_write(self.output) as temporary:
            temporary.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")

    def _check_output(self, suffix: str) -> None:
        check_writable(self.output)
        if self.output.exists() and self.output.samefile(self.path):
            raise InputError(f"{self.output}: is the transcript itself; give another --output")
        is_stream = self.output.exists() and not self.output.is_file()
        if self.output.suffix.lower() != suffix and not is_stream:
            raise InputError(
                f"{self.output}: a transcript keeps its format, so end this in {suffix}"
            )
