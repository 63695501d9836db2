from pathlib import Path

import numpy as np
import pytest
import soundfile

from fewvox.core.errors import InputError
from fewvox.sources import read_clips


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


@pytest.fixture
def record(make):
    """Create a silent audio file, for the lists that need its header."""

    def record(name, rate=16000, seconds=1, channels=1):
        make(name)
        soundfile.write(name, np.zeros((round(rate * seconds), channels), np.int16), rate)

    return record


@pytest.fixture
def problems_of():
    def problems_of(source, **options):
        with pytest.raises(InputError) as caught:
            read_clips(source, **options)
        return list(caught.value.problems)

    return problems_of
