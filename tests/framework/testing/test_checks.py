"""Each check is proved by a plugin that is broken in just that way."""

import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fewvox import (
    Detector,
    EnergyDetector,
    Feature,
    Frames,
    InputError,
    MixtureRule,
    Model,
    Registry,
    Scorer,
    Transform,
    kernels,
)
from fewvox.registry.discovery import name_of
from fewvox.testing import assert_conforms, check_plugin

CALLS = itertools.count()


@jax.tree_util.register_pytree_node_class
class Opaque:
    """JAX can carry it, but it cannot be saved without pickle."""

    def __init__(self, value):
        self.value = value

    def tree_flatten(self):
        return (self.value,), None

    @classmethod
    def tree_unflatten(cls, _, children):
        return cls(*children)


class Centroid(Model):
    scale: float = 1.0

    def enrol(self, background, takes, key):
        return takes.mean()

    def score(self, background, voice, frames):
        return -self.scale * frames.average(jnp.sum((frames.values - voice) ** 2, -1))


class Sampled(Centroid):
    """Sound, though other padding draws other frames."""

    framewise = True

    def enrol(self, background, takes, key):
        drawn = jax.random.bernoulli(key, 0.5, (2, len(takes.mask)))[1] | (takes.position == 0)
        return Frames(takes.values, takes.mask & drawn).mean()


class Untraced(Centroid):
    traceable = False

    def score(self, background, voice, frames):
        return -float(np.linalg.norm(frames.values.mean(0) - voice))


class ScorePerFrame(Centroid):
    def score(self, background, voice, frames):
        return frames.values @ voice


class NoVoice(Centroid):
    def enrol(self, background, takes, key):
        takes.mean()


class MisspeltSettings(Centroid):
    background_settings = ("scael",)


class UnflooredVoice(Centroid):
    def enrol(self, background, takes, key):
        return takes.mean() * takes.variance() / takes.variance()


class UnflooredScore(Centroid):
    def score(self, background, voice, frames):
        return super().score(background, voice, frames) + jnp.log(frames.variance().sum())


class ScoresPadding(Centroid):
    def score(self, background, voice, frames):
        return -jnp.sum((frames.values - voice) ** 2, -1).mean()


class EnrolsPadding(Centroid):
    def enrol(self, background, takes, key):
        return takes.values.mean(0)


class FitsPadding(Centroid):
    def fit_background(self, frames, speakers, texts, key):
        return frames.values.var()

    def score(self, background, voice, frames):
        return super().score(background, voice, frames) / background


class MixesClips(Centroid):
    def score_batch(self, background, voices, clips):
        scores = super().score_batch(background, voices, clips)
        return scores - scores.mean(0)


class Transposed(Centroid):
    def score_batch(self, background, voices, clips):
        return super().score_batch(background, voices, clips).T


class NotFramewise(Centroid):
    framewise = True

    def score(self, background, voice, frames):
        return -jnp.sum((frames.mean() - voice) ** 2)


class Unseeded(Centroid):
    def enrol(self, background, takes, key):
        return takes.mean() + 0.01 * next(CALLS)


class Unsavable(Centroid):
    def enrol(self, background, takes, key):
        return Opaque(takes.mean())

    def score(self, background, voice, frames):
        return super().score(background, voice.value, frames)


class LocalClass(Unsavable):
    def enrol(self, background, takes, key):
        return LOCAL_CLASS(takes.mean())


def local_class():
    class Local(NamedTuple):
        value: jax.Array

    return Local


LOCAL_CLASS = local_class()


class Deaf(Centroid):
    def score(self, background, voice, frames):
        return -voice.sum()


class Distance(Centroid):
    scale: float = -1.0


class Bands(Feature):
    sample_rate: int = 8000

    def extract(self, samples, length):
        windows, real = kernels.split_windows(samples, length, 128, 80)
        return self.finish(kernels.power_spectrum(windows * np.hanning(128))[:, ::2], real)

    def finish(self, power, real):
        return Frames(jnp.log(power + 1e-4), real)

    def frame_seconds(self):
        return 0.01


class BareArray(Bands):
    def finish(self, power, real):
        return power


class AllMasked(Bands):
    def finish(self, power, real):
        return Frames(power, real & False)


class Milliseconds(Bands):
    def frame_seconds(self):
        return 10


class LogOfZero(Bands):
    def finish(self, power, real):
        return Frames(jnp.log(power), real)


class CentresOnPadding(Bands):
    def finish(self, power, real):
        frames = super().finish(power, real)
        return frames.with_values(frames.values - frames.values.mean())


class Dithered(Bands):
    def finish(self, power, real):
        return super().finish(power + 1e-3 * next(CALLS), real)


class NoTelephone(Bands):
    def telephone(self):
        pass


class Blank(Bands):
    def finish(self, power, real):
        return Frames(0 * power, real)


class LongWindow(Bands):
    def extract(self, samples, length):
        frames = super().extract(samples, length)
        return Frames(frames.values, frames.mask & (length > 3000))


