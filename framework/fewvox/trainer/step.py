"""The compiled programs of training: one step of the optimiser, and embedding a batch."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray
from msgspec.structs import replace

from fewvox.core.errors import InputError, suggest
from fewvox.core.pytrees import freeze, thaw
from fewvox.core.seeds import seed_bits
from fewvox.core.weights import name_of
from fewvox.execution.compiled import compiled
from fewvox.execution.devices import current_devices
from fewvox.execution.programs import as_key
from fewvox.interfaces.frames import Frames
from fewvox.interfaces.network import BATCH_AXIS, Network, Weights, forward, initial_weights
from fewvox.interfaces.plugin import calling
from fewvox.kernels.embeddings import unit
from fewvox.registry.recipes.training import Training

MOST_STEPS_AT_ONCE = 8
"""A call maps its working memory afresh, which on a CPU takes half as long as a step."""
WARM_UP, DECAY, MARGIN_RISE = 0.05, 0.5, 0.25
"""Shares of the steps."""
LARGEST_GRADIENT = 5.0
CENTRE_RATE = 0.01
"""The centres' peak learning rate. They start at unit length, and each is seldom a target."""
ADAM_RMS = 0.2
"""Muon's updates are scaled to AdamW's usual size, so that one learning rate suits both."""


class Learner(NamedTuple):
    """All that a step changes."""

    weights: Weights
    centres: Float[Array, "classes dim"]
    moments: Any


def start(weights: Weights, centres: Array, training: Training) -> Learner:
    """The learner before its first step."""
    trained, _ = _split(weights.module, training.frozen)
    return Learner(weights, centres, _optimiser(training).init((trained, centres)))


def steps_at_once(network: Network, weights: Weights) -> int:
    """How many steps to take in one call. Within a loop, XLA finds a convolution's gradient some
    40 times more slowly on a CPU, so a network that has one gets no loop."""
    with calling(network, "build"):
        second = jnp.zeros((1, network.sample_rate))
        program, *_ = eqx.filter_make_jaxpr(partial(_embed, network))(weights, second)
    return 1 if "conv_general_dilated" in str(program) else MOST_STEPS_AT_ONCE


def take_steps(
    network: Network,
    training: Training,
    learner: Learner,
    batches: Sequence,
    first: int,
    seed: int,
    at_once: int,
) -> tuple[Learner, np.ndarray]:
    """The learner after a step on each of up to `at_once` batches, and their losses. Steps are
    counted from 0."""
    steps = first + np.arange(at_once)
    done = (steps + 0.5) / training.steps
    rates = np.minimum(np.minimum(done / WARM_UP, (1 - done) / DECAY), 1)
    margins = training.margin * np.minimum(done / MARGIN_RISE, 1)
    bits = np.stack([seed_bits(seed, "step", step) for step in steps.tolist()])
    schedule = rates.astype(np.float32), margins.astype(np.float32), bits
    placed = tuple(current_devices().shard(tuple(batch)) for batch in batches)
    placed += placed[-1:] * (at_once - len(placed))
    with calling(network, "build"):
        run = compiled(_steps, network, replace(training, steps=1))
        learner, losses = run(learner, placed, schedule, np.int32(len(batches)))
    return learner, np.asarray(losses)[: len(batches)]


def embed(network: Network, weights: Weights, samples: np.ndarray) -> np.ndarray:
    """The direction of each row's embedding, as in inference."""
    with calling(network, "build"):
        return np.asarray(compiled(_embed, network)(weights, current_devices().shard(samples)))


def embedding_shape(network: Network, weights: Weights) -> tuple[int, ...]:
    """That of one clip's embedding."""
    with calling(network, "build"):
        second = jnp.zeros((1, network.sample_rate))
        return eqx.filter_eval_shape(_embed, network, weights, second).shape[1:]


def trace_step(network: Network, training: Training) -> None:
    """Raises any error that the first step would, without compiling it."""

    def first_step() -> Array:
        weights = initial_weights(network, jax.random.key(0))
        learner = start(weights, jnp.ones((2, *embedding_shape(network, weights))), training)
        batch = jnp.zeros((2, round(training.seconds * network.sample_rate))), jnp.arange(2)
        schedule = jnp.float32(1), jnp.float32(0), seed_bits(0)
        return _step(network, training, learner, batch, schedule)[1]

    with calling(network, "build"):
        jax.eval_shape(first_step)


def _embed(network: Network, weights: Weights, samples: Array) -> Array:
    weights = eqx.nn.inference_mode(weights)
    return unit(jax.vmap(lambda row: forward(weights, _frames(network, row))[0])(samples))


