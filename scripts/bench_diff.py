"""Measure `repro diff` on real releases.

    .venv/bin/python scripts/bench_diff.py cases [CASE...]
    .venv/bin/python scripts/bench_diff.py cost --torch V [--with REQ] -- COMMAND...

`cases` buries each wrong-value script of tests/cases in a training loop, compares the two sides of its
last change, and prints the rank of its true operator. `cost` compares a command with and without recording.
"""

import argparse
import json
import tempfile
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import repro
from repro.commands.explaining import DiffOptions
from repro.commands.setup import Setup
from repro.progress import Progress
from repro.running.executor import LocalExecutor
from repro.sizes import format_size
from repro.targets.command import load_command
from repro.tracing.side import Side

CASES = Path(__file__).resolve().parents[1] / "tests" / "cases"
REPEATS = 3

OPERATORS = {
    "arange_floor": "torch.arange",
    "argmax_size1_threads": "torch.Tensor.argmax",
    "bincount_strided": "torch.bincount",
    "conv_sliced_weight": "torch.nn.functional.conv2d",
    "embedding_bag_strided": "torch.nn.functional.embedding_bag",
    "floordiv_overflow_nan": "torch.div",
    "fmod_int_by_float": "torch.fmod",
    "fmod_vector_nan": "torch.fmod",
    "grouped_conv_grad": "torch.nn.functional.conv2d",
    "gumbel_flaky_nan": "torch.nn.functional.gumbel_softmax",
    "mha_window_mask_nan": "torch.nn.functional.multi_head_attention_forward",
    "multinomial_duplicates": "torch.multinomial",
    "norm_large_float": "torch.Tensor.norm",
    "remainder_large_float": "torch.remainder",
    "sigmoid_nan_lost": "torch.Tensor.sigmoid",
}

LOOP = """\
import torch
import torch.nn.functional as F
from torch import nn


def case():
{case}

torch.manual_seed(0)
model = nn.Sequential(
    nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(0.1), nn.AdaptiveAvgPool2d(2)
)
head = nn.Linear(16, 5)
parameters = [*model.parameters(), *head.parameters()]
optimizer = torch.optim.Adam(parameters, lr=0.01)
for step in range(30):
    images, labels = torch.randn(8, 1, 10, 10), torch.randint(0, 5, (8,))
    loss = F.cross_entropy(head(model(images).view(8, -1)), labels)
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(parameters, 1.0)
    optimizer.step()
    if step == 20:
        case()
print("loss", loss.item())
"""


def rank_cases(names: Sequence[str]) -> None:
    expected, firsts = json.loads((CASES / "expected.json").read_text()), 0
    for name in names:
        change = expected[name]["changes"][-1]
        with tempfile.TemporaryDirectory() as folder:
            script = Path(folder, "train.py")
            script.write_text(LOOP.format(case=textwrap.indent((CASES / f"{name}.py").read_text(), "    ")))
            result = repro.diff(script, torch=f"{change['before']},{change['after']}")
        operators = [finding.operator for finding in result.findings]
        rank = operators.index(OPERATORS[name]) + 1 if OPERATORS[name] in operators else None
        firsts += rank == 1
        print(f"{name}, {change['before']} to {change['after']}: rank {rank} of {len(operators)}")
        for one in result.findings[: rank or 1]:
            script_note = "with a script" if one.script else "no script"
            print(f"    {one.operator} ({one.kind}, {script_note}): {one.detail}", flush=True)
        for note in result.notes:
            print(f"    note: {note}")
    print(f"first in {firsts} of {len(names)}")


def measure_cost(words: Sequence[str], options: DiffOptions) -> None:
    """The least of a few interleaved runs, without the import of torch."""
    target, bare, recorded = load_command(words), [], []
    with Setup(options, [target], Progress()) as setup, setup.runner() as runner:
        assert isinstance(runner.executor, LocalExecutor)
        (build,) = setup.provider.select(options.torch)
        with runner.executor.session(build) as session:
            for _ in range(REPEATS):
                with tempfile.TemporaryDirectory() as folder:
                    side = Side(build.label, session, replace(runner.job_for(target), seed=0), Path(folder))
                    recording = side.record(run := side.run())
                    bare.append(run.seconds)
                    recorded.append(recording.run.seconds)
                    size = sum(file.stat().st_size for file in Path(folder).iterdir())
    print(f"bare {min(bare):.2f} s, recorded {min(recorded):.2f} s: {min(recorded) / min(bare):.1f} times")
    print(f"{recording.total:,} calls, {len(recording.calls):,} kept, {format_size(size)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("cases").add_argument("names", nargs="*")
    cost = commands.add_parser("cost")
    cost.add_argument("--torch", required=True)
    cost.add_argument("--with", dest="with_", action="append", default=[])
    cost.add_argument("words", nargs="+")
    given = parser.parse_args()
    if given.command == "cases":
        rank_cases(given.names or list(OPERATORS))
    else:
        measure_cost(given.words, DiffOptions(torch=given.torch, with_=given.with_))


if __name__ == "__main__":
    main()
