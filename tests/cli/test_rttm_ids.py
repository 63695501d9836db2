from pathlib import Path

import pytest

from fewvox.gallery.results import Turn
from fewvox_cli.main import main


class OneTurn:
    """A gallery that hears the same turn in every clip."""

    def __init__(self, path, registry):
        pass

    def timelines(self, clips, **options):
        return [[Turn(0.5, 2, "ana", 1, "ana")]] * len(clips)


def test_identify_gives_each_recording_its_own_file_id(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fewvox.Gallery", OneTurn)
    Path("call.sph").write_text("not opened")
    Path("wav.scp").write_text("sw1-B sph2pipe -f wav -c 2 call.sph |\n")
    with pytest.raises(SystemExit):
        main(["identify", "g", "george/0-20.wav", "theo/0-20.wav", "wav.scp", "--rttm"])
    assert capsys.readouterr().out.splitlines() == [
        f"SPEAKER {recording} 0.500 1.500 <NA> <NA> ana <NA> <NA>"
        for recording in ("george_0-20 1", "theo_0-20 1", "sw1-B 2")
    ]
