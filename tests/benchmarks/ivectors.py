"""I-vectors and PLDA on `read`: agreement with Kaldi, speed beside it, and errors.

`ivectors.py [beside_kaldi] [recipes]`. The first needs Kaldi's programs on the PATH.
"""

import os
import tempfile
import time
import warnings
from contextlib import chdir
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import kaldi_ivectors as kaldi
import numpy as np
import soundfile
from harness import SPEECH, header, row, run_chosen

import fewvox
from fewvox import Band, Corpus
from fewvox.execution.devices import Resident
from fewvox.measures import DetectionCurve
from fewvox.pipeline.features.entries import Utterance
from fewvox.pipeline.features.transforms import transformed
from fewvox.pipeline.scoring.raw import RawScorer
from fewvox.pipeline.training.augmented import augmented
from fewvox.pipeline.training.enrolment import enrol_utterances
from fewvox.pipeline.training.takes import as_takes
from fewvox.pipeline.voices import BranchState
from fewvox_plugins.models.gmm_ubm import FRAMES_PER_MIXTURE, GmmUbm

BACKGROUND, ENROL, TEST = (SPEECH / f"read/{n}.csv" for n in ("background", "enrol-10s", "test-2s"))
KEY = jax.random.key(0)
RECIPE = fewvox.load_recipe("ivector-plda")
IVECTOR, LDA, LENGTH_NORM = RECIPE.branches[0].transforms
AS_KALDI = RECIPE.with_settings({"model.shrinkage": 0, "model.by_direction": False})
"""Its PLDA takes vectors as they are, and adds nothing to their covariances."""


class Clips(NamedTuple):
    frames: list
    speakers: np.ndarray

    @classmethod
    def of(cls, utterances):
        speakers = np.unique([clip.speaker for clip in utterances], return_inverse=True)[1]
        return cls([clip.frames[0] for clip in utterances], speakers)

    def for_fitting(self):
        takes = as_takes(self.frames, sum(map(len, self.frames)))
        return *jax.device_put((takes, self.speakers, self.speakers)), KEY

    def through(self, transform, state):
        return self._replace(frames=transformed([(transform, Resident(state))], self.frames))

    def write(self, name):
        kaldi.write_vectors(name, np.concatenate(self.frames), self.speakers)


def read_sets():
    """The frames that both toolkits get. The background is augmented as the recipe says."""
    background, enrol, test = (
        Corpus(fewvox.read_clips(path), RECIPE.detector) for path in (BACKGROUND, ENROL, TEST)
    )
    [feature] = RECIPE.features
    return {
        "background": Clips.of(augmented(background, feature, Band.WIDE, RECIPE.augmentation, 0)),
        "enrol": Clips.of(enrol.extract([feature], Band.WIDE)),
        "test": Clips.of(test.extract([feature], Band.WIDE)),
    }


def clocked(function):
    """The wall and CPU seconds of one call, with those of its child processes, and its result."""

    def now():
        return np.array([time.perf_counter(), time.process_time() + sum(os.times()[2:4])])

    start = now()
    result = jax.block_until_ready(function())
    return now() - start, result


def race(job, ours, theirs, repeats=3):
    """Prints each side's median, and fewvox's first call, which compiles. Returns its result."""
    (first, _), result = clocked(ours)
    (own, own_cpu), (peer, peer_cpu) = (
        np.median([clocked(side)[0] for _ in range(repeats)], axis=0) for side in (ours, theirs)
    )
    seconds = (f"{each:.3f}" for each in (peer, own, first))
    row(job, *seconds, f"{peer / own:.1f}", f"{peer_cpu / own_cpu:.1f}")
    return result


def plda_scores(recipe, space, enrol, test):
    """Enrols and scores through the pipeline."""
    states = [BranchState([], Resident(space))]
    takes, clips = (
        [Utterance(f"{who:07}", None, 1.0, (own,)) for own, who in zip(*each, strict=True)]
        for each in (enrol, test)
    )
    voices = enrol_utterances(recipe, states, takes, 0, Band.WIDE)
    return RawScorer(recipe, states, voices).score(clips)[0][0]


def race_extractors(sets):
    """Each toolkit trains its own extractor. Returns fewvox's."""
    background = sets["background"]
    arguments, count = background.for_fitting(), len(background.frames)
    sizes = IVECTOR.mixtures, IVECTOR.ubm_iterations
    ubm = race(
        f"UBM of {IVECTOR.mixtures} Gaussians",
        partial(GmmUbm(sizes[0], iterations=sizes[1]).fit_background, *arguments),
        partial(kaldi.train_ubm, "background", *sizes, FRAMES_PER_MIXTURE * sizes[0]),
    )
    extractor = race(
        f"Extractor training, {count} clips",
        partial(IVECTOR.fit_extractor, ubm, arguments[0], KEY),
        partial(kaldi.train_extractor, "background", IVECTOR.dimensions, IVECTOR.iterations),
        repeats=1,
    )
    race(
        f"Extraction, {count} clips",
        partial(background.through, IVECTOR, extractor),
        partial(kaldi.extract, "background"),
    )
    return extractor


def race_plda_training(clips):
    """Returns fewvox's PLDA, and leaves Kaldi's in its file."""
    clips.write("vectors")
    count, speakers, dim = len(clips.frames), clips.speakers.max() + 1, clips.frames[0].size
    return race(
        f"PLDA training, {count} vectors of {dim} values, {speakers} speakers",
        partial(AS_KALDI.branches[0].model.fit_background, *clips.for_fitting()),
        partial(kaldi.train_plda, "vectors"),
    )