class WidebandOnly(Bands):
    def telephone(self):
        return AllMasked()


class Centre(Scorer):
    def fit(self, scores, targets):
        return scores.values.mean(where=scores.valid)

    def apply(self, state, scores):
        return scores.with_values(self.finish(state, scores.values, scores.valid))

    def finish(self, state, values, valid):
        return values - state


class ReturnsArray(Centre):
    def apply(self, state, scores):
        return scores.values


class UnflooredSpread(Centre):
    def finish(self, state, values, valid):
        return values / values.std(-1, where=valid, keepdims=True)


class ReadsInvalid(Centre):
    def finish(self, state, values, valid):
        return values - values.mean(-1, keepdims=True)


class FitsInvalid(Centre):
    def fit(self, scores, targets):
        return scores.values.mean()


class AcrossClips(Centre):
    def finish(self, state, values, valid):
        return values - values.mean(1, where=valid, keepdims=True)


class Drifts(Centre):
    def fit(self, scores, targets):
        return jnp.float32(next(CALLS))


class OpaqueState(Centre):
    def fit(self, scores, targets):
        return Opaque(super().fit(scores, targets))

    def finish(self, state, values, valid):
        return values - state.value


class Negates(Centre):
    def finish(self, state, values, valid):
        return -values


class Rule(MixtureRule):
    def mixtures(self, speech_seconds):
        return max(1, round(speech_seconds))


class Fractional(MixtureRule):
    def mixtures(self, speech_seconds):
        return 1 + speech_seconds


class Zero(MixtureRule):
    def mixtures(self, speech_seconds):
        return round(speech_seconds)


class Grows(MixtureRule):
    def mixtures(self, speech_seconds):
        return 1 + next(CALLS)


class EmbedsPadding(Centroid):
    def embed(self, background, frames):
        return frames.values.mean(0)


class EmbedsFrames(Centroid):
    def embed(self, background, frames):
        return frames.values


class EmbedsNobody(Centroid):
    def embed(self, background, frames):
        return jnp.ones(3)


class IgnoresBatches(Centroid):
    def fit_batches(self, batches, key):
        return jax.random.normal(key, 3)


class StreamsPadding(FitsPadding):
    def fit_batches(self, batches, key):
        return next(batches.stream(64, 0.5)).frames.values.var()


class UnseededWeights(Bands):
    def load(self):
        return np.float32(next(CALLS))

    def extract(self, samples, length, weights):
        return super().extract(samples, length)


class Shift(Transform):
    def fit(self, frames, speakers, texts, key):
        return frames.mean()

    def apply(self, state, frames):
        return frames.with_values(frames.values - state)


class BareValues(Shift):
    def apply(self, state, frames):
        return frames.values


class UnflooredLength(Shift):
    def apply(self, state, frames):
        return frames.with_values(frames.values / jnp.linalg.norm(frames.mean()))


class PoolsPadding(Shift):
    def apply(self, state, frames):
        return Frames(frames.values.mean(0)[None], frames.mask[:1])


class ScalesByPadding(Transform):
    def fit(self, frames, speakers, texts, key):
        return frames.values.var()

    def apply(self, state, frames):
        return frames.with_values(frames.values / state)


class Erases(Transform):
    def apply(self, state, frames):
        return frames.with_values(0 * frames.values)


class InSamples(EnergyDetector):
    def detect(self, samples, sample_rate):
        return super().detect(samples, sample_rate) * sample_rate


class Everything(Detector):
    def detect(self, samples, sample_rate):
        return [[0, len(samples) / sample_rate]]


class FixedLevel(EnergyDetector):
    def detect(self, samples, sample_rate):
        return super().detect(samples, sample_rate) if samples.max() > 0.03 else []


class FixedRate(EnergyDetector):
    def detect(self, samples, sample_rate):
        return super().detect(samples, 16_000)


class LogOfClipping(Scorer):
    def apply(self, state, scores):
        return scores.with_values(
            scores.values + jnp.log(scores.clip_qualities["clipped"])[:, None]
        )


def problem_of(outcomes, check):
    """Stops at that check, which spares the later ones' compilation."""
    return next(outcome.problem for outcome in outcomes if outcome.check == check)


@pytest.mark.parametrize("part", [Centroid, Sampled, Untraced, Bands, Centre, Rule])
def test_a_sound_part_passes(part):
    assert_conforms(part)


