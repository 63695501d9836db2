"""Embeddings from the pipeline, and the peers' ways to the same."""

import kaldi_native_fbank as knf
import numpy as np

from fewvox.pipeline.features.extraction import Request, extract


def embed(feature, clips):
    """The first frame of each clip, from one job."""
    found = extract(Request(index, feature, samples) for index, samples in enumerate(clips))
    return np.array([np.asarray(found[index])[0] for index in range(len(clips))])


def kaldi_banks(samples, rate=16000, taper="povey"):
    """Less their mean."""
    options = knf.FbankOptions()
    options.frame_opts.samp_freq, options.frame_opts.window_type = rate, taper
    options.frame_opts.dither, options.mel_opts.num_bins = 0, 80
    analyser = knf.OnlineFbank(options)
    analyser.accept_waveform(rate, samples.tolist())
    analyser.input_finished()
    banks = np.array([analyser.get_frame(index) for index in range(analyser.num_frames_ready)])
    return banks - banks.mean(0)


def cosine(one, other):
    """Along the last axis, in float64."""
    one, other = np.asarray(one, float), np.asarray(other, float)
    return np.vecdot(one, other) / np.linalg.norm(one, axis=-1) / np.linalg.norm(other, axis=-1)
