"""A background that the user gave: it holds nobody who is enrolled, and is never lost."""

from dataclasses import replace

import pytest
import soundfile

import fewvox
from fewvox import Clip, FewvoxWarning, InputError
from galleries import contents, gallery_at, name, others, query, registry, speech

OUTSIDERS = range(200, 204)


def made(path, clips, background, recipe="normalised", **options):
    gallery = gallery_at(path)
    gallery.enrol(clips, recipe=recipe, background=background, **options)
    return gallery


def learnt(gallery):
    """Without the design, which names the background as it was given."""
    takes, voices, parts = contents(gallery.path)
    return takes, voices, [part for part in parts if part[0] not in ("design", "index")]


def quieter_and_renamed(clips):
    return [replace(c, speaker=f"x{c.speaker}", samples=0.3 * c.samples + 0.01) for c in clips]


@pytest.mark.parametrize(
    "enrolled",
    [speech([0, 1], [5, 6]), quieter_and_renamed(speech([0, 1], [1, 7]))],
    ids=["by name", "by content"],
)
def test_the_enrolled_are_left_out(tmp_path, enrolled):
    with pytest.warns(FewvoxWarning, match="left out .* synthetic-00 and 1 more"):
        mixed = made(tmp_path / "mixed", speech(range(3)), speech(OUTSIDERS) + enrolled)
    assert learnt(mixed) == learnt(made(tmp_path / "clean", speech(range(3)), speech(OUTSIDERS)))


def test_a_take_that_was_cut_from_a_background_file_is_noticed(tmp_path):
    soundfile.write(path := tmp_path / "talk.wav", speech([0], [0], 4)[0].samples, 16000)
    take = Clip("take", str(path), "ana", start=1, end=3)
    with pytest.warns(FewvoxWarning, match="left out .*: ana"):
        made(tmp_path / "g", [take], [path, *speech(OUTSIDERS)])


@pytest.mark.parametrize("trained", [False, True])
def test_someone_who_was_also_the_background_is_erased_whole(tmp_path, trained):
    people = background = speech(range(5))
    if trained:
        recipe = fewvox.load_recipe("normalised", registry=registry())
        background = fewvox.train_background(recipe, people)
    with pytest.warns(FewvoxWarning, match="the enrolled themselves"):
        gallery = made(tmp_path / "g", people, background)
    gallery.remove(name(4))
    assert name(4).encode() not in gallery.path.read_bytes()
    assert learnt(gallery) == learnt(made(tmp_path / "never", speech(range(4)), None))


def test_a_newcomer_whom_the_background_has_heard_needs_its_speech_again(tmp_path):
    everyone = speech([0, 1, *OUTSIDERS])
    with pytest.warns(FewvoxWarning, match="left out"):
        gallery = made(tmp_path / "steps", speech([0, 2]), everyone)
    before = gallery.path.read_bytes()
    for newcomer in (speech([1], [8]), quieter_and_renamed(speech([1]))):
        with pytest.raises(InputError, match=r"learnt from x?synthetic-01.*--background"):
            gallery.enrol(newcomer)
    assert gallery.path.read_bytes() == before
    with pytest.warns(FewvoxWarning, match="left out"):
        gallery.enrol(speech([1]), background=everyone)
    with pytest.warns(FewvoxWarning, match="left out"):
        at_once = made(tmp_path / "once", speech(range(3)), everyone)
    assert contents(gallery.path) == contents(at_once.path)


def test_a_trained_file_that_has_heard_someone_is_refused_for_them(tmp_path, gallery):
    others().save(tmp_path / "others")
    with pytest.raises(InputError, match="learnt from xsynthetic-200"):
        made(tmp_path / "g", quieter_and_renamed(speech([200])), tmp_path / "others")
    with pytest.raises(InputError, match="learnt from synthetic-201"):
        gallery.rename(name(0), name(201))


def test_a_refit_keeps_a_background_that_it_has_no_use_for(gallery, six_people):
    gallery.refit(settings={"scorers": []})
    gallery.refit("raw")
    gallery.enrol(speech([9]))
    gallery.remove(name(9))
    gallery.refit("normalised")
    assert contents(gallery.path) == contents(six_people)


def test_a_refit_that_the_background_does_not_suit_is_refused(gallery, six_people, tmp_path):
    with pytest.raises(InputError, match=r"does not suit.*--drop-background"):
        gallery.refit(settings={"feature.filters": 70})
    assert contents(gallery.path) == contents(six_people)
    gallery.refit("learning", drop_background=True)
    own = made(tmp_path / "own", speech(range(6)), None, "learning")
    assert contents(gallery.path) == contents(own.path)


def test_a_background_that_the_recipe_ignores_is_mentioned(gallery, tmp_path):
    ignored = pytest.warns(FewvoxWarning, match="background is not used by raw")
    for speaker in (0, 1):
        with ignored:
            made(tmp_path / "g", speech([speaker]), speech(OUTSIDERS), "raw")
    stored = "SELECT data FROM parts WHERE name = 'background'"
    before = query(gallery.path, stored)
    with ignored:
        gallery.refit("raw", background=speech(OUTSIDERS))
    assert query(gallery.path, stored) == before


def test_the_pattern_reaches_the_background(tmp_path):
    for folder, clips in (("people", speech(range(2))), ("others", speech(OUTSIDERS))):
        (tmp_path / folder).mkdir()
        for take, clip in enumerate(clips):
            soundfile.write(tmp_path / folder / f"{clip.speaker}_{take}.wav", clip.samples, 16000)
    options = {"background": tmp_path / "others", "pattern": "{speaker}_{take}.wav"}
    gallery = made(tmp_path / "g", tmp_path / "people", **options)
    before = contents(gallery.path)
    assert b'"speaker": "synthetic-203"' in gallery.path.read_bytes()
    gallery.refit(**options)
    assert contents(gallery.path) == before
