"""What a composed bound rests on: the identities, the ranges, the blocks, and the pass that carries their errors."""

import math
import random
from fractions import Fraction

import mpmath as mp
import pytest
from flint import arb, fmpq
from oracles import box_points, function_of, layers_function, network_function, random_box, random_formula, real, worst

from tanhbound.arithmetic.balls import fraction, precision, rational
from tanhbound.construction.composed import build_composed
from tanhbound.construction.limit_blocks import limit_block
from tanhbound.construction.plan import Plan
from tanhbound.graph import tree
from tanhbound.graph.balls import BALLS
from tanhbound.problem.reading.numbers import read_tolerance
from tanhbound.problem.reading.options import read_problem
from tanhbound.proofs.plans.blueprint import Block, Blueprint, LinearForm
from tanhbound.proofs.plans.boxes import Ranges, box_around
from tanhbound.proofs.plans.identities import Part, multiple_angles, ways
from tanhbound.proofs.plans.kinds import Kind, block_steps, block_widths
from tanhbound.proofs.plans.propagation import check_identities, propagated
from tanhbound.proofs.plans.spelling import spelled
from tanhbound.proofs.plans.sums import as_sum
from tanhbound.sizing.methods import PlannedComposed
from tanhbound.theory.stacked import best_steps, stacked_widths

REWRITTEN = [
    "sin(x)*cos(2y)^2*sin(x+y)",
    "sin(x)*sin(y)*sin(x-y)",
    "exp(x)/(2*exp(y)+3*exp(x-y))^2",
    "y/(-1-exp(x))",
    "1/cosh(x-pi*y)^3",
    "sech(x)^3*exp(y)+sech(y)^4",
    "atan(exp(x*y))",
    "(x+sin(y))^2*(1+pi*x)",
    "relu(x)^4+abs(y)^3+abs(x-y)^5",
    "exp(-x)*sin(y)+exp(-x)*cos(x)+x*y+pi*y",
    "(x*y)^3*log(3+x*y)",
    "(x^2+y^2)*exp(-pi*x^2-pi*y^2)+x^4",
    "sqrt(2+x)^3/(2+x)+tanh(y)^2+(x+y)*(x+1)*sin(x+y)",
]


def graph(text, names="xy", box=None):
    box = box or [(-1, 1)] * len(names)
    domain = {name: (str(low), str(high)) for name, (low, high) in zip(names, box, strict=True)}
    return read_problem(f=text, domain=domain).target.root


def value_of(way, point):
    total = BALLS.evaluate(way.constant, ())
    for coefficient, piece in way.pieces:
        if isinstance(piece, Part):
            value = BALLS.evaluate(piece.function, [BALLS.evaluate(each, point) for each in piece.arguments])
        else:
            value = BALLS.evaluate(piece, point)
        total += BALLS.evaluate(coefficient, ()) * value
    return total


@pytest.mark.parametrize(
    "text", [*REWRITTEN, *(random_formula(random.Random(seed), "xy", kinks=True) for seed in range(20))]
)
def test_every_way_equals_its_expression(text):
    points, stack, seen = [[arb(0.3), arb(-0.7)], [arb(-0.45), arb(0.8)]], [graph(text)], set()
    with precision(128):
        while stack and len(seen) < 40:
            if (node := stack.pop(0)) in seen or as_sum(node).is_linear:
                continue
            seen.add(node)
            for way in [*ways(node, 1), *(multiple_angles(node) if node.operation in ("sin", "cos") else ())]:
                assert all(abs(value_of(way, point) - BALLS.evaluate(node, point)) < 1e-25 for point in points)
                for _, piece in way.pieces:
                    stack += piece.arguments if isinstance(piece, Part) else [piece]
    for point in points:
        floats = [float(each) for each in point]
        assert abs(function_of(spelled(graph(text), "xy"), "xy")(*floats) - BALLS.evaluate(graph(text), point)) < 1e-9


@pytest.mark.parametrize("seed", range(10))
def test_ranges_hold_every_value(seed):
    generator = random.Random(seed)
    text, box = random_formula(generator, "xy", kinks=True), random_box(generator, 2)
    with precision(128):
        low, high = Ranges(tuple((rational(low), rational(high)) for low, high in box)).span(graph(text, box=box))
    values = [function_of(text, "xy")(*point) for point in box_points(generator, box, 60)]
    assert real(fraction(low)) - 1e-12 <= min(values) and max(values) <= real(fraction(high)) + 1e-12


