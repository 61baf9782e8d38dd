"""Reading numbers, domains and formulas."""

import math
from fractions import Fraction

import mpmath
import pytest

from tanhbound import InputError
from tanhbound.arithmetic.balls import ball
from tanhbound.graph.balls import BALLS
from tanhbound.graph.derivatives import derivative
from tanhbound.problem.reading.numbers import read_number
from tanhbound.problem.reading.options import read_problem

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
        ("10 - 3", 7),
        ("1-1e-3", Fraction(999, 1000)),
        ("sum(sum(m, m, 1, n), n, 1, 3)", 10),
        ("sum(1/n - 1/(n+1), n, 1, 900)", Fraction(900, 901)),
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
        ("x[:, :1] - 2 * x[:, 1:]", [X, Y], X - 2 * Y),
        ("g(r, theta) = r*cos(theta)", [X, Y], X * cos(Y)),
        ("f(X) = x[0] - x[1]", [X, Y], X - Y),
        ("e^(-9(x-0.5)^2) + 10⁻³(1+x) + 2e^-x", [X], exp(-9 * (X - 0.5) ** 2) + (1 + X) / 1000 + 2 * exp(-X)),
        ("sum((-1)^n sin(n pi x)/n^2, n, 1, 200)", [X], sum((-1) ** n * sin(n * pi * X) / n**2 for n in range(1, 201))),
        ("2/g^2 - g", [X], 2 / (2 - 0.96 * X) ** 2 - 2 + 0.96 * X),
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
    problem = read_problem(f=text, let=["l=-0.96", "g = 2 + l x"])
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
        ("e^-9(x-0.5)^2", "e^(-9*(x - 0.5)^2) or (e^-9)*(x - 0.5)^2"),
        ("2^x(1-x)", "2^(x*(1 - x))"),
        ("e^-2sin(x)", "e^(-2*sin(x))"),
        ("5 e-3*x", "5e-3 or 5*e - 3"),
        ("sin(x,^2)", "missing here"),
        ("sin(x,)", "missing here"),
        ("x[:, 0:]*x[:, 1]", "picks several"),
        ("f(x2, x1) = x3", "header"),
        ("jax.nn.gelu(x)", "gelu_tanh(x)"),
        ("sum(x^n, n, 1)", "sum(EXPR, n, FIRST, LAST)"),
        ("sum(x, x, 1, 2)", "another letter"),
        ("sum(x/n, n, 0, 2)", "undefined"),
        ("sum(x, n, 1, x)", "whole number"),
        ("sum(x, n, 9, 1)", "backward"),
        ("n + sum(x, n, 1, 2)", "'n' is not known"),
        ("sum(sum(x*m*n, m, 1, 999), n, 1, 1e99)", "limit of 20,000"),
        ("+".join(f"sin({n}*pi*x)/{n}^2*exp(-{n}^2*pi^2*t)" for n in range(1, 41)), "sum(EXPR"),
        *[(text, "--pde") for text in ("u_xx", "u'' + u", "du/dx", "diff(x^2, x)", "Δu", "∂u/∂x", "u_t = x")],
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
        ({"domain": "-5<x1<5"}, "x1 -5 5"),
        ({"domain": ["0<=t<=1", "2 ≥ x ≥ -1"]}, "t 0 1, x -1 2"),
        ({"domain": ["0 < x, y < 2pi", "t in [0, 3]"]}, "x 0 2*pi, y 0 2*pi, t 0 3"),
        ({"domain": ["t=1e-3", "y=pi-1", "x=0:1"]}, "t 1e-3 1e-3, y pi - 1 pi - 1, x 0 1"),
        ({"f": "f(x2,x1) = x1", "domain": ["0:1", "0:5"]}, "x2 0 1, x1 0 5"),
        ({"f": "u(t,x) = x", "domain": ["0:1", "0:5"]}, "t 0 1, x 0 5"),
        ({"f": "x*t", "domain": "0:5"}, "x 0 5, t 0 5"),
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


@pytest.mark.parametrize(
    ("text", "mend"),
    [
        *[(text, "5e-3 or 5*e - 3") for text in ("5 e-3", "5e -3", "5e- 3", "5 e − 3")],
        *[(text, "5e-3 or 5*exp(-3)") for text in ("5e^-3", "5e⁻³", "5e**(-3)")],
        *[(text, "10^-3") for text in ("10−3", "10-3", "10 − 3", "5×10−3")],
        ("2−20", "2^-20"),
        ("y=3", "only a leading"),
    ],
)
def test_a_mangled_power_of_ten_is_refused(text, mend):
    for read in (lambda: read_number(text, "--eps"), lambda: read_problem(f="a*x", let={"a": text})):
        with pytest.raises(InputError) as caught:
            read()
        assert mend in str(caught.value)


