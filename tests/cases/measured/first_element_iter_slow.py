import time

import torch

series = torch.arange(600000.0)
began = time.perf_counter()
for _ in series:
    break
print("first element after {:.4f} s".format(time.perf_counter() - began))
