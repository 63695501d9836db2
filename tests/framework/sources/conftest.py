from pathlib import Path

import pytest


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Create files in an empty working folder: a name, or a name with its text."""
    monkeypatch.chdir(tmp_path)

    def make(*entries):
        for entry in entries:
            name, text = (entry, "not yet opened") if isinstance(entry, str) else entry
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text, encoding="utf-8", newline="")

    return make
