"""How far NumPy, PyTorch and onnxruntime stray from each function, as a share of what the bound on rounding assumes.

Every float16 is tried. For the wider types, points are spread evenly over the bit patterns, so over every
exponent, and more densely where the functions bend, switch formula or overflow. tanh and sigmoid, whose assumptions
have the least to spare, are also tried at every float32 from 1/4 to 32. Each assumption must be at least twice the
worst error seen.
"""

from __future__ import annotations

import importlib.util
import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import onnxruntime
from flint import arb, ctx
from onnx import helper

from benchmarks.measure import Row
from tanhbound.graph import primitives
from tanhbound.graph.primitives import DEFINITIONS, PRIMITIVES

TYPES = ("float16", "float32", "float64")
EXPONENTS = (2, 3, 4, 7, 0.5, 1.5, 0.3125, -1, -2, -0.5, -3)
NAMES = (*PRIMITIVES, *DEFINITIONS, *(f"power {exponent}" for exponent in EXPONENTS))
LONG_RUN = 100_000
MOST_SHARE = 0.5
# The first three are where onnxruntime is worst: Tanh in float64 and float32, and Sigmoid in float32.
HARD_POINTS = (14.312774205962747, 8.475540161132812, 15.93478775024414, 0.0, 1.0, 20.0)
_ONNX_NAMES = "Abs Acos Acosh Asin Asinh Atan Atanh Cos Cosh Elu Erf Exp Gelu Log Mish Relu Sigmoid Sin Sinh Softplus"
_ONNX_NODES = {name.lower(): name for name in f"{_ONNX_NAMES} Sqrt Tan Tanh".split()}
_SAMPLE_BITS = 96
_BATCH = 2**21


def _erf(x):
    """NumPy has none, so this serves only as the truth."""
    if x.dtype != np.longdouble:
        return np.vectorize(math.erf, otypes=[x.dtype])(x)
    with ctx.workprec(_SAMPLE_BITS):
        values = [arb(each).erf() for each in x.clip(-30, 30).astype(float).tolist()]
        heads = np.array([float(each) for each in values])
        tails = np.array([float(each - head) for each, head in zip(values, heads.tolist(), strict=True)])
    # What the argument lost in becoming a double moves the value by the slope times that.
    lost = np.where(abs(x) < 30, x - x.astype(float), 0)
    return heads.astype(x.dtype) + tails + lost * np.exp(-x * x) * 2 / math.sqrt(math.pi)


def _pi(x):
    return 4 * np.arctan(x.dtype.type(1))


def _gelu_tanh(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / _pi(x)) * (x + x.dtype.type("0.044715") * x * x * x)))


_WITH_ERF = {"erf": _erf, "erfc": lambda x: 1 - _erf(x), "gelu": lambda x: x / 2 * (1 + _erf(x / np.sqrt(x * 0 + 2)))}
_IN_NUMPY = {
    "sech": lambda x: 1 / np.cosh(x),
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softplus": lambda x: np.logaddexp(0, x),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "gelu_tanh": _gelu_tanh,
}


def _numpy(name: str) -> Callable:
    kind, _, exponent = name.partition(" ")
    return (lambda x: x ** float(exponent)) if exponent else _IN_NUMPY.get(kind) or getattr(np, kind)


def _torch(name: str) -> Callable:
    import torch

    kind, _, exponent = name.partition(" ")
    special = {
        "power": lambda x: x ** float(exponent),
        "sech": lambda x: 1 / torch.cosh(x),
        "gelu_tanh": partial(torch.nn.functional.gelu, approximate="tanh"),
    }
    function = special.get(kind) or getattr(torch, kind, None) or getattr(torch.nn.functional, kind)

    def both_kernels(x):
        """A strided tensor takes the scalar kernel, and a contiguous one the vectorised."""
        strided = torch.from_numpy(np.repeat(x, 2))[::2]
        return np.stack([function(torch.from_numpy(x)).numpy(), function(strided).numpy()])

    return both_kernels


