"""The rewrites that onnxruntime makes by default, where they round differently from the graph as it is written.

Each becomes a second way to the same value, or a constant that may move, so the exact function stays the same.
The patterns here are wider than onnxruntime's own, which change from release to release.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Set
from dataclasses import replace
from fractions import Fraction
from functools import reduce

import numpy as np

from tanhbound.errors import InputError
from tanhbound.graph import vectors
from tanhbound.graph.float_values import constant_values
from tanhbound.graph.tree import Node
from tanhbound.models import written
from tanhbound.models.network import FLOAT_TYPES
from tanhbound.models.onnx.nodes import RULES, batch_statistics, gemm_factors, reduced_axes
from tanhbound.models.onnx.steps import Step
from tanhbound.models.tracing import matrices, reductions, tensors
from tanhbound.models.tracing import operations as ops
from tanhbound.models.tracing.tensors import Computed, Origin, Tensor, is_constant, type_of

_ARITHMETIC = ("Add", "Sub", "Mul", "Div")
_IN_PATTERNS = (*_ARITHMETIC, "Cast", "Conv", "MatMul", "Pow", "ReduceMean", "Sqrt")
_FLOAT32 = np.finfo(np.float32)
_CUBIC = 0.044715
_GELU_CONSTANTS = (math.sqrt(2), math.sqrt(0.5), 1, 0.5, _CUBIC, math.sqrt(2 / math.pi))
# onnxruntime takes a constant within 1e-5 of one that it expects for that one, and it expects 1.41421 too.
_LOOKALIKE = 2e-5
# It fuses one scale on each side of a product in a pass, and makes ten passes.
_MOST_SCALES = 10
_DEFAULT_EPSILON = float(np.float32(1e-5))
Scale = tuple[str, Tensor]


def _scalar(tensor: Tensor) -> float | None:
    """Close to the value of a constant with one entry."""
    if tensor.size != 1 or not is_constant(tensor) or type_of(tensor) not in FLOAT_TYPES:
        return None
    return float(constant_values(tensors.flat_node(tensor))[0] if isinstance(tensor, Computed) else tensor.item())


def _made_by(tensor: Tensor, *names: str) -> tuple[Tensor, ...]:
    """The operands of the step that made a tensor, if it is one of these."""
    origin = tensor.origin if isinstance(tensor, Computed) else None
    return origin.operands if origin and origin.name in names else ()


def _looks_like(value: float, expected: float, dtype: str) -> bool:
    return abs(value - expected) <= (_LOOKALIKE + ops.unit(dtype)) * expected


def may_hold_gelu(kinds: Set[str], constants: Iterable[object]) -> bool:
    """Whether a graph may spell out either GELU, which onnxruntime would replace by its own."""
    floats = (each for each in map(np.asarray, constants) if each.size == 1 and type_of(each) in FLOAT_TYPES)
    return "Erf" in kinds or any(_looks_like(each.item(), _CUBIC, "float16") for each in floats)


def _movable(kind: str, operand: Tensor, may_hold_gelu: bool) -> Tensor:
    """A scalar that onnxruntime may take for a nearby one: a GELU's, or in float64 one that does nothing in float32."""
    value, dtype = _scalar(operand), type_of(operand)
    if value is None:
        return operand
    nearby = [each for each in _GELU_CONSTANTS if may_hold_gelu and _looks_like(value, each, dtype)]
    neutral, reach = (1, _FLOAT32.eps) if kind in ("Mul", "Div") else (0, _FLOAT32.smallest_subnormal)
    if dtype == "float64" and abs(value - neutral) <= float(reach):
        nearby.append(neutral)
    if not nearby or value == nearby[0]:
        return operand
    return ops.perturbed(operand, 2 * ops.unit(dtype), abs(Fraction(value) - Fraction(nearby[0])))


def _split_scale(kind: str, operands: tuple[Tensor, ...]) -> tuple[Tensor, Scale] | None:
    for rest, scale in (operands, operands[::-1]) if kind == "Mul" else (operands,):
        if _scalar(scale) is not None and not is_constant(rest) and scale.ndim <= rest.ndim:
            return rest, (kind, scale)
    return None


def _without_scales(tensor: Tensor, depth: int = _MOST_SCALES) -> tuple[Tensor, list[Scale]]:
    """What was multiplied or divided by scalars to give a tensor, and those scalars."""
    origin = tensor.origin if isinstance(tensor, Computed) and depth else None
    if origin and origin.move:
        inner, scales = _without_scales(origin.operands[0], depth - 1)
        return (tensors.moved(inner, origin.move), scales) if scales else (tensor, [])
    if origin and origin.name in ("Mul", "Div") and (split := _split_scale(origin.name, origin.operands)):
        inner, scales = _without_scales(split[0], depth - 1)
        return inner, [*scales, split[1]]
    return tensor, []


