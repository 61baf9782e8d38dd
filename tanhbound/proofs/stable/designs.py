"""`Design`: a network's shape for a whole target, with the proof of its error as it is saved and as it runs."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.elementary import SAFETY, float_work
from tanhbound.models.float_chains import network_on
from tanhbound.problem.problem import Problem
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.proofs.requests import Request
from tanhbound.proofs.rounding.arithmetic import Arithmetic, activation_error
from tanhbound.proofs.rounding.models import running_errors
from tanhbound.proofs.stable.layers import AxisLayer, fitting_errors, neuron_errors
from tanhbound.proofs.stable.products import multipliers
from tanhbound.proofs.stable.separated import Separated


class Design(NamedTuple):
    """What a search hands over: a layer for each axis, and in several variables the `gains` of the products it keeps.

    The second hidden layer reads factor i of product t times gains[t, i].
    """

    layers: tuple[AxisLayer, ...]
    gains: Floats

    def widths(self, separated: Separated) -> tuple[int, ...]:
        first = sum(len(layer.weights) for layer in self.layers)
        second = int((2 ** separated.is_active[: len(self.gains)].sum(axis=1)).sum())
        return (first, second) if len(self.layers) > 1 else (first,)


class FloatBounds(NamedTuple):
    """For every function of the target: the saved network's W^{k,∞} `error`, and what running it adds to that."""

    error: float
    rounding: float
    max_weight: float


class _Factors(NamedTuple):
    """For each product's factor along one axis: bounds on its weights, its error, and what its neurons' rounding adds.

    The error has a column for each derivative.
    """

    weights: Floats
    error: Floats
    rounding: Floats


def _factors(problem: Problem, separated: Separated, layer: AxisLayer, axis: int, dtype: str) -> _Factors:
    span = problem.box.axes[axis].outer_span()
    if not all((own.astype(dtype) == own).all() for own in (layer.weights, layer.biases)):
        raise ValueError(f"{dtype} does not hold the hidden weights")
    weights = separated.per_factor(axis, np.abs(layer.outputs))
    errors = separated.per_factor(axis, fitting_errors(layer, separated.bases[axis], span, problem.k))
    return _Factors(weights, errors, weights @ neuron_errors(layer, span, dtype) * SAFETY)


def output_rounding(weights: Floats, total: float, dtype: str) -> float:
    """Of the last sum, whose weights and then bias have these sizes, and whose neurons are computed tanhs."""
    arithmetic, neurons = Arithmetic.of(dtype), np.full((len(weights) - 1, 1), 1 + activation_error("tanh", dtype))
    error, terms = arithmetic.layer_error(weights[None, :-1], weights[None, -1:], neurons, np.array(total))
    return float(error.item()) if terms + error < arithmetic.largest else math.inf


def _in_one_layer(
    problem: Problem, separated: Separated, layer: AxisLayer, dtype: str, request: Request
) -> FloatBounds:
    (weights,), (errors,), (in_neurons,) = _factors(problem, separated, layer, 0, dtype)
    saving = Arithmetic.of(dtype).saving_error(weights)
    weights = (weights + saving) * SAFETY
    # |tanh^(m)| ≤ m!, by its poles.
    saved = [
        saving.sum(),
        *(saving[:-1] @ abs(layer.weights) ** m * math.factorial(m) for m in range(1, problem.k + 1)),
    ]
    errors = (errors + saved + separated.cut) * SAFETY
    in_neurons += saving @ neuron_errors(layer, problem.box.axes[0].outer_span(), dtype)
    roundings = np.array(
        [in_neurons + output_rounding(weights, separated.sizes.item() + errors[0] + in_neurons, dtype)]
    )
    if problem.k and weights.max() < Arithmetic.of(dtype).largest:
        # The bound on derivatives grows with the size of each output weight, so the largest ones stand for all.
        widest = np.nextafter(weights.astype(dtype), np.inf).astype(float)
        network = network_on(problem.box, [np.column_stack(layer[:2]), widest[None]], "tanh", dtype)
        roundings = np.append(roundings, running_errors(network, [0], Frame(problem.box), problem.k, request)[1:])
    return FloatBounds(errors.max(), roundings.max() * SAFETY, weights.max())


