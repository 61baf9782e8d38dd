"""Fits in many variables, and the proof of a joined chain as it is saved and run."""

from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from flint import arb
from oracles import network_function
from test_fit import in_onnxruntime, in_torch, points_in_the_cube

import tanhbound
from tanhbound.api.fit_targets import read_target
from tanhbound.arithmetic.balls import fraction, precision
from tanhbound.arithmetic.real import real
from tanhbound.graph.primitives import accuracy
from tanhbound.models.network import Network
from tanhbound.proofs.plans import blockwise
from tanhbound.proofs.plans.fit_task import Task
from tanhbound.proofs.rounding.arithmetic import Arithmetic
from tanhbound.search.plans.float_plans import float_plans
from tanhbound.search.requests import searching

BELL = "exp(-(" + "+".join(f"x{axis}^2" for axis in range(1, 9)) + "))"


@pytest.mark.parametrize(("eps", "more"), [(1e-4, ""), (5e-2, "--dtype float32 --activation sigmoid")])
def test_a_bell_in_eight_variables_runs_within_its_bound(run, eps, more):
    answer = run(f"fit --f {BELL} --domain -1:1 --eps {eps} --depth 2 {more} -o n.onnx --json").json
    assert (answer["verdict"], answer["proof"]) == ("proved", "block by block") and answer["width"] <= 24
    points = ((2 * points_in_the_cube(8) - 1) * np.linspace(0, 1, 20_000)[:, None]).astype(answer["dtype"])
    error = np.abs(in_onnxruntime("n.onnx", points)[:, 0] - np.exp(-np.square(points, dtype=float).sum(axis=1))).max()
    assert error <= answer["certificate"]["upper"] + answer["rounding_error_bound"] <= eps


def test_outputs_of_different_depths_load_into_pytorch(run):
    targets = "--f 'u = tanh(x1*x1-x7)' --f 'v = exp(x3)-x4' --f 'w = 2' --domain x5=1/3"
    answer = run(f"fit {targets} --eps 1e-2 --depth 2 --norm L2 --relative -o n.npz --plot n.png --json").json
    torch, model = in_torch("n.npz", [7, *answer["widths"], 3])
    x = points_in_the_cube(7).T
    truth = np.array([np.tanh(x[0] ** 2 - x[6]), np.exp(x[2]) - x[3], 2 + 0 * x[0]]).T
    error = model(torch.from_numpy(x.T)).detach().numpy() - truth
    assert np.linalg.norm(error) / np.linalg.norm(truth) <= answer["certificate"]["upper"] <= 1e-2


def test_slopes_are_proved_block_by_block():
    result = tanhbound.fit("1e-2", f="sin(x1+x2+x3) + exp(x4-x7)", depth=1, k=1)
    points, step = points_in_the_cube(7, 2000), 1e-5 * np.eye(7)[6]
    slopes = (result.network(points + step) - result.network(points - step))[:, 0] / 2e-5
    assert result and np.abs(slopes + np.exp(points[:, 3] - points[:, 6])).max() <= float(result.certificate.upper)


def test_weights_above_the_cap_are_never_proved():
    result = tanhbound.fit("1e-2", f="100*tanh(x1+x7)", depth=1, max_weight=5)
    assert not result and "--max-weight" in result.reason and result.network.max_weight <= 5


def exact_chain(text, dtype, scale=1.0, order=0, domain="-1:1"):
    """Each block is a tanh, and its block network is exact: so all the error is rounding. `scale` makes it cancel."""
    problem, reference, formulas = read_target({"f": text, "domain": domain, "k": order}, real(1), np.inf)
    task = Task(problem, reference, real(1), 2, dtype, formulas=formulas)
    (plan,) = float_plans(task, 6)
    block_networks = []
    for block in plan.blocks:
        ((low, high),) = (map(fraction, span) for span in block.box)
        inner = [[(high - low) / 2]] * 2, [(high + low) / 2] * 2
        block_networks.append(Network.dense([inner, ([[scale + 1, -scale]], [0])]))
    return task, blockwise.Chain(task, plan, block_networks)


def test_rounding_is_carried_through_the_blocks():
    task, chain = exact_chain("tanh(tanh(x/3+1/7)/3)", "float32", 100.0)
    found = blockwise.proved_chain(task, [chain], [[real(0)] * 2], searching())
    upper, rounding = float(found.assessment.certificate.upper), float(found.assessment.rounding)
    points = (2 * points_in_the_cube(1, 5000) - 1).astype("float32")
    values, truth = points, np.tanh(np.tanh(points[:, 0].astype(float) / 3 + 1 / 7) / 3)
    for layer in found.network.layers:
        values = values @ layer.weight.T.astype("float32") + layer.bias.astype("float32")
        values = np.tanh(values) if layer.activation else values
    assert 0 < np.abs(found.network(points)[:, 0] - truth).max() <= upper
    assert 1e-6 < np.abs(values[:, 0] - truth).max() <= upper + rounding