def test_a_box_stops_short_of_a_singularity():
    for text in ("log(x)", "1/x", "sqrt(x)"):
        function = graph(text, "x", [(1, 2)])
        ((low, high),) = box_around(function, ((fmpq(1, 1000), fmpq(1)),), fmpq(1, 128))
        assert 0 < low < fmpq(1, 1000) and high > 1
        assert box_around(function, ((fmpq(0), fmpq(1)),), fmpq(1, 128)) is None


def test_a_block_of_one_form_is_as_narrow_as_stacked_and_never_narrows():
    widths = [stacked_widths(block_steps(1, degree), degree) for degree in range(1, 300)]
    assert list(map(max, widths)) == [max(stacked_widths(best_steps(1, degree), degree)) for degree in range(1, 300)]
    assert all(list(layer) == sorted(layer) for layer in zip(*widths, strict=True))


LIMITS = [
    (Kind.CARRY, "x", 1),
    (Kind.EXP, "exp(x)", 1),
    (Kind.BELL, "sech(x)^2", 2),
    (Kind.TIMES_EXP, "y*exp(x)", 2),
    (Kind.TIMES_BELL, "y*sech(x)^2", 2),
    (Kind.QUADRATIC, "x*y", 3),
    (Kind.QUADRATIC, "pi*x^2+2*pi*x*y+pi*y^2+z", 2),
    (Kind.QUADRATIC, "pi*x^2+e*x*y+y*z-x", 4),
    (Kind.PRODUCT, "x*y*z", 4),
    (Kind.PRODUCT, "x*y*z*t", 8),
]


@pytest.mark.parametrize("order", [0, 2])
@pytest.mark.parametrize(("kind", "text", "width"), LIMITS)
def test_each_limit_block_has_its_width_and_its_proved_error(kind, text, width, order):
    names = [name for name in "xyzt" if name in text.replace("exp", "")]
    box = [(-9, 3), (1, 4), (-2, -1), (0, 5)][: len(names)]
    cell = tuple((fmpq(low), fmpq(high)) for low, high in box)
    block = Block(kind, graph(text, names, box), (None,) * len(names), 1, cell, cell)
    with precision(128):
        maps, bound = limit_block(block, order, arb(0.01))
    assert len(maps[0]) == width and block_widths(kind, block.function, len(names), 0) == (width,) and bound <= 0.01
    with mp.workprec(400):
        rows = [[[fraction(fmpq(each)) for each in row] for row in table] for table in maps]
        network = layers_function([([row[:-1] for row in table], [row[-1] for row in table]) for table in rows])
        formula = function_of(text, names)

        def error(*y):
            return network(*y) - formula(*((a + b + (b - a) * each) / 2 for (a, b), each in zip(box, y, strict=True)))

        assert worst(error, box_points(random.Random(0), [(-1, 1)] * len(names), 2), order) <= float(bound)


def made(kind, text, box):
    """A limit block's neurons and output weights as floats, and its bound for k = 0."""
    cell = tuple((fmpq(low), fmpq(high)) for low, high in box)
    with precision(128):
        maps, bound = limit_block(
            Block(kind, graph(text, "xy"[: len(box)]), (None,) * len(box), 1, cell, cell), 0, arb(1)
        )
    return maps[0].astype(float), maps[1].astype(float)[0], float(bound)


def test_limit_bounds_hold_the_terms_that_their_slack_would_hide():
    neurons, weights, bound = made(Kind.QUADRATIC, "x^2", [(-1, 1)])
    strays = 2 * abs(neurons[:, 0])
    assert bound == pytest.approx(sum(abs(weights[:2]) * 14.2 * strays**3 / (1 - strays)))
    neurons, _, bound = made(Kind.TIMES_EXP, "y*exp(x)", [(-1, 1), (-1, 1)])
    nudge, size, largest_u = 2 * neurons[0, 1], math.exp(2.5), math.exp(2.5 + 2 * neurons[1, 2])
    assert bound == pytest.approx(nudge * 2**2 * size + 2 * size * largest_u / (1 - largest_u) / nudge)


def test_a_kink_block_counts_what_its_steep_tanh_misses():
    method = PlannedComposed(read_problem(f="abs(x)", domain="-1:1"))
    built = build_composed(Plan(method, method.in_blocks(read_tolerance("1e-3").value), math.inf))
    slope = float(max(abs(built.network.layers[0].weight[:, 0])))
    with mp.workprec(300):
        error = worst(lambda x: network_function(built.network)(x) - abs(x), [[mp.mpf(0.64) / slope]])
    assert 0.27 / slope < error < 3 / slope <= float(built.proved_error)


