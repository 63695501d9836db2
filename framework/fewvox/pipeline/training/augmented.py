"""The frames of a background's altered copies, made one copy at a time to bound the audio held."""

from fewvox.audio import load_audio
from fewvox.audio.augmentation import Augmentation
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from fewvox.interfaces.feature import Feature
from fewvox.pipeline.features.corpus import Corpus, Utterance
from fewvox.pipeline.features.decoding import decoding_rate


def augmented(
    corpus: Corpus, feature: Feature, telephone: bool, augmentation: Augmentation, seed: int
) -> list[Utterance]:
    """Every piece of every variant of the clips, but for pieces left with no speech."""
    clips, rate = corpus.clips, decoding_rate([feature])
    originals = []
    for index, audio in sorted(load_audio(clips, rate), key=lambda loaded: loaded[0]):
        if isinstance(audio, str):
            raise InputError(audio)
        speaker, text = clips[index].speaker, clips[index].text
        originals.append(
            Clip(str(index), speaker=speaker, text=text, samples=audio.samples, sample_rate=rate)
        )
    utterances = []
    for variant in map(Corpus, augmentation.variants(originals, seed, telephone)):
        variant.decode([feature], telephone)
        spoken = variant.subset(index for index, facts in enumerate(variant.facts) if facts)
        utterances += spoken.utterances([feature], telephone)
    return utterances
