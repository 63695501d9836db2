"""A model trained by gradient: a network learns to tell the background's speakers apart."""

from typing import Annotated

import equinox as eqx
import jax
import jax.numpy as jnp

from fewvox import Model, setting

BATCH_FRAMES = 256


class Encoder(eqx.Module):
    """The background. It holds only arrays, so fewvox can save it and send it to any device."""

    centre: jax.Array
    scale: jax.Array
    hidden: eqx.nn.Linear
    output: eqx.nn.Linear

    def __call__(self, frame):
        centre, scale = jax.lax.stop_gradient((self.centre, self.scale))
        return self.output(jax.nn.relu(self.hidden((frame - centre) / scale)))


class DVector(Model):
    """The cosine between the mean outputs of a small network over a voice and over a clip."""

    width: Annotated[int, setting("Units in each layer", 2, 1024)] = 64
    steps: Annotated[int, setting("Steps of Adam", 1, 100_000)] = 500
    learning_rate: Annotated[float, setting("Adam's step size", 1e-6, 1)] = 3e-3

    def fit_background(self, frames, speakers, texts, key):
        # This method runs on the host, where a count can decide a shape.
        return _train(self, frames, speakers[frames.take], int(speakers.max()) + 1, key)

    def enrol(self, background, takes, key):
        return self.prepare(background, takes)

    def prepare(self, background, frames):
        embedding = frames.average(jax.vmap(background)(frames.values))
        return embedding / jnp.maximum(jnp.linalg.norm(embedding), 1e-6)

    def score(self, background, voice, embedding):
        return voice @ embedding


@eqx.filter_jit
def _train(model, frames, labels, speakers, key):
    import optax  # Here, since every fewvox command imports every plugin.

    hidden_key, output_key, classifier_key, batches_key = jax.random.split(key, 4)
    encoder = Encoder(
        frames.mean(),
        jnp.sqrt(frames.variance() + 1e-6),
        eqx.nn.Linear(frames.values.shape[1], model.width, key=hidden_key),
        eqx.nn.Linear(model.width, model.width, key=output_key),
    )
    networks = encoder, eqx.nn.Linear(model.width, speakers, key=classifier_key)
    optimiser = optax.adam(model.learning_rate)

    def loss(networks, batch):
        encoder, classifier = networks
        logits = jax.vmap(lambda frame: classifier(encoder(frame)))(frames.values[batch])
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels[batch]).mean()

    def step(carried, key):
        networks, state = carried
        batch = jax.random.randint(key, BATCH_FRAMES, 0, frames.count)  # Padding comes last.
        updates, state = optimiser.update(jax.grad(loss)(networks, batch), state)
        return (optax.apply_updates(networks, updates), state), None

    keys = jax.random.split(batches_key, model.steps)
    ((encoder, _), _), _ = jax.lax.scan(step, (networks, optimiser.init(networks)), keys)
    return encoder
