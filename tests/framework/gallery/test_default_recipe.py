import pytest

from fewvox import Clip, FewvoxWarning, Gallery, InputError
from fewvox.gallery.default_recipe import are_phrases
from fewvox.synthetic import speech_clips
from toy_network import save_toy


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("ana:up ana:up ana:down ana:down ben:up ben:up", "phrase"),
        ("ana:sesame ben:sesame", "phrase"),
        ("ana:apple ana:apple ben:pear ben:pear", "phrase"),
        ("ana:one ana:two ben:three ben:four", "voice"),
        ("ana:first ana:second ben:first ben:second", "voice"),
        ("ana:yeah ana:yeah ana:one ana:two ben:three", "voice"),
        ("ana:sentence", "voice"),
        ("ana:up ana:up ben:", "voice"),
    ],
)
def test_phrase_is_for_texts_that_people_repeat(said, expected):
    labels = (word.split(":") for word in said.split())
    clips = [Clip("clip", speaker=speaker, text=text or None) for speaker, text in labels]
    assert are_phrases(clips, None) == (expected == "phrase")


def test_a_new_gallery_uses_the_network(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWVOX_NETWORK", str(save_toy(tmp_path / "toy.onnx")))
    gallery = Gallery(tmp_path / "g")
    gallery.enrol(speech_clips(1, seconds=1))
    assert gallery.recipe.name == "voice-neural"


def test_without_the_download_one_line_says_how_to_move_later(tmp_path, monkeypatch):
    monkeypatch.delenv("FEWVOX_NETWORK", raising=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    gallery = Gallery(tmp_path / "g")
    with pytest.warns(FewvoxWarning, match="^could not download.*refit .* phrase-neural`$") as said:
        gallery.enrol(speech_clips(1, seconds=1), text="open sesame")
    assert (gallery.recipe.name, len(said)) == ("phrase", 1)
    with pytest.raises(InputError, match="could not download"):
        Gallery(tmp_path / "named").enrol(speech_clips(1), recipe="voice-neural")


def test_a_mistyped_network_is_an_error_and_no_reason_to_fall_back(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWVOX_NETWORK", "nowhere.onnx")
    with pytest.raises(InputError, match="check FEWVOX_NETWORK"):
        Gallery(tmp_path / "g").enrol(speech_clips(1))
