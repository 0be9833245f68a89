import resource

import torch

torch.manual_seed(0)
m = torch.nn.TransformerEncoderLayer(64, 8, 128, 0.0, batch_first=True)
x = torch.randn(1, 2048, 64)
m(x).sum().backward()
print("peak MB: %d" % (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024))
