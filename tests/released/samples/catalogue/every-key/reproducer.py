import torch


def right(ops, size, device, seed):
    return (0 if torch.answer() == 42 else size // 2 + seed), size, {"answer": torch.answer()}


CHECKS = {"right": right, "skips": lambda ops, size, device, seed: "not today"}
