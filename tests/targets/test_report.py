import ast
import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from repro.errors import UsageError
from repro.targets.load import load_target
from repro.targets.report import read_report
from repro.targets.report.version import version_hint

SAMPLES = Path(__file__).parents[1] / "cases" / "reports"
SIMPLE = ["import torch", "x = torch.ones(2)", "print(x.sum())"]


def code(text, **options):
    return [line for line in read_report(text, "report.md", **options).source.split("\n") if line]


def fenced(*lines, language=""):
    return "\n".join([f"```{language}", *lines, "```", ""])


@pytest.mark.parametrize(
    ("name", "hint", "ending"),
    [
        ("template.md", "1.6.0", "print(torch.allclose(sliced, packed))\n"),
        ("prompts.md", "1.0.1", "print(kept(3))\nprint(kept(200) == 200)\n"),
        ("ipython_cuda.md", "1.7.0", "device='cpu')\n\nprint(torch.fmod(counts, 2.5).cpu())\n"),
        ("several_blocks.md", "1.8.0", "(busy * 3).sum().backward()\nadamw.step()\n"),
    ],
)
def test_samples_read_alike_however_they_were_saved(name, hint, ending, tmp_path):
    clean = load_target(str(SAMPLES / name), device="cpu")
    assert clean.untrusted and clean.path is None
    assert clean.version_hint == hint
    assert clean.source.startswith("import torch\n") and clean.source.endswith(ending)

    text = (SAMPLES / name).read_text(encoding="utf-8")
    lines = text.splitlines(keepends=True)
    for saved in [
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.encode("utf-16"),
        text.encode("utf-16-le"),
        text.replace(" ", "\xa0").encode(),
        re.sub(r"    (?! )", "\t", text).encode(),
        "".join(f"    {line}" for line in lines).encode(),
        "".join(f"> {line}" for line in lines).encode(),
        "".join(f"> > {line}" for line in lines).encode(),
    ]:
        (tmp_path / name).write_bytes(saved)
        script = load_target(str(tmp_path / name), device="cpu")
        assert (script.source.expandtabs(4), script.version_hint) == (clean.source, hint)


