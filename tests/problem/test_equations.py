"""The language of equations. Residuals are checked against mpmath's numerical derivatives of the same functions."""

from types import SimpleNamespace

import mpmath
import numpy as np
import pytest
from mpmath import cos, exp, pi, sin

from tanhbound import InputError
from tanhbound.arithmetic.balls import ball
from tanhbound.graph import tree, vectors
from tanhbound.graph.balls import BALLS
from tanhbound.graph.primitives import function
from tanhbound.models.network import SavedProblem
from tanhbound.models.statement import read_statement
from tanhbound.problem.reading.formulas import read_formula
from tanhbound.problem.reading.tokens import Source
from tanhbound.problem.unknowns import Unknown
from tanhbound.proofs.numbers.ball_arrays import partials_at

T, X, Y = POINT = (0.25, 0.375, 0.75)
BOX = ["t=0:1", "x=-1:1", "y=0:2"]
OUTPUTS = ["exp(x1*x2 - x3/2) + sin(2*x2 + x3)", "cos(x1 + x2*x3) + x2^3"]


def first(t, x, y):
    return exp(t * x - y / 2) + sin(2 * x + y)


def second(t, x, y):
    return cos(t + x * y) + x**3


def partial_of(target):
    return lambda along="", at=POINT: mpmath.diff(target, at, [along.count(name) for name in "txy"])


u, v = partial_of(first), partial_of(second)


def facts(inputs=3, outputs=2, names=None, **saved):
    return SimpleNamespace(
        inputs=inputs, outputs=outputs, problem=SavedProblem(**saved), input_names=names, output_names=None
    )


def graph(text):
    return read_formula(Source("", text), names={f"x{axis + 1}": tree.variable(axis) for axis in range(3)}).root


def rows(**options):
    statement = read_statement(facts(), **{"domain": BOX, "outputs": "u,v", **options})
    return statement.equations.residuals([graph(text) for text in OUTPUTS])


def value(face):
    point = [ball(each) for each, axis in zip(POINT, face.box.inputs, strict=False) if not axis.fixed]
    return float(BALLS.evaluate(face.expression, point))


def close(expected):
    return pytest.approx(float(expected), rel=1e-9, abs=1e-12)


def bilaplacian():
    return u("xxxx") + 2 * u("xxyy") + u("yyyy")


SPELLINGS = [
    (
        ["u_t + u * u_x - (0.01/np.pi) * u_xx", "u_t + u u_x == nu u_xx"],
        lambda: u("t") + u() * u("x") - u("xx") / 100 / pi,
    ),
    (
        ["u_x", "du/dx", "∂u/∂x", "∂_x u", "diff(u, x)", "d/dx(u)", "d/dx u", "u_{x}", "(u)_x", "u_x(t, x, y)"],
        lambda: u("x"),
    ),
    (
        ["u_xx", "d^2u/dx^2", "∂²u/∂x²", "d**2 u / dx**2", "d2u/dx2", "diff(u, x, 2)", "diff(u_x, x)", "∂_x^2 u"],
        lambda: u("xx"),
    ),
    (["u_xt", "u_tx", "u_x_t", "d^2u/dxdt", "∂²u/(∂t ∂x)", "diff(u, x, t)", "∂/∂t ∂/∂x u"], lambda: u("tx")),
    (["Δu", "∆u", "∇²u", "∇^2 u", "laplacian(u)", "Laplacian(u(x, y, t))", "Δ(u)"], lambda: u("xx") + u("yy")),
    (["Δ²u", "ΔΔu", "∇⁴u", "laplacian(laplacian(u))", "u_xxxx + 2u_xxyy + u_yyyy"], bilaplacian),
    (["-laplacian(u) = f", "-Δu = f(x, y)"], lambda: -u("xx") - u("yy") - sin(pi * X) * Y),
    (["du(t, x, y)/dt", "d/dt [u]", "d/dt u(t, x, y)", "∂u(x, y, t)/∂t"], lambda: u("t")),
    (["u_x^2", "(du/dx)^2", "u_x²"], lambda: u("x") ** 2),
    (["u_t = 3u(1-u)"], lambda: u("t") - 3 * u() * (1 - u())),
    (["(f u_x)_x", "f_x u_x + f u_xx"], lambda: pi * cos(pi * X) * Y * u("x") + sin(pi * X) * Y * u("xx")),
    (["u_t + flux_x", "u_t + diff(u^2/2, x)"], lambda: u("t") + u() * u("x")),
    (["u_x + v_y = 1 - v"], lambda: u("x") + v("y") - 1 + v()),
    (
        ["diff(x*sin(u)*exp(v), x, 4, y)"],
        lambda: partial_of(lambda *p: p[1] * sin(first(*p)) * exp(second(*p)))("xxxxy"),
    ),
    (["sum(diff(u, x, m)/m, m, 1, 3)"], lambda: u("x") + u("xx") / 2 + u("xxx") / 3),
    (["u_xxxxxxxx"], lambda: u("x" * 8)),
]