def plain_block(kind, function, sources, layer):
    """Each form is one source, equals x, and has the box [−2, 2]."""
    forms = tuple(LinearForm(tree.variable(0), tree.ZERO, ((source, tree.ONE),)) for source in sources)
    count = len(forms)
    return Block(kind, graph(function), forms, layer, ((fmpq(0), fmpq(1)),) * count, ((fmpq(-2), fmpq(2)),) * count)


def test_the_pass_gives_the_bounds_that_are_worked_out_by_hand():
    cell, copy = ((fmpq(0), fmpq(1)),), plain_block(Kind.NARROW, "x", [0], 1)
    carried = [plain_block(Kind.CARRY, "x", [source], 2) for source in (1, 2)]
    blocks = (copy, copy, *carried, plain_block(Kind.QUADRATIC, "x*y", [3, 4], 3))
    square = Blueprint(cell, 1, 128, blocks, LinearForm(graph("x^2"), tree.ZERO, ((5, tree.ONE),)))
    # Δ = (3/8)(1 + t/2), Y = (1 + 3/16)t and G′(Y) = 4 + 4Y.
    assert float(propagated(square, {0: arb(0.5), 1: arb(0.25)}).bound) == 4 * (3 / 8) * (1 / 2 + 1 + 3 / 16)
    line = Blueprint(cell, 0, 128, (copy,), LinearForm(tree.variable(0), tree.ZERO, ((1, tree.ONE),)))
    # The form errs by 2/8, so the block by 3/4, and its value is at most 2 + 3/4.
    assert float(propagated(line, {0: arb(0.5)}, arb(0.125)).bound) == 3 / 4 + (1 + 2 + 3 / 4) / 8


def two_blocks(order, outer, margin=1):
    """3·g(2u) with u = x² on [0, 1], where block 0 makes u from z = 4x, and block 1 is g."""
    x, unit = tree.variable(0), ((fmpq(0), fmpq(1)),)

    def block(function, value, source, weight, top, layer):
        form = LinearForm(value, tree.ZERO, ((source, tree.number(weight)),))
        box = ((fmpq(-margin), fmpq(top + margin)),)
        return Block(Kind.NARROW, graph(function, "x"), (form,), layer, ((fmpq(0), fmpq(top)),), box)

    blocks = block("x^2/16", tree.scaled(4, x), 0, 4, 4, 1), block(outer, graph("2x^2", "x"), 1, 2, 2, 2)
    output = LinearForm(graph(f"3*({outer.replace('(x)', '(2x^2)')})", "x"), tree.ZERO, ((2, tree.number(3)),))
    return Blueprint(unit, order, 128, blocks, output)


def worst_perturbed(order, outer, errors, slip):
    """Each block errs by e·exp(y − 1), all of whose derivatives reach e, and every coefficient is too large."""
    first, second, g = real(errors.get(0, 0)), real(errors.get(1, 0)), function_of(outer)

    def error(x):
        z = (4 + slip) * x + slip
        u = z**2 / 16 + first * mp.exp((z - 2) / 3 - 1)
        w = (2 + slip) * u + slip
        return (3 + slip) * (g(w) + second * mp.exp((w - 1) / 2 - 1)) + slip - 3 * g(2 * x**2)

    return worst(error, [[mp.mpf(1)], [mp.mpf(0.5)]], order)


@pytest.mark.parametrize("order", [0, 1, 2, 3])
@pytest.mark.parametrize("outer", ["exp(x)", "(x)^3"])
@pytest.mark.parametrize(("errors", "slip"), [({0: 1e-6}, 0), ({1: 1e-6}, 0), ({0: 0.5, 1: 9}, 0), ({}, 1e-6)])
def test_the_pass_bounds_the_worst_errors_and_is_not_far_above_them(order, outer, errors, slip):
    blueprint = two_blocks(order, outer)
    check_identities(blueprint)
    bound = float(propagated(blueprint, {place: arb(each) for place, each in errors.items()}, arb(slip)).bound)
    with mp.workprec(150):
        found = worst_perturbed(order, outer, errors, real(slip))
    assert found <= bound <= 8 * found


def test_nothing_is_proved_once_a_form_can_leave_its_box():
    blueprint = two_blocks(0, "exp(x)")
    assert propagated(blueprint, {0: arb(0.5)}).bound.is_finite()
    assert not propagated(blueprint, {0: arb(0.51)}).bound.is_finite()


def test_a_plan_that_computes_something_else_is_caught():
    blueprint = two_blocks(0, "exp(x)")
    wrong = blueprint.output._replace(constant=tree.number(Fraction(1, 10**20)))
    with pytest.raises(AssertionError, match="does not compute"):
        check_identities(blueprint._replace(output=wrong))
