"""`features`, `embed` and `train-background`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fewvox
from fewvox_cli import options
from fewvox_cli.context import Running

Archive = Annotated[Path, Option("--output", "-o", help="A .npz file, or a Kaldi .ark.")]


@options.with_groups
def features(
    recipe: options.RecipeName,
    sources: options.Sources,
    output: Archive,
    branch: options.BranchName = None,
    settings: options.Settings = None,
    pattern: options.Pattern = None,
    *,
    run: Running,
) -> None:
    """Write each clip's frames."""
    with run.working() as registry:
        loaded = fewvox.load_recipe(recipe, settings, registry)
        frames = fewvox.extract_features(loaded, sources, branch=branch, pattern=pattern)
        clips = fewvox.save_frames(frames, output)
    message = f"wrote the frames of {clips} clips to {output}"
    run.done({"output": str(output), "clips": clips}, message)


@options.with_groups
def embed(
    recipe: options.RecipeName,
    sources: options.Sources,
    output: Archive,
    branch: options.BranchName = None,
    background: options.BackgroundSource = None,
    settings: options.Settings = None,
    pattern: options.Pattern = None,
    *,
    run: Running,
) -> None:
    """Write each clip's speaker embedding."""
    with run.working() as registry:
        embeddings = fewvox.extract_embeddings(
            fewvox.load_recipe(recipe, settings, registry),
            sources,
            branch=branch,
            background=options.one_or_many(background),
            pattern=pattern,
            seed=run.seed,
        )
        clips = fewvox.save_embeddings(embeddings, output)
    message = f"wrote the embeddings of {clips} clips to {output}"
    run.done({"output": str(output), "clips": clips}, message)


@options.with_groups
def train_background(
    recipe: options.RecipeName,
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")],
    sources: Annotated[
        list[str] | None,
        Argument(metavar="SRC...", help="Other people's speech. With --cohort, it is optional."),
    ] = None,
    cohort: options.Cohort = None,
    half: Annotated[bool, Option("--half", help="Store large arrays as float16.")] = False,
    settings: options.Settings = None,
    scorers: options.Scorers = None,
    pattern: options.Pattern = None,
    *,
    run: Running,
) -> None:
    """Learn a background from other people's speech, for --background."""
    from fewvox.registry.recipes.added_scorers import load_with_scorers

    with run.working() as registry:
        fewvox.train_background(
            load_with_scorers([recipe], scorers, settings, registry)[0],
            sources or None,
            cohort=options.one_or_many(cohort),
            output=output,
            half=half,
            pattern=pattern,
            seed=run.seed,
        )
    size = output.stat().st_size
    run.done({"output": str(output), "bytes": size}, f"wrote {output} ({size / 1e6:.1f} MB)")
