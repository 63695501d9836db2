"""The manual agrees with the code. CI runs its examples with `.ci/run_examples.py`."""

import builtins
import collections.abc
import os
import pathlib
import re
import runpy
import subprocess
import sys
import typing
from pathlib import Path

import pytest

import fewvox

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
API = DOCS / "reference/api.md"
PAGES = [*ROOT.glob("*.md"), *DOCS.rglob("*.md")]


def test_the_reference_is_fresh(monkeypatch):
    monkeypatch.syspath_prepend(DOCS / "reference")
    for name, text in runpy.run_path(str(DOCS / "reference/generate.py"))["pages"]().items():
        is_fresh = (DOCS / "reference" / name).read_text("utf-8") == text
        assert is_fresh, f"{name} is stale: run python docs/reference/generate.py"


def undefined_types(page):
    """The capitalised names in signatures that have no entry and are not from another package."""
    body, _, outside = page.partition("\n## Types from other packages\n")
    known = set(re.findall(r"^### `(.+)`$", body, re.MULTILINE))
    for cell in re.findall(r"^\| (.*?) \|", outside, re.MULTILINE):
        known.update(re.findall(r"`(.*?)`", cell))
    for module in (builtins, collections.abc, os, pathlib, typing):
        known.update(dir(module), (f"{module.__name__}.{name}" for name in dir(module)))
    declarations = re.findall(r"^### .*\n\n`(.*)`$", body, re.MULTILINE)
    assert len(declarations) == body.count("\n### ") > 0
    known.update(re.findall(r"`(?:def )?\w+\[(\w+)[^`]*?\]\(", body))  # Type parameters.
    members = re.findall(r"^- `\w+((?:[(\[]|: | = )[^`]*)`", body, re.MULTILINE)
    # A string's words and an enumeration's members are not types.
    code = re.sub(r"'[^'\n]*'|(?<=\w)\.[A-Z][A-Z_\d]+\b", "", "\n".join(declarations + members))
    return set(re.findall(r"(?<![\w.])(?:\w+\.)*_?[A-Z]\w*", code)) - known


def test_the_api_reference_defines_every_type_that_it_shows():
    assert undefined_types(API.read_text("utf-8")) == set()


@pytest.mark.parametrize("name", ["Source", "Candidate", "Plugin", "eqx.Module", "PRNGKeyArray"])
def test_a_type_that_the_api_reference_loses_is_noticed(name):
    page = API.read_text("utf-8")
    without = re.sub(rf"^((?:###|\|) .*)`{name}`", r"\1`other`", page, flags=re.MULTILINE)
    assert undefined_types(without) == {name}


def test_the_api_reference_has_every_public_name():
    headings = r"^(?:## `fewvox\.|### `|\| `)(\w+)`"
    assert set(fewvox.__all__) <= set(re.findall(headings, API.read_text("utf-8"), re.MULTILINE))


def test_the_tutorial_shows_the_example_file():
    source = (DOCS / "examples/gaussian.py").read_text("utf-8")
    assert source in (DOCS / "plugins.md").read_text("utf-8")


def test_links_between_files_lead_somewhere():
    broken = [
        f"{page.name}: {target}"
        for page in PAGES
        for target in re.findall(r"\]\(([\w./-]+)[)#]", page.read_text("utf-8"))
        if not (page.parent / target).exists()
    ]
    assert not broken


@pytest.mark.parametrize(
    ("page", "passes"),
    [
        (
            '```text title="a/b"\nhi\n```\n```sh\nexport A=hi\n```\n```sh\ngrep "${A:?}" a/b\n```',
            True,
        ),
        ("```python\nx = 1\n```\n```python\nassert x == 1\n```", True),
        ("<!-- not run: it fails -->\n```sh\nfalse\n```\n```text\nfalse\n```", True),
        ("```sh\nfalse | cat\ntrue\n```", False),
        ("- In a list:\n  ```python\n  1 / 0\n  ```", False),
    ],
)
def test_the_runner_of_examples(tmp_path, page, passes):
    (tmp_path / "page.md").write_text(page)
    command = [sys.executable, ROOT / ".ci/run_examples.py", tmp_path / "page.md"]
    assert (subprocess.run(command, capture_output=True).returncode == 0) == passes


def test_every_file_that_the_architecture_names_exists():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    table = page.partition("## Where to make a change")[2].partition("\n## ")[0]
    paths = re.findall(r"`([\w/]+/\w+\.py)`", table)
    assert len(paths) > 50
    missing = [
        p for p in paths if not any((r / p).exists() for r in (ROOT, ROOT / "framework/fewvox"))
    ]
    assert not missing