def _steps(
    network: Network, training: Training, learner: Learner, batches: Any, schedule: Any, count: Any
) -> tuple[Learner, Array]:
    stacked = jax.tree.map(lambda *parts: jnp.stack(parts), *batches), schedule

    def step(index: Array | int, carried: tuple) -> tuple:
        own = jax.tree.map(lambda part: part[index], stacked)
        after, loss = _step(network, training, thaw(carried[0]), *own)
        return freeze(after), carried[1].at[index].set(loss)

    before = freeze(learner), jnp.zeros(len(batches))
    after, losses = jax.lax.fori_loop(0, count, step, before) if batches[1:] else step(0, before)
    return thaw(after), losses


def _step(
    network: Network, training: Training, learner: Learner, batch: Any, schedule: Any
) -> tuple[Learner, Array]:
    (module, state), centres, moments = learner
    (samples, classes), (rate, margin, bits) = batch, schedule
    trained, fixed = _split(module, training.frozen)
    resting = jax.tree.map_with_path(partial(_at_rest, training.frozen), fixed)

    def loss_of(parameters: tuple) -> tuple[Array, eqx.nn.State]:
        weights = Weights(eqx.combine(parameters[0], resting), state)

        def of_crop(row: Array, keys: PRNGKeyArray) -> tuple[Array, eqx.nn.State]:
            frames = _masked(_frames(network, row), training.masking, keys[0])
            return forward(weights, frames, keys[1])

        keys = jax.random.split(as_key(bits), (len(samples), 2))
        embeddings, after = jax.vmap(of_crop, out_axes=(0, None), axis_name=BATCH_AXIS)(
            samples, keys
        )
        return network.loss(embeddings, classes, parameters[1], margin), after

    parameters = trained, centres
    (loss, state), gradients = jax.value_and_grad(loss_of, has_aux=True)(parameters)
    updates, moments = _optimiser(training).update(gradients, moments, parameters)
    trained, centres = optax.apply_updates(parameters, optax.tree.scale(rate, updates))
    return Learner(Weights(eqx.combine(trained, fixed), state), centres, moments), loss


def _frames(network: Network, samples: Array) -> Frames:
    return network.front_end(samples, jnp.int32(len(samples)))


def _masked(frames: Frames, most: float, key: PRNGKeyArray) -> Frames:
    """SpecAugment: a random run of frames, and one of columns, take the crop's mean."""

    def run(size: int, draws: Float[Array, " 2"]) -> Array:
        width = most * size * draws[0]
        places: Int[Array, " size"] = jnp.arange(size) - (size - width) * draws[1]
        return (places >= 0) & (places < width)

    rows, columns = map(run, frames.values.shape, jax.random.uniform(key, (2, 2)), strict=True)
    hidden = (rows[:, None] | columns) & frames.mask[:, None]
    return frames.with_values(jnp.where(hidden, frames.mean(), frames.values))


def _split(module: Any, frozen: tuple[str, ...]) -> tuple[Any, Any]:
    """The weights to train, and the rest."""
    parts = {
        name_of(place[:depth])
        for place, _ in jax.tree.leaves_with_path(module)
        for depth in range(1, len(place) + 1)
    }
    if unknown := sorted(set(frozen) - parts):
        hint = suggest(unknown[0], {part for part in parts if part.count(".") < 2})
        raise InputError(f"training.frozen: the network has no part {unknown[0]!r}; {hint}")
    return eqx.partition(module, jax.tree.map_with_path(partial(_is_trained, frozen), module))


def _is_frozen(frozen: tuple[str, ...], place: tuple) -> bool:
    return f"{name_of(place)}.".startswith(tuple(f"{part}." for part in frozen))


def _is_trained(frozen: tuple[str, ...], place: tuple, leaf: Any) -> bool:
    return eqx.is_inexact_array(leaf) and not _is_frozen(frozen, place)


def _at_rest(frozen: tuple[str, ...], place: tuple, leaf: Any) -> Any:
    """A frozen layer acts as in inference, so that its statistics stay too."""
    return True if name_of(place[-1:]) == "inference" and _is_frozen(frozen, place) else leaf


def _optimiser(training: Training) -> optax.GradientTransformation:
    """For the module's weights and the centres, at the peak learning rate."""
    rate, decay = training.learning_rate, training.weight_decay
    if training.optimiser == "muon":
        module = optax.contrib.muon(rate, weight_decay=decay, consistent_rms=ADAM_RMS)
    else:
        decayed = partial(jax.tree.map, lambda weight: weight.ndim > 1)
        module = optax.adamw(rate, weight_decay=decay, mask=decayed)
    # Optax would call a module that is given as labels or as a mask, so each sits in a tuple.
    parts = optax.partition(
        {"module": module, "centres": optax.adam(CENTRE_RATE)}, ("module", "centres")
    )
    return optax.chain(optax.clip_by_global_norm(LARGEST_GRADIENT), parts)
