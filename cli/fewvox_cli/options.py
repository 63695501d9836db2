"""Arguments and options that mean the same in every command."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

RUNNING, OUTPUTS = "Running", "Outputs"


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
Cohort = Annotated[
    list[str] | None,
    Option(
        "--cohort",
        metavar="SRC",
        help="Other people's speech for the scorers alone. The models keep their background.",
    ),
]
Scorers = Annotated[
    list[str] | None,
    Option("--scorer", metavar="NAME", help="Add a scorer, such as as-norm, after the recipe's."),
]
Channel = Annotated[int | None, Option(help="One channel, counted from 0; by default their mix.")]
FalseAlarms = Annotated[
    float, Option(metavar="RATE", help="The share of strangers' clips that may be accepted.")
]
BranchName = Annotated[str | None, Option(help="The branch to use, if the recipe has several.")]
Reports = Annotated[
    list[Path] | None,
    Option(
        "--report",
        metavar="FILE",
        help="Write a page (.html) or tables (.json, .csv, .md, .tex). May be repeated.",
        rich_help_panel=OUTPUTS,
    ),
]
Rooms = Annotated[
    list[str] | None,
    Option("--rooms", metavar="SRC", help="Impulse responses of real rooms."),
]
Noises = Annotated[
    list[str] | None,
    Option("--noises", metavar="SRC", help="Recordings of real noise."),
]
Plugins = Annotated[
    list[Path] | None,
    Option("--plugin", metavar="FILE.py", help="Load hooks from a file.", rich_help_panel=RUNNING),
]
Seed = Annotated[int, Option(help="The same seed gives the same numbers.", rich_help_panel=RUNNING)]
GallerySeed = Annotated[
    int | None, Option(help="By default the gallery's, or 0.", rich_help_panel=RUNNING)
]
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


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of each dataclass parameter in its place, as options."""
    own = inspect.signature(command).parameters
    groups = {
        name: inspect.signature(each.annotation).parameters
        for name, each in own.items()
        if isinstance(each.annotation, type) and is_dataclass(each.annotation)
    }

    def run(**values: Any) -> None:
        for name, fields in groups.items():
            values[name] = own[name].annotation(**{field: values.pop(field) for field in fields})
        command(**values)

    parameters = [
        each.replace(kind=each.KEYWORD_ONLY)
        for name in own
        for each in (groups[name].values() if name in groups else [own[name]])
    ]
    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run


def one_or_many(sources: list[str] | None) -> str | list[str] | None:
    """A lone `--background` may be a trained file, where a list is always speech."""
    return sources[0] if sources and len(sources) == 1 else sources or None