@pytest.mark.parametrize(("texts", "expected"), SPELLINGS, ids=[texts[0] for texts, _ in SPELLINGS])
def test_equations_as_people_type_them(texts, expected):
    found = rows(pde=texts, let=["nu=0.01/pi", "f = sin(pi*x)*y", "flux=u^2/2"])
    assert [(row.equation, row.where) for row in found] == [(text, "interior") for text in texts]
    assert [value(*row.faces) for row in found] == [close(expected())] * len(texts)


@pytest.mark.parametrize(
    ("text", "options", "name"),
    [
        ("u'' + 3u' = 0", {}, "x"),
        ('u" + 3u′', {}, "x"),
        ("u’’(t) + 3u'(t)", {}, "t"),
        ("(u' + 3u)' = 0", {"domain": "r=0:1"}, "r"),
        ("y'' + 3y'", {"outputs": "y"}, "x"),
        ("θ_φφ + 3 dθ/dφ", {"outputs": "θ", "domain": "φ=0:1"}, "φ"),
    ],
)
def test_one_input(text, options, name):
    statement = read_statement(facts(1, 1), pde=text, **options)
    (row,) = statement.equations.residuals([graph("sin(2*x1)")])
    assert statement.box.inputs[0].name == name
    assert value(*row.faces) == close(-4 * sin(2 * T) + 6 * cos(2 * T))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("t=0: u = -sin(pi*x)", lambda: [u("", (0, X, Y)) + sin(pi * X)]),
        ("x=-1,1: u", lambda: [u("", (T, end, Y)) for end in (-1, 1)]),
        (
            "x = ±1 : u_n + 2u = x",
            lambda: [end * u("x", (T, end, Y)) + 2 * u("", (T, end, Y)) - end for end in (-1, 1)],
        ),
        ("y=0: du/dn + u_nn + v_nx", lambda: [u("yy", (T, X, 0)) - u("y", (T, X, 0)) - v("xy", (T, X, 0))]),
        ("y=L and x=0.5: ∂u/∂n", lambda: [u("y", (T, 0.5, 2))]),
        ("t=0.5 x=0 y=L/2: v_x = 1", lambda: [v("x", (0.5, 0, 1)) - 1]),
        (
            "Boundary: diff(v, n)",
            lambda: [-v("x", (T, -1, Y)), v("x", (T, 1, Y)), -v("y", (T, X, 0)), v("y", (T, X, 2))],
        ),
    ],
)
def test_conditions(text, expected):
    (row,) = rows(bc=text, let="L=2")
    assert [row.where, row.equation] == [part.strip() for part in text.split(":")]
    assert [value(face) for face in row.faces] == [close(each) for each in expected()]


@pytest.mark.parametrize(
    ("texts", "where", "expected"),
    [
        (["u(0, x, y) = sin(x)", "u(t=0) = sin(x)", "u(x, y, 0) = sin(x)"], "t=0", lambda: [u("", (0, X, Y)) - sin(X)]),
        (["u_x(t, 1, y) = 2", "u_x(x=1) = 2", "du(t, 1, y)/dx = 2"], "x=1", lambda: [u("x", (T, 1, Y)) - 2]),
        (["v(t, x, L) = y", "v(y=L) = 2"], "y=2", lambda: [v("", (T, X, 2)) - 2]),
        (["u(t, -1, y) = u(t, 1, y)"], "x=-1,1", lambda: [u("", (T, -1, Y)) - u("", (T, 1, Y))]),
        (["u(0.5, 0, 1) + v(0.5, 0, 1)"], "t=0.5 x=0 y=1", lambda: [u("", (0.5, 0, 1)) + v("", (0.5, 0, 1))]),
    ],
)
def test_conditions_that_name_their_place_in_arguments(texts, where, expected):
    for text in texts:
        (row,) = rows(bc=text, let="L=2")
        assert (row.where, [value(face) for face in row.faces]) == (where, [close(each) for each in expected()])


