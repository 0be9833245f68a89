import torch

stages = torch.nn.ModuleDict({"stem": torch.nn.ReLU(), "body": torch.nn.Tanh(), "head": torch.nn.ELU()})
print(list(stages))