@pytest.mark.parametrize(
    "text",
    [
        "x = torch.ones(2)\nx.sum()",
        "It's (so) wrong.\nx = torch.ones(2)\nx.sum()\nThanks (really)\nOS: Linux\ntorch==2.1",
        "Steps:\n\n1. `x = torch.ones(2)`\n2. x.sum()\n",
        "1. Run\n   ```py\n   x = torch.ones(2)\n   x.sum()\n   ```\n",
        "He wrote:\n> ```\n> x = torch.ones(2)\n> x.sum()\n> ```\n",
        "<details>\n```python\nx = torch.ones(2)\nx.sum()\n```\n</details>",
        "<pre><code>x = torch.ones(2)\nx.sum()</code></pre>",
        "<!-- such as\n```\ntorch.zeros(1)\n```\n-->\n~~~python\nx = torch.ones(2)\nx.sum()\n~~~",
        "```import torch\nx = torch.ones(2)\nx.sum()```\nThat is all.",
        "Try this: ```python\nx = torch.ones(2)\nx.sum()\n```",
        "```python\nx = torch.ones(2)\nx.sum()",
        fenced("$ python", "Python 3.7.2 (default)", ">>> x = torch.ones(2)", ">>> x.sum()", "tensor(3.)"),
        fenced(">>> x = torch.ones(2)", ">>> y.sum()", "NameError: name 'y'", ">>> x.sum()", ">>> exit()"),
        fenced("In [1]:", "x = torch.ones(2)", "x.sum()", "Out[1]:", "tensor(3.)"),
        fenced("In [1]: x = torch.ones(2)", "   ...: x.sum()", "   ...:", "Out[1]: tensor(3.)"),
        fenced("x = torch.ones(2)", "print(x.sum())", ">>> tensor(3.)"),
        fenced("x = torch.ones(2)", "x.sum()", "tensor([[1., nan],", "   [2., -inf]], grad_fn=<Sum>)"),
        fenced("x = torch.ones(2)", "x.sum()", "tensor([1+2j], dtype=torch.complex64)", "torch.Size([2])"),
        fenced("x = torch.ones(2)", "x.sum()", "Killed", "Output: tensor(1.)", "Linear(bias=True)"),
        fenced("x = torch.ones(2)", "x.sum()   <- wrong", "-----", "Segmentation fault (core dumped)"),
        fenced("x = torch.ones(2)", "x.sum()", "a.py:2: UserWarning: no", "  torch.zeros(1)"),
        fenced("x = torch.ones(2)", "print x.sum()"),
        "It fails.\n" + fenced("!pip install torch", "%%time", "x = torch.ones(2)", "%timeit -n 5 x.sum()"),
        fenced(*SIMPLE, language="c++"),
        fenced("python - <<EOF", *SIMPLE, "EOF", language="bash"),
        fenced('$ python3 -c "import torch', "x = torch.ones(2)", 'x.sum()"', "tensor(3.)"),
        fenced(*SIMPLE) + fenced("Traceback (most recent call last):", "x.mean()", "ValueError: x"),
        fenced(*SIMPLE) + fenced('File "a.py", line 3, in f', "  torch.zeros(1)", language="python"),
        fenced(*SIMPLE) + fenced("RuntimeError: no", "def f(x):", "    return torch.ones(1)", "x.neg()"),
        fenced(*SIMPLE) + "The graph is\n" + fenced("def f(x):", "    return torch.ones(<size>)"),
        fenced("\x1b[32mIn [1]: \x1b[0mx = torch.ones(2)", "In [2]: x.sum()"),
        fenced(">> x = torch.ones(2)", ">> x.sum()", "tensor(3.)"),
        fenced(*SIMPLE) + "It prints:\n" + fenced("loss = 3") + fenced("x = tensor([1.])"),
        fenced(*SIMPLE) + "From the source:\n" + fenced("if self.x:", "    torch.zeros(1)"),
        fenced(*SIMPLE) + "Ours is like\n" + fenced("torch.sum(batch)"),
        fenced(*SIMPLE) + "A workaround is\n" + fenced("x.double().sum()"),
        fenced(*SIMPLE) + "### Expected behavior\n" + fenced(">>> x.sum()", "tensor(2.)"),
        fenced(*SIMPLE) + "And on the old release:\n" + fenced(*SIMPLE),
        fenced(*SIMPLE)
        + fenced("auto y = x.sum();", "f(x);", language="cpp")
        + fenced("USE_CUDA=0", language="sh"),
        fenced("x.sum()") + "where\n" + fenced("x = torch.ones(2)"),
    ],
)
def test_finds_the_code_in(text):
    assert code(text) == SIMPLE


@pytest.mark.parametrize("typed", ["1 / torch.ones(1)", "(torch.ones(1) > 0).all()", "-torch.ones(1)"])
def test_input_may_begin_like_output(typed):
    assert code(fenced(f">>> {typed}", "tensor(1.)")) == ["import torch", f"print({typed})"]


def test_unfenced_definitions_keep_their_bodies():
    body = ["@torch.no_grad()", "def f(x):", "    # halve", "    if x.dim():", "        return x / 2"]
    body += ["    else:", "        return x"]
    text = "\n".join(["Use the following:", *body[:3], "", *body[3:], "f(torch.ones(", "  2))", "and see."])
    assert code(text) == ["import torch", *body, "print(f(torch.ones(", "  2)))"]


@pytest.mark.parametrize(
    "session",
    [
        [">>> for n in (1,", "...   2):", "...     print(n)", "...", "  1", "f(2)"],
        [">>> for n in (1,", ">>>   2):", ">>>     print(n)", "1"],
        [">>> for n in (1,", "  2):", "    print(n)", "1"],
        ["In [9]: for n in (1,", "   ...:   2):", "   ...:     print(n)", "1"],
    ],
)
def test_input_over_several_lines(session):
    assert code(fenced(*session)) == ["for n in (1,", "  2):", "    print(n)"]


def test_text_in_strings_is_not_taken_for_output_or_markup():
    source = 'import torch\nnote = """\n>>> f()\n```\nTraceback (most recent call last):\n"""\nprint(note)\n'
    assert read_report(source, "-").source == source


def test_code_that_does_not_parse_is_kept_so_that_it_cannot_pass_for_good():
    script = read_report(fenced("import torch", "x = torch.ones(2 3)", "print(1)"), "report.md")
    assert "x = torch.ones(2 3)\n" in script.source
    assert "does not parse" in script.edits[0]