def test_rounding_counts_in_the_verdict():
    task, chain = exact_chain("tanh(tanh(x/3+1/7)/3)", "float32", 100.0)
    first = blockwise.proved_chain(task, [chain], [[real(0)] * 2], searching()).assessment
    task = task._replace(tolerance=first.certificate.upper + first.rounding / 2)
    assert first.verdict == "proved"
    assert blockwise.proved_chain(task, [chain], [[real(0)] * 2], searching()).assessment.verdict == "undecided"


def test_an_inputs_size_counts_at_both_ends():
    def rounding(text, domain):
        task, chain = exact_chain(text, "float32", domain=domain)
        return float(blockwise.proved_chain(task, [chain], [[real(0)]], searching()).assessment.rounding)

    assert rounding("tanh(x/7)", "-1000:1") == pytest.approx(rounding("tanh(x/7)", "-1:1000"), rel=1e-3)


def test_a_thin_input_asks_no_block_for_more_than_floats_can_give():
    domain = {f"x{axis}": (0, 1e-3 if axis == 2 else 1) for axis in range(1, 9)}
    assert tanhbound.fit("0.1", f="x1^2+x2^2", domain=domain, dtype="float32")


def test_an_activation_may_err_as_far_as_is_assumed():
    task, chain = exact_chain("tanh(x+30)", "float64", 1000.0)
    found = blockwise.proved_chain(task, [chain], [[real(0)]], searching())
    against_each_weight = (
        np.abs(found.network.layers[-1].weight).sum() * accuracy("tanh", "float64").absolute * 2.0**-53
    )
    assert against_each_weight <= float(found.assessment.rounding) <= 2 * against_each_weight


def test_saving_the_output_weights_counts():
    task, chain = exact_chain("tanh(x)/3", "float32", 0.0)
    found = blockwise.proved_chain(task, [chain], [[real(0)]], searching())
    assert 1e-9 < abs(found.network([1])[0, 0] - np.tanh(1) / 3) <= float(found.assessment.certificate.upper) < 1e-7


def test_a_largest_error_is_converted_to_the_problems_norm():
    options = {"f": ["u = 3+0*x", "v = 4+0*y"], "domain": "0:2", "norm": "H1", "relative": True}
    problem, reference, formulas = read_target(options, real(1), np.inf)
    conversion = blockwise.Conversion.of(Task(problem, reference, real(1), formulas=formulas))
    # Two outputs with three derivatives each, on an area of 4, over the target's norm of 5·2.
    assert 24**0.5 / 10 <= float(conversion.figure(real(1))) <= 0.5


def test_saving_the_weights_counts_in_the_slopes():
    task, chain = exact_chain("tanh(x/3+1/7)", "float32", order=1)
    found = blockwise.proved_chain(task, [chain], [[real(0)]], searching())
    with mp.workdps(30):
        missed = mp.diff(lambda x: network_function(found.network)(x) - mp.tanh(x / 3 + mp.mpf(1) / 7), 0)
    assert 0 < abs(missed) <= float(found.assessment.certificate.upper) < 1e-4


@pytest.mark.parametrize("term", ["held", "rounded", "flushed", "overflow"])
def test_each_term_of_a_sums_error_is_needed(term):
    task, _ = exact_chain("tanh(x)", "float32")
    weights, operands = {
        "held": ([Fraction(1, 3)], [1.0]),
        "rounded": ([1, *[Fraction(1, 2**24)] * 8], [1.0] * 9),
        "flushed": ([Fraction(1, 2**100)], [2.0**-100]),
        "overflow": ([2**100], [2.0**100]),
    }[term]
    exact = np.array([[*weights, 0]], object)
    saved, computed = exact.astype("float32"), np.float32(0)
    with np.errstate(all="ignore"):
        for weight, operand in zip(saved[0], operands, strict=False):
            computed += weight * np.float32(operand)
    arithmetic = None if term == "held" else Arithmetic.of(task.dtype)
    with precision(200):
        (bound,) = blockwise._sum_errors(exact, saved.astype(float), list(map(arb, operands)), arithmetic)
    truth = sum(weight * Fraction(operand) for weight, operand in zip(weights, operands, strict=True))
    assert (
        not bound.is_finite()
        if term == "overflow"
        else 0 < abs(Fraction(float(computed)) - truth) <= fraction(bound.fmpq())
    )


@pytest.mark.parametrize(("bias", "sum_error", "value_error"), [(0, 1e-3, 0), (4, 0.5, 0), (4, 0, 1e-3)])
def test_a_blocks_deviation_is_bounded_closely(bias, sum_error, value_error):
    block_network, sums = Network.dense([([[1.0]], [bias]), ([[-7.0]], [0.0])]), bias + np.linspace(-1, 1, 201)
    moved = 7 * (np.abs(np.tanh(sums - sum_error) - np.tanh(sums)).max() + value_error)
    bound = float(blockwise._block_deviation(block_network, [arb(sum_error)], arb(value_error)))
    assert moved * (1 - 1e-12) <= bound <= 2 * moved
