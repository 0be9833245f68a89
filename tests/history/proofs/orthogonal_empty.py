import torch

torch.nn.init.orthogonal_(torch.empty(0, 3))
