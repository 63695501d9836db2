"""What each release stored still opens, and means what it meant."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import fewvox
import stored
from fewvox import FewvoxWarning, Gallery
from fewvox.gallery.database import FORMAT_VERSION
from fewvox.pipeline.training.keys import cohort_key
from fewvox.synthetic import speech_clips
from galleries import query
from toy_network import save_toy

RELEASED = Path(__file__).parents[2] / "released"
VERSIONS = range(1, FORMAT_VERSION + 1)


@pytest.fixture
def copy_of(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWVOX_NETWORK", str(save_toy(tmp_path / "toy.onnx")))
    return lambda name, version=1: Gallery(
        shutil.copy(RELEASED / f"{version}/{name}.fewvox", tmp_path)
    )


def answers(gallery, name):
    return stored.answers(gallery, name)


def assert_alike(found, expected):
    """Scores stay, and thresholds may improve."""
    scores = ([row[1] for row in rows] for rows in (found, expected))
    np.testing.assert_allclose(*scores, rtol=0.01, atol=0.01)
    assert all(a[0] == b[0] for a, b in zip(found, expected, strict=True) if a[0] and b[0])


def recorded(name, version=1):
    return json.loads((RELEASED / f"{version}/answers.json").read_text())[name]


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("name", ["voice", "phrase", "neural", "cohort"])
def test_a_gallery_answers_as_it_did_and_can_be_changed(copy_of, name, version):
    gallery = copy_of(name, version)
    before = gallery.path.read_bytes()
    assert_alike(answers(gallery, name), recorded(name, version))
    assert gallery.path.read_bytes() == before

    takes, options = stored.galleries(RELEASED / str(version))[name]
    newcomer = (stored.words if name == "phrase" else stored.talk)([9])
    gallery.enrol(newcomer, **options)
    assert query(gallery.path, "PRAGMA user_version") == [(FORMAT_VERSION,)]
    assert sum(entry.clips for entry in gallery.speakers()) == len(takes) + len(newcomer)
    gallery.remove(newcomer[0].speaker)
    gallery.refit()
    assert_alike(answers(gallery, name), recorded(name, version))


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("name", ["phrase", "cohort"])
def test_a_background_file_still_makes_the_same_gallery(copy_of, tmp_path, name, version):
    takes, options = stored.galleries(RELEASED / str(version))[name]
    gallery = Gallery(tmp_path / "g")
    gallery.enrol(takes, recipe=copy_of(name, version).recipe, background=options["background"])
    assert_alike(answers(gallery, name), recorded(name, version))
    # It also serves the recipe of that name as it is today.
    gallery.refit(**options)
    assert len(answers(gallery, name)) == len(recorded(name, version))


def test_a_cohort_of_format_1_is_not_taken_for_another_augmentation():
    settings = stored.CALIBRATED | {"augmentation.copies": 2}
    recipe = fewvox.load_recipe("gmm-ubm", settings)
    background = fewvox.Background.load(RELEASED / "1/calibrated.safetensors")
    with pytest.raises(fewvox.InputError, match="holds no cohort"):
        background.learnt(*cohort_key(recipe, fewvox.Band.WIDE), None)


def test_stored_mixtures_mean_what_they_meant(copy_of):
    gallery, clips = copy_of("mixtures"), speech_clips(3, seconds=1.8)
    before = gallery.identify(clips)
    assert [answer.speaker for answer in before] == [clip.speaker for clip in clips]
    gallery.refit()
    after = gallery.identify(clips)
    assert [a.score for a in after] == pytest.approx([a.score for a in before], rel=0.01)


def test_removing_someone_from_a_stored_cohort_erases_them(copy_of):
    gallery = copy_of("enrolled-cohort")
    assert_alike(answers(gallery, "enrolled-cohort"), recorded("enrolled-cohort"))
    [(data,)] = query(gallery.path, "SELECT data FROM parts WHERE name = 'background'")
    cohorts = fewvox.Background.from_bytes(data, "").states.values()
    frames = [c.frames[0] for each in cohorts for c in each.clips if c.speaker == "synthetic-03"]
    traces = [b"synthetic-03", *(each.tobytes()[:24] for each in frames)]
    assert all(trace in gallery.path.read_bytes() for trace in traces)
    with pytest.warns(FewvoxWarning, match="the enrolled themselves"):
        gallery.remove("synthetic-03")
    assert not any(trace in gallery.path.read_bytes() for trace in traces)
    assert gallery.identify(stored.talk(1), closed_set=True)[0].speaker == "synthetic-00"


def test_removing_everyone_erases_their_cohort(copy_of):
    gallery = copy_of("enrolled-cohort")
    gallery.remove(*(entry.speaker for entry in gallery.speakers()))
    assert b"synthetic" not in gallery.path.read_bytes()


@pytest.mark.parametrize("name", ["zt-norm", "spellings"])
def test_a_gallery_that_held_a_fault_answers_as_a_new_one_would(copy_of, tmp_path, name):
    takes, options = stored.galleries(RELEASED / "1")[name]
    new, old = Gallery(tmp_path / "new"), copy_of(name)
    new.enrol(takes, **options)
    assert old.speakers() == new.speakers()
    assert_alike(answers(old, name), answers(new, name))
    for gallery in (old, new):
        gallery.rename(takes[0].speaker, "Zoë")
    assert old.speakers() == new.speakers()
    assert_alike(answers(old, name), answers(new, name))
