import re
from dataclasses import replace

import pytest
from support.examples import PHRASE_ROWS, faults_on, meaning_of, without
from support.simulation import BUG, error

from repro.criteria.masking import MESSAGE_MASKS, OUTPUT_MASKS, apply_masks
from repro.criteria.obstacles import is_refusal, obstacle_in
from repro.model.observation import Observation
from repro.model.obstacle import Obstacle

each_phrase = pytest.mark.parametrize(
    ("meaning", "phrase"), PHRASE_ROWS, ids=[phrase.pattern for _, phrase in PHRASE_ROWS]
)


def from_torch(message):
    return error("RuntimeError", message, in_script=False)


@each_phrase
def test_a_phrase_gives_its_example_its_meaning(meaning, phrase):
    assert re.search(phrase.pattern, phrase.example, re.IGNORECASE)
    assert meaning_of(from_torch(phrase.example)) is meaning


@each_phrase
def test_no_phrase_is_redundant(meaning, phrase):
    with without(meaning, phrase):
        assert meaning_of(from_torch(phrase.example)) is not meaning


@pytest.mark.parametrize(
    ("masks", "mask"), [(masks, mask) for masks in (MESSAGE_MASKS, OUTPUT_MASKS) for mask in masks]
)
def test_a_mask_is_needed_for_its_example(masks, mask):
    assert apply_masks(masks, mask.before) == mask.after
    assert apply_masks([other for other in masks if other != mask], mask.before) != mask.after


@pytest.mark.releases
@pytest.mark.parametrize("release", ["1.0.0", "1.6.0"])
def test_the_examples_are_real(release):
    assert list(faults_on(release)) == []


@pytest.mark.parametrize(
    "message",
    [
        "Python 3.11+ not yet supported for torch.compile",
        "Dynamo is not supported on Python 3.12+",
        "torch.compile is not supported on Python 3.14+",
        "torch.compile is not supported on Python built with GIL disabled",
        "backend='inductor' raised:\nInvalidCxxCompiler: No working C++ compiler found in",
    ],
)
def test_what_compile_needs_is_the_environments_fault(message):
    assert obstacle_in(from_torch(message)) is Obstacle.ENVIRONMENT


def test_dynamo_refuses_by_its_class_alone():
    assert obstacle_in(error("Unsupported", "call_function id", in_script=False)) is Obstacle.UNSUPPORTED


@pytest.mark.parametrize(
    "message",
    [
        "Dimension out of range (expected to be in range of [-1, 0], but got 1)",
        "cannot reshape tensor of 0 elements into shape [1, 0, -1]",
        "not enough values to unpack (expected 3, got 2)",
        "Expected object of backend CPU but got backend CUDA for argument #2 'mat2'",
        "CUDA error: an illegal memory access was encountered",
    ],
)
def test_the_wording_of_ordinary_bugs_means_nothing(message):
    assert obstacle_in(from_torch(message)) is None
    assert not is_refusal(from_torch(message))


@pytest.mark.parametrize(
    ("run", "obstacle"),
    [
        (error("AttributeError", "'Tensor' object has no attribute 'nansum'"), Obstacle.ABSENT),
        (error("ModuleNotFoundError", "No module named 'torch.fx'"), Obstacle.ABSENT),
        (
            error("TypeError", "div() got an unexpected keyword argument 'x'", in_script=False),
            Obstacle.UNSUPPORTED,
        ),
        (error("RuntimeError", "\"sum_cpu\" not implemented for 'Half'"), Obstacle.UNSUPPORTED),
        (error("RuntimeError", "_th_abs not supported on CPUType for Bool"), Obstacle.UNSUPPORTED),
        (
            error("AssertionError", "Torch not compiled with CUDA enabled", in_script=False),
            Obstacle.ENVIRONMENT,
        ),
        (replace(BUG, traceback="    assert torch.cuda.is_available()"), Obstacle.ENVIRONMENT),
        (error("SyntaxError", "invalid syntax"), Obstacle.MISTAKE),
        (error("AttributeError", "'SGD' object has no attribute 'state'", in_script=False), None),
        (error("AttributeError", "'NoneType' object has no attribute 'sum'"), None),
        (error("TypeError", "'NoneType' object is not subscriptable"), None),
        (error("RuntimeError", "CUDA is required", deliberate=True), Obstacle.ENVIRONMENT),
        (error("NameError", "name 'beta' is not defined", in_script=False), None),
        (
            error(
                "RuntimeError", "INTERNAL ASSERT FAILED, please report a bug to PyTorch. unsupported stride"
            ),
            None,
        ),
        (replace(BUG, message="negative strides are not supported"), None),
    ],
)
def test_obstacles(run, obstacle):
    assert obstacle_in(run) is obstacle


@pytest.mark.parametrize(
    ("words", "obstacle"),
    [
        ("needs torch >= 1.7", Obstacle.UNSUPPORTED),
        ("This example requires at least PyTorch version 2.1", Obstacle.UNSUPPORTED),
        ("PyTorch 2.0 or later is required", Obstacle.UNSUPPORTED),
        ("torch>=1.13 required", Obstacle.UNSUPPORTED),
        ("your torch is too old", Obstacle.UNSUPPORTED),
        ("wrong on torch 1.7", None),
        ("torch 1.7 needed 3 steps", None),
        ("needs torch.float32", None),
    ],
)
def test_a_script_that_asks_for_another_torch_has_not_met_the_bug(words, obstacle):
    exits = [Observation("exit", "1", words), Observation("exit", "1", stdout=words)]
    raised = error("RuntimeError", words, deliberate=True)
    asserted = replace(BUG, message=words, traceback="    assert hasattr(torch, 'nansum'), words")
    assert {obstacle_in(run) for run in (*exits, raised, asserted)} == {obstacle}
    assert obstacle_in(replace(asserted, traceback="    assert total == 2, words")) is None