def test_a_span_in_a_sentence_is_the_last_resort():
    assert code("`torch.ones(0).max()` crashes") == ["import torch", "print(torch.ones(0).max())"]
    assert code("Unlike `torch.ones(0).max()`:\n" + fenced(*SIMPLE)) == SIMPLE


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Broken",
        (SAMPLES / "no_code.md").read_text(),
        "Calling `torch.compile(model)` is slow.\n\ntorch.compile(model)\n\nCUDA = 11.8",
        fenced("pip install torch", "python train.py", language="bash"),
        fenced("Traceback (most recent call last):", '  File "a.py", line 1', "    torch.ones(1)", "OSError"),
        fenced(
            "PyTorch version: 2.1.0", "Is debug build: False", "OS: Ubuntu (x86_64)", "[pip3] torch==2.1.0"
        ),
        fenced('python -c "import torch; print(torch.__version__)"'),
        fenced("auto x = torch::ones({2});", language="cpp"),
    ],
)
def test_no_code(text):
    with pytest.raises(UsageError, match="holds no code"):
        read_report(text, "report.md")


@pytest.mark.parametrize(
    "line",
    [
        "torch.manual_seed(1)",
        "x.add_(1)",
        "torch.add(x, x, out=x)",
        "x.backward()",
        "model.eval()",
        "model.double()",
        "nn.init.zeros_(x)",
        "torch.set_num_threads(1)",
        "torch.testing.assert_close(x, x)",
        "torch.__version__",
        "procedure()",
        "x.sum();",
    ],
)
def test_what_is_called_for_its_effect_is_not_printed(line):
    setup = ["x = torch.ones(2)", "model = nn.ReLU()", "def procedure():", "    pass"]
    assert code(fenced(*setup, line, "x"))[-2:] == [line, "print(x)"]


def test_what_the_reporter_looked_at_is_printed():
    lines = [
        "é = torch.ones(2); é + 1  # two",
        "é.neg_()",
        "tensor([1.])",
        "with torch.no_grad():",
        "    é.T",
    ]
    assert code(fenced(*lines, "é.mul_(2)"))[1:] == [
        "é = torch.ones(2); print(é + 1)  # two",
        "print(é.neg_())",
        "with torch.no_grad():",
        "    print(é.T)",
        "print(é.mul_(2))",
    ]


def test_a_test_that_nothing_calls_is_called():
    assert code("def test_sum():\n    assert torch.ones(2).sum() == 2")[-1] == "test_sum()"


def test_imports_are_added_and_packages_named_but_never_required():
    lines = [
        "# /// script",
        '# dependencies = ["einops"]',
        "# ///",
        "import einops, os",
        "from PIL import Image",
    ]
    script = read_report(
        fenced(*lines, "def f(F):", "    return nn.ReLU()(np.ones(F))", "plt.plot(y)"), "r.md"
    )
    assert script.source.startswith(
        "import numpy as np\nimport matplotlib.pyplot as plt\nfrom torch import nn\n"
    )
    assert (script.packages, script.requirements) == (("einops", "matplotlib", "pillow"), ())
    assert "no definition of y" in script.edits[-1]


