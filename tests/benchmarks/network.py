"""CAM++ on whatever device JAX finds: `network.py [throughput] [compiling] [precision]`."""

import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
import peers
from harness import FEWVOX, SPEECH, empty_cache, header, row, run_chosen, seconds_of, timed_process
from large import ceiling
from robustness import DIGITS, READ, WORDS, measure, read

sys.path.append(str(Path(__file__).parent.parent))
import fewvox
from embedding import cosine, embed
from fewvox_plugins.features.network import SpeakerNetwork

CHILDREN = {
    "children 3 s": ("children/enrol-3s.csv", "children/test-2s.csv"),
    "children 10 s": ("children/enrol-10s.csv", "children/test-2s.csv"),
}
PRECISIONS = "float32", "bfloat16"


def operations(network):
    """The FLOPs for a second of audio: as the network is defined, and after Winograd's method."""
    head, bands, defined, saved = network.head, 80, 0, 0
    layers = [head.stem, *(x for b in head.blocks for x in (b.first, b.second)), head.last]
    for layer in layers:
        bands //= layer.strides[0]
        defined += bands * layer.kernel.size
        saved += (
            bands * layer.kernel.size / 2 * (layer is not head.stem and layer.strides == (1, 1))
        )
    defined += 40 * head.blocks[0].shortcut.kernel.size + 20 * head.blocks[2].shortcut.kernel.size
    halved = head.delay.kernel.size
    for block in network.blocks:
        products = [each.linear.weight for each in (*block.bottlenecks, block.transition)]
        halved += block.delays.taps.size + sum(weight.size for weight in products)
    return 200 * (defined + halved / 2), 200 * (defined - saved + halved / 2)


def throughput():
    """Decoded clips → embeddings, beside sherpa-onnx on the same clips."""
    feature, is_cpu = SpeakerNetwork(), jax.default_backend() == "cpu"
    speech = np.concatenate(
        peers.of_each_clip(np.asarray, peers.read_manifest(SPEECH / "read/test-10s.csv"))
    )
    rng, total = np.random.default_rng(0), 1200 if is_cpu else 40_000
    spans = {
        "0.3 to 1.5": (0.3, 1.5),
        "2": (2, 2),
        "1 to 10": (1, 10),
        "7": (7, 7),
        "8.2": (8.2, 8.2),
    }
    jobs = {}
    for name, (low, high) in spans.items():
        lengths = (16000 * rng.uniform(low, high, int(2 * total / (low + high)))).astype(int)
        jobs[name] = [speech[rng.integers(len(speech) - n) :][:n] for n in lengths]
    peers.embedding(speech[:16000])  # Its processes inherit the loaded network.
    best, (defined, executed) = ceiling(), operations(feature.load().campplus)
    print(
        f"\n{jax.devices()[0].device_kind}: one large float32 product runs at {best:.0f} GFLOP/s."
    )
    print(f"A second of audio takes {defined / 1e9:.2f} GFLOP; on a CPU, {executed / 1e9:.2f}.")
    header("Clips, s", "Times real time", "sherpa-onnx", "Speed-up", "Share of the ceiling, %")
    for name, clips in jobs.items():
        found = embed(feature, clips)
        pace = sum(map(len, clips)) / 16000 / seconds_of(lambda c=clips: embed(feature, c))[0]
        share = 100 * pace * (executed if is_cpu else defined) / 1e9 / best
        some = clips[:2000]
        peer = (
            sum(map(len, some))
            / 16000
            / seconds_of(lambda c=some: peers.in_parallel(peers.embedding, c), 1)[0]
        )
        row(name, round(pace), round(peer), f"{pace / peer:.1f}×", round(share))
    with fewvox.running(device="cpu"):
        exact = embed(SpeakerNetwork(precision="float32"), clips[:20])
    print(
        f"\nThe least cosine to a CPU's float32 embeddings: {cosine(found[:20], exact).min():.7f}"
    )


def compiling():
    """A first run less a second, of a job for each length of row, with one cache."""
    header("`embed` of", "First run, s", "Second run, s")
    with empty_cache(), tempfile.TemporaryDirectory() as folder:
        for end in (2, 8, 50):
            Path(folder, "list.csv").write_text(
                f"path,start,end\n{SPEECH}/read/test/121.flac,0,{end}"
            )
            command = *FEWVOX, "embed", "campplus", f"{folder}/list.csv", "-qo", f"{folder}/out.npz"
            row(f"{end} s", *(timed_process(*command).seconds for _ in range(2)))


def precision():
    sets = WORDS | READ | CHILDREN | DIGITS
    corpora = {path: fewvox.Corpus(read(SPEECH / path)) for pair in sets.values() for path in pair}
    header("Error / EER, % (decisions changed)", *sets)
    for name in ("campplus", "voice-neural", "phrase-neural"):
        recipes = [fewvox.load_recipe(name, {"feature.precision": each}) for each in PRECISIONS]
        cells = {each: [] for each in PRECISIONS}
        for label, (enrol, test) in sets.items():
            if recipes[0].text_dependent and label not in WORDS | DIGITS:
                exact = halved = "–"
            else:
                (first, exact), (second, halved) = (
                    measure(fewvox.Recogniser.train(recipe, corpora[enrol]), corpora[test])
                    for recipe in recipes
                )
                halved += f" ({np.sum(first != second)})"
            cells["float32"].append(exact)
            cells["bfloat16"].append(halved)
        for each in PRECISIONS:
            row(f"`{name}`, {each}", *cells[each])


if __name__ == "__main__":
    run_chosen(throughput, compiling, precision)
