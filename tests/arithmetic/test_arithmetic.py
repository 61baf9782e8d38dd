"""`Real` against Arb. CI runs this file on mpmath 1.3 and on 1.4."""

import math
import random
from fractions import Fraction

import pytest
from flint import arb, ctx, fmpq

from tanhbound.arithmetic.decimals import Rounded, as_decimal
from tanhbound.arithmetic.printing import count_json, round_down, round_up
from tanhbound.arithmetic.real import PI, E, factorial, falling_factorial, largest, real, smallest, total


def in_arb(value):
    return arb(fmpq(value.numerator, value.denominator))


def ends(value, bits):
    return [arb((int(-man if sign else man), int(exp))) for sign, man, exp, _ in value.ends(bits)]


def assert_encloses(value, truth, bits, lost=12):
    low, high = ends(value, bits)
    assert low <= truth <= high or (truth.contains(low) and truth.contains(high))
    assert high - low <= abs(truth) * arb(2) ** (lost - bits)


def fraction(rng):
    return Fraction(rng.getrandbits(rng.randint(1, 300)) + 1, rng.getrandbits(rng.randint(1, 300)) + 1)


@pytest.fixture(autouse=True)
def _high_precision():
    with ctx.workprec(3000):
        yield


@pytest.mark.parametrize("bits", [53, 64, 200])
def test_functions_contain_arbs_value(bits):
    rng = random.Random(bits)
    for _ in range(600):
        value, tiny = fraction(rng), Fraction(rng.choice([-1, 1]) * rng.randint(1, 99), 2 ** rng.randint(8, 2 * bits))
        moderate, power = Fraction(rng.randint(-5000, 5000), 97), rng.randint(-40, 400)
        assert_encloses(real(tiny).exp(), in_arb(tiny).exp(), bits)
        assert_encloses(real(moderate).exp(), in_arb(moderate).exp(), bits)
        assert_encloses(real(1 + tiny).ln(), in_arb(1 + tiny).log(), bits, lost=2 * bits + 12)
        assert_encloses(real(Fraction(1, 4) + tiny / 4).ln(), in_arb(Fraction(1, 4) + tiny / 4).log(), bits)
        assert_encloses(real(value).sqrt(), in_arb(value).sqrt(), bits)
        assert_encloses(real(-value) ** power, in_arb(-value) ** power, bits, lost=14)
        assert_encloses(real(value + 2) ** moderate, in_arb(value + 2) ** in_arb(moderate), bits, lost=22)


def test_an_operand_known_to_many_bits_is_still_sound_at_few():
    value = real(Fraction(1, 4) + Fraction(1, 2**900))
    value.ends(2000)
    assert_encloses(value.ln(), (arb(1) / 4 + arb(2) ** -900).log(), 64)


def test_a_tiny_term_can_carry_a_long_one_over_a_rounding_boundary():
    long, tiny = 1 - Fraction(1, 2**300), Fraction(2**400 + 1, 2**600)
    for sign in (1, -1):
        first, second = real(sign * long), real(sign * tiny)
        first.ends(1000), second.ends(1000)
        for value in (first + second, first - -second):
            assert_encloses(value, in_arb(sign * (long + tiny)), 64)


@pytest.mark.parametrize("bits", [64, 500])
def test_factorials_and_constants_contain_arbs_value(bits):
    rng = random.Random(1)
    for count in [0, 1, 256, 257, 10**15, *(rng.randint(2, 10 ** rng.randint(2, 12)) for _ in range(150))]:
        assert_encloses(factorial(count), arb(count + 1).gamma(), bits)
        length = rng.randint(0, min(count, 2000))
        assert_encloses(falling_factorial(count, length), arb(count - length + 1).rising(length), bits)
    assert_encloses(PI, arb.pi(), bits)
    assert_encloses(E, arb(1).exp(), bits)


def test_random_expressions_contain_arbs_value():
    rng = random.Random(2)
    for _ in range(300):
        pairs = [(real(each), in_arb(each)) for each in (fraction(rng) for _ in range(3))] + [(PI, arb.pi())]
        for _ in range(6):
            (first, one), (second, other) = rng.choices(pairs, k=2)
            pairs.append(
                rng.choice(
                    [
                        (first + second, one + other),
                        (first - second, one - other),
                        (first * second, one * other),
                        (first / (second**2 + 1), one / (other * other + 1)),
                        (largest([first, second]), one.max(other)),
                        (smallest([first, second]), one.min(other)),
                        (total([first, second, first]), 2 * one + other),
                    ]
                )
            )
        low, high = ends(pairs[-1][0], 64)
        assert not low > pairs[-1][1] and not high < pairs[-1][1]


def test_comparisons_decide_ties_or_say_that_they_cannot():
    assert (real(7) / 700).compare(Fraction(1, 100)) == 0
    assert (1 + PI / 10**400).certainly_above(1)
    assert (PI * 2).compare(PI + PI) is None
    assert not (PI * 2).certainly_at_most(PI + PI)
    with pytest.raises(TypeError):
        assert PI < E


def test_printing_is_directed_and_tight():
    rng = random.Random(3)
    for _ in range(1000):
        value, digits = fraction(rng) * rng.choice([1, -1, Fraction(1, 10**700)]), rng.randint(1, 30)
        low, high = (Fraction(str(rounding(value, digits))) for rounding in (round_down, round_up))
        assert low <= value <= high
        assert high - low <= abs(value) / 10 ** (digits - 1)
    assert str(round_up(real(7) / 700, 6)) == str(round_down(real(7) / 700, 6)) == "0.01"
    assert (str(round_down(PI, 3)), str(round_up(PI, 3))) == ("3.14", "3.15")
    assert str(round_up(factorial(10**15), 3)).endswith("e14565705518096756")
    assert round_down(PI * 2 - (PI + PI), 3).mantissa < 0 < round_up(PI * 2 - (PI + PI), 3).mantissa


def test_json_keeps_what_a_double_would_lose():
    assert Rounded(31, -1002).json() == "3.1e-1001"
    assert Rounded(7, 546).json() == "7e546"
    assert Rounded(1, -320).json() == "1e-320"
    assert Rounded(1234567890123456, -20).json() == "1.234567890123456e-5"
    assert Rounded(15, -7).json() == 1.5e-6
    assert (count_json(2**53, 6), count_json(2**53 + 1, 6)) == (2**53, str(2**53 + 1))
    assert count_json(10**5000 + 1, 3) == "1.01e5000"
    assert as_decimal(Fraction(1, 3)) is None
    assert as_decimal(Fraction(0.1)).fraction() == Fraction(0.1)


def test_float_never_falls_below():
    rng = random.Random(4)
    for value in [
        Fraction(1, 10**400),
        Fraction(-1, 10**400),
        *(fraction(rng) * rng.choice([1, -1]) for _ in range(300)),
    ]:
        above = float(real(value))
        assert math.nextafter(math.nextafter(above, -math.inf), -math.inf) < value <= above
    assert float(real(10**400)) == math.inf
