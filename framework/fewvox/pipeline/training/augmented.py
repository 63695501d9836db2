"""The frames of a background's altered copies, made one copy at a time to bound the audio held."""

from fewvox.audio.augmentation import Augmentation
from fewvox.core.bands import Band
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from fewvox.interfaces.feature import Feature
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.features.decoding import decode_clips
from fewvox.pipeline.features.entries import Utterance


def augmented(
    corpus: Corpus, feature: Feature, band: Band, augmentation: Augmentation, seed: int
) -> list[Utterance]:
    """Every piece of every variant of the clips, but for pieces left with no speech."""
    clips, originals = corpus.clips, []
    for index, audio in sorted(dict(decode_clips(clips, corpus.detector, [feature])).items()):
        if isinstance(audio, str):
            raise InputError(audio)
        speaker, text = clips[index].speaker, clips[index].text
        originals.append(
            Clip(
                str(index),
                speaker=speaker,
                text=text,
                samples=audio.samples,
                sample_rate=audio.sample_rate,
            )
        )
    utterances: list[Utterance] = []
    for pieces in augmentation.variants(originals, seed, band):
        utterances += Corpus(pieces, corpus.detector).extract_spoken([feature], band).values()
    return utterances
