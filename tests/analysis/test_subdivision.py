import math
import random
from fractions import Fraction

import pytest
from flint import arb, fmpq

from tanhbound.analysis import moduli
from tanhbound.analysis.poles import find_zero
from tanhbound.analysis.subdivision import Subdivision
from tanhbound.arithmetic.balls import precision
from tanhbound.graph import tree
from tanhbound.graph.primitives import function

X, Y = tree.variable(0), tree.variable(1)
SIDE = (fmpq(-1), fmpq(1))


def cut(piece, draw):
    place = draw.randrange(1, len(piece))
    return piece[:place], piece[place:]


@pytest.mark.parametrize("seed", range(5))
def test_the_findings_cover_the_whole_once_and_the_worst_is_the_largest(seed):
    draw = random.Random(seed)
    measures = [lambda piece: arb(len(piece)), lambda piece: arb(len(piece) * piece.start)]
    pieces = Subdivision([range(500), range(500, 1000)], lambda piece: piece if len(piece) < 90 else None, measures)
    while (piece := pieces.unsettled()) is not None:
        pieces.split(cut(piece, draw))
    for step in range(40):
        worst, _ = pieces.worst(step % 2)
        assert measures[step % 2](worst) == max(map(measures[step % 2], pieces.findings()))
        pieces.split(cut(worst, draw))
    assert sorted(each for piece in pieces.findings() for each in piece) == list(range(1000))


def test_a_piece_is_not_lost_if_time_runs_out_on_its_examination():
    failures = [TimeoutError]

    def examine(piece):
        if failures:
            raise failures.pop()
        return arb(piece)

    pieces = Subdivision([1, 2], examine)
    with pytest.raises(TimeoutError):
        pieces.unsettled()
    assert sorted(pieces.findings()) == [1, 2]


def test_no_findings_are_given_while_a_piece_has_none():
    pieces = Subdivision([1, 2, 3], lambda piece: None if piece == 1 else arb(piece), [lambda size: size])
    for ask in (pieces.findings, pieces.worst):
        with pytest.raises(ValueError, match="no finding"):
            ask()


@pytest.mark.parametrize(("newest_first", "expected"), [(False, "a"), (True, "c")])
def test_ties_go_by_age(newest_first, expected):
    assert Subdivision("abc", lambda _: arb(1), [lambda size: size], newest_first).worst()[0] == expected


def test_the_secant_finds_a_zero_or_gives_up():
    assert find_zero(lambda z: z * z + 2, 0.2 + 1.2j) == pytest.approx(math.sqrt(2) * 1j, abs=1e-14)
    assert find_zero(lambda z: 1, 0) is None
    assert find_zero(lambda z: 1 / (z + 5), 0) is None


@pytest.mark.parametrize(
    ("root", "dimension"),
    [
        (function("tanh", X + tree.scaled(Fraction(1, 3), tree.power(X, 3))), 1),
        (tree.power(tree.number(2) + function("sin", tree.scaled(3, X)), -2), 1),
        (function("sech", X + Y + Y), 2),
    ],
)
def test_looking_for_poles_saves_work_and_changes_no_bound(monkeypatch, root, dimension):
    rectangles, modulus = [], moduli._Neighbourhood.modulus
    monkeypatch.setattr(moduli._Neighbourhood, "modulus", lambda *given: rectangles.append(1) or modulus(*given))
    with precision(128):
        found = moduli.ellipse_moduli(root, (SIDE,) * dimension, quick=True)
        work = len(rectangles)
        monkeypatch.setattr(moduli, "_POLE_SEARCHES", ())
        assert found and found == moduli.ellipse_moduli(root, (SIDE,) * dimension, quick=True)
    assert work < len(rectangles) - work
