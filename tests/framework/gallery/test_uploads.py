"""A gallery and an experiment answer for a file in memory as they do for its samples."""

import io

import numpy as np
import soundfile

import fewvox
from galleries import gallery_at, name, registry, speech


def wav(clip):
    soundfile.write(upload := io.BytesIO(), clip.samples, clip.sample_rate, "FLOAT", format="WAV")
    return upload


def uploads(takes):
    return {name(s): [wav(clip).getvalue() for clip in speech([s], takes)] for s in range(3)}


def test_enrol_identify_and_verify(tmp_path):
    from_bytes, from_arrays = gallery_at(tmp_path / "a.fewvox"), gallery_at(tmp_path / "b.fewvox")
    from_bytes.enrol(uploads((0, 1)), recipe="raw")
    from_arrays.enrol(speech(range(3)), recipe="raw")
    [clip] = speech([1], [2])
    [answer] = from_bytes.identify(upload := wav(clip), closed_set=True)
    assert (answer.clip, answer.speaker) == ("bytes", name(1))
    assert answer.score == from_arrays.identify(clip, closed_set=True)[0].score
    assert from_bytes.verify(name(1), upload).score == from_arrays.verify(name(1), clip).score


def test_evaluate():
    recipe = fewvox.load_recipe("raw", registry=registry())
    from_bytes = fewvox.evaluate(recipe, uploads((0, 1)), uploads((2,)))
    from_arrays = fewvox.evaluate(recipe, speech(range(3)), speech(range(3), (2,)))
    np.testing.assert_array_equal(from_bytes.trials.scores, from_arrays.trials.scores)
