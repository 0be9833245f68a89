"""A sound training loop, with one inaccurate operator in it: `python buried.py NAME [STEPS]`."""

import sys

import torch
import torch.nn.functional as F
from torch import nn


def embedding(gain):
    table = (gain * torch.randn(8, 4)).bfloat16()
    return F.embedding(torch.zeros(4096, dtype=torch.long), table)


def layer_norm(gain):
    weight, bias = (gain * torch.ones(2, 8)).bfloat16()
    return F.layer_norm(torch.randn(8192, 8).bfloat16(), (8,), weight, bias)


def adaptive_avg_pool3d(gain):
    return F.adaptive_avg_pool3d((gain * torch.rand(1, 2, 32, 16, 16)).bfloat16(), (2, 1, 1))


def cdist(gain):
    points = gain * (1000 + torch.randn(64, 3))
    return torch.cdist(points, points + 0.01)


def interpolate(gain):
    return gain * F.interpolate(torch.randn(1, 1, 2**22 + 1), size=2**23 + 5, mode="linear")[..., -64:]


def norm(gain):
    return gain * torch.norm(torch.rand(2**24), 3)


def batch_norm(gain):
    return gain * F.batch_norm(100 + torch.rand(2**20, 2), None, None, training=True)


def group_norm(gain):
    images = (1000 + torch.randn(2, 8, 16, 16)).contiguous(memory_format=torch.channels_last)
    return gain * F.group_norm(images, 2)


def ctc_loss(gain):
    scores = (gain * torch.randn(4000, 1, 20)).log_softmax(2)
    return F.ctc_loss(scores, torch.randint(1, 20, (1, 100)), [4000], [100])


def nll_loss(gain):
    return F.nll_loss((-gain * torch.rand(70_000, 2)).half(), torch.zeros(70_000, dtype=torch.long))


def sound(gain):
    return gain


torch.manual_seed(0)
buried, gain = globals()[sys.argv[1]], nn.Parameter(torch.ones(()))
model = nn.Sequential(
    nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.GELU(), nn.AvgPool2d(2), nn.Flatten(),
    nn.Linear(3600, 128), nn.LayerNorm(128), nn.ReLU(), nn.Linear(128, 10),
)  # fmt: skip
optimizer = torch.optim.Adam([*model.parameters(), gain], 1e-3)
for _ in range(int(sys.argv[2]) if sys.argv[2:] else 3):
    optimizer.zero_grad()
    loss = F.cross_entropy(model(torch.randn(32, 3, 32, 32)), torch.randint(10, (32,)))
    loss = loss + buried(gain).float().mean() / 100
    loss.backward()
    optimizer.step()
print(f"loss {loss.item():.6f}")