@pytest.mark.parametrize(
    ("options", "mend"),
    [
        ({"domain": ["t=0-1", "x=0:1"]}, "t=0:1 for a range, or t=-1"),
        ({"domain": ["t=-1 – 1", "x=0:1"]}, "t=-1:1 for a range, or t=-2"),
        ({"domain": {"t": "(0-2pi)", "x": "0:1"}}, "t=0:2*pi"),
        ({"domain": "x>0"}, "both ends"),
        ({"domain": "0<x>1"}, "both ends"),
        ({"f": "exp(-t)*sin(pi*x)", "domain": ["0:0.6", "-1:1"]}, "--domain t=0:1 --domain x=-1:1"),
        ({"f": "f(x2,x1) = x1", "d": 3}, "header"),
        ({"f": "x[0]", "domain": ["x0=0:1", "x1=0:2"]}, "named x0, x1"),
        ({"f": "g(x)", "let": "g=sin(x)"}, "g alone"),
        ({"f": "e^2g", "let": "g=sin(x)"}, "ambiguous"),
        ({"f": "e^g x", "let": "g=sin(x)"}, "ambiguous"),
        ({"f": "g", "let": "g=log(x)"}, "undefined at x = 0"),
        ({"f": "g", "let": ["g=2h", "h=x"]}, "before this one"),
        ({"f": "x", "let": "g=foo"}, "'foo' is not known"),
        ({"f": "g40", "let": ["g0=x", *(f"g{n + 1}=g{n}*g{n}" for n in range(40))]}, "limit"),
        ({"norm": "H2", "k": 1}, "drop --k"),
        ({"f": ["u = x", "v = x"]}, "one formula"),
        ({"norm": "L1"}, "max, L2"),
        ({"relative": "no"}, "true or false"),
    ],
)
def test_bad_problems_say_what_to_type(options, mend):
    with pytest.raises(InputError) as caught:
        read_problem(**options)
    assert mend in str(caught.value)


def softplus(x):
    return mpmath.log1p(mpmath.exp(x))


FUNCTIONS = {
    "asin np.arcsin": mpmath.asin,
    "acos torch.arccos": mpmath.acos,
    "asinh np.arcsinh arsinh": mpmath.asinh,
    "atanh jnp.arctanh artanh": mpmath.atanh,
    "expm1 tf.math.expm1": mpmath.expm1,
    "log1p math.log1p": mpmath.log1p,
    "erfc scipy.special.erfc torch.special.erfc": mpmath.erfc,
    "square np.square": lambda x: x * x,
    "softplus F.softplus jax.nn.softplus": softplus,
    "sigmoid scipy.special.expit": lambda x: 1 / (1 + mpmath.exp(-x)),
    "silu tf.nn.swish": lambda x: x / (1 + mpmath.exp(-x)),
    "mish F.mish": lambda x: x * mpmath.tanh(softplus(x)),
    "gelu F.gelu torch.nn.functional.gelu": lambda x: x * mpmath.ncdf(x),
    "gelu_tanh": lambda x: x * (1 + mpmath.tanh(mpmath.sqrt(2 / mpmath.pi) * (x + 44715 * x**3 / 10**6))) / 2,
    "elu F.elu": lambda x: x if x > 0 else mpmath.expm1(x),
    "acosh np.arccosh": mpmath.acosh,
    "log2 np.log2": lambda x: mpmath.log(x, 2),
    "log10 LOG10": mpmath.log10,
}


@pytest.mark.parametrize("names", FUNCTIONS)
def test_functions_and_their_slopes_agree_with_mpmath(names):
    truth = FUNCTIONS[names]
    low, high = (1.25, 9) if names.startswith(("acosh", "log2", "log10")) else (-0.75, 0.875)
    (root,) = {read_problem(f=f"{name}(x)", domain=(low, high)).target.root for name in names.split()}
    for point in (low, (low + high) / 2, high):
        with mpmath.workdps(30):
            expected = [float(mpmath.diff(truth, mpmath.mpf(point), order)) for order in range(2)]
        found = [float(BALLS.evaluate(derivative(root, (order,)), [ball(point)])) for order in range(2)]
        assert found == pytest.approx(expected, rel=1e-12)
        assert float(read_number(f"{names.split()[-1]}({point})", "--a")) == pytest.approx(expected[0], rel=1e-14)


@pytest.mark.parametrize(
    "text", ["asin(2x)", "acos(x+0.5)", "atanh(x)", "acosh(2x)", "log1p(-x)", "log10(x)", "log2(x)"]
)
def test_functions_keep_to_their_domains(text):
    with pytest.raises(InputError, match="undefined"):
        read_problem(f=text)


def test_an_object_in_the_place_of_a_formula_is_told_to_be_text():
    with pytest.raises(InputError, match="text"):
        read_problem(f=abs)