def _onnxruntime(name: str, dtype: str) -> Callable | None:
    kind, _, exponent = name.partition(" ")
    code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    if exponent:
        nodes = [
            helper.make_node("Constant", [], ["p"], value=helper.make_tensor("p", code, [], [float(exponent)])),
            helper.make_node("Pow", ["x", "p"], ["y"]),
        ]
    elif kind == "gelu_tanh" and dtype != "float64":  # There its constants are float32, which the reader allows for.
        nodes = [helper.make_node("Gelu", ["x"], ["y"], approximate="tanh")]
    elif kind == "silu":
        nodes = [helper.make_node("Sigmoid", ["x"], ["s"]), helper.make_node("Mul", ["x", "s"], ["y"])]
    elif kind in _ONNX_NODES:
        nodes = [helper.make_node(_ONNX_NODES[kind], ["x"], ["y"])]
    else:
        return None
    ends = [[helper.make_tensor_value_info(end, code, ["n"])] for end in "xy"]
    model = helper.make_model(
        helper.make_graph(nodes, "g", *ends), opset_imports=[helper.make_opsetid("", 20)], ir_version=9
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
        return None
    return lambda x: session.run(None, {"x": x})[0]


def runtimes(name: str, dtype: str) -> Iterator[tuple[str, Callable]]:
    if name not in _WITH_ERF:
        yield "NumPy", _numpy(name)
    if importlib.util.find_spec("torch"):
        yield "PyTorch", _torch(name)
    if function := _onnxruntime(name, dtype):
        yield "onnxruntime", function


@np.errstate(over="ignore")
def points(dtype: str, count: int) -> np.ndarray:
    random, kind = np.random.default_rng(0), np.finfo(dtype)
    whole = f"uint{kind.bits}"
    patterns = (
        np.arange(2**16, dtype=whole) if count >= 2**kind.bits else random.integers(0, 2**kind.bits, count, whole)
    )
    edges = [1, 20, math.log(kind.max), math.log(kind.tiny), math.sqrt(kind.max), math.pi / 2, math.pi, float(kind.max)]
    near_edges = np.outer(
        edges, 1 + random.choice([-1, 1], count // 16) * 2.0 ** -random.uniform(2, kind.nmant, count // 16)
    )
    bends = np.outer([1, 4, 24, 120], random.uniform(0, 1, count // 2))
    sizes = np.concatenate([near_edges.ravel(), bends.ravel(), HARD_POINTS]).astype(dtype)
    found = np.concatenate([patterns.view(dtype), sizes, -sizes])
    return np.unique(found[np.isfinite(found)])


def errors(name: str, dtype: str, x: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """For each runtime: the points where the value is in range, the values, and the errors in units of rounding."""
    kind = np.finfo(dtype)
    wide = x.astype(np.longdouble if dtype == "float64" else float)
    truth = (_WITH_ERF.get(name) or _numpy(name))(wide)
    kept = abs(truth) <= kind.max
    for runtime, function in runtimes(name, dtype):
        missed = np.nan_to_num(abs(np.atleast_2d(function(x[kept])) - truth[kept]), nan=np.inf, posinf=np.inf)
        # Any step may also lose the smallest normal number, to underflow.
        yield runtime, wide[kept], truth[kept], (missed.max(axis=0) - kind.tiny).clip(0) / (kind.eps / 2)


def worst_shares(name: str, dtype: str, given: np.ndarray) -> dict[str, tuple[float, float]]:
    """For each runtime, the largest error as a share of what is assumed, and where it is."""
    assumed, found = primitives.accuracy(name.partition(" ")[0], dtype), {}
    headroom = DEFINITIONS[name].headroom if name in DEFINITIONS else 1
    with np.errstate(all="ignore"):
        for runtime, x, truth, error in errors(name, dtype, given):
            allowed = assumed.absolute + assumed.relative * abs(truth) + assumed.operand * abs(x)
            overflows = headroom * (abs(truth) + allowed * (np.finfo(dtype).eps / 2)) > np.finfo(dtype).max
            shares = np.where((error == 0) | overflows, 0, error / allowed)
            found[runtime] = float(shares.max()), float(x[shares.argmax()])
    return found


def _batches(name: str, dtype: str) -> Iterator[np.ndarray]:
    yield points(dtype, LONG_RUN)
    if name in ("tanh", "sigmoid") and dtype == "float32":
        low, high = np.float32([0.25, 32]).view("uint32")
        for start in range(low, high, _BATCH):
            yield np.arange(start, start + _BATCH, dtype="uint32").view(dtype)


def accuracy() -> Iterator[Row]:
    for name in NAMES:
        for dtype in TYPES:
            found = [
                (share, x, runtime)
                for batch in _batches(name, dtype)
                for runtime, (share, x) in worst_shares(name, dtype, batch).items()
            ]
            if found:
                share, x, runtime = max(found)
                result = f"{share:.2f} of what is assumed, in {runtime} at {x:.9g}; target {MOST_SHARE}"
                yield Row(f"{name} in {dtype}", None, None, result, share <= MOST_SHARE)
