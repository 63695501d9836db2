"""Arguments and options that mean the same in every command."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

RUNNING = "Running"


class DeviceKind(StrEnum):
    cpu = "cpu"
    gpu = "gpu"
    tpu = "tpu"


RecipeName = Annotated[str, Argument(metavar="RECIPE", help="A registered name or a TOML file.")]
Sources = Annotated[
    list[str],
    Argument(metavar="SRC...", help="Audio files, folders, manifests or Kaldi data folders."),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting, as in model.states=7."),
]
Pattern = Annotated[
    str | None, Option(help="Read labels from paths, as in '{text}_{speaker}_{take}.wav'.")
]
BackgroundSource = Annotated[
    list[str] | None,
    Option(
        "--background", metavar="SRC", help="Other people's speech, or a train-background file."
    ),
]
Plugins = Annotated[
    list[Path] | None,
    Option("--plugin", metavar="FILE.py", help="Load hooks from a file.", rich_help_panel=RUNNING),
]
Seed = Annotated[int, Option(help="The same seed gives the same numbers.", rich_help_panel=RUNNING)]
Device = Annotated[
    DeviceKind | None,
    Option(help="Where to compute; by default the best.", rich_help_panel=RUNNING),
]
Dask = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Spread the work over a Dask cluster.", rich_help_panel=RUNNING),
]
Json = Annotated[bool, Option("--json", help="Print JSON.", rich_help_panel=RUNNING)]
Quiet = Annotated[
    bool, Option("--quiet", "-q", help="Show no progress or notes.", rich_help_panel=RUNNING)
]


def one_or_many(sources: list[str] | None) -> str | list[str] | None:
    """A lone `--background` may be a trained file, where a list is always speech."""
    return sources[0] if sources and len(sources) == 1 else sources or None