@pytest.mark.parametrize(
    ("gpu", "cpu"),
    [
        ("y = x.cuda(int(1)).to('cuda:1')", "y = x.cpu().to('cpu')"),
        ('y = torch.device("cuda", 0)', 'y = torch.device("cpu")'),
        ("y = torch.device('cuda' if x else 'cpu')", "y = torch.device('cpu' if x else 'cpu')"),
        ('y = torch.ones(1, device=f"cuda:{x}")', 'y = torch.ones(1, device="cpu")'),
        ("y = torch.ones(1, device=0).pin_memory()", 'y = torch.ones(1, device="cpu")'),
        ("y = torch.cuda.FloatTensor(1)", "y = torch.FloatTensor(1)"),
        ("if torch.cuda.is_available(): torch.cuda.synchronize()", "if True: pass"),
        ("torch.cuda.manual_seed_all(1)", "torch.manual_seed(1)"),
        ("with torch.cuda.device(0): y = 1", "with contextlib.nullcontext(): y = 1"),
    ],
)
def test_moving_to_the_cpu(gpu, cpu):
    text = fenced("x = torch.ones(1)", gpu)
    assert code(text, to_cpu=True)[-1] == cpu
    assert code(text)[-1] == gpu


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("worked with torch 1.4.0\nPyTorch version: 2.1.1+cpu\nPython version: 3.7", "2.1.1"),
        ("PyTorch version: 1.8.0a0+c058f15", "1.8.0"),
        (" - PyTorch Version (e.g., 1.0): 1.7", "1.7.0"),
        (" - PyTorch Version (e.g., 1.0):\n - OS: 2.6", None),
        ("[pip3] numpy==1.19.1\n[pip3] torchvision==0.5.0\n[conda] pytorch   1.4.0  py3", "1.4.0"),
        (">>> torch.__version__\n'1.0.1.post2'", "1.0.1"),
        ("Nightly 1.13.0.dev20220923 has it", "1.13.0"),
        ("It works in PyTorch 1.12.1, but doesn't work in PyTorch v1.13.1.", "1.13.1"),
        ("This worked on 1.7.1 and stopped when we moved to 1.8.0.", "1.8.0"),
        ("Python 3.7.2, numpy 1.19.1, pytorch-lightning 1.5.0", None),
    ],
)
def test_version_hint(text, hint):
    assert version_hint(text) == hint


def test_notebook(tmp_path):
    cells = [
        {"cell_type": "markdown", "source": ["On torch 2.1.0, unlike\n", fenced("torch.zeros(1)")]},
        {"cell_type": "code", "source": "%%bash\nx=3"},
        {"cell_type": "code", "source": ["%env A=1\n", "x = torch.ones(2)"], "outputs": []},
        {"cell_type": "code", "source": "x.sum()", "outputs": [{"data": {"image/png": "A" * 2_000_000}}]},
    ]
    path = tmp_path / "bug.ipynb"
    path.write_text(json.dumps({"cells": cells}))
    script = load_target(str(path))
    assert (
        script.source
        == "import torch\nimport os\n\nos.environ['A'] = '1'\nx = torch.ones(2)\n\nprint(x.sum())\n"
    )
    assert script.version_hint == "2.1.0"

    path.write_text('{"cells": [1]}')
    with pytest.raises(UsageError, match="not a version 4 notebook"):
        load_target(str(path))


def test_too_many_lines():
    with pytest.raises(UsageError, match="5,000 lines"):
        read_report("x\n" * 5_001, "report.md")


PIECES = [
    *SIMPLE,
    "```",
    "```py",
    ">>> ",
    "... ",
    "In [1]: ",
    "def f():",
    "    ",
    "(",
    ")",
    '"""',
    "\\",
    "@",
    "#",
]
PIECES += ["Traceback (most recent call last):", "NameError", "> ", "\t", "é", "x.cuda()", "else:", "%time "]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from(["", "\n", "\n"])), max_size=25))
def test_any_text_gives_python_or_says_why_not(pieces):
    try:
        script = read_report("".join(map("".join, pieces)), "report.md", to_cpu=True)
    except UsageError as error:
        assert "no code" in str(error)
    else:
        assert any("does not parse" in edit for edit in script.edits) or ast.parse(script.source).body


def test_the_reporters_traceback_is_kept_as_a_clue():
    error = ['  File "/lib/torch/optim/adamw.py", line 9, in step', "    f()", "ValueError: bad beta"]
    text = fenced(*SIMPLE) + fenced("Traceback (most recent call last):", *error) + "TypeError: a guess"
    assert read_report(text, "report.md").reported_error == f"{error[0]}\n{error[2]}"


@pytest.mark.parametrize("label", ["torch.argmax(a, 1): 0.25", "torch.sum(a) = 3"])
def test_a_call_that_labels_a_result_is_output(label):
    source = "import torch\nprint(torch.ones(1))\n"
    assert read_report(fenced("Threads:  1", label) + fenced(source), "report.md").source == source


def test_code_from_a_method_is_kept_if_it_is_all_there_is_and_labels_of_output_are_not():
    code = "```\nx = torch.ones(self.count)\nprint(x)\n```\n"
    source = read_report(code + "## It shows\n```\nprint(x):\ntensor([1., 1.])\n```\n", "report.md").source
    assert source == "import torch\n\nx = torch.ones(self.count)\nprint(x)\n"
