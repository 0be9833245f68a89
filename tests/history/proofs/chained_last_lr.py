import torch
from torch.optim.lr_scheduler import ChainedScheduler, ExponentialLR

sgd = torch.optim.SGD([torch.nn.Parameter(torch.ones(2))], lr=0.4)
plan = ChainedScheduler([ExponentialLR(sgd, 0.5), ExponentialLR(sgd, 0.5)])
sgd.step()
plan.step()
assert plan.get_last_lr() == [0.1]
