"""Another tool's RTTM. Its turns are kept, and each of its speakers is named as one voice."""

import re
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from fewvox.core.clips import Clip
from fewvox.diarization.rttm import as_field
from fewvox.diarization.rttm_reading import NAME_FIELD, Rttm, parse_line
from fewvox.diarization.turns import joined
from fewvox.measures.diarization import Spoken
from fewvox.pipeline.features.decoding import DECODING_RATE


class OtherTurns:
    sample_rate = DECODING_RATE

    def __init__(self, text: str, origin: str, clips: Sequence[Clip]) -> None:
        self._lines = re.split(r"(?<=\n)|(?<=\r)(?!\n)", text)
        self._records = [
            parse_line(line, f"{origin}, line {number}")
            for number, line in enumerate(self._lines, 1)
        ]
        self._rttm = Rttm.of(origin, self._records)
        self._clips, self._ids = clips, self._rttm.ids_of(clips)
        self._turns = self._rttm.turns_of(clips)

    def turns(self, place: int, samples: np.ndarray) -> Spoken:
        """Those of one clip, timed from its start. A voice is a recording's id and a label."""
        clip, recording, turns = self._clips[place], self._ids[place], self._turns[place]
        self._rttm.check_length(clip, turns, len(samples) / self.sample_rate)
        return joined((a - clip.start, b - clip.start, (recording, label)) for a, b, label in turns)

    def named(self, names: Mapping[Hashable, str]) -> str:
        lines = []
        for line, record in zip(self._lines, self._records, strict=True):
            if record and (name := names.get((record.recording, record.speaker))):
                fields = list(re.finditer(r"\S+", line))[NAME_FIELD:][: len(record.speaker.split())]
                line = line[: fields[0].start()] + as_field(name) + line[fields[-1].end() :]
            lines.append(line)
        return "".join(lines)
