"""What it takes to repeat a result: the recipe, seed, versions, device and a hash of the data."""

import hashlib
import json
import platform
from functools import cache
from importlib import metadata
from typing import Any

import jax
import numpy as np

from fewvox.execution.devices import current_devices
from fewvox.experiments.protocol import Protocol
from fewvox.registry.recipes.recipe import Recipe


def provenance(protocol: Protocol, recipe: Recipe) -> dict[str, Any]:
    networks = {branch.name: branch.feature.fingerprint() for branch in recipe.branches}
    networks |= {"detector": found} if (found := recipe.detector.fingerprint()) else {}
    return {
        "recipe": recipe.to_toml(),
        "seed": protocol.seed,
        "versions": dict(_versions()),
        "device": current_devices().description,
        "data": data_hash(protocol),
        **({"condition": protocol.condition} if protocol.condition else {}),
        **({"feature_files": networks} if any(networks.values()) else {}),
    }


def data_hash(protocol: Protocol) -> str:
    """Of the decoded audio, its labels and the trials, wherever the files lie."""
    background = protocol.background
    others = background.corpus if background else None
    corpora = protocol.enrol, protocol.test, protocol.strangers, others, protocol.cohort
    digest = hashlib.sha256()
    for role, corpus in enumerate(corpora):
        for clip, facts in zip(corpus.clips, corpus.facts, strict=True) if corpus else ():
            digest.update(repr((role, clip.speaker, clip.text, facts and facts.digest)).encode())
    if background and not background.corpus:
        digest.update(background.to_bytes())
    if trials := protocol.trials:
        digest.update(json.dumps([trials.enrol_names, trials.test_names]).encode())
        for column in (trials.enrol_index, trials.test_index, trials.targets):
            digest.update(column.tobytes())
    return f"sha256:{digest.hexdigest()}"


@cache
def _versions() -> dict[str, str]:
    return {
        "fewvox": metadata.version("fewvox"),
        "jax": jax.__version__,
        "numpy": np.__version__,
        "python": platform.python_version(),
    }
