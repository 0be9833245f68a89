import torch

sgd = torch.optim.SGD([torch.nn.Parameter(torch.ones(2))], lr=0.3)
plan = torch.optim.lr_scheduler.LambdaLR(sgd, lambda epoch: 0.5**epoch)
saved = plan.state_dict()
plan.load_state_dict(saved)
assert "lr_lambdas" in saved
