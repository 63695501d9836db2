"""Training steps beside PyTorch's: `training.py PYTHON_WITH_TORCH [NETWORK...]`.

Both start from crops in memory, and run filter banks, the network, the margin loss over 1,000
speakers, clipping and AdamW.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from harness import header, row, timed_process

BATCH, SECONDS, CLASSES = 32, 2, 1000
STEPS = {"compact": 16, "xvector": 4, "ecapa": 3}


def ours(name):
    import jax

    import fewvox
    from fewvox.core.pytrees import count_floats
    from fewvox.execution.devices import current_devices, split_cpu
    from fewvox.interfaces.network import initial_weights
    from fewvox.registry.recipes.training import Training
    from fewvox.trainer import step

    split_cpu()
    [network], training = fewvox.load_recipe(name).features, Training(batch=BATCH)
    weights, random = initial_weights(network, jax.random.key(0)), np.random.default_rng(0)
    centres = random.normal(size=(CLASSES, *step.embedding_shape(network, weights)))
    learner = current_devices().replicate(step.start(weights, np.float32(centres), training))
    batch = np.float32(random.normal(size=(BATCH, SECONDS * 16_000))), np.arange(BATCH, dtype="i4")
    at_once = step.steps_at_once(network, weights)
    learner, _ = step.take_steps(network, training, learner, [batch], 0, 0, at_once)
    start = time.perf_counter()
    for first in range(0, STEPS[name], at_once):
        batches = [batch] * min(at_once, STEPS[name] - first)
        learner, _ = step.take_steps(network, training, learner, batches, first, 0, at_once)
    pace = STEPS[name] * BATCH / (time.perf_counter() - start)
    print(json.dumps({"pace": pace, "parameters": count_floats(weights.module)}))


def main(python, names):
    header("Network", "Parameters", "Crops a second", "PyTorch", "Speed-up", "Peak, MiB", "Its")
    script = Path(__file__).with_name("torch_training.py")
    for name in names or STEPS:
        own = timed_process(sys.executable, __file__, "--ours", name)
        peer = timed_process(python, script, name, BATCH, SECONDS, STEPS[name])
        assert own.answer["parameters"] == peer.answer["parameters"], (own, peer)
        paces = own.answer["pace"], peer.answer["pace"]
        cells = f"{own.answer['parameters']:,}", *paces, f"{paces[0] / paces[1]:.1f}×"
        row(f"`{name}`", *cells, round(own.megabytes), round(peer.megabytes))
    print(f"\nPyTorch {peer.answer['version']}")


if __name__ == "__main__":
    ours(sys.argv[2]) if sys.argv[1] == "--ours" else main(sys.argv[1], sys.argv[2:])
