import torch
from torch.utils.data import Subset, TensorDataset

rows = TensorDataset(torch.arange(8))
inner = Subset(Subset(rows, [1, 3, 5, 7]), [0, 2, 3])
assert inner[:2][0].tolist() == [1, 5]
