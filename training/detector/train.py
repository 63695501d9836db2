"""Trains the network: `train.py BANKS WEIGHTS STEPS`. It starts from WEIGHTS if they exist."""

import sys
from collections import deque
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array
from scenes import Material, Scene, load, scene

from fewvox_plugins.detectors.network import SpeechNetwork

CLIPS = {144: 8, 48: 12}
"""How many clips of each length, in frames, are in a batch."""
REPEATED, KEPT_SCENES, HARD_LOSS = 0.6, 20_000, 0.2

LEARNING_RATE, WEIGHT_DECAY = 2e-3, 0.05
CLIP_WEIGHT, REFUSAL_COST, SURE_FRAMES = 0.15, 2, 5
REPORT_STEPS = 500


class Scenes:
    """Clips of one length. Mixing one costs more than learning from it, so a batch is part new and
    part drawn again from the recent ones that were hardest."""

    def __init__(self, length: int, material: Material, seed: int) -> None:
        self._size, self._mix = CLIPS[length], partial(jax.jit(partial(scene, length)), material)
        self._rng, self._fresh = np.random.default_rng([seed, length]), list[Scene]()
        self._kept: deque[Scene] = deque(maxlen=KEPT_SCENES)

    def batch(self) -> Scene:
        again = round(self._size * REPEATED) if len(self._kept) > 500 else 0
        seeds = self._rng.integers(2**31, size=self._size - again).tolist()
        self._fresh = [jax.device_get(self._mix(jax.random.key(seed))) for seed in seeds]
        repeated = [self._kept[self._rng.integers(len(self._kept))] for _ in range(again)]
        return Scene(*map(jnp.asarray, map(np.stack, zip(*self._fresh, *repeated, strict=True))))

    def keep_hardest(self, losses: np.ndarray) -> None:
        for example, loss in zip(self._fresh, losses, strict=False):
            if self._rng.random() < max(loss / HARD_LOSS, 0.1):
                self._kept.append(example)


def loss(network: SpeechNetwork, example: Scene) -> Array:
    """The loss on frames, plus a loss on whether the clip's surest frames find it to be speech."""
    odds = network(example.features.astype(jnp.float32), example.valid)
    errors = optax.sigmoid_binary_cross_entropy(odds, example.is_speech)
    spoken = example.is_speech.sum()
    counted = jnp.where(spoken, example.is_speech, example.valid)
    surest = jax.lax.top_k(jnp.where(counted, odds, -20), SURE_FRAMES)[0].mean()
    clip_error = optax.sigmoid_binary_cross_entropy(surest, spoken > 0)
    cost = (spoken == 0) + REFUSAL_COST * (spoken >= SURE_FRAMES)
    # A short clip counts for more than its frames, and less than a long one.
    weight = (example.valid.sum() * max(CLIPS)) ** -0.5
    return (errors * example.valid).sum() * weight + CLIP_WEIGHT * clip_error * cost


def optimiser_for(steps: int) -> optax.GradientTransformation:
    """Muon for the square-ish matrices, and Adam for the rest."""
    rates = optax.join_schedules(
        [
            optax.linear_schedule(0, LEARNING_RATE, 200),
            optax.linear_schedule(LEARNING_RATE, 0, steps - 200),
        ],
        [200],
    )
    matrix = optax.contrib.MuonDimensionNumbers()
    muon = optax.contrib.muon(
        rates,
        weight_decay=WEIGHT_DECAY,
        consistent_rms=0.2,
        muon_weight_dimension_numbers=partial(
            jax.tree.map, lambda weights: matrix if weights.size > 1000 else None
        ),
    )
    return optax.chain(optax.clip_by_global_norm(1), muon)


def main(banks: Path, weights: Path, steps: int) -> None:
    optimiser = optimiser_for(steps)

    @jax.jit
    def step(
        network: SpeechNetwork, state: optax.OptState, groups: list[Scene]
    ) -> tuple[SpeechNetwork, optax.OptState, list[Array]]:
        def total(network: SpeechNetwork) -> tuple[Array, list[Array]]:
            each = [jax.vmap(loss, (None, 0))(network, group) for group in groups]
            return jnp.concatenate(each).mean(), each

        gradients, each = jax.grad(total, has_aux=True)(network)
        updates, state = optimiser.update(gradients, state, network)
        return optax.apply_updates(network, updates), state, each

    network = SpeechNetwork.load(weights) if weights.exists() else SpeechNetwork()
    material = load(banks)
    sources = [Scenes(length, material, seed=steps) for length in CLIPS]
    state, recent = optimiser.init(network), []
    for number in range(1, steps + 1):
        network, state, each = step(network, state, [source.batch() for source in sources])
        for source, losses in zip(sources, jax.device_get(each), strict=True):
            source.keep_hardest(losses)
            recent.append(losses[0])
        if number % REPORT_STEPS == 0 or number == steps:
            print(f"step {number}: loss on new scenes {np.mean(recent):.3f}", flush=True)
            network.save(weights)
            recent.clear()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
