"""`composed` on exact solutions from papers on physics-informed networks: its widths, and the time of `size --f`."""

import json
import math

from benchmarks.measure import Row, command, within

EPS = "1e-6"
LEAST_GAIN = 10


def over(count, pattern, joint="+"):
    return "(" + joint.join(pattern.replace("#", f"x{place}") for place in range(1, count + 1)) + ")"


# Each has its name, its formula, its domain, and the least width that version 0.1.0 gave at EPS.
SOLUTIONS = [
    ("two-scale Poisson", "sin(2*pi*x)+0.1*sin(50*pi*x)", ["0:1"], 53),
    ("five-mode Poisson", "x+sin(x)+sin(2x)/2+sin(3x)/3+sin(4x)/4+sin(8x)/8", ["0:pi"], 13),
    ("boundary layer", "(1-exp((x-1)/0.01))/(1-exp(-2/0.01))+0.1*sin(4*pi*x)", ["-1:1"], 29),
    ("damped oscillator", "exp(-2t)*cos(sqrt(396)*t)", ["t=0:1"], 12),
    ("Bratu", "-2*log(cosh((x-0.5)*1.5172/2)/cosh(1.5172/4))", ["0:1"], 4),
    ("Helmholtz", "sin(pi*x)*sin(4*pi*y)", ["-1:1"], 342),
    ("wave", "sin(pi*x)*cos(2*pi*t)+0.5*sin(4*pi*x)*cos(8*pi*t)", ["0:1"], 420),
    ("Klein-Gordon", "x*cos(5*pi*t)+(x*t)^3", ["0:1"], 156),
    ("convection", "sin(x-30t)", ["t=0:1", "x=0:2*pi"], 420),
    (
        "reaction",
        "exp(-8(x-pi)^2/pi^2+5t)/(exp(-8(x-pi)^2/pi^2+5t)+1-exp(-8(x-pi)^2/pi^2))",
        ["t=0:1", "x=0:2*pi"],
        18_632,
    ),
    ("Fisher", "1/(1+exp(x/sqrt(6)-5t/6))^2", ["t=0:2", "x=-10:10"], 10_920),
    ("Burgers", "0.1*pi*exp(-0.05*pi^2*t)*sin(pi*x)/(2+exp(-0.05*pi^2*t)*cos(pi*x))", ["t=0:1", "x=0:2"], 1_190),
    ("sine-Gordon kink", "4*atan(exp((x-0.5t)/sqrt(0.75)))", ["t=0:2", "x=-10:10"], 46_010),
    ("Peregrine", "cos(t)-4*(cos(t)-2t*sin(t))/(1+4x^2+4t^2)", ["t=-1:1", "x=-2:2"], 4_830),
    ("Taylor-Green", "-cos(x)*sin(y)*exp(-0.02t)", ["t=0:1", "x=0:2*pi", "y=0:2*pi"], 825),
    ("heat kernel", "exp(-(x^2+y^2)/(0.4(t+1)))/(t+1)", ["t=0:1", "x=-1:1", "y=-1:1"], 10_100),
    ("Beltrami", "-(exp(x)*sin(y+z)+exp(z)*cos(x+y))*exp(-t)", ["t=0:1", "x=-1:1", "y=-1:1", "z=-1:1"], 2_160),
    ("deep Ritz", "x1*x2+x3*x4+x5*x6+x7*x8+x9*x10", ["0:1"], 65),
    (
        "Hamilton-Jacobi-Bellman",
        f"log((1+{over(20, '#^2')})/2)",
        ["-1:1"],
        268_831_435_451_167_457_606_557_723_565_475_200,
    ),
    ("Poisson in twenty", f"({over(20, '#')}/20)^2+sin({over(20, '#')}/20)", ["-1:1"], 7_608_764),
]


def size(formula, domain):
    return command("size", "--eps", EPS, "--f", formula, *(part for span in domain for part in ("--domain", span)))


def composing():
    gains = []
    for name, formula, domain, released in SOLUTIONS:
        cost = size(formula, domain)
        answer = json.loads(cost.output)
        (width,) = (row["width"] for row in answer["results"] if row["method"] == "composed")
        seconds = {1: 1, 2: 3}.get(answer["problem"]["d"], 10)
        gains.append(math.log(released / width))
        yield within(f"size --f, {name}", cost, seconds, 500, f"width {width}, from {released:,}")
    gain = math.exp(sum(gains) / len(gains))
    yield Row("geometric mean of the gain in width", None, None, f"{gain:.1f}; target {LEAST_GAIN}", gain >= LEAST_GAIN)
