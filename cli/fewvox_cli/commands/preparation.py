"""`features` and `train-background`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import fewvox
from fewvox_cli import options
from fewvox_cli.context import working
from fewvox_cli.printing import print_json, say


def features(
    recipe: options.RecipeName,
    sources: options.Sources,
    output: Annotated[Path, Option("--output", "-o", help="A .npz file, or a Kaldi .ark.")],
    branch: Annotated[str | None, Option(help="The branch to use; by default the first.")] = None,
    settings: options.Settings = None,
    pattern: options.Pattern = None,
    plugins: options.Plugins = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Write each clip's frames."""
    with working(plugins, device, quiet=quiet) as registry:
        loaded = fewvox.load_recipe(recipe, settings, registry)
        frames = fewvox.extract_features(loaded, sources, branch=branch, pattern=pattern)
        clips = fewvox.save_frames(frames, output)
    if as_json:
        print_json({"output": str(output), "clips": clips})
    elif not quiet:
        say(f"wrote the frames of {clips} clips to {output}")


def train_background(
    recipe: options.RecipeName,
    sources: options.Sources,
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")],
    half: Annotated[bool, Option("--half", help="Store large arrays as float16.")] = False,
    settings: options.Settings = None,
    pattern: options.Pattern = None,
    plugins: options.Plugins = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Learn a background from other people's speech, for --background."""
    with working(plugins, device, quiet=quiet) as registry:
        loaded = fewvox.load_recipe(recipe, settings, registry)
        fewvox.train_background(
            loaded, sources, output=output, half=half, pattern=pattern, seed=seed
        )
    if as_json:
        print_json({"output": str(output), "bytes": output.stat().st_size})
    elif not quiet:
        say(f"wrote {output} ({output.stat().st_size / 1e6:.1f} MB)")
