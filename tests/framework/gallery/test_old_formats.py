import shutil
from pathlib import Path

import pytest

from fewvox import Gallery
from fewvox.gallery.database import FORMAT_VERSION
from fewvox.synthetic import speech_clips


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_gallery_of_every_format_opens_answers_and_grows(version, tmp_path):
    gallery = Gallery(
        shutil.copy(Path(__file__).parents[2] / f"released/{version}/mixtures.fewvox", tmp_path)
    )
    clips = speech_clips(3, seconds=1.8)
    names = [clip.speaker for clip in clips]
    assert [entry.speaker for entry in gallery.speakers()] == names
    before = gallery.identify(clips)
    assert [answer.speaker for answer in before] == names

    # The stored voices must mean today what they meant when they were written.
    gallery.refit()
    after = gallery.identify(clips)
    assert [a.score for a in after] == pytest.approx([a.score for a in before], rel=0.01)
    gallery.enrol(speech_clips([3], seconds=1.8))
    assert len(gallery.speakers()) == 4
