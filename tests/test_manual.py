"""The manual agrees with the code. CI runs its examples with `.ci/run_examples.py`."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = [*ROOT.glob("*.md"), *DOCS.rglob("*.md")]


def test_the_reference_is_fresh():
    for name, text in runpy.run_path(str(DOCS / "reference/generate.py"))["pages"]().items():
        is_fresh = (DOCS / "reference" / name).read_text("utf-8") == text
        assert is_fresh, f"{name} is stale: run python docs/reference/generate.py"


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
