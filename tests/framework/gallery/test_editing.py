from dataclasses import replace

import numpy as np
import pytest
import soundfile

import fewvox
from fewvox import FewvoxWarning, InputError
from fewvox.gallery.advice import FRAIL
from fewvox.synthetic import word_clips
from galleries import FEATURE, Centroid, contents, gallery_at, name, others, query, registry, speech

DESIGNS = [("raw", False), ("learning", False), ("normalised", True)]


def fresh(path, clips, recipe="normalised", fixed=True):
    gallery = gallery_at(path)
    gallery.enrol(clips, recipe=recipe, background=others() if fixed else None)
    return gallery


@pytest.mark.parametrize(("recipe", "fixed"), DESIGNS)
def test_adding_in_any_order_equals_adding_at_once(tmp_path, recipe, fixed):
    clips = speech(range(3))
    fresh(tmp_path / "once", clips, recipe, fixed)
    for places in ([5, 2], [1], [3, 0, 4]):
        fresh(tmp_path / "steps", [clips[place] for place in places], recipe, fixed)
    assert contents(tmp_path / "steps") == contents(tmp_path / "once")


def test_adding_with_a_fixed_background_trains_only_the_newcomer(gallery, monkeypatch):
    sized = []
    monkeypatch.setattr(Centroid, "size", lambda _, lengths, seconds: sized.append(lengths) or 0)
    gallery.enrol(speech([9], takes=[0]))
    assert len(sized) == 2  # once in each band


def test_scores_are_those_of_the_pipeline(gallery):
    recipe = fewvox.load_recipe("normalised", registry=registry())
    recogniser = fewvox.Recogniser.train(
        recipe, fewvox.Corpus(speech(range(6))), background=others()
    )
    tests = speech(range(6), takes=[5])
    found = [
        [c.score for c in sorted(answer.candidates, key=lambda c: c.speaker)]
        for answer in gallery.identify(tests, top=6)
    ]
    np.testing.assert_allclose(found, recogniser.score(fewvox.Corpus(tests)), atol=0.02)


def test_a_take_that_it_has_is_ignored_in_any_container(tmp_path):
    [clip] = speech([0], takes=[0])
    samples = (clip.samples * 2**15).astype(np.int16)
    for suffix in ("wav", "flac"):
        soundfile.write(tmp_path / f"take.{suffix}", samples, 16000)
    gallery = gallery_at(tmp_path / "g")
    gallery.enrol(tmp_path / "take.wav", speaker="José", recipe="raw")
    before = gallery.path.read_bytes()
    [entry] = gallery.enrol([tmp_path / "take.flac", (samples, 16000)], speaker="Jose\u0301")
    assert (entry.speaker, entry.clips, entry.added, entry.ignored) == ("José", 1, 0, 2)
    assert gallery.path.read_bytes() == before


def test_every_bad_clip_is_listed_and_nothing_is_enrolled(gallery, tmp_path):
    (tmp_path / "text.wav").write_text("not audio")
    soundfile.write(tmp_path / "silent.wav", np.zeros(16000), 16000)
    source = {"new": [*speech([9]), tmp_path / "text.wav", tmp_path / "silent.wav"]}
    before = gallery.path.read_bytes()
    for target in (gallery, gallery_at(tmp_path / "new")):
        with pytest.raises(InputError, match=r"text\.wav.*\n.*silent\.wav: holds no speech"):
            target.enrol(source, recipe="normalised")
    assert gallery.path.read_bytes() == before
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("wish", "cause"),
    [
        ({"recipe": "raw"}, "the recipe normalised"),
        ({"settings": {"feature.filters": 70}}, "other settings"),
        ({"seed": 4}, "the seed 0"),
        ({"background": speech([300])}, "another background"),
    ],
)
def test_enrolling_never_changes_the_design(gallery, wish, cause):
    with pytest.raises(InputError, match=f"was made with {cause}; .*refit"):
        gallery.enrol(speech([9]), **wish)


