import random

from torch.utils.data import ConcatDataset

# Two of the seven indices give the wrong item, so the bug shows only sometimes.
items, index = [10, 11, 12, 13, 14], random.randrange(-2, 5)
assert ConcatDataset([items[:3], items[3:]])[index] == items[index]
