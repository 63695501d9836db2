import tomllib

import numpy as np
import pytest

from fewvox import Background, Clip, Corpus, InputError, Model, Recipe, Registry, load_recipe
from fewvox.audio.augmentation import Augmentation
from fewvox.synthetic import speech_clips
from fewvox_plugins.features.mfcc import Mfcc

RATE = 16_000
TONE = np.sin(2 * np.pi * 1000 * np.arange(3 * RATE) / RATE).astype(np.float32)
CLIP = Clip("a", speaker="ann", text="hello", samples=TONE, sample_rate=RATE)
NOTHING = {"tone_db": 0, "ripple_db": 0, "reverberant_share": 0, "noisy_share": 0}


def degrade(samples, seed=0, **settings):
    return Augmentation(**NOTHING | settings).degrade(samples, RATE, np.random.default_rng(seed))


def test_each_speed_is_a_new_speaker_at_a_new_pitch():
    variants = Augmentation(speeds=(0.8, 1.25), copies=0, piece_seconds=9).variants([CLIP], 0)
    [slow], [fast] = variants
    assert slow.speaker != fast.speaker
    assert slow.text == fast.text == "hello"
    for clip, hz in (slow, 800), (fast, 1250):
        peak = np.abs(np.fft.rfft(clip.samples)).argmax() * RATE / len(clip.samples)
        assert peak == pytest.approx(hz, abs=1)


def test_copies_keep_the_speaker_and_pieces_keep_every_sample():
    clean, spoilt = Augmentation(piece_seconds=1.4).variants([CLIP], 0)
    assert len({clip.speaker for clip in clean + spoilt}) == 1
    assert [len(clip.samples) for clip in spoilt] == [RATE] * 3
    joined = np.concatenate([clip.samples for clip in clean])
    np.testing.assert_allclose(np.sort(joined), np.sort(TONE), atol=1e-4)


def test_the_seed_decides_the_copies():
    first, again, other = (
        list(Augmentation().variants([CLIP], seed))[1][0].samples for seed in (-1, -1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.allclose(first, other, atol=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_noise_comes_at_the_stated_ratio(seed):
    noise = degrade(TONE, seed, noisy_share=1, snr_db=(20, 20)) - TONE
    assert 20 * np.log10(TONE.std() / noise.std()) == pytest.approx(20, abs=0.3)


def test_a_room_echoes_after_a_sound_and_never_before():
    click = np.zeros(RATE, np.float32)
    click[-2000] = 1
    heard = degrade(click, reverberant_share=1)
    np.testing.assert_allclose(heard[:-1999], click[:-1999], atol=1e-5)
    assert 1e-3 < np.sum(heard[-1999:] ** 2) <= 1


def test_equalisation_varies_the_gain_by_about_the_stated_amount():
    gains = [20 * np.log10(degrade(TONE, s, tone_db=6).std() / TONE.std()) for s in range(60)]
    assert 2 < np.std(gains) < 6


def test_a_line_cuts_hum_in_the_telephone_band_only():
    hum = np.sin(2 * np.pi * 40 * np.arange(RATE) / RATE).astype(np.float32)
    clips = [Clip("a", samples=hum, sample_rate=RATE)]
    wide, narrow = (
        list(Augmentation(**NOTHING, line_share=1).variants(clips, 0, telephone))[1][0].samples
        for telephone in (False, True)
    )
    assert wide.std() == pytest.approx(hum.std(), rel=0.01)
    assert narrow.std() < 0.2 * hum.std()


class Census(Model):
    """Reports what it was given to learn from."""

    def fit_background(self, frames, speakers, texts, key):
        return len(speakers), int(speakers.max()) + 1

    def enrol(self, background, takes, key):
        return takes.mean()

    def score(self, background, voice, frames):
        return voice @ frames.mean()


def test_a_model_learns_from_every_variant():
    table = {"feature": "mfcc", "model": "census", "augmentation": {"speeds": [0.9, 1, 1.1]}}
    recipe = Recipe.from_table(table, Registry.load([Census, Mfcc]))
    background = Background(Corpus(speech_clips(2, 1, seconds=1.2)))
    assert background.model_states(recipe, telephone=False) == ((2 * 3 * 2, 2 * 3),)


def test_the_table_survives_toml():
    recipe = load_recipe("voice")
    assert Recipe.from_table(tomllib.loads(recipe.to_toml()), recipe.registry) == recipe


@pytest.mark.parametrize("table", [{"speeds": [9]}, {"speeds": []}, {"sped": [1]}])
def test_a_bad_table_is_refused(table):
    recipe = load_recipe("voice")
    with pytest.raises(InputError, match="augmentation"):
        Recipe.from_table(recipe.table | {"augmentation": table}, recipe.registry)