def test_a_chain_of_conditions_is_one_for_each_place():
    found = rows(bc="u(t, -1, y) = u(t, 1, y) = 3")
    assert [value(face) for row in found for face in row.faces] == [close(u("", (T, end, Y)) - 3) for end in (-1, 1)]


def test_one_input_takes_primes_and_a_bare_argument():
    statement = read_statement(facts(1, 1), pde="y'' = -y", bc=["y(0) = 0", "y'(0) = 1"])
    found = statement.equations.residuals([graph("sin(2*x1)")])
    assert [value(*row.faces) for row in found] == [close(-3 * sin(2 * T)), close(0), close(1)]


def test_numbers_alone_are_refused_where_the_order_of_the_inputs_is_not_given():
    with pytest.raises(InputError, match=r"name each|cannot be guessed"):
        read_statement(facts(2, 1), pde="u_t = u_xx", bc="u(0, 1) = 0")


def test_rows_come_in_order_and_periodic_ones_compare_values_and_slopes():
    found = rows(periodic="x", ic="t=0: u", bc="y=0: v", pde=["u_t", "v_t"])
    assert [row.where for row in found] == ["interior", "interior", "y=0", "t=0", "x=-1,1"]
    jumps = [each(along, (T, 1, Y)) - each(along, (T, -1, Y)) for each in (u, v) for along in ("", "x")]
    assert [value(face) for face in found[-1].faces] == [close(each) for each in jumps]


def test_a_fixed_input_is_differentiated_before_it_is_fixed():
    (row,) = rows(pde="u_t = u_xx", domain=["t=0.5", *BOX[1:]])
    assert value(*row.faces) == close(u("t", (0.5, X, Y)) - u("xx", (0.5, X, Y)))


def test_an_equation_is_a_graph_in_its_unknowns():
    statement = read_statement(facts(2, 1), domain=BOX[:2], pde="u_t + diff(u^2/2, x) = x*u_xx")
    equation = statement.equations.pdes[0].pieces[0].equation
    _, x, value, along_x, twice, along_t = map(tree.variable, range(6))
    assert equation.unknowns == tuple(Unknown(0, orders) for orders in [(0, 0), (0, 1), (0, 2), (1, 0)])
    assert equation.root is along_t + value * along_x - x * twice


def test_a_network_of_layers():
    inner, outer = np.array([[1.5, -0.5], [0.25, 2.0]]), np.array([[0.75, -1.25]])
    output = vectors.dense(function("tanh", vectors.dense(vectors.inputs(2), inner)), outer)
    statement = read_statement(facts(2, 1), domain=BOX[:2], bc="x=1: u_t + u*u_n = u_xx")
    ((face,),) = [row.faces for row in statement.equations.residuals([output])]
    net = partial_of(lambda t, x, y: 0.75 * mpmath.tanh(1.5 * t - x / 2) - 1.25 * mpmath.tanh(t / 4 + 2 * x))
    at = (T, 1, 0)
    found = partials_at(face.expression, np.array([[ball(T)]], object), [(0,)])[(0,)]
    assert float(found.flat[0]) == close(net("t", at) + net("", at) * net("x", at) - net("xx", at))


def test_what_the_unknowns_must_meet_is_handed_on():
    (row,) = rows(pde="log(u)/(2+x) = diff(sqrt(v), x)")
    outputs = [graph(text) for text in OUTPUTS]
    assert set(row.faces[0].conditions) == {
        (outputs[0], "positive"),
        (outputs[1], "at least 0"),
        (outputs[1], "positive"),
    }


def test_a_coefficient_need_only_be_defined_where_its_condition_holds():
    assert value(*rows(bc="y=2: u = 1/y")[0].faces) == close(u("", (T, X, 2)) - 0.5)


