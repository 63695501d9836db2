"""Trains the network that hears two voices at once: `overlap.py DATA WEIGHTS STEPS`.

DATA is what `training/network/prepare.py` wrote. It starts from WEIGHTS if they exist, and else
from the speech detector's.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
import optax
import soundfile
from banks import BLOCK
from jaxtyping import Array
from labels import label
from scipy import fft
from train import REPORT_STEPS, optimiser_for

from fewvox.audio import acoustics
from fewvox.core.parallel import on_threads
from fewvox_plugins.detectors.network import HOP, OVERHANG, RATE, SpeechNetwork, analyse
from fewvox_plugins.detectors.neural import WEIGHTS

FRAMES, BATCH = 176, 32
LENGTH, SPECTRUM = FRAMES * HOP, 2**16
TALKER_SHARES = 0.27, 0.6, 0.13
"""Of scenes with one, two and three talkers."""
HERTZ = fft.rfftfreq(SPECTRUM, 1 / RATE).astype(np.float32)


class Scenes:
    """Talkers who come and go, in a room, over a sound, through a microphone."""

    def __init__(self, data: Path) -> None:
        def read(kind: str) -> Iterator[np.ndarray]:
            paths = sorted(data.glob(f"{kind}/**/*.wav"))
            return (soundfile.read(path, dtype="float32")[0] for path in paths)

        labelled = on_threads(lambda samples: (samples, label(samples)), read("speech"))
        self.talks = [
            (samples / samples.std(), spoken)
            for samples, spoken in labelled
            if spoken is not None and len(samples) > 1.5 * RATE
        ]
        seconds = np.array([len(samples) for samples, _ in self.talks], float)
        self.shares = seconds.cumsum() / seconds.sum()
        self.noises = list(read("noises"))
        rooms = (room[np.abs(room).argmax() :][: SPECTRUM - LENGTH] for room in read("rooms"))
        self.rooms = [fft.rfft(room / np.linalg.norm(room), SPECTRUM) for room in rooms]

    def batch(self, seed: tuple[int, int]) -> list[np.ndarray]:
        """Samples, and whether several people speak in each frame."""
        rng = np.random.default_rng(seed)
        return list(map(np.stack, zip(*(self._scene(rng) for _ in range(BATCH)), strict=True)))

    def _scene(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        count = 1 + rng.choice(3, p=TALKER_SHARES)
        spans = np.sort(rng.uniform(-0.5, 1.5, (count, 2)).clip(0, 1))
        spans[0] = (0, 1) if count == 1 or rng.random() < 0.6 else (0, rng.uniform(0.3, 0.8))
        if count > 1 and spans[0, 1] < 1:
            spans[1] = spans[0, 1] + rng.uniform(-0.3, 0.05), 1
        wet = rng.uniform(0.1, 1.2) * (rng.random() < 0.6)
        spectrum, talkers = np.zeros(len(HERTZ), np.complex64), np.zeros(FRAMES, int)
        for start, stop in (spans * FRAMES).astype(int).tolist():
            samples, spoken = self._talker(start, stop, rng)
            path = max(1 - wet, 0.1) + wet * self.rooms[rng.integers(len(self.rooms))]
            path *= acoustics.equaliser(HERTZ, 6, 3, rng) * 10 ** (rng.uniform(-6, 6) / 20)
            spectrum += fft.rfft(samples, SPECTRUM) * path
            talkers += spoken
        hiss = acoustics.noise_spectrum(HERTZ, rng)
        spectrum = acoustics.add_noise(spectrum, hiss, rng.uniform(10, 50))
        heard = fft.irfft(spectrum * acoustics.equaliser(HERTZ, 8, 4, rng))[:LENGTH]
        if rng.random() < 0.4:
            noise = self.noises[rng.integers(len(self.noises))]
            noise = np.resize(noise[rng.integers(len(noise) // 2) :][:LENGTH], LENGTH)
            heard = acoustics.add_noise(heard, noise, rng.uniform(8, 30))
        if rng.random() < 0.15:
            heard = acoustics.narrowband(acoustics.through_line(heard, RATE, rng), RATE)
        return np.pad(heard / (np.abs(heard).max() + 1e-9), OVERHANG), talkers > 1

    def _talker(self, start: int, stop: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """One voice between those frames, at any speed, and the frames in which it speaks."""
        talk, spoken = self.talks[self.shares.searchsorted(rng.random())]
        speed = np.exp(rng.uniform(-0.2, 0.2))
        needed = round((stop - start) * HOP * speed) + HOP
        first = rng.integers(max(len(talk) - needed, 1))
        said = acoustics.at_speed(talk[first : first + needed], RATE, speed)
        frames = min(stop - start, len(said) // HOP)
        samples, active = np.zeros(LENGTH, np.float32), np.zeros(FRAMES, bool)
        samples[start * HOP :][: frames * HOP] = said[: frames * HOP]
        middles = first + (np.arange(frames) + 0.5) * HOP * speed
        active[start:][:frames] = spoken.take(middles.astype(int) // BLOCK, mode="clip")
        return samples, active


def loss(network: SpeechNetwork, samples: Array, is_overlap: Array) -> Array:
    valid = np.ones(FRAMES, bool)
    odds = jax.vmap(lambda row: network(analyse(row, valid)[0], valid))(samples)
    return optax.sigmoid_binary_cross_entropy(odds, is_overlap).mean()


def main(data: Path, weights: Path, steps: int) -> None:
    optimiser, scenes = optimiser_for(steps), Scenes(data)

    @jax.jit
    def step(network: SpeechNetwork, state: optax.OptState, batch: list[np.ndarray]) -> tuple:
        error, gradients = jax.value_and_grad(loss)(network, *batch)
        updates, state = optimiser.update(gradients, state, network)
        return optax.apply_updates(network, updates), state, error

    network = SpeechNetwork.load(weights if weights.exists() else WEIGHTS)
    state, recent = optimiser.init(network), []
    batches = on_threads(scenes.batch, ((steps, number) for number in range(steps)), 2)
    for number, batch in enumerate(batches, 1):
        network, state, error = step(network, state, batch)
        recent.append(float(error))
        if number % REPORT_STEPS == 0 or number == steps:
            print(f"step {number}: loss {np.mean(recent):.3f}", flush=True)
            network.save(weights)
            recent.clear()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