def _as_float32(scales: list[Scale]) -> Tensor:
    """The product of the scales, which onnxruntime works out and keeps as a float32, whatever their type."""
    product: Tensor = ops.number(1)
    for kind, scale in scales:
        product = (ops.multiply if kind == "Mul" else ops.divide)(product, scale)
    if any(type_of(scale) != "float64" for _, scale in scales):
        return product
    sizes = np.abs([_scalar(scale) or 0 for _, scale in scales])
    with np.errstate(all="ignore"):
        doublings = np.abs(np.log2(sizes)).sum()
    if not doublings < -_FLOAT32.minexp:  # Some partial product may leave float32's range.
        return tensors.entrywise(written.unbounded, product)
    are_stored = not any(isinstance(scale, Computed) for _, scale in scales)
    uneven = [(kind, size) for (kind, _), size in zip(scales, sizes, strict=True) if math.frexp(size)[0] != 0.5]
    if are_stored and len(uneven) <= 1 and all(kind == "Mul" and np.float32(size) == size for kind, size in uneven):
        return product
    # A scale is rounded, perhaps inverted, and multiplied in.
    return ops.perturbed(product, ops.roundings(3 * len(scales), "float32"))


def _with_fused_scales(result: Computed) -> Computed:
    """Scalars on either side of a MatMul are applied once, after it."""
    product, after = _without_scales(result)
    if not (factors := _made_by(product, "MatMul")):
        return result
    (first, before_first), (second, before_second) = map(_without_scales, factors)
    if not (scales := [*before_first, *before_second, *after]):
        return result
    return ops.either(result, ops.multiply(matrices.matmul(first, second), _as_float32(scales)))


def _with_fused_sum(step: Step) -> Tensor | None:
    """A matrix product and the sum after it become one Gemm."""
    ways: list[Tensor] = []
    for product, term in (step.operands, step.operands[::-1]):
        if factors := _made_by(product, "MatMul"):
            ways.append(matrices.plus_product(term, product, *factors))
        elif parts := _made_by(product, "Gemm"):
            first, second, alpha = parts
            ways.append(matrices.gemm(first, second, term, _scalar(alpha) or 0, 1))
    return reduce(ops.either, ways) if ways else None


def _absorbing(operand: Node, factor: Node, shift: Node) -> Node:
    """operand·factor + shift, with the two constants taken into the affine maps that the operand comes from."""
    size = max(operand.size, factor.size, shift.size)
    operand, factor, shift = (vectors.spread(each, size) for each in (operand, factor, shift))
    source, rows = (operand.operands[0], operand.data) if operand.operation == "pick" else (operand, range(size))
    if source.operation == "either":
        # The last way has taken in the constants before these, unless it is a product with its scales fused.
        way = source.operands[0 if source.operands[-1].operation == "product" else -1]
        return _absorbing(vectors.pick(way, rows), factor, shift)
    if source.operation == "concat":
        owners = np.searchsorted(np.cumsum([part.size for part in source.operands]), rows, "right")
        groups = [np.flatnonzero(owners == owner) for owner in np.unique(owners)]
        parts = [_absorbing(*(vectors.pick(each, group) for each in (operand, factor, shift))) for group in groups]
        return vectors.pick(vectors.concat(parts), np.argsort(np.concatenate(groups)))
    if source.operation != "affine":
        return written.add(written.multiply(operand, factor), shift)
    width = source.operands[0].size
    matrix = vectors.pick(source.data.matrix, (np.array(rows)[:, None] * width + np.arange(width)).ravel().tolist())
    matrix = written.multiply(matrix, vectors.pick(factor, np.arange(size).repeat(width).tolist()))
    if source.data.bias:
        shift = written.add(written.multiply(vectors.pick(source.data.bias, rows), factor), shift)
    return vectors.affine(source.operands[0], matrix, shift, size)


def _absorbed(result: Computed, operand: Tensor, factor: Tensor, shift: Tensor) -> Computed:
    if not is_constant(factor) or not is_constant(shift):
        return result
    return ops.either(result, tensors.entrywise(_absorbing, operand, factor, shift))


def _with_constants_absorbed(kind: str, step: Step, result: Computed) -> Computed | None:
    """A Conv's weights take in the sums, products and batch normalisation after it. A MatMul's take in the last."""
    if kind == "BatchNormalization":
        source = step[0]
        while moved := _made_by(source, "move"):
            (source,) = moved
        if _made_by(source, "Conv", "MatMul"):
            return _absorbed(result, step[0], *reductions.multiplied_out(*batch_statistics(step)))
    elif kind in ("Add", "Mul"):
        for operand, other in (step.operands, step.operands[::-1]):
            if _made_by(operand, "Conv"):
                factor, shift = (other, ops.number(0)) if kind == "Mul" else (ops.number(1), other)
                return _absorbed(result, operand, factor, shift)
    return None


def _deviations(tensor: Tensor) -> tuple[Tensor, Tensor, Tensor] | None:
    """x, its mean and p, if the tensor is (x − mean)^p, which starts a layer normalisation."""
    power = _made_by(_uncast(tensor), "Pow")
    difference = _made_by(_uncast(power[0]), "Sub") if power else ()
    return (difference[0], difference[1], power[1]) if difference and _made_by(difference[1], "ReduceMean") else None


def _uncast(tensor: Tensor) -> Tensor:
    return (*_made_by(tensor, "Cast"), tensor)[0]


