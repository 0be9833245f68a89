"""A script that stops for want of a GPU, arguments or a keyboard has shown no bug, nor its absence."""

import pytest

HEAD = "import sys, torch\nhas_gpu = torch.cuda.is_available()\n"
GPU_SCRIPTS = [
    "if not torch.cuda.is_available(): sys.exit('sorry')\nassert 1 > 2",
    "if not has_gpu:\n    print('sorry')\n    sys.exit(0)\nassert 1 > 2",
    "device = torch.device('cuda' if has_gpu else 'cpu')\nif device == 'cpu': raise OSError\nassert 1 > 2",
    "assert has_gpu\nassert 1 > 2",
    "def require():\n    if not has_gpu: exit()\nrequire()\nassert 1 > 2",
    "def main():\n    if not has_gpu: return\n    assert 1 > 2\nif __name__ == '__main__': main()",
    "def main():\n    if not has_gpu: return 1\n    assert 1 > 2\nsys.exit(main())",
    "if has_gpu:\n    assert 1 > 2\nelse:\n    print('sorry')",
    "def test_it():\n    if not has_gpu: return\n    assert 1 > 2",
]
ONE_GPU = "device = str\ncuda.is_available = lambda: True\ncuda.device_count = lambda: 1"


@pytest.mark.parametrize("code", GPU_SCRIPTS)
def test_it_is_untestable_without_a_gpu_and_tested_with_one(judged, session_with, code):
    verdict, run = judged(HEAD + code, on=session_with("device = str"))
    assert verdict == "untestable" and run.message.startswith("it needs a GPU")
    assert judged(HEAD + code, on=session_with(ONE_GPU))[0] == "bad"


def test_one_gpu_may_be_too_few(judged, session_with):
    verdict, run = judged(HEAD + "if torch.cuda.device_count() < 2: exit('sorry')", on=session_with(ONE_GPU))
    assert (verdict, run.message) == ("untestable", "it needs 2 GPUs: sorry")


def test_its_own_words_can_tell(judged):
    assert judged("print('This needs a GPU')\nexit(1)")[0] == "untestable"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("def sync():\n    if not has_gpu: return\nsync()\nassert 2 > 1", "good"),
        ("assert 2 > 1\nif has_gpu: assert 1 > 2", "good"),
        ("sys = sys or sys\nif not sys: exit(1)", "good"),
        ("if not has_gpu: assert 1 > 2", "bad"),
        ("assert 1 > 2\nif not has_gpu: sys.exit()", "bad"),
        ("if len(sys.argv) > 1: sys.exit('no arguments, please')\n[][0]", "bad"),
    ],
)
def test_a_script_that_does_without_keeps_its_verdict(judged, code, expected):
    assert judged(HEAD + code)[0] == expected


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (
            "import argparse\np = argparse.ArgumentParser()\np.add_argument('size')\np.parse_args()",
            "the following arguments are required: size",
        ),
        ("size = int(sys.argv[1])", "size = int(sys.argv[1]) raises IndexError"),
        ("_, size = sys.argv", "_, size = sys.argv raises ValueError"),
        ("words = sys.argv[1:]\nwords[0]", "words[0] raises IndexError"),
        ("if len(sys.argv) != 2:\n    print('give a size')\n    sys.exit()", "give a size"),
        ("import typer\ndef main(size: int): pass\ntyper.run(main)", "Missing argument"),
    ],
)
def test_a_script_that_lacks_its_arguments_says_so(judged, code, message):
    verdict, run = judged(HEAD + code)
    assert verdict == "untestable"
    assert run.message.startswith(f"it needs command-line arguments: {message}")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("print(1)\ninput('Press Enter')", "good"),
        ("def main():\n    print(1)\n    _ = input()\nif __name__ == '__main__':\n    main()", "good"),
        ("try: assert 1 > 2\nfinally: input()", "bad"),
        ("input()\nassert 1 > 2", "untestable"),
        ("def step():\n    input()\nstep()\nassert 1 > 2\nstep()", "untestable"),
    ],
)
def test_only_a_last_input_is_harmless(judged, code, expected):
    assert judged(code)[0] == expected
