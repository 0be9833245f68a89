import torch
from torch.distributions import AffineTransform, TransformedDistribution, Uniform

base = Uniform(torch.tensor(2.0), torch.tensor(4.0))
doubled = TransformedDistribution(base, [AffineTransform(0.0, 2.0)])
assert doubled.icdf(torch.tensor(0.5)).item() == 6
