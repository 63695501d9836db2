"""Packing clips in rows, with a feature that reports what it was given."""

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewvox import PackedFeature, PluginError
from fewvox.execution.batching import AcceleratorBatching
from fewvox.execution.context import changed
from fewvox.pipeline.features import packing
from fewvox.pipeline.features.extraction import Request, extract
from fewvox.testing import assert_conforms
from modern import PackedSpectrum

GAP = 3


class Witness(PackedFeature):
    """Each clip's length and sum, the sum of the gap after it, and the length of its row."""

    sample_rate: int = 100
    gap: int = GAP

    def footprint(self, length):
        return length + self.gap

    def extract_packed(self, samples, starts, lengths):
        sums, ends = jnp.cumulative_sum(samples, include_initial=True), starts + lengths
        own, after = sums[ends] - sums[starts], sums[ends + GAP] - sums[ends]
        return jnp.stack([lengths, own, after, 0 * lengths + len(samples)], 1)


def witnessed(lengths, feature=None):
    """Every sample of a clip is its number."""
    feature = feature or Witness()
    clips = [np.full(length, number, "f") for number, length in enumerate(lengths, 1)]
    found = extract(Request(index, feature, clip) for index, clip in enumerate(clips))
    return [np.asarray(found[index]) for index in range(len(clips))]


@pytest.mark.parametrize("batching", [None, AcceleratorBatching.of(2**32)])
@settings(derandomize=True, deadline=None, max_examples=15)
@given(count=st.integers(1, 200), longest=st.sampled_from([2, 300, 1000, 2500]))
def test_every_clip_arrives_whole_and_apart(batching, count, longest):
    lengths = np.random.default_rng(count).integers(1, longest, count, endpoint=True)
    with changed(batching=batching):
        found = witnessed(lengths)
    for number, (length, pieces) in enumerate(zip(lengths, found, strict=True), 1):
        assert len(pieces) == -(-length // 1000)
        assert pieces[:, :3].sum(0).tolist() == [length, number * length, 0]


@pytest.mark.parametrize(
    ("lengths", "row"),
    [([337], 340), ([338], 1020), ([300] * 5, 340), ([600] * 3, 1020), ([600] * 5, 4080)],
)
def test_a_small_job_gets_the_rows_that_are_least_work(lengths, row):
    assert {pieces[0, 3] for pieces in witnessed(lengths)} == {row}


def test_rows_of_mixed_lengths_are_nearly_full(monkeypatch):
    rows, run = [], packing.PackingQueue._run
    monkeypatch.setattr(packing.PackingQueue, "_run", lambda *a: rows.extend(a[2]) or run(*a))
    lengths = np.random.default_rng(0).integers(50, 1000, 400)
    witnessed(lengths)
    assert lengths.sum() / (packing.ROW_FRAMES * len(rows)) > 0.95


@pytest.mark.parametrize("gap", [-1, 5000])
def test_an_impossible_footprint_is_named(gap):
    with pytest.raises(PluginError, match=r"Witness\.footprint gave"):
        witnessed([100], Witness(gap=gap))


def test_a_vector_is_needed_for_each_clip():
    class Pooled(Witness):
        def extract_packed(self, samples, starts, lengths):
            return samples[:4]

    with pytest.raises(PluginError, match=r"Pooled\.extract_packed .* one vector for each clip"):
        witnessed([100], Pooled())


def test_the_conformance_suite_notices_clips_that_hear_their_neighbours():
    class Leaky(PackedSpectrum):
        def extract_packed(self, samples, starts, lengths):
            return super().extract_packed(samples / samples.std(), starts, lengths)

    with pytest.raises(AssertionError, match="padding"):
        assert_conforms(Leaky)
