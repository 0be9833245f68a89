import torch

table = torch.nn.Embedding(6, 2, sparse=True)
torch.optim.SparseAdam(table.parameters())
