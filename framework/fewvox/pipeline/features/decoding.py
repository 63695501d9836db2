"""Clips → conditioned audio, with a recipe's detector and at the rate that its features need."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import jax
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
JAX_START_FACTOR = 6
"""A process that runs a detector imports JAX, so it takes more audio to be worth starting."""
TASK_CLIPS, TASK_SECONDS = 128, 300


def decoding_rate(features: Sequence[Feature]) -> int:
    """The rate at which audio is decoded for these features."""
    return max([DECODING_RATE, *(feature.sample_rate for feature in features)])


def detect_with(detector: Detector) -> Detect | None:
    """The detector as `fewvox.audio` takes it. That has the energy detector built in."""
    if type(detector) is EnergyDetector:
        return None
    return Detect(partial(detected_spans, detector), detector.margin_seconds)


def detected_spans(
    detector: Detector, samples: np.ndarray, rate: int, method: str = "detect"
) -> np.ndarray:
    """What the detector returns, validated."""
    samples = samples.view()
    samples.flags.writeable = False
    with computing(), calling(detector, method):
        spans = np.asarray(getattr(detector, method)(samples, rate), float)
        if spans.size and (spans.shape[1:] != (2,) or not (spans[:, 0] <= spans[:, 1]).all()):
            raise TypeError("it must return a start and an end for each span, as [spans, 2]")
        if spans.max(initial=0) > len(samples) / rate + 1:
            raise TypeError("its spans must be in seconds, and lie within the clip")
    return spans.reshape(-1, 2)


def active_blocks(detector: Detector, samples: np.ndarray, rate: int) -> np.ndarray:
    """The indices of the 10 ms blocks that hold speech, or for the energy detector any sound."""
    detect = detect_with(detector)
    return find_activity(samples, rate, detect.spans(samples, rate) if detect else None).blocks


def decode_clips(
    clips: Sequence[Clip], detector: Detector, features: Sequence[Feature]
) -> Iterator[tuple[int, Audio | str]]:
    """Each clip's index with its audio or its problem, in any order. An accelerator outruns what
    threads can decode under one interpreter lock, so there a large job goes to processes."""
    rate, detect = decoding_rate(features), detect_with(detector)
    processes = current_batching().decoders if not detect or detector.in_processes else 0
    least_seconds = WORTH_PROCESSES_SECONDS * (JAX_START_FACTOR if detect else 1)
    if not processes or not _suit_processes(clips, least_seconds):
        yield from load_audio(clips, rate, detect)
        return
    tasks = by_file(clips, TASK_CLIPS, TASK_SECONDS)
    lots = ([clips[index] for index in task] for task in tasks)
    load = partial(_load_all_on_cpu, detector, rate) if detect else partial(load_all, rate)
    for task, loaded in zip(tasks, on_processes(load, lots, processes), strict=True):
        yield from ((task[place], audio) for place, audio in loaded)


def _load_all_on_cpu(
    detector: Detector, rate: int, clips: Sequence[Clip]
) -> list[tuple[int, Audio | str]]:
    """A task for another process, which must leave the accelerator's memory alone."""
    jax.config.update("jax_platforms", "cpu")
    return list(load_audio(clips, rate, detect_with(detector)))


def _suit_processes(clips: Sequence[Clip], least_seconds: float) -> bool:
    """Another process cannot read this one's memory, pipes or open descriptors."""
    paths = {clip.file for clip in clips}
    return (
        all(path and not path.startswith(("/dev/", "/proc/")) for path in paths)
        and all(Path(path or "").is_file() for path in paths)
        and sum(clip.guess_seconds() for clip in clips) >= least_seconds
    )
