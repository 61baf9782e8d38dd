"""Reading numbers, domains and formulas."""

import math
from fractions import Fraction

import pytest

from tanhbound import InputError
from tanhbound.formulas.balls import BALLS, ball
from tanhbound.formulas.numbers import read_number
from tanhbound.problem.problem import read_problem

X, Y, T = 0.3, 0.7, 0.2
sin, cos, exp, pi = math.sin, math.cos, math.exp, math.pi


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1E-6", Fraction(1, 10**6)),
        ("10^-6", Fraction(1, 10**6)),
        ("2**-20", Fraction(1, 2**20)),
        (" 1/3 ", Fraction(1, 3)),
        ("1×10⁻⁶", Fraction(1, 10**6)),
        ("−.5", Fraction(-1, 2)),
        ("007", 7),
        (1e-6, Fraction(1, 10**6)),
        ("-2^2", -4),
        ("2^3^2", 512),
    ],
)
def test_numbers_are_exact(text, value):
    assert read_number(text, "--x").value.exact() == value


@pytest.mark.parametrize(
    ("text", "value"), [("8pi", 8 * pi), ("2π", 2 * pi), ("2pi^2", 2 * pi**2), ("sin(1)+e", sin(1) + math.e)]
)
def test_constant_expressions(text, value):
    assert float(read_number(text, "--x").value) == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "point", "value"),
    [
        ("x * np.sin(5 * x)", [X], X * sin(5 * X)),
        ("e^(-pi*x)*sin(pi*y)", [X, Y], exp(-pi * X) * sin(pi * Y)),
        ("exp(x+y)*cos(x+y+4t)", [X, Y, T], exp(X + Y) * cos(X + Y + 4 * T)),
        ("(sin(pi*x)*sin(pi*y))/(2pi^2)", [X, Y], sin(pi * X) * sin(pi * Y) / (2 * pi**2)),
        ("x*x*cos(π*x)", [X], X * X * cos(pi * X)),
        ("y=sin(x1)+cos(x2)", [X, Y], sin(X) + cos(Y)),
        ("-torch.exp(-np.pi ** 2 * t) * torch.sin(np.pi * x)", [X, T], -exp(-(pi**2) * T) * sin(pi * X)),
        ("1 - np.exp(l * x[:, 0:1]) * np.cos(2 * np.pi * x[:, 1:2])", [X, Y], 1 - exp(-0.96 * X) * cos(2 * pi * Y)),
        ("f(x) = 1/(1+25x^2)", [X], 1 / (1 + 25 * X * X)),
        ("u(t, x) = x - 2t", [T, X], X - 2 * T),
        ("Sin(pi x) SIN(pi y)", [X, Y], sin(pi * X) * sin(pi * Y)),
        ("x(1-x) + l^2", [X], X * (1 - X) + 0.96**2),
        ("x[1]", [X, Y], Y),
        ("(1/2)x + e^-x sin(x) + x^2y", [X, Y], X / 2 + exp(-X) * sin(X) + X * X * Y),
        ("x/(2/(1+y)) - (x - y)", [X, Y], X * (1 + Y) / 2 - X + Y),
        ("2^x + ln(1+x) + sqrt((x-1)^2)", [X], 2**X + math.log1p(X) + 1 - X),
        ("min(x, y) + 2max(x, 0.5) + (abs(x-y) - x + y)^2", [X, Y], X + 1 + 4 * (Y - X) ** 2),
        (
            "tan(x) + sinh(x)/cosh(y) + sigmoid(x)",
            [X, Y],
            math.tan(X) + math.sinh(X) / math.cosh(Y) + 1 / (1 + exp(-X)),
        ),
    ],
)
def test_formulas_as_people_paste_them(text, point, value):
    problem = read_problem(f=text, let="l=-0.96")
    echoed = read_problem(f=problem.target.formula.text, domain={axis.name: "0:1" for axis in problem.box.inputs})
    assert problem.d == len(point)
    for each in (problem, echoed):
        assert float(BALLS.evaluate(each.target.root, [ball(part) for part in point])) == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "mend"),
    [
        ("xt(1-x)", "x*t"),
        (r"\sin(\pi x)", "sin(pi*x)"),
        ("1/2x", "1/(2*x) or (1/2)*x"),
        ("1/(1+x)(2+x)", "1/((1 + x)*(2 + x)) or (1/(1 + x))*(2 + x)"),
        ("e^2x", "e^(2*x)"),
        ("sin x", "sin(x)"),
        ("nu*x", "--let nu="),
        ("x0 + x1", "x[0]"),
        ("|x|", "abs("),
        ("sin(x", "never closed"),
        ("0,5*x", "point for decimals"),
        ("__import__('os').system('true')", "no meaning"),
        ("1/(x-1/3)", "pole at x = 0.333333"),
        ("tan(2x)", "pole at x = 0.785398"),
        ("log(x)", "undefined at x = 0"),
        ("sqrt(x-y)", "undefined at x ="),
        ("sqrt(x-2)^2 + 0*log(x-5)", "undefined"),
    ],
)
def test_bad_formulas_say_what_to_type(text, mend):
    with pytest.raises(InputError) as caught:
        read_problem(f=text)
    assert mend in str(caught.value)


def test_errors_point_at_the_place():
    with pytest.raises(InputError) as caught:
        read_problem(f="np.sin(x) + foo")
    formula, pointer = str(caught.value).splitlines()[1:]
    assert formula[pointer.index("^") :] == "foo"


@pytest.mark.parametrize(
    ("options", "inputs"),
    [
        ({"domain": "[-1,1]", "d": 2}, "x -1 1, y -1 1"),
        ({"domain": "-1, 1"}, "x -1 1"),
        ({"domain": "(0, 2*(1+pi))"}, "x 0 2*(1 + pi)"),
        ({"domain": "(1-2):(1+2)"}, "x (1 - 2) (1 + 2)"),
        ({"domain": (0, 2)}, "x 0 2"),
        ({"domain": ["0:1", "2:3"]}, "x 0 1, y 2 3"),
        ({"f": "sin(t)"}, "t 0 1"),
        ({"f": "sin(y)", "d": 2}, "x 0 1, y 0 1"),
        ({"f": "x*t", "domain": ["t=0", "x=-1:1"]}, "t 0 0, x -1 1"),
        ({"f": "x*r", "domain": "r=1:2"}, "r 1 2, x 0 1"),
        ({"f": "x1*x3", "domain": "x3=1:2"}, "x1 0 1, x2 0 1, x3 1 2"),
    ],
)
def test_domains(options, inputs):
    assert (
        ", ".join(f"{axis.name} {axis.low.text} {axis.high.text}" for axis in read_problem(**options).box.inputs)
        == inputs
    )
