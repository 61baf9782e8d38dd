"""Every command, through the command line and the API, on a usual input and one ten times the size."""

import tempfile
from pathlib import Path

from benchmarks.certifying import LINE, train
from benchmarks.measure import Row, call, command, timed

# The command, its argument, its options, and what changes to make it ten times the size.
CASES = [
    ("size", None, {"eps": "1e-8", "d": 3}, {"eps": "1e-80", "d": 30}),
    ("size", None, {"eps": "1e-8", "f": "cos(4x)/(2+x)"}, {"eps": "1e-80"}),
    ("bound", None, {"widths": "50,50"}, {"widths": "500,500"}),
    ("constants", "theorem", {"N": 5, "s": 12, "k": 2}, {"N": 50, "s": 120, "k": 20}),
    ("sweep", None, {"eps": "1e-1..1e-20", "d": "1..2"}, {"d": "1..20"}),
    ("check", None, {"a": 5, "d": 1}, {"a": "1..10"}),
    ("certify", "small.json", {"f": LINE}, {"file": "large.json"}),
    ("build", None, {"eps": "1e-5", "f": "exp(x)*cos(2x)"}, {"eps": "1e-50"}),
    ("build", None, {"eps": "1e-3", "f": "abs(x-0.7)", "method": "spline"}, {"eps": "1e-4"}),
    ("fit", None, {"eps": "1e-5", "f": "cos(7x)"}, {"f": "cos(70x)"}),
    ("reproduce", "figure2", {"eps": "1e-1..1e-12"}, {"eps": "1e-1..1e-120"}),
]


def through_the_api(name, arguments, options):
    import tanhbound

    function = getattr(tanhbound, name)
    seconds, _ = timed(lambda: (list if name == "sweep" else id)(function(*arguments, **options)))
    return seconds, None


def scaling():
    with tempfile.TemporaryDirectory() as folder:
        for file, width in (("small.json", 24), ("large.json", 240)):
            call(train, str(Path(folder) / file), LINE, (0, 1), [1, width, width, 1])
        for name, argument, usual, change in CASES:
            for options in (dict(usual), usual | change):
                shown = options.pop("file", argument)
                arguments = [str(Path(folder) / shown) if name == "certify" else shown] if shown else []
                words = [word for key, value in options.items() for word in (f"--{key}", str(value))]
                cost, inside = command(name, *arguments, *words), call(through_the_api, name, arguments, options)[0]
                yield Row(
                    " ".join([name, *filter(None, [shown]), *words]),
                    cost.seconds,
                    cost.megabytes,
                    f"API {inside.seconds:.3f} s",
                )