@pytest.mark.parametrize(
    ("options", "mend"),
    [
        ({"pde": "u' = u"}, "u_t or u_x"),
        ({"pde": "ux = 1"}, "u_x for a derivative, or u*x"),
        ({"pde": "u_t + uu_x"}, "u*u_x"),
        ({"pde": "du/dx^2"}, "(du/dx)^2"),
        ({"pde": "d^2u/dx"}, "orders above and below"),
        ({"pde": "Δu^2"}, "(Δu)^2 or Δ(u^2)"),
        ({"pde": "d/dx u v"}, "how far the derivative reaches"),
        ({"pde": "d(u^2)/dx"}, "diff(EXPR, x)"),
        ({"pde": "u^(4) = 1"}, "u^4, or diff(u, x, 4)"),
        ({"pde": "u(0) = 1"}, '--bc "u(0) = 1"'),
        ({"pde": "u_t = u(x)"}, "(t, x, y)"),
        ({"pde": "u(t, y, x) = 1"}, "(t, x, y)"),
        ({"pde": "u_t = f(1-x)", "let": "f=sin(x)"}, "type *"),
        ({"pde": "u_t = f(1-u)", "let": "f=u^3"}, "type *"),
        ({"pde": "u_x = 1", "let": "u_x=2"}, "rename it"),
        ({"pde": "du/dx", "let": "dx=0.1"}, "rename it"),
        ({"pde": "u_xx", "domain": ["t=0:1", "x=0:1", "xx=0:1"]}, "diff(u, x, x) or diff(u, xx)"),
        ({"pde": "u_t = 1/2u_x"}, "ambiguous"),
        ({"pde": "∇u = 0"}, "u_x + v_y"),
        ({"pde": "u = v = 0"}, "of its own"),
        ({"pde": "u >= 0"}, "min(u, 0)"),
        ({"pde": "u_t ="}, "missing"),
        ({"pde": "u_x - du/dx = x"}, "no output is left"),
        ({"pde": "w_t = u"}, "--outputs"),
        ({"pde": "u_z"}, "3 input(s)"),
        ({"pde": "u_x1"}, "x1 is ambiguous"),
        ({"pde": "Dt(u(t, x, y))"}, "du/dx"),
        ({"pde": "dudt = u"}, "du/dt"),
        ({"pde": "i*u_t = u_xx"}, "real and imaginary"),
        ({"bc": "u(0) = 1"}, "name each"),
        ({"bc": "u(y, 0, t) = 1"}, "ambiguous"),
        ({"bc": ["u(0, x, y) = 1", "u(x, y, 0) = 1"]}, "ambiguous"),
        ({"bc": "u(t, 3, y) = 1"}, "outside the domain"),
        ({"bc": "u(0, x, y) = u(t, 1, y)"}, "the same inputs"),
        ({"bc": "x=1: u(t, -1, y) = 0"}, "another place"),
        ({"bc": "u(x=0, x=1) = 0"}, "twice"),
        ({"pde": "u_n"}, "one face"),
        ({"pde": "x=0: u = 1"}, "--bc"),
        ({"pde": "u_y/y"}, "pole at y = 0"),
        ({"pde": "u = diff(sqrt(y), y)"}, "undefined at y = 0"),
        ({"pde": "u = diff(abs(x), x, 2)"}, "pole at x = 0"),
        ({"pde": "diff(u_x, x, 32)"}, "limit of 32"),
        ({"pde": "diff(u, x, 0.5)"}, "whole number"),
        ({"pde": "diff(u, v)"}, "along one of t, x, y"),
        ({"pde": "diff(diff(tanh(x*y), x, 32), y, 32) = u"}, "limit of 50,000"),
        ({"pde": ["u"] * 201}, "limit of 200"),
        ({"pde": "u", "outputs": None}, "--outputs u,v,p"),
        ({"pde": "u", "outputs": "u"}, "has 2 output(s)"),
        ({"pde": "u", "outputs": "u,x"}, "an input and an output"),
        ({"pde": "u_t = u_x", "domain": "0:1"}, "cannot be guessed"),
        ({"bc": "u = 0"}, "where it holds"),
        ({"bc": "x=2: u"}, "outside the domain"),
        ({"bc": "x=0:1: u"}, "no ranges"),
        ({"bc": "x=0-1: u"}, "x=0,1 for both ends"),
        ({"bc": "x=1, y=0: u"}, "x=0 y=1 where both hold"),
        ({"bc": "x=1 x=-1: u"}, "x=0,1 for two faces"),
        ({"bc": "r=1: u"}, "the inputs are t, x, y"),
        ({"bc": "left: u"}, "not a place"),
        ({"bc": "x=0: u_n"}, "one face"),
        ({"bc": "x=1 y=0: u_n"}, "one face"),
        ({"bc": "t=0: u_n"}, "u_t"),
        ({"bc": "y=0: u = log(y)"}, "undefined"),
        ({"bc": "y=0: sqrt(u/y)"}, "divides by zero"),
        ({"bc": "t=0 x=0: 1/(v-1)"}, "with the network put in, this divides by zero"),
        ({"pde": "Δ" * 9000 + "u"}, "limit of 500"),
        ({"pde": "du/" + "dx^999" * 1500}, "limit of 32"),
        ({"pde": "u", "let": [f"a{n}=1" for n in range(1001)]}, "limit of 1,000"),
        (
            {"bc": "x=" + ",".join(f"1/{n}" for n in range(1, 400)) + ": u = sum(sin(m*t), m, 1, 200)"},
            "limit of 100,000",
        ),
        ({"bc": " ".join(name + "=" + ",".join(f"1/{n}" for n in range(1, 14)) for name in "txy") + ": u"}, "2,000"),
        ({"bc": "t=0 x=1 y=0: u = log(-pi*x)"}, "undefined"),
        ({"periodic": "r"}, "the inputs are t, x, y"),
        ({"periodic": "t", "domain": ["t=0", *BOX[1:]]}, "is fixed"),
        ({"f": "sin(x)"}, "'u = …'"),
        ({"f": ["v = x", "v = y"]}, "two targets"),
        ({"f": "v = 2*u"}, "--pde"),
        ({"f": "v = x", "against": True}, "keep one"),
        ({"bc": "x=1: u", "relative": True}, "add --f"),
    ],
)
def test_refusals_say_what_to_type(options, mend):
    with pytest.raises(InputError) as caught:
        rows(**options)
    assert mend in str(caught.value)


