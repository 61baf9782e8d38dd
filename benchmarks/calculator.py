"""`size` and `sweep`, against Python's own start-up."""

import json

from benchmarks.measure import Row, command, python, relative, within

HARD = [
    "--eps 1e-10000",
    "--eps 1e-6 --d 100",
    "--eps 1e-6 --k 16",
    "--eps 1e-6 --a 1e6",
    "--eps 1e-10000 --seminorm 3=1",
    "--eps 1e-10000 --lipschitz 1",
    "--eps 1e-6 --lipschitz 1 --d 3",
]
FORMULAS = [
    ("exp(-x)*cos(7x)/(2+x)", "0:3", 1),
    ("log(1+x^2)*atan(4x)", "-2:1", 1),
    ("sech(6x)^2", "-1:2", 1),
    ("sqrt(2+sin(3x))", "0:pi", 1),
    ("(x^3-2x+5)/(x^2+x+1)", "-1:1", 1),
    ("sigmoid(20(x-0.4))*erf(x)", "0:1", 1),
    ("exp(sin(x)*cos(2y))", "0:2", 3),
    ("tanh(3(x-y))/(1+x*y)", "0:1", 3),
    ("log(3+x^2-y)*sin(4x*y)", "0:1", 3),
    ("cos(x*y+z)/sqrt(1+x+y+z)", "0:1", 10),
    ("exp(-t)*sin(x+y^2)*atan(z)", "0:1", 10),
    ("1/(2+sin(x*y)+z*t)", "0:1", 10),
    ("sum(sin(n*x)/n^3, n, 1, 200)", "0:pi", 10),
]


def calculator():
    start = python("import click, mpmath", 15)
    plain = command("size", "--eps", "1e-6", repeats=15)
    yield Row("import click, mpmath", start.seconds, start.megabytes)
    yield relative("size --eps 1e-6", plain, start, 1.6, "that")
    for options in HARD:
        yield relative(f"size {options}", command("size", *options.split(), repeats=7), plain, 3, "plain")
    thousand = command("sweep", "--eps", "1e-1..1e-12", "--points", 1000, repeats=3)
    yield relative("sweep, 1,000 tolerances to 1e-12", thousand, plain, 15, "plain")
    yield relative(
        "sweep, 10,000 of them",
        command("sweep", "--eps", "1e-1..1e-12", "--points", 10_000, repeats=2),
        thousand,
        10,
        "that",
    )
    yield relative(
        "sweep, 1,000 tolerances to 1e-1000", command("sweep", "--eps", "1e-1..1e-1000", repeats=3), plain, 15, "plain"
    )


def formulas():
    for text, domain, seconds in FORMULAS:
        yield within(
            f"size --f {text}", command("size", "--eps", "1e-6", "--f", text, "--domain", domain), seconds, 500
        )


IN_FLOATS = [
    ("--eps 1e-6 --dtype float64", 1, 14),
    ("--eps 1e-6 --max-weight 100", 1, 17),
    ("--eps 1e-10 --dtype float64", 1, 20),
    ("--eps 1e-3 --dtype float32", 1, 11),
    ("--eps 1e-6 --dtype float64 --a 8pi", 1, 33),
    ("--eps 1e-6 --dtype float64 --analytic 1,0.5", 1, 24),
    ("--eps 1e-3 --dtype float64 --d 2", 5, 46),
    ("--eps 1e-6 --dtype float64 --d 2", 5, 59),
    ("--eps 1e-4 --dtype float64 --d 3", 10, 2000),
    ("--eps 1e-8 --dtype float64 --f atan(3x)*exp(-x) --domain -2:3", 2, 100),
]


def floats():
    """Sizes that run in floats, against the most seconds and the greatest width that each may take."""
    for options, seconds, width in IN_FLOATS:
        run = command("size", *options.split())
        widths = json.loads(run.output)["best"]["widths"]
        result = f"widths {', '.join(map(str, widths))}; target {width} in {seconds} s"
        yield Row(
            f"size {options}", run.seconds, run.megabytes, result, max(widths) <= width and run.seconds <= seconds
        )
