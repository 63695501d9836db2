import pytest

from fewvox import Clip, Gallery
from fewvox.gallery.default_recipe import default_recipe
from fewvox.registry.registry import installed
from fewvox.synthetic import speech_clips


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
    assert default_recipe(clips, None, installed()) == expected


def test_one_take_of_a_text_that_the_user_typed_is_a_phrase(tmp_path):
    gallery = Gallery(tmp_path / "g")
    gallery.enrol(speech_clips(1, seconds=1), text="open sesame")
    assert gallery.recipe.name == "phrase"