def summary(statement):
    box = " ".join(f"{axis.name}={axis.low.text}:{axis.high.text}" for axis in statement.box.inputs)
    return box, [(output, target.formula.text) for output, target in statement.targets]


@pytest.mark.parametrize(
    ("network", "options", "box", "targets"),
    [
        (facts(1, 3), {"outputs": "u, v, p", "f": ["p = x", "u(x) = 2x"]}, "x=0:1", [(0, "2*x"), (2, "x")]),
        (facts(1, 3), {"outputs": ["u", "v", "p"], "f": ["p = x", "u = 2"], "output": "p"}, "x=0:1", [(2, "x")]),
        (facts(1, 3), {"f": "y = x", "output": 1}, "x=0:1", [(1, "x")]),
        (facts(1, 3), {"outputs": "x,y,z", "pde": "x' = y", "ic": "t=0: z = 1"}, "t=0:1", []),
        (facts(1, 1), {"f": "f(x) = g^2", "let": ["a=2", "g=1+a x"]}, "x=0:1", [(0, "(1 + 2*x)^2")]),
        (facts(1, 1), {"f": "u", "domain": "u=0:2"}, "u=0:2", [(0, "u")]),
        (facts(1, 1), {"f": "1/x", "domain": "x=2"}, "x=2:2", [(0, "1/x")]),
        (facts(1, 1, target="x"), {"bc": "x=0: u"}, "x=0:1", [(0, "x")]),
        (facts(1, 1, target="x"), {"pde": "u_x = 1"}, "x=0:1", []),
        (facts(1, 1, target="x"), {"against": True}, "x=0:1", []),
        (facts(2, 1, ("x", "t")), {"pde": "u_t = u_xx", "domain": "t=0:2"}, "x=0:1 t=0:2", []),
        (facts(2, 1, ("input_0", "input_1")), {"f": "x*y"}, "x=0:1 y=0:1", [(0, "x*y")]),
        (facts(2, 1, ("onnx::Gemm_0", "x")), {"f": "x2"}, "x1=0:1 x2=0:1", [(0, "x2")]),
        (facts(2, 1), {"f": "u(t, x) = x", "domain": ["0:1", "0:5"], "pde": "u_t"}, "t=0:1 x=0:5", [(0, "x")]),
        (facts(2, 1), {"f": "f(x2,x1) = x1", "domain": ["0:1", "0:5"]}, "x2=0:1 x1=0:5", [(0, "x1")]),
        (facts(2, 1, target="x1", variables=("x2", "x1")), {}, "x2=0:1 x1=0:1", [(0, "x1")]),
    ],
)
def test_statements(network, options, box, targets):
    assert summary(read_statement(network, **options)) == (box, targets)


def test_the_header_orders_numbered_inputs():
    ((_, target),) = read_statement(facts(2, 1), f="f(x2,x1) = x1", domain=["0:1", "0:5"]).targets
    assert target.root is tree.variable(1)


@pytest.mark.parametrize(
    ("options", "measure"),
    [
        ({}, (1, "max", False)),
        ({"norm": "l2", "k": 0, "relative": True}, (0, "L2", True)),
        ({"norm": "h2"}, (2, "L2", False)),
        ({"norm": "H²", "k": "2"}, (2, "L2", False)),
        ({"norm": "MAX", "k": 3}, (3, "max", False)),
    ],
)
def test_norms(options, measure):
    statement = read_statement(facts(1, 1, target="x", k=1), **options)
    assert statement.measure[:3] == measure
