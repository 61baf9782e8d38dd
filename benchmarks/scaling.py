"""Every command, through the command line and the API, on a usual input and one ten times the size."""

import tempfile
from pathlib import Path

from benchmarks.certifying import LINE, train
from benchmarks.measure import Row, call, command, timed

_WIDTH = 24
_LONGEST_WORD = 48


def _waves(count):
    return "+".join(f"sin(x{n}*x{n + 1})" for n in range(1, count + 1))


def _sines(count):
    return "+".join(f"sin(x{n})" for n in range(1, count + 1))


def _series(count):
    return f"sum(cos(n*x)/n^2, n, 1, {count})"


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
    ("build", None, {"eps": "1e-2", "f": "abs(x-0.7)", "method": "spline"}, {"eps": "1e-3"}),
    ("fit", None, {"eps": "1e-5", "f": "cos(7x)"}, {"f": "cos(70x)"}),
    ("reproduce", "figure2", {"eps": "1e-1..1e-12"}, {"eps": "1e-1..1e-120"}),
    ("size", None, {"eps": "1e-8", "d": 3, "method": "stacked"}, {"eps": "1e-80", "d": 30}),
    ("build", None, {"eps": "1e-4", "f": "exp(x)*cos(5x)", "method": "stacked"}, {"f": "exp(x)*cos(50x)"}),
    ("size", None, {"eps": "1e-6", "f": _waves(3), "method": "composed"}, {"f": _waves(30)}),
    ("build", None, {"eps": "1e-3", "f": _sines(4), "method": "composed"}, {"f": _sines(40)}),
    ("size", None, {"eps": "1e-6", "f": "exp(sin(x*y))/(2+z)", "method": "composed", "depth": 3}, {"depth": 30}),
    ("size", None, {"eps": "1e-4", "f": _series(10), "norm": "L2"}, {"f": _series(100)}),
    ("certify", "small.json", {"f": LINE, "norm": "L2"}, {"file": "large.json"}),
    ("certify", "2-blocks.onnx", {"f": LINE}, {"file": "20-blocks.onnx"}),
    ("certify", "small.json", {"f": LINE, "pde": f"u_xx = {_series(10)}"}, {"pde": f"u_xx = {_series(100)}"}),
    (
        "size",
        None,
        {"eps": "1e-4", "pde": f"u_xx - u = {_series(2)}", "bc": "x=0,1: u=0"},
        {"pde": f"u_xx - u = {_series(20)}"},
    ),
]


def save_widened(source, path, copies):
    """Nearly the same function, with this many slightly different copies of each neuron. Training would take long."""
    import numpy as np

    import tanhbound

    random, layers = np.random.default_rng(copies), tanhbound.load_network(source).layers
    wide = []
    for layer in layers:
        rows = 1 if layer is layers[-1] else copies
        columns = 1 if layer is layers[0] else copies
        weight = np.tile(layer.weight, (rows, columns)) / columns
        wide.append((weight * random.normal(1, 1e-7, weight.shape), np.tile(layer.bias, rows)))
    tanhbound.save_network(tanhbound.Network.dense(wide, "tanh"), path)
    return 0, None


def save_residual_blocks(path, blocks):
    """An untrained ONNX model of one input, each of whose blocks adds sin(hW) to h."""
    import numpy as np
    import onnx.parser

    random = np.random.default_rng(blocks)
    steps = [f"a{n} = MatMul(h{n}, w{n}) b{n} = Sin(a{n}) h{n + 1} = Add(h{n}, b{n})" for n in range(blocks)]
    body = f"h0 = MatMul(x, first) {' '.join(steps)} y = MatMul(h{blocks}, last)"
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 20]> g (double[N,1] x) => (y) {{ {body} }}')
    weights = {"first": random.normal(size=(1, _WIDTH)), "last": random.normal(size=(_WIDTH, 1))}
    weights |= {f"w{n}": random.normal(size=(_WIDTH, _WIDTH)) / _WIDTH for n in range(blocks)}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(values, name) for name, values in weights.items())
    onnx.save(model, path)
    return 0, None


def _shortened(word):
    return word if len(word) <= _LONGEST_WORD else f"{word[:12]}…{word[-14:]}"


def through_the_api(name, arguments, options):
    import tanhbound

    function = getattr(tanhbound, name)
    seconds, _ = timed(lambda: (list if name == "sweep" else id)(function(*arguments, **options)))
    return seconds, None


def scaling():
    with tempfile.TemporaryDirectory() as folder:
        small, large = (str(Path(folder) / file) for file in ("small.json", "large.json"))
        call(train, small, LINE, (0, 1), [1, _WIDTH, _WIDTH, 1])
        call(save_widened, small, large, 10)
        for blocks in (2, 20):
            call(save_residual_blocks, str(Path(folder) / f"{blocks}-blocks.onnx"), blocks)
        for name, argument, usual, change in CASES:
            for options in (dict(usual), usual | change):
                shown = options.pop("file", argument)
                arguments = [str(Path(folder) / shown) if name == "certify" else shown] if shown else []
                words = [word for key, value in options.items() for word in (f"--{key}", str(value))]
                cost, inside = command(name, *arguments, *words), call(through_the_api, name, arguments, options)[0]
                yield Row(
                    " ".join([name, *filter(None, [shown]), *map(_shortened, words)]),
                    cost.seconds,
                    cost.megabytes,
                    f"API {inside.seconds:.3f} s",
                )
