import math

import pytest

from tanhbound.api.catalogue import GROUPS


def values(run, command):
    return {name: each["value"] for name, each in run(f"constants {command} --json").json["constants"].items()}


@pytest.mark.parametrize("group", GROUPS)
def test_every_group_fits_the_screen_and_labels_growth(run, group):
    listed = run(f"constants {group} --json").json["constants"]
    table = run(f"constants {group}").out
    assert max(map(len, table.splitlines())) <= 80 and all(name in table for name in listed)
    assert all(
        (each["kind"] == "order of growth") == name.endswith(("growth", "rate", "translation_count"))
        for name, each in listed.items()
    )


def test_the_chain_behind_theorem_5_1(run):
    found, a = values(run, "--N 4 --s 15 --k 2 --delta 0.1"), 2 * math.pi
    constant = 1.5**13 / math.factorial(13) * a**15
    leak = 0.01 / (4**34 * 4 * 2**3 * a**2)
    beta = 8 * 2 * a / 0.1
    expected = {
        "C": constant,
        "C_sobolev": math.pi**0.25 * 15**0.5 * 5**13 / math.factorial(12) * a**15,
        "beta": beta,
        "epsilon": leak,
        "eta": 0.1 * constant / (6 * 4**15),
        "alpha": 4 * math.log(4**3 * 8**2 / (math.e**2 * leak)),
        "R": math.atanh(3**-0.5),
        "error_bound": 3 * 1.1 * 6**6 * math.log(beta * 4**18) ** 2 * constant / 4**13,
        "first_width": 27,
        "second_width": 24,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-10, abs=0)


def test_dyson_is_exact_beside_its_bounds(run):
    listed = run("constants dyson --n 8 --q 4 --json").json["constants"]
    assert listed["dyson_inverse_norm"]["exact"] == "4216477/2205"
    assert listed["dyson_inverse_bound"]["value"] == pytest.approx(4.6e20, rel=0.01)
    assert run("constants dyson --n 60 --q 9 --json").json["constants"]["dyson_inverse_norm"]["kind"] == "upper bound"


def test_corollaries_and_localised_counts(run):
    analytic = values(run, "analytic --analytic 2,3 --N 2 --s 5 --delta 0.1")
    assert (analytic["deep_error_bound"], analytic["shallow_error_bound"]) == pytest.approx((2.2 / 4**5, 2.2 / 6**5))
    assert values(run, "analytic --a 27 --n 2")["entire_width"] == 3 * math.ceil(137 / 2)
    local = values(run, "localised --N 32 --support 1/4:1/2")
    assert (local["second_width"], local["full_second_width"]) == (48, 192)
    plane = values(run, "localised --d 2 --N 32 --support 15/32:17/32")
    assert plane["defeated_neurons"] == 3
    assert plane["neuron_lower_bound"] == pytest.approx(32**2 * 3 / (1 + 128))


def test_an_option_that_a_group_ignores_is_refused(run):
    outcome = run("constants counts --N 3")
    assert outcome.status == 2 and "--n" in outcome.err
