"""A training script with the strided embedding_bag bug of torch 1.1.0 to 1.6.0 buried in it."""

import math
import random

import torch
import torch.nn.functional as F
from torch import nn

VOCABULARY = 50
WIDTH = 16
BATCH = 32
EPOCHS = 3

torch.manual_seed(0)
random.seed(0)


class Classifier(nn.Module):
    def __init__(self, width, classes):
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, width)
        self.hidden = nn.Linear(width, 64)
        self.drop = nn.Dropout(0.1)
        self.out = nn.Linear(64, classes)

    def forward(self, tokens):
        pooled = self.embed(tokens).mean(dim=1)
        return self.out(self.drop(torch.relu(self.hidden(pooled))))


def batches(count):
    for _ in range(count):
        tokens = torch.randint(0, VOCABULARY, (BATCH, 12))
        yield tokens, tokens[:, 0] % 4


def evaluate(model):
    model.eval()
    correct = 0
    with torch.no_grad():
        for tokens, labels in batches(5):
            correct += int((model(tokens).argmax(dim=1) == labels).sum())
    return correct / (5 * BATCH)


def main():
    model = Classifier(WIDTH, 4)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, step_size=2)
    history = []
    for epoch in range(EPOCHS):
        model.train()
        for tokens, labels in batches(20):
            optimizer.zero_grad()
            loss = F.cross_entropy(model(tokens), labels)
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            history.append(loss.item())
        schedule.step()
        print("epoch", epoch, "perplexity", math.exp(history[-1]), "accuracy", evaluate(model))
        table = torch.arange(350.0).view(50, 7)[:, :4]
        rows = torch.tensor([4, 1, 3, 2, 17, 30])
        starts = torch.tensor([0, 3])
        sliced = F.embedding_bag(rows, table, starts, mode="mean")
        packed = F.embedding_bag(rows, table.contiguous(), starts, mode="mean")
        assert torch.allclose(sliced, packed), "the exported table pools differently"
    print("best loss", min(history))


if __name__ == "__main__":
    main()