def _mean_power(tensor: Tensor) -> tuple[Tensor, ...]:
    """x and p, if the tensor is a mean of x^p, which starts a layer or RMS normalisation."""
    mean = _made_by(tensor, "ReduceMean")
    return _made_by(_uncast(mean[0]), "Pow") if mean else ()


def _with_default_epsilon(step: Step) -> Step:
    """Where onnxruntime fuses a normalisation, it may take its own ε for any that is not one stored float32."""
    terms = step.operands
    for place, term in enumerate(step.operands):
        is_kept = place == 1 and type_of(term) == "float32" and not isinstance(term, Computed) and term.size == 1
        if _mean_power(step[1 - place]) and not is_kept:
            if is_constant(term):
                values = constant_values(tensors.flat_node(term))
                reach = max(np.abs(values - _DEFAULT_EPSILON).max(), np.ptp(values))
                terms[place] = ops.perturbed(term, 2 * ops.unit(type_of(term)), Fraction(reach) * Fraction(101, 100))
            else:
                terms[place] = tensors.entrywise(written.unbounded, term)
    return replace(step, given=terms)


def _as_variance(step: Step, result: Computed) -> Computed:
    """A layer normalisation that is spelled out is replaced by onnxruntime's own, which takes the mean square."""
    found, axes = _deviations(step[0]), reduced_axes(step)
    if not found or _scalar(found[2]) != 2:
        return result
    operand, centre, _ = found
    difference = ops.subtract(centre, reductions.along(reductions.mean, operand, axes)).node
    if len(set(difference.operands)) > 1:  # It is the mean of something else.
        return result
    return ops.either(result, tensors.reshaped(reductions.variance(operand, axes), result.shape))


def _spread_exponents(terms: Iterable[Tensor]) -> list[Tensor]:
    """The p of each sum mean(x^p) + ε among these."""
    return [found[1] for term in terms for found in map(_mean_power, _made_by(term, "Add")) if found]


def _is_spread(tensor: Tensor) -> bool:
    return bool(_spread_exponents(_made_by(tensor, "Sqrt")))


def _false_likeness(kind: str, step: Step, may_hold_gelu: bool) -> str | None:
    """What onnxruntime's patterns do not look at closely, so that it would run another function."""
    if kind == "Pow" and may_hold_gelu and (value := _scalar(step[1])) and _looks_like(value, 3, "float32"):
        return None if value == 3 else f"the power {value:.8g} here for part of a GELU; write it with Exp and Log"
    if kind == "Sqrt":
        for exponent in (each for each in map(_scalar, _spread_exponents([step[0]])) if each != 2):
            return f"the power {exponent or 0:.8g} here for a normalisation's square; write it with Mul, or Exp and Log"
    if kind == "Div":
        above, below = (_made_by(_uncast(each), "Sub") for each in step.operands)
        if (_is_spread(step[0]) and below) or (_is_spread(step[1]) and above and _made_by(above[0], "ReduceMean")):
            return (
                "this for (x − mean)/spread, whose operands stand the other way round; write it with Reciprocal and Mul"
            )
    return None


def _operand_left_alone(kind: str, step: Step) -> Tensor | None:
    """What a node adds zero to, or takes it from. Such a node is dropped, which brings its neighbours together."""
    for kept, other in (step.operands, step.operands[::-1]) if kind == "Add" else (step.operands,):
        if not isinstance(other, Computed) and _scalar(other) == 0 and other.ndim <= kept.ndim:
            return kept
    return None


def _with_origin(kind: str, step: Step, result: Computed) -> Computed:
    if kind == "Gemm" and step.optional(2) is None:
        return replace(result, origin=Origin(kind, (*gemm_factors(step), ops.number(step.real("alpha", 1)))))
    if kind in _IN_PATTERNS and all(result is not operand for operand in step.given):
        return replace(result, origin=Origin(kind, tuple(each for each in step.given if each is not None)))
    return result


def as_run(kind: str, step: Step, may_hold_gelu: bool) -> Tensor | list[Tensor]:
    """What a node gives, with every way in which onnxruntime may work it out."""
    if kind == "Add":
        step = _with_default_epsilon(step)
    if kind in ("Add", "Sub") and (kept := _operand_left_alone(kind, step)) is not None:
        return kept
    if kind in _ARITHMETIC:
        step = replace(step, given=[_movable(kind, each, may_hold_gelu) for each in step.operands])
    if likeness := _false_likeness(kind, step, may_hold_gelu):
        raise InputError(f"onnxruntime would take {likeness}")
    fused = _with_fused_sum(step) if kind in ("Add", "Sum") and len(step.given) == 2 else None
    result = RULES[kind].apply(step) if fused is None else fused
    if not isinstance(result, Computed) or is_constant(result):
        return result
    if (absorbed := _with_constants_absorbed(kind, step, result)) is not None:
        return _with_origin("Conv", step, absorbed)
    if kind in ("MatMul", "Mul", "Div"):
        result = _with_fused_scales(_with_origin(kind, step, result))
    elif kind == "ReduceMean":
        result = _as_variance(step, result)
    return _with_origin(kind, step, result)
