"""Runs the manual's examples: `python .ci/run_examples.py [PAGE.md ...]`, by default every page.

A page's `sh` and `python` blocks run in order in an empty folder, with `$SPEECH` set to the speech
in `FEWVOX_TEST_DATA`. Without that folder, a page stops at its first block that needs it.
A block fenced with `title="FILE"` is written to that file instead. A block that stands just below
`<!-- not run: why -->` is skipped. Nothing is downloaded, so a new gallery gets an offline recipe.
"""

import os
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from re import fullmatch
from typing import Any, NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parent.parent
IN_SCRATCH_FOLDER = "--here"
PATIENCE_SECONDS = 400


class Block(NamedTuple):
    language: str
    file: str | None
    code: str
    line: int


def read_blocks(page: Path) -> Iterator[Block]:
    """The blocks to run or to write out."""
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.type != "fence" or (before and before.content.strip().startswith("<!-- not run")):
            continue
        language, _, attributes = token.info.strip().partition(" ")
        title = fullmatch(r'title="(.+)"', attributes)
        if title or language in ("sh", "bash", "python"):
            assert token.map
            yield Block(language, title and title[1], token.content, token.map[0] + 1)


def run_blocks(page: Path) -> None:
    """Runs a page in this process and folder, and exits at the first failure."""
    variables: dict[str, Any] = {"__name__": "__main__"}
    sys.path.insert(0, "")
    for block in read_blocks(page):
        if "SPEECH" in block.code and "SPEECH" not in os.environ:
            return
        print(f"--- {page.name}, line {block.line}", flush=True)
        if block.file:
            Path(block.file).parent.mkdir(parents=True, exist_ok=True)
            Path(block.file).write_text(block.code, encoding="utf-8")
        elif block.language == "python":
            exec(compile("\n" * block.line + block.code, str(page), "exec"), variables)
        else:
            run_shell(block.code)


def run_shell(code: str) -> None:
    """Exported variables last until the end of the page, as they do in a reader's terminal."""
    script = f"touch .exports; . ./.exports\n{code}\nexport -p > .exports"
    shell = ["bash", "-e", "-o", "pipefail", "-c", script]
    if status := subprocess.run(shell, stdin=subprocess.DEVNULL).returncode:
        sys.exit(f"exit status {status}")


def check_page(page: Path) -> bool:
    """Whether the page runs, in a process and a folder of its own."""
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    if data := os.environ.get("FEWVOX_TEST_DATA"):
        environment["SPEECH"] = str(Path(data).resolve() / "speech")
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-u", __file__, IN_SCRATCH_FOLDER, str(page.resolve())]
        run = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            process_group=0,
        )
        try:
            output = run.communicate(timeout=PATIENCE_SECONDS)[0]
        except subprocess.TimeoutExpired:
            os.killpg(run.pid, signal.SIGKILL)
            output = run.communicate()[0] + b"stopped: it seems to hang"
    verdict = "FAILED" if run.returncode else "ok"
    print(f"{verdict:6} {os.path.relpath(page)} ({time.perf_counter() - start:.0f} s)", flush=True)
    if run.returncode or len(sys.argv) == 2:
        print(textwrap.indent(output.decode(errors="replace"), "    "), flush=True)
    return not run.returncode


def main(arguments: list[str]) -> None:
    if arguments[:1] == [IN_SCRATCH_FOLDER]:
        return run_blocks(Path(arguments[1]))
    if "FEWVOX_TEST_DATA" not in os.environ:
        print("FEWVOX_TEST_DATA is not set, so examples on real speech are skipped")
    pages = list(map(Path, arguments)) or [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    with ThreadPoolExecutor(2) as pool:
        sys.exit(not all(list(pool.map(check_page, pages))))


if __name__ == "__main__":
    main(sys.argv[1:])