def _in_two_layers(problem: Problem, separated: Separated, design: Design, dtype: str) -> FloatBounds:
    """The second layer's sums are never formed apart, so take a factor to be the exact sum of the computed neurons."""
    arithmetic, kept, gains = Arithmetic.of(dtype), len(design.gains), design.gains
    factors = [_factors(problem, separated, layer, axis, dtype) for axis, layer in enumerate(design.layers)]
    is_active, sizes = separated.is_active[:kept], separated.sizes[:kept]
    counts, scales = is_active.sum(axis=1), np.where(is_active, gains, 1)
    centres, slopes, bends = multipliers(counts)
    # The sizes of each product's weights in the second layer, from all the neurons and then 1, and in the output.
    blocks = [each.weights[:kept] * gains[:, [axis]] for axis, each in enumerate(factors)]
    inner, biases = np.hstack([each[:, :-1] for each in blocks]), centres + sum(each[:, -1] for each in blocks)
    outer = SAFETY / (2.0**counts * scales.prod(axis=1) * slopes)
    saved_inner, saved_biases, saved_outer = map(arithmetic.saving_error, (inner, biases, outer))
    # A factor's weights are saved alike in all of its product's neurons, so that only moves the factor.
    saving = np.transpose([arithmetic.saving_error(each[:, :-1]).sum(axis=1) for each in blocks]) / scales * is_active
    in_factors = np.transpose([each.error[:kept, 0] for each in factors]) + 2 * saving

    def error(moved: Floats, in_sums: Floats, in_values: float) -> float:
        """If each factor is off by `moved`, each sum of the second layer by `in_sums`, and each tanh by `in_values`."""
        reached = (sizes + moved) * SAFETY
        steps = reached * gains * is_active
        in_products = reached.prod(axis=1) * ((moved / reached).sum(axis=1) + bends * steps.max(axis=1) ** 4)
        in_products += (reached.prod(axis=1) + in_products) * saved_outer / outer * SAFETY**2
        steepest = 1 / (1 + np.maximum(centres / SAFETY - steps.sum(axis=1) * SAFETY - in_sums, 0) ** 2)
        in_neurons = 2.0**counts * (outer + saved_outer) * (steepest * in_sums + in_values)
        return float((in_products + in_neurons).sum() * SAFETY**2)

    exact = error(in_factors, saved_biases, 0)
    moved = in_factors + np.transpose([each.rounding[:kept] for each in factors]) * (1 + 2 * arithmetic.unit)
    neurons = np.full((inner.shape[1], 1), 1 + activation_error("tanh", dtype))
    reach = (centres + ((sizes + moved) * gains * is_active).sum(axis=1) + saved_biases) * SAFETY
    held = np.where(inner > 0, inner + saved_inner, 0)
    in_sums, terms = arithmetic.layer_error(held, (biases + saved_biases)[:, None], neurons, reach[:, None])
    as_run = error(
        moved,
        saved_biases + np.where(terms < arithmetic.largest / 2, in_sums, np.inf)[:, 0],
        activation_error("tanh", dtype),
    )
    as_run += output_rounding(
        np.append(np.repeat(outer + saved_outer, 2**counts), 0), sizes.prod(axis=1).sum() + as_run, dtype
    )
    heaviest = max(held.max(), (biases + saved_biases).max(), (outer + saved_outer).max())
    return FloatBounds((exact + separated.dropped(kept)) * SAFETY, as_run * SAFETY - exact, heaviest * SAFETY)


def proved_design(problem: Problem, separated: Separated, design: Design, dtype: str, request: Request) -> FloatBounds:
    """A figure is infinite, or not a number, where nothing is proved. In several variables, k must be 0."""
    with float_work():
        if problem.d == 1:
            found = _in_one_layer(problem, separated, design.layers[0], dtype, request)
        else:
            assert not problem.k and (design.gains > 0).all()
            found = _in_two_layers(problem, separated, design, dtype)
    hidden = max(np.abs(part).max() for layer in design.layers for part in layer[:2])
    return FloatBounds(float(found.error), float(found.rounding), float(max(found.max_weight, hidden)))
