"""`train`: a recipe and labelled speech in, a recipe with trained weights out."""

import warnings
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import msgspec

from fewvox.audio.acoustics import Sounds
from fewvox.core.clips import Clip
from fewvox.core.errors import FewvoxWarning, InputError
from fewvox.core.pytrees import count_floats
from fewvox.execution.compiled import computing
from fewvox.execution.devices import current_devices
from fewvox.interfaces.network import Network, is_trained
from fewvox.registry.recipes.loading import RecipeLike, Settings, load_recipe
from fewvox.registry.recipes.recipe import Branch, Recipe
from fewvox.registry.recipes.training import Training, merged
from fewvox.sources import Source, read_clips
from fewvox.trainer import loop
from fewvox.trainer.crops import Loader
from fewvox.trainer.folder import Folder, Notes
from fewvox.trainer.results import History, TrainingRun
from fewvox.trainer.speech import Speaker, digest_of, find_speakers, without
from fewvox.trainer.validation import Validation, hold_out

FINE_TUNING = {"learning_rate": 1e-4}


def train(
    recipe: RecipeLike,
    source: Source,
    *,
    output: str | PathLike[str],
    steps: int | None = None,
    valid: Source | None = None,
    rooms: Source | None = None,
    noises: Source | None = None,
    branch: str | None = None,
    settings: Settings = None,
    pattern: str | None = None,
    seed: int = 0,
) -> TrainingRun:
    """Trains the recipe's network on the speakers of `source`, or fine-tunes it if it has weights.

    The folder `output` gets checkpoints and, at the end, a recipe with the new weights. Called
    again, it resumes. `valid` has the speakers to validate on; by default some are held out.
    `rooms` and `noises` are recorded impulse responses and noises, for augmentation. If the recipe
    has several networks, name the `branch`.
    """
    recipe = load_recipe(recipe, settings)
    chosen, network = _network_of(recipe, branch)
    clips, others = _listed(source, pattern), _listed(valid, pattern)
    with Folder.claim(Path(output)) as folder, computing():
        notes = folder.notes()
        training = _training(recipe, network, steps, notes)
        terms = _terms(recipe, chosen, training, seed)
        folder.check_terms(notes, terms)
        sounds = Sounds.of(_listed(rooms), _listed(noises))
        speakers, held_out = _speakers(recipe, clips, others, training.seconds)
        terms |= {"speech": digest_of(speakers), "validation speech": digest_of(held_out)}
        terms |= {"rooms and noises": [len(sounds.rooms), *sounds.checksums]}
        folder.check_terms(notes, terms)

        seconds, rate = training.seconds, network.sample_rate
        validation = Validation.of(held_out, seconds, rate) if held_out else None
        loader = Loader(speakers, training, sounds, rate, seed)
        learner = loop.first_learner(network, training, loader, is_new=not notes)
        learner = current_devices().replicate(folder.load_checkpoint(learner) if notes else learner)
        history = notes.history if notes else History()
        save = partial(folder.save_checkpoint, notes=Notes(terms, training.steps, history))
        learner = loop.run(network, training, loader, validation, learner, history, save)
        folder.save_result(recipe, network, jax.device_get(learner.weights), history.step)
    return TrainingRun(
        recipe=folder.recipe,
        steps=history.step,
        parameters=count_floats(learner.weights.module),
        speakers=len(speakers),
        held_out=len(set(validation.speakers)) if validation else 0,
        speech_seconds=sum(speaker.seconds for speaker in speakers),
        examples_per_second=history.timed_steps * training.batch / (history.seconds or 1),
        losses=history.losses,
        eers=history.eers,
    )


def _listed(source: Source | None, pattern: str | None = None) -> list[Clip]:
    return [] if source is None else read_clips(source, pattern=pattern)


def _network_of(recipe: Recipe, name: str | None) -> tuple[Branch, Network]:
    able = [each for each in recipe.branches if isinstance(each.feature, Network)]
    if not able:
        raise InputError(
            f"{recipe.name} has no network to train; what its models learn from other people's "
            "speech is trained by train-background"
        )
    distinct = {each.feature: each for each in able}
    branch = recipe.choose_branch(name, list(distinct.values()), "networks")
    if not isinstance(branch.feature, Network):
        raise InputError(f"the branch {branch.name} of {recipe.name} has no network")
    return branch, branch.feature


def _training(recipe: Recipe, network: Network, steps: int | None, notes: Notes | None) -> Training:
    """The defaults, then the network's, then the recipe's. A run that resumes keeps its steps."""
    tables = [network.training, FINE_TUNING if is_trained(network) else {}]
    tables += [{"steps": notes.steps} if notes else {}, recipe.training]
    training = merged(*tables, {} if steps is None else {"steps": steps})
    if notes and training.steps < notes.history.step:
        raise InputError(f"that run has already taken {notes.history.step} steps; ask for no fewer")
    if training.batch % (devices := current_devices().mesh.size):
        raise InputError(f"training.batch must be a multiple of the {devices} devices")
    return training


def _terms(recipe: Recipe, branch: Branch, training: Training, seed: int) -> dict[str, Any]:
    """What the weights depend on. A scorer or a model is no part of it."""
    feature = {k: v for k, v in branch.table["feature"].items() if k not in ("weights", "file")}
    terms = {f"training.{name}": value for name, value in msgspec.structs.asdict(training).items()}
    del terms["training.steps"]
    terms |= {"network": feature, "first weights": branch.feature.fingerprint()}
    return terms | {"detector": recipe.table["detector"], "seed": seed}


def _speakers(
    recipe: Recipe, clips: list[Clip], valid: list[Clip], seconds: float
) -> tuple[list[Speaker], list[Speaker]]:
    """Those to train on, and those to validate on."""
    everyone = find_speakers(clips, recipe.detector)
    held_out = find_speakers(valid, recipe.detector) if valid else hold_out(everyone, seconds)
    speakers = without(everyone, held_out)
    if valid and (shared := len(everyone) - len(speakers)):
        message = f"{shared} speakers are left out of training, since they are also in --valid"
        warnings.warn(message, FewvoxWarning, stacklevel=3)
    if len(speakers) < 2:
        raise InputError(f"training needs at least two speakers, and has {len(speakers)}")
    if not held_out:
        message = "there are too few speakers to hold any out; give --valid to see an EER"
        warnings.warn(message, FewvoxWarning, stacklevel=3)
    return speakers, held_out
