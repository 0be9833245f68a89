import torch

weights = [torch.nn.Parameter(torch.ones(2))]
optimizer = torch.optim.Optimizer(weights, {"lr": 0.1, "betas": (0.9, 0.99, 0.999)})
torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.5, total_steps=20)