@pytest.mark.parametrize(
    ("part", "check", "advice"),
    [
        (
            ScorePerFrame,
            "shapes",
            "ScorePerFrame.score failed: TypeError: it must return one number",
        ),
        (NoVoice, "shapes", "NoVoice.enrol returned no arrays"),
        (MisspeltSettings, "shapes", "not ['scael']"),
        (UnflooredVoice, "finite", "for one frame, UnflooredVoice.enrol returned NaN; floor"),
        (UnflooredScore, "finite", "for one frame, against a voice enrolled on speech"),
        (ScoresPadding, "padding", "ScoresPadding.score changes with the padding"),
        (EnrolsPadding, "padding", "EnrolsPadding.enrol changes with the padding"),
        (FitsPadding, "padding", "FitsPadding.fit_background changes with the padding"),
        (MixesClips, "batch", "differs from scoring one pair at a time"),
        (Transposed, "shapes", "must return [clips, voices], (4, 8) here, not (8, 4)"),
        (NotFramewise, "framewise", "set framewise = False"),
        (Unseeded, "repeatable", "only from the key"),
        (Unsavable, "saving", "cannot save a Opaque"),
        (LocalClass, "saving", "at the top level of a module"),
        (Deaf, "better than chance", "score uses the voice and the frames"),
        (Distance, "better than chance", "negate it"),
        (BareArray, "shapes", "must return Frames"),
        (AllMasked, "shapes", "True means keep"),
        (Milliseconds, "shapes", "frame_seconds must be the step"),
        (LogOfZero, "finite", "LogOfZero.extract returned NaN or infinite"),
        (CentresOnPadding, "padding", "mask the frames past `length`"),
        (Dithered, "repeatable", "Dithered.extract gave another result"),
        (NoTelephone, "telephone", "telephone() must return a feature"),
        (Blank, "better than chance", "should differ between speakers"),
        (ReturnsArray, "shapes", "must return Scores"),
        (UnflooredSpread, "finite", "for equal scores; floor"),
        (ReadsInvalid, "padding", "ReadsInvalid.apply reads scores that are not valid"),
        (FitsInvalid, "padding", "FitsInvalid.fit reads scores that are not valid"),
        (AcrossClips, "batch", "never over clips"),
        (Drifts, "repeatable", "keep no state between calls"),
        (OpaqueState, "saving", "cannot save a Opaque"),
        (Negates, "better than chance", "negate it"),
        (LogOfClipping, "qualities", "for clean recordings"),
        (EmbedsPadding, "embed", "EmbedsPadding.embed changes with the padding"),
        (EmbedsFrames, "embed", "must return one vector"),
        (EmbedsNobody, "embed", "a high cosine"),
        (IgnoresBatches, "batches", "learns the same from any speech"),
        (StreamsPadding, "padding", "StreamsPadding.fit_batches changes with the padding"),
        (UnseededWeights, "weights", "gave other weights the second time"),
        (BareValues, "shapes", "must return Frames"),
        (UnflooredLength, "finite", "for frames of zeros, UnflooredLength.apply returned NaN"),
        (PoolsPadding, "padding", "PoolsPadding.apply changes with the padding"),
        (ScalesByPadding, "padding", "ScalesByPadding.fit changes with the padding"),
        (Erases, "better than chance", "should differ between speakers"),
        (InSamples, "shapes", "must be in seconds"),
        (Everything, "times", "found speech from 0.00 to 4.50 s"),
        (FixedLevel, "level", "clips come at any level"),
        (FixedRate, "rates", "here 8000 Hz"),
        (Fractional, "shapes", "must return an int, not 3.0"),
        (Zero, "range", "gave 0 for 0.01 s"),
        (Grows, "repeatable", "gave another result"),
    ],
)
def test_a_broken_part_is_told_what_to_change(part, check, advice):
    assert advice in str(problem_of(check_plugin(part), check))


class Restless(Untraced):
    def enrol(self, background, takes, key):
        return takes.mean() + 0.01 * next(CALLS)


@pytest.mark.parametrize(
    ("parts", "check", "advice"),
    [
        ((AllMasked, Centroid), "shapes", "the feature found no speech"),
        ((LongWindow, Centroid), "finite", "no score for 0.2 s of speech"),
        ((Bands, Centroid, AcrossClips), "batch", "differently alone than among others"),
        ((Bands, Restless), "repeatable", "gave another result"),
        ((Bands, Unsavable), "saving", "cannot save a Opaque"),
        ((WidebandOnly, Centroid), "telephone", "the feature found no speech"),
        ((Bands, Deaf), "better than chance", "a part loses the speaker"),
    ],
)
def test_a_broken_recipe_is_told_what_to_change(tmp_path, parts, check, advice):
    feature, model, *scorers = map(name_of, parts)
    recipe = tmp_path / "broken.toml"
    recipe.write_text(f"feature = {feature!r}\nmodel = {model!r}\nscorers = {scorers!r}")
    outcomes = check_plugin(str(recipe), registry=Registry.load(parts))
    assert advice in str(problem_of(outcomes, check))


def test_a_part_that_cannot_run_is_not_checked_further():
    assert [outcome.check for outcome in check_plugin(Fractional)] == ["shapes"]


def test_settings_reach_the_part():
    with pytest.raises(AssertionError, match=r"model centroid, better than chance: .*negate it"):
        assert_conforms(Centroid, settings=["model.scale=-1"])


def test_a_wrong_name_gets_the_nearest():
    with pytest.raises(InputError, match="did you mean 'hmvqm'"):
        assert_conforms("hmvqn")