@pytest.mark.parametrize(("recipe", "fixed"), DESIGNS)
def test_removing_leaves_no_trace(tmp_path, recipe, fixed):
    leaver = "Zebedee Quartermaine"
    gallery = fresh(tmp_path / "g", speech(range(2)) + speech([2], speaker=leaver), recipe, fixed)
    rows = [f"SELECT data FROM {table} WHERE speaker = ?" for table in ("takes", "voices")]
    traces = [leaver.encode()]
    traces += [data[-len(data) // 2 :][:40] for (data,) in query(gallery.path, rows[0], leaver)]
    traces += [
        fewvox.core.state.load_state(d)["states"][0].tobytes()[:24]
        for (d,) in query(gallery.path, rows[1], leaver)
    ]
    assert all(trace in gallery.path.read_bytes() for trace in traces[:3])
    gallery.remove(leaver)
    assert [path.name for path in tmp_path.iterdir()] == ["g"]
    assert not any(trace in gallery.path.read_bytes() for trace in traces)
    never = fresh(tmp_path / "never", speech(range(2)), recipe, fixed)
    assert contents(gallery.path) == contents(never.path)


def test_erasing_needs_no_plugin(tmp_path):
    gallery = fresh(tmp_path / "g", speech(range(3)), "learning", fixed=False)
    with pytest.warns(FewvoxWarning, match="erased, but .* needs a plugin"):
        fewvox.Gallery(gallery.path).remove(name(2))
    assert name(2).encode() not in gallery.path.read_bytes()
    assert not query(gallery.path, "SELECT 1 FROM parts WHERE name = 'background'")
    with pytest.raises(InputError, match="needs `fewvox gallery refit`"):
        gallery.identify(speech([0]))
    gallery.refit()
    never = fresh(tmp_path / "never", speech(range(2)), "learning", fixed=False)
    assert contents(gallery.path) == contents(never.path)


def test_a_gallery_can_be_emptied_and_filled_again(gallery, six_people):
    gallery.remove(*map(name, range(6)))
    assert gallery.speakers() == []
    with pytest.raises(InputError, match="has no speakers"):
        gallery.identify(speech([0]))
    gallery.enrol(speech(range(6)))
    assert contents(gallery.path) == contents(six_people)


def test_a_wrong_name_changes_nothing(gallery, six_people):
    with pytest.raises(InputError, match="no speaker 'synthetic-0'; did you mean"):
        gallery.remove(name(1), "synthetic-0")
    with pytest.raises(InputError, match=r"already has .* --merge"):
        gallery.rename(name(0), name(1))
    assert contents(gallery.path) == contents(six_people)


@pytest.mark.parametrize("new", ["'); DROP TABLE takes; --", name(3)])
def test_renaming_and_merging_equal_enrolling_under_that_name(gallery, tmp_path, new):
    gallery.rename(name(0), new, merge=True)
    expected = fresh(tmp_path / "fresh", speech([0], speaker=new) + speech(range(1, 6)))
    assert contents(gallery.path) == contents(expected.path)
    assert name(0).encode() not in gallery.path.read_bytes()


def test_refitting_equals_enrolling_with_that_recipe(gallery, tmp_path):
    gallery.refit("learning", background=others())
    assert contents(gallery.path) == contents(
        fresh(tmp_path / "a", speech(range(6)), "learning").path
    )
    gallery.refit("raw", drop_background=True)
    expected = fresh(tmp_path / "b", speech(range(6)), "raw", fixed=False)
    assert contents(gallery.path) == contents(expected.path)


def test_only_the_background_states_in_use_are_stored_and_never_a_path(tmp_path):
    others().save(tmp_path / "others.safetensors")
    recipe = tmp_path / "mine.toml"
    recipe.write_text('background = "others.safetensors"\nmodel = "scaled"\n' + FEATURE)
    gallery = gallery_at(tmp_path / "g")
    gallery.enrol(speech(range(2)), recipe=recipe)
    (tmp_path / "others.safetensors").unlink()
    gallery.enrol(speech([2]))
    assert tmp_path.name.encode() not in gallery.path.read_bytes()
    [(data,)] = query(gallery.path, "SELECT data FROM parts WHERE name = 'background'")
    assert len(fewvox.Background.from_bytes(data, "").states) == 2 < len(others().states)


def test_the_report_says_who_needs_more_speech(tmp_path):
    clips = speech([0], [0]) + speech([1], range(12))
    short, long = gallery_at(tmp_path / "free").enrol(clips, recipe="raw")
    assert 1 < short.speech_seconds < 1.8
    assert (short.advice, long.advice) == ("14 s more would help", None)
    clips = word_clips([0], 2) + word_clips([1], 3)
    two, three = gallery_at(tmp_path / "worded").enrol(clips, recipe="worded")
    assert (two.advice, three.advice) == ("3 takes of each text would help", FRAIL)


def test_the_report_points_out_clipping(gallery):
    [clip] = speech([9], [0])
    [entry] = gallery.enrol(replace(clip, samples=(8 * clip.samples).clip(-1, 1)))
    assert any("are clipped" in warning for warning in entry.warnings)