def race_plda(clips):
    """Trains, then scores every clip against every speaker. Returns both toolkits' scores."""
    space, count, speakers = race_plda_training(clips), len(clips.frames), clips.speakers.max() + 1
    kaldi.write_trials(count, speakers)
    scores = race(
        f"Enrolment and scoring, {count * speakers} trials",
        partial(plda_scores, AS_KALDI, space, clips, clips),
        partial(kaldi.score, "vectors", "vectors"),
        repeats=1,
    )
    return scores, kaldi.read_scores(count)


def random_corpus(speakers=5000, dim=150):
    """Vectors in the numbers that a large corpus gives, with 2 to 20 for each speaker."""
    random = np.random.default_rng(0)
    owners = np.arange(speakers).repeat(random.integers(2, 21, speakers))
    vectors = random.normal(size=(speakers, dim))[owners] + random.normal(size=(len(owners), dim))
    return Clips(list(np.float32(vectors[:, None])), owners)


def through_projections(sets, lda):
    for transform in (lda, LENGTH_NORM):
        state = transform.fit(*sets["background"].for_fitting())
        sets = {name: clips.through(transform, state) for name, clips in sets.items()}
    return sets


def our_scores(ivectors, shrinkage):
    sets = through_projections(ivectors, replace(LDA, shrinkage=shrinkage))
    recipe = RECIPE.with_settings({"model.shrinkage": shrinkage})
    space = recipe.branches[0].model.fit_background(*sets["background"].for_fitting())
    return plda_scores(recipe, space, sets["enrol"], sets["test"])


def kaldi_scores(sets):
    """With the UBM and the extractor that Kaldi has trained."""
    for name, clips in sets.items():
        kaldi.extract(name)
        kaldi.write_vectors(name, kaldi.read_vectors(name), clips.speakers)
    kaldi.train_lda("background", LDA.dimensions)
    for name in sets:
        kaldi.apply_lda(name)
    kaldi.train_plda("background")
    kaldi.write_trials(len(sets["test"].frames), len(sets["enrol"].frames))
    kaldi.score("enrol", "test")
    return kaldi.read_scores(len(sets["test"].frames))


def print_agreement(what, ours, theirs):
    gaps = np.abs(ours - theirs)
    row(what, *(f"{each:.1e}" for each in (gaps.max(), gaps.mean(), theirs.std())))


def print_errors(system, scores, speakers):
    targets = speakers[:, None] == np.arange(scores.shape[1])
    curve = DetectionCurve.from_scores(scores[targets], scores[~targets])
    row(system, 100 * np.mean(scores.argmax(1) != speakers), 100 * curve.eer)


def beside_kaldi():
    sets = read_sets()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, clips in sets.items():
            kaldi.write_frames(name, clips.frames)
        header("Job", "Kaldi, s", "fewvox, s", "First call, s", "Times as fast", "By CPU time")
        extractor = race_extractors(sets)
        ivectors = {name: clips.through(IVECTOR, extractor) for name, clips in sets.items()}
        vectors = through_projections(ivectors, LDA)["background"]
        # Kaldi's EM starts from unit variances, which suit its usual length of √dim.
        lengthened = [vector * vector.size**0.5 for vector in vectors.frames]
        both_scores = race_plda(vectors._replace(frames=lengthened))
        race_plda_training(random_corpus())

        header("End to end, from the same frames", "Error, %", "EER, %")
        truth = sets["test"].speakers
        print_errors("Kaldi", kaldi_scores(sets), truth)
        print_errors("fewvox, with no shrinkage", our_scores(ivectors, 0), truth)
        print_errors("fewvox", our_scores(ivectors, LDA.shrinkage), truth)

        header("Agreement", "Greatest difference", "Mean difference", "Deviation of the values")
        kaldi.write_extractor(extractor)
        kaldi.extract("test", pruning=f"--n={IVECTOR.mixtures}")
        ours = np.concatenate(ivectors["test"].frames)
        print_agreement(
            "I-vectors from one UBM and matrix", ours, kaldi.read_vectors("test")[:, 1:]
        )
        print_agreement("Scores of each one's PLDA, from the same vectors", *both_scores)


def recipes():
    back_ends = {
        "cosine": {},
        "wccn, cosine": {"transforms": ["wccn"]},
        "lda, cosine": {"transforms": ["lda"]},
        "length-norm, plda": {"transforms": ["length-norm"], "model": "plda"},
        "lda, length-norm, plda": {"transforms": ["lda", "length-norm"], "model": "plda"},
    }
    header("Recipe", "Error, %", "EER, %")
    result = fewvox.evaluate(RECIPE, ENROL, TEST, background=BACKGROUND)
    row(RECIPE.name, 100 * result.error_rate, 100 * result.eer)
    network = fewvox.load_recipe("campplus")
    enrol, test = (Corpus(fewvox.read_clips(path), network.detector) for path in (ENROL, TEST))
    # Cut up once for all the back ends, where each recipe's `[augmentation]` would embed it anew.
    pieces = [
        replace(clip, start=start, end=start + 2)
        for clip in fewvox.read_clips(BACKGROUND)
        for start in range(0, int(soundfile.info(clip.path).duration) - 1, 2)
    ]
    warnings.simplefilter("ignore", fewvox.FewvoxWarning)  # A few pieces hold no speech.
    others = fewvox.Background(Corpus(pieces, network.detector))
    for name, settings in back_ends.items():
        recipe = network.with_settings(settings)
        recogniser = fewvox.Recogniser.train(recipe, enrol, background=others)
        truth = np.array([recogniser.speakers.index(clip.speaker) for clip in test.clips])
        print_errors(f"campplus, {name}", recogniser.score(test), truth)


if __name__ == "__main__":
    run_chosen(beside_kaldi, recipes)
