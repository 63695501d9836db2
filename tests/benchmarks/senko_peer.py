"""senko on WAV files, in its own environment. Prints each file's turns and seconds as JSON."""

import json
import sys
import time

import senko

diarizer, answers = senko.Diarizer(device="cpu", vad="silero", warmup=True, quiet=True), []
for path in sys.argv[1:]:
    start = time.perf_counter()
    segments = (diarizer.diarize(path) or {}).get("merged_segments", [])
    turns = [(each["start"], each["end"], each["speaker"]) for each in segments]
    answers.append({"turns": turns, "seconds": time.perf_counter() - start})
print(json.dumps(answers))
