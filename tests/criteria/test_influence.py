import random

from repro.criteria.influence import Equality
from repro.model.closeness import Closeness


def runs(values):
    return [(f"loss {value}",) for value in values]


def test_seven_runs_a_side_show_another_result_and_three_do_not():
    assert Equality().influence(runs([1.5] * 7), runs([2.5] * 7)).is_shown
    few = Equality().influence(runs([1.5] * 3), runs([2.5] * 3))
    assert few.is_possible and not few.is_shown


def test_a_setting_that_makes_runs_agree_matters():
    found = Equality().influence(runs(range(7)), runs([9] * 7))
    assert (found.is_shown, found.was_steady, found.is_steady) == (True, False, True)


def test_a_value_that_always_varies_hides_no_other():
    baseline, changed = ([(f"took {n + loss}.5 loss {loss}",) for n in range(7)] for loss in (1, 20))
    assert Equality().influence(baseline, changed).is_shown


def test_numbers_within_the_tolerance_are_equal():
    assert not Equality(Closeness(rtol=0.01)).influence(runs([1.501] * 7), runs([1.502] * 7)).is_possible
    assert Equality(Closeness(atol=0.01)).all_agree(runs([1.501, 1.502]))
    assert not Equality(Closeness(atol=5)).all_agree(runs([1, 2]))


def test_a_flaky_target_hardly_ever_blames_a_setting():
    chance, blamed = random.Random(0), 0
    for _ in range(300):
        rate = chance.random()
        baseline, changed = (runs(chance.random() < rate for _ in range(20)) for _ in range(2))
        blamed += any(Equality().influence(baseline[:n], changed[:n]).is_shown for n in (1, 3, 7, 12, 20))
    assert blamed <= 1
