"""The loop of training: steps, validation and checkpoints."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any

import jax.numpy as jnp
import numpy as np

from fewvox.core.errors import InputError
from fewvox.core.seeds import seed_bits
from fewvox.execution.context import stage
from fewvox.execution.programs import as_key
from fewvox.interfaces.network import Network, Weights, initial_weights, is_trained
from fewvox.interfaces.plugin import calling
from fewvox.kernels.embeddings import unit
from fewvox.registry.recipes.training import Training
from fewvox.trainer.crops import Loader
from fewvox.trainer.results import History, Point
from fewvox.trainer.step import Learner, embed, embedding_shape, start, steps_at_once, take_steps
from fewvox.trainer.validation import Validation

VALIDATIONS, LOSS_POINTS = 10, 200
CHECKPOINT_SECONDS = 60
CENTRE_CROPS, MOST_CENTRE_CROPS = 8, 2000


def first_learner(network: Network, training: Training, loader: Loader, is_new: bool) -> Learner:
    """The learner before any step. For a run that resumes, only its shapes matter."""
    with calling(network, "build"):
        weights = initial_weights(network, as_key(seed_bits(loader.seed, "weights")))
    shape = loader.classes, *embedding_shape(network, weights)
    centres = np.random.default_rng(seed_bits(loader.seed, "centres")).normal(size=shape)
    if is_new and is_trained(network):
        centres = _mean_embeddings(network, weights, loader, np.zeros_like(centres))
    return start(weights, unit(jnp.asarray(centres, jnp.float32)), training)


def run(
    network: Network,
    training: Training,
    loader: Loader,
    validation: Validation | None,
    learner: Learner,
    history: History,
    save: Callable[[Learner], None],
) -> Learner:
    """Trains from `history.step` to the last, and adds to `history`."""

    def validate() -> None:
        if validation:
            eer = validation.eer(network, learner.weights, training.batch)
            history.eers.append(Point(history.step, eer))

    if not history.step:
        validate()
    at_once = steps_at_once(network, learner.weights)
    take = partial(take_steps, network, training, seed=loader.seed, at_once=at_once)
    saved, first = time.perf_counter(), history.step
    batches: Any = loader.batches(range(first, training.steps))
    with closing(batches), stage("training", training.steps) as advance:
        advance(first)
        for stop in _ends(training.steps, VALIDATIONS):
            while (step := history.step) < stop:
                since = time.perf_counter()
                lot = list(islice(batches, min(stop - step, at_once)))
                learner, losses = take(learner, lot, step)
                _record(history, losses, training.steps)
                if step > first:  # The first call compiles.
                    history.timed_steps += len(lot)
                    history.seconds += time.perf_counter() - since
                if history.step == stop:
                    validate()
                if history.step == stop or time.perf_counter() - saved > CHECKPOINT_SECONDS:
                    save(learner)
                    saved = time.perf_counter()
                advance(len(lot))
    return learner


def _ends(steps: int, parts: int) -> list[int]:
    """The step that ends each of so many equal parts."""
    return [-(-steps * part // parts) for part in range(1, parts + 1)]


def _record(history: History, losses: np.ndarray, steps: int) -> None:
    points = _ends(steps, LOSS_POINTS)
    for loss in losses.tolist():
        history.step += 1
        if not math.isfinite(loss):
            raise InputError(
                f"the loss of step {history.step} is not a number; lower training.learning_rate, "
                "or look in the network for a root or a logarithm of zero"
            )
        history.pending.append(loss)
        if history.step in points:
            history.losses.append(Point(history.step, float(np.mean(history.pending))))
            history.pending.clear()


def _mean_embeddings(
    network: Network, weights: Weights, loader: Loader, sums: np.ndarray
) -> np.ndarray:
    """Random centres would tear trained weights apart before they had found their speakers."""
    rounds = max(min(CENTRE_CROPS, MOST_CENTRE_CROPS // loader.classes), 1)
    with stage("finding centres", rounds * loader.classes) as advance:
        for samples, classes in loader.every_class(rounds):
            np.add.at(sums, classes, embed(network, weights, samples))
            advance(len(classes))
    return sums
