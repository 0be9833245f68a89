import torch

sure = torch.distributions.Binomial(4, logits=torch.tensor([120.0]))
chance = sure.log_prob(torch.tensor([4.0])).item()
assert abs(chance) < 0.01, chance
