"""Clips → conditioned audio, with a recipe's detector and at the rate that its features need."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from fewvox.audio import Audio, load_audio
from fewvox.audio.activity import find_activity
from fewvox.audio.conditioning import Detect
from fewvox.audio.loading import load_all
from fewvox.core.clips import Clip
from fewvox.core.parallel import on_processes
from fewvox.execution.batching import current_batching
from fewvox.execution.compiled import computing
from fewvox.interfaces.detector import Detector, EnergyDetector
from fewvox.interfaces.feature import Feature
from fewvox.interfaces.plugin import calling
from fewvox.pipeline.features.chunking import by_file

DECODING_RATE = 16_000
WORTH_PROCESSES_SECONDS = 600
TASK_CLIPS, TASK_SECONDS = 128, 300


def decoding_rate(features: Sequence[Feature]) -> int:
    """The rate at which audio is decoded for these features."""
    return max([DECODING_RATE, *(feature.sample_rate for feature in features)])


def detect_with(detector: Detector) -> Detect | None:
    """The detector as `fewvox.audio` takes it. That has the energy detector built in."""
    return None if type(detector) is EnergyDetector else partial(detected_spans, detector)


def detected_spans(detector: Detector, samples: np.ndarray, rate: int) -> np.ndarray:
    """What the detector returns, validated."""
    samples = samples.view()
    samples.flags.writeable = False
    with computing(), calling(detector, "detect"):
        spans = np.asarray(detector.detect(samples, rate), float)
        if spans.size and (spans.shape[1:] != (2,) or not (spans[:, 0] <= spans[:, 1]).all()):
            raise TypeError("it must return a start and an end for each span, as [spans, 2]")
        if spans.max(initial=0) > len(samples) / rate + 1:
            raise TypeError("its spans must be in seconds, and lie within the clip")
    return spans.reshape(-1, 2)


def active_blocks(detector: Detector, samples: np.ndarray, rate: int) -> np.ndarray:
    """The indices of the 10 ms blocks that hold speech, or for the energy detector any sound."""
    detect = detect_with(detector)
    return find_activity(samples, rate, detect(samples, rate) if detect else None).blocks


def decode_clips(
    clips: Sequence[Clip], detector: Detector, features: Sequence[Feature]
) -> Iterator[tuple[int, Audio | str]]:
    """Each clip's index with its audio or its problem, in any order. An accelerator outruns what
    threads can decode under one interpreter lock, so there a large job goes to processes."""
    rate, detect = decoding_rate(features), detect_with(detector)
    processes = 0 if detect else current_batching().decoders
    if not processes or not _suit_processes(clips):
        yield from load_audio(clips, rate, detect)
        return
    tasks = by_file(clips, TASK_CLIPS, TASK_SECONDS)
    lots = ([clips[index] for index in task] for task in tasks)
    for task, loaded in zip(
        tasks, on_processes(partial(load_all, rate), lots, processes), strict=True
    ):
        yield from ((task[place], audio) for place, audio in loaded)


def _suit_processes(clips: Sequence[Clip]) -> bool:
    """Another process cannot read this one's memory, pipes or open descriptors."""
    paths = {clip.file for clip in clips}
    return (
        all(path and not path.startswith(("/dev/", "/proc/")) for path in paths)
        and all(Path(path or "").is_file() for path in paths)
        and sum(clip.guess_seconds() for clip in clips) >= WORTH_PROCESSES_SECONDS
    )
