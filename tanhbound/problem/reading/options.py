"""The one place where the options that describe a problem are read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypedDict, Unpack

from tanhbound import limits
from tanhbound.arithmetic.real import power_of_ten
from tanhbound.errors import InputError, quoted
from tanhbound.problem.box import Axis, Box
from tanhbound.problem.norms import read_measure
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.axes import RangesLike
from tanhbound.problem.reading.choices import read_name
from tanhbound.problem.reading.inputs import WrittenFormula, arrange
from tanhbound.problem.reading.lets import PairsLike, is_in_ranges, read_pairs, read_ranges
from tanhbound.problem.reading.numbers import Number, NumberLike, read_integer, read_number, read_positive
from tanhbound.problem.targets import Analytic, Frequency, Seminorms, SmoothClass, Target

DEFAULT_FREQUENCY = "2*pi"
TARGET_OPTIONS = ("a", "analytic", "lipschitz", "seminorm", "f")
EQUATION_OPTIONS = ("pde", "bc", "ic", "periodic")
TextsLike = str | Sequence[str]


class InputOptions(TypedDict, total=False):
    let: PairsLike | None
    d: NumberLike | None
    domain: RangesLike | None
    where: TextsLike | None
    k: NumberLike | None
    norm: str | None
    relative: bool | None
    pointwise: bool | None


class FormulaOptions(InputOptions, total=False):
    f: str | None


class ClassOptions(TypedDict, total=False):
    analytic: str | Sequence[NumberLike] | None
    lipschitz: NumberLike | None
    seminorm: PairsLike | None
    support: RangesLike | None


class EquationOptions(TypedDict, total=False):
    """`ic` is `bc` under another name. Its conditions follow those of `bc`. `outputs` names the unknowns."""

    pde: TextsLike | None
    bc: TextsLike | None
    ic: TextsLike | None
    periodic: TextsLike | None
    outputs: TextsLike | None


class FloatOptions(TypedDict, total=False):
    dtype: str | None
    max_weight: NumberLike | None


class ProblemOptions(FormulaOptions, ClassOptions, FloatOptions, total=False):
    """The command line's options that describe a target, by the same names."""

    a: NumberLike | None


class SizedOptions(ProblemOptions, EquationOptions, total=False):
    """With the equations whose solution is the target."""


# Takes options by name. The one that reads equations too lives in `api`, as their solutions need the certifier.
ProblemReader = Callable[..., Problem]


def read_frequency(given: NumberLike) -> Number:
    frequency = read_positive(given, "--a", "2*pi")
    if frequency.value.certainly_above(limits.FREQUENCY):
        raise InputError(f"--a: {quoted(frequency.text)} is past the limit of {limits.FREQUENCY:,}; give less")
    return frequency


def _read_analytic(given: str | Sequence[NumberLike]) -> Analytic:
    parts = given.strip().strip("[]").split(",") if isinstance(given, str) else given
    if not isinstance(parts, Sequence) or len(parts) != 2:
        raise InputError(f"--analytic: {quoted(given)} is not Q,R; give two numbers, as in 1,0.5")
    scale, radius = (read_positive(part, "--analytic", "1,0.5") for part in parts)
    if radius.value.certainly_below(power_of_ten(-limits.BOX_EXPONENT)):
        raise InputError(f"--analytic: R is past the limit of 1e-{limits.BOX_EXPONENT}; rescale the input")
    return Analytic(scale, radius)


def _read_seminorms(given: PairsLike) -> Seminorms:
    bounds = {}
    for text, value in read_pairs(given, "--seminorm", "3=10"):
        order = read_integer(text, "--seminorm", 0, limits.GIVEN_ORDER)
        if order in bounds:
            raise InputError(f"--seminorm: order {order} is given twice; give it once")
        bounds[order] = read_positive(value, "--seminorm", "3=10", or_zero=True)
    return Seminorms(bounds)


def is_given(value: object) -> bool:
    return value is not None and not (isinstance(value, list | tuple | dict) and not value)


def _read_class(options: ProblemOptions) -> Target:
    if (analytic := options.get("analytic")) is not None:
        return _read_analytic(analytic)
    if (lipschitz := options.get("lipschitz")) is not None:
        return Seminorms({1: read_positive(lipschitz, "--lipschitz", "1", or_zero=True)})
    if (seminorm := options.get("seminorm")) is not None:
        return _read_seminorms(seminorm)
    if (frequency := options.get("a")) is not None:
        return Frequency(read_frequency(frequency))
    return Frequency(read_number(DEFAULT_FREQUENCY, "--a"), assumed=True)


