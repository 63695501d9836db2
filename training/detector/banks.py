"""Banks: the recordings of one source, each at an RMS of 1, joined end to end at 16 kHz."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from fewvox_plugins.detectors.network import RATE

BLOCK = RATE // 100
"""The samples that share a label."""

Labelled = tuple[np.ndarray, np.ndarray]
"""Samples, and whether each of their blocks is speech."""


def save_speech(folder: Path, name: str, recordings: Iterable[Labelled]) -> None:
    pieces, labels = [], []
    for samples, is_speech in recordings:
        blocks = samples[: len(is_speech) * BLOCK].reshape(-1, BLOCK)
        pieces.append((blocks.ravel() / blocks[is_speech].std()).astype(np.float16))
        labels.append(is_speech)
    _save(folder, name, samples=np.concatenate(pieces), labels=np.concatenate(labels))


def load_speech(folder: Path, name: str) -> Labelled:
    with np.load(folder / f"{name}.npz") as bank:
        return bank["samples"], bank["labels"]


def save_sounds(folder: Path, name: str, sounds: Iterable[np.ndarray]) -> None:
    pieces = [(sound / sound.std()).astype(np.float16) for sound in sounds if sound.std() > 1e-6]
    _save(folder, name, samples=np.concatenate(pieces))


def _save(folder: Path, name: str, **arrays: np.ndarray) -> None:
    np.savez(folder / f"{name}.npz", allow_pickle=False, **arrays)
    print(f"{name}: {len(arrays['samples']) / RATE / 60:.0f} minutes", flush=True)
