"""Frames → one speaker embedding for each clip, from a model that defines `embed`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from fewvox.core.errors import PluginError
from fewvox.execution.compiled import computing
from fewvox.execution.devices import Resident
from fewvox.execution.programs import Program, run_calls
from fewvox.interfaces.frames import Frames
from fewvox.interfaces.model import Model
from fewvox.interfaces.plugin import calling
from fewvox.pipeline.features.frames import ClipFrames, with_mask
from fewvox.pipeline.features.rows import Rows, buckets_of, whole_rows
from fewvox.pipeline.scoring.pooling import clip_means
from fewvox.registry.recipes.recipe import Branch


def embed(branch: Branch, background: Resident, frames: Sequence[ClipFrames]) -> np.ndarray:
    """Clips × dimensions. Every clip must have frames, and a long one gets its pieces' mean."""
    model = branch.model

    def run(rows: Rows) -> tuple[np.ndarray, list[np.ndarray]]:
        return clip_means(rows, [rows.program(background.placed, rows.padded(), len(rows.clips))])

    if model.traceable:
        program_for = partial(Program, model, "embed", _embed_rows, block_frames=model.block_frames)
        parts = list(
            run_calls(run, whole_rows(frames, range(len(frames)), buckets_of(branch), program_for))
        )
        vectors = np.zeros((len(frames), parts[0][1][0].shape[1]), np.float32)
        for clips, [part] in parts:
            vectors[clips] += part
    else:
        with computing(), calling(model, "embed"):
            whole = (with_mask(np.asarray(clip), len(clip)) for clip in frames)
            vectors = np.array([_vector(model, background.tree, clip) for clip in whole], "f")
    if not np.isfinite(vectors).all():
        raise PluginError(f"{type(model).__name__}.embed returned NaN or infinity")
    return vectors


def _embed_rows(model: Model, background: Any, rows: Frames) -> jax.Array:
    return jax.vmap(partial(_vector, model, background))(rows)


def _vector(model: Model, background: Any, frames: Frames) -> jax.Array:
    if getattr(vector := model.embed(background, frames), "ndim", None) != 1:
        raise TypeError("it must return one vector, as [dim]")
    return vector