def _on_box(spans: list[Axis], box: Box) -> tuple[Axis, ...]:
    """The ranges of `--support`, one for each free input."""
    if len(spans) == 1 and not spans[0].name:
        spans *= box.dimension
    named = {span.name: span for span in spans}
    if spans and named.keys() <= {axis.name for axis in box.axes}:
        spans = [named.get(axis.name, axis) for axis in box.axes]
    wrong = any(span.fixed or span.name not in ("", axis.name) for span, axis in zip(spans, box.axes, strict=False))
    if wrong or len(spans) not in (0, box.dimension):
        names = ", ".join(axis.name for axis in box.axes)
        raise InputError(f"--support: give one range LO:HI for each of {names}, or one for all")
    for span, axis in zip(spans, box.axes, strict=False):
        if span.high.value.certainly_at_most(axis.low.value) or axis.high.value.certainly_at_most(span.low.value):
            raise InputError(f"--support: it misses the domain of {axis.name}, so the target is zero; move it")
    return tuple(span._replace(name=axis.name) for span, axis in zip(spans, box.axes, strict=False))


def with_floats(problem: Problem, dtype: str | None, max_weight: NumberLike | None) -> Problem:
    """A cap on the weights with no type is for float64."""
    if not is_given(dtype) and not is_given(max_weight):
        return problem
    cap = None if max_weight is None else read_positive(max_weight, "--max-weight", "100")
    return problem._replace(dtype=read_name(dtype or "float64", "--dtype", ("float64", "float32")), max_weight=cap)


def read_problem(*, on_region: bool = False, **given: Unpack[ProblemOptions]) -> Problem:
    """The theorems answer for the whole box. So a region is only checked and named, unless it is to be `on_region`."""
    if unknown := given.keys() - ProblemOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    options: ProblemOptions = {name: value for name, value in given.items() if is_given(value)}  # type: ignore[assignment]
    targets = [f"--{name}" for name in TARGET_OPTIONS if name in options]
    if len(targets) > 1:
        raise InputError(f"{' and '.join(targets)} each describe the target; keep one")
    measure = read_measure(options)
    dimension = None if (d := options.get("d")) is None else read_integer(d, "--d", 1, limits.DIMENSION)
    axes = read_ranges(options)
    written = None
    if (text := options.get("f")) is not None:
        if isinstance(text, list | tuple):
            if len(text) > 1:
                raise InputError(
                    "--f: only certify and fit take a target for each of several outputs; give one formula"
                )
            (text,) = text
        written = WrittenFormula(text, options.get("let"), [axis.name for axis in axes if axis.name])
    elif "let" in options and "where" not in options and not is_in_ranges(options):
        raise InputError("--let: it gives values to names in a formula; add --f, or drop it")
    used, header = (written.used, written.header) if written else ([], [])
    if "where" in options:
        from tanhbound.problem.reading.written_regions import WrittenDomain  # Loads Arb.

        region = WrittenDomain(
            options["where"], options.get("let"), [*(axis.name for axis in axes if axis.name), *header]
        )
        box = region.on(arrange(axes, dimension, list(dict.fromkeys([*used, *region.used])), header))
        if measure.relative and not measure.pointwise and not on_region:
            raise InputError("--relative: the theorems know the target's norm on the box, and not on --where; drop one")
        box = box if on_region else Box(box.inputs, where=box.where)
    else:
        box = arrange(axes, dimension, used, header)
    if not box.dimension:
        raise InputError("--domain: every input is fixed; give at least one a range, as in x=0:1")
    support = _on_box(read_ranges(options, "support"), box)
    if written:
        from tanhbound.problem.formula import FormulaTarget  # Loads Arb, which a class never needs.

        try:
            target: Target = FormulaTarget(written.on(box), box, support)
        except InputError as error:
            note = "\nThe theorems need it on the whole box; `fit` needs it only on --where." * bool(
                box.where and not on_region
            )
            raise InputError(f"{error}{note}") from None
    else:
        target = _read_class(options)
    problem = with_floats(Problem.of(target, box, measure, support), options.get("dtype"), options.get("max_weight"))
    if isinstance(problem.target, SmoothClass) and problem.unit_support():
        raise InputError(
            "--support: an analytic function that vanishes on part of the box is zero; "
            "describe the target with --lipschitz, --seminorm or --f"
        )
    return problem
