"""The built-in networks and their training step in PyTorch: `torch_training.py NAME BATCH SECONDS`.

It runs in an environment of its own, and prints its crops a second and its count of parameters.
"""

import json
import sys
import time

import torch
from torch import nn
from torch.nn import functional

RATE, CLASSES, STEPS = 16_000, 1000, int(sys.argv[4])


def layer(inputs, outputs, taps=1, dilation=1):
    convolution = nn.Conv1d(inputs, outputs, taps, dilation=dilation, padding="same")
    return nn.Sequential(convolution, nn.ReLU(), nn.BatchNorm1d(outputs))


def moments(values, weights):
    mean = (weights * values).sum(2)
    variance = (weights * (values - mean[:, :, None]) ** 2).sum(2)
    return torch.cat([mean, (variance + 1e-5).sqrt()], 1)


def projection(inputs, outputs):
    return nn.Sequential(
        nn.BatchNorm1d(inputs), nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs)
    )


class Statistics(nn.Module):
    def forward(self, values):
        return moments(values, 1 / values.shape[2])


class Excitation(nn.Module):
    def __init__(self, channels, bottleneck):
        super().__init__()
        squeeze, excite = nn.Linear(channels, bottleneck), nn.Linear(bottleneck, channels)
        self.gate = nn.Sequential(squeeze, nn.ReLU(), excite, nn.Sigmoid())

    def forward(self, values):
        return values * self.gate(values.mean(2))[:, :, None]


class Attention(nn.Module):
    def __init__(self, channels, bottleneck):
        super().__init__()
        self.local, self.scores = (
            nn.Conv1d(channels, bottleneck, 1),
            nn.Conv1d(bottleneck, channels, 1),
        )
        self.context = nn.Sequential(Statistics(), nn.Linear(2 * channels, bottleneck))

    def forward(self, values):
        hidden = torch.tanh(self.local(values) + self.context(values)[:, :, None])
        return moments(values, self.scores(hidden).softmax(2))


class Residual(nn.Sequential):
    def forward(self, values):
        return values + super().forward(values)


class Res2(nn.Module):
    def __init__(self, dilation):
        super().__init__()
        self.groups = nn.ModuleList(layer(64, 64, 3, dilation) for _ in range(7))

    def forward(self, values):
        parts = list(values.chunk(8, 1))
        for index, group in enumerate(self.groups, 1):
            parts[index] = group(parts[index] + parts[index - 1] if index > 1 else parts[index])
        return torch.cat(parts, 1)


class Aggregated(nn.ModuleList):
    def forward(self, summed):
        outputs = []
        for block in self:
            outputs.append(block(summed))
            summed = summed + outputs[-1]
        return torch.cat(outputs, 1)


def xvector():
    delays = layer(80, 512, 5), layer(512, 512, 3, 2), layer(512, 512, 3, 3)
    return [*delays, layer(512, 512), layer(512, 1500), Statistics(), projection(3000, 512)]


def ecapa():
    blocks = Aggregated(
        Residual(layer(512, 512), Res2(dilation), layer(512, 512), Excitation(512, 128))
        for dilation in (2, 3, 4)
    )
    top = nn.Conv1d(1536, 1536, 1), nn.ReLU(), Attention(1536, 128), projection(3072, 192)
    return [layer(80, 512, 5), blocks, *top]


def compact():
    """A layer over merged patches is a strided convolution."""
    front = [nn.Unflatten(1, (1, 80))]
    for inputs, outputs, taps, strides, padding in [
        (1, 32, (12, 6), (4, 2), (4, 2)),
        (32, 64, (4, 4), (2, 2), (1, 1)),
        (64, 96, (6, 1), (2, 1), (2, 0)),
    ]:
        front += nn.Conv2d(inputs, outputs, taps, strides, padding), nn.ReLU()
        front.append(nn.BatchNorm2d(outputs))
    blocks = (
        Residual(layer(224, 224, 3, dilation), layer(224, 224), Excitation(224, 64))
        for dilation in (1, 2, 3)
    )
    top = nn.Conv1d(224, 512, 1), nn.ReLU(), Attention(512, 64), projection(1024, 160)
    return [*front, nn.Flatten(1, 2), layer(480, 224), *blocks, *top]


def main(name, batch, seconds):
    network = nn.Sequential(*{"xvector": xvector, "ecapa": ecapa, "compact": compact}[name]())
    centres = nn.Parameter(torch.randn(CLASSES, network[-1][-1].num_features))
    optimiser = torch.optim.AdamW([*network.parameters(), centres], 1e-3, fused=True)
    samples, speakers = torch.randn(batch, round(seconds * RATE)), torch.arange(batch)
    taper, filters = torch.hamming_window(400), torch.rand(80, 257)

    def step():
        spectra = torch.stft(samples[:, 1:], 512, 160, 400, taper, return_complex=True)
        banks = (filters @ (spectra.real**2 + spectra.imag**2)).log()
        embeddings = functional.normalize(network(banks - banks.mean(2, keepdim=True)))
        cosines = embeddings @ functional.normalize(centres).T
        own = (cosines.gather(1, speakers[:, None]).clamp(-0.999, 0.999).acos() + 0.2).cos()
        loss = functional.cross_entropy(30 * cosines.scatter(1, speakers[:, None], own), speakers)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5)
        optimiser.step()

    step()
    start = time.perf_counter()
    for _ in range(STEPS):
        step()
    pace = STEPS * batch / (time.perf_counter() - start)
    count = sum(weight.numel() for weight in network.parameters())
    print(json.dumps({"pace": pace, "parameters": count, "version": torch.__version__}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))
