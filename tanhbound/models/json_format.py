"""The JSON network file. The other formats keep the same header, without `layers`."""

from __future__ import annotations

import json
import math
import re
from dataclasses import asdict, replace
from fractions import Fraction
from typing import Any

from tanhbound import limits
from tanhbound.arithmetic.arrays import Array
from tanhbound.arithmetic.decimals import exact_text
from tanhbound.errors import InputError, quoted
from tanhbound.models.network import Network, SavedProblem, read_activation
from tanhbound.models.weights.dense import EXPORT_ADVICE, needs_activation
from tanhbound.problem.reading.formulas import exact_decimal
from tanhbound.problem.reading.numbers import read_integer

# A file that holds only on a region is of format 2, so that a release that knows no regions refuses it.
FORMAT, FORMAT_WITH_A_REGION = 1, 2
_FORMATS = {spelling for each in (FORMAT, FORMAT_WITH_A_REGION) for spelling in (str(each), str(float(each)))}
# Where the other formats keep the header.
HEADER_KEY = "tanhbound"
_HEADER_KEYS = ("format", "activation", "dtype", "target", "domain", "variables", "k", "where")
# Any other key might change what the network computes, so it is refused rather than passed over.
_NOTE_KEYS = ("metadata", "name", "description", "comment", "note", "notes", "source", "author")
_SPELLINGS = {"weights": "weight", "biases": "bias"}
_DECIMAL = r"\s*([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)\s*"
_EXACT = re.compile(f"{_DECIMAL}(?:/{_DECIMAL})?")


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [_SPELLINGS.get(key.strip().lower(), key.strip().lower()) for key, _ in pairs]
    if len(set(keys)) < len(keys):
        raise InputError(f"the key {quoted(max(keys, key=keys.count))} is given twice; give it once")
    values = (value for _, value in pairs)
    return {key: value for key, value in zip(keys, values, strict=True) if value is not None or key == "activation"}


def _object(value: object, what: str, keys: tuple[str, ...]) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{what} must be a JSON object with the key {keys[0]!r}")
    for key in value.keys() - {*keys, *_NOTE_KEYS}:
        raise InputError(
            f"{what} has the unknown key {quoted(key)}; use {', '.join(keys)}, and put notes under 'metadata'"
        )
    return value


def parse(content: bytes | str) -> dict[str, Any]:
    try:
        document = json.loads(content, parse_int=float, object_pairs_hook=_fields)
    except UnicodeError:
        raise InputError("it is not text in UTF-8 or UTF-16; save it as UTF-8") from None
    except json.JSONDecodeError as error:
        raise InputError(f"it is not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}") from None
    except RecursionError:
        raise InputError("it is nested too deeply to be a network") from None
    if isinstance(document, dict) and str(document.get("format", FORMAT)) not in _FORMATS:
        raise InputError(
            f"its format is {quoted(document['format'])}, and this version reads formats 1 and 2; upgrade tanhbound"
        )
    return _object(document, "the file", ("layers", *_HEADER_KEYS))


def _weight(value: object, where: str) -> float | Fraction:
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, str) and len(value) <= 8 * limits.DECIMAL_EXPONENT and (parts := _EXACT.fullmatch(value)):
        try:
            return exact_decimal(parts[1]) / exact_decimal(parts[2]) if parts[2] else exact_decimal(parts[1])
        except ArithmeticError:
            raise InputError(f"{where}: {quoted(value)} is too large, too small, or divides by zero") from None
    raise InputError(f'{where}: {quoted(value)} is not a finite number, or an exact string such as "1e400" or "1/3"')


def _row(values: object, where: str) -> list[float | Fraction]:
    if not isinstance(values, list):
        raise InputError(f"{where} must be a list of numbers; a weight is a list of rows, one for each output")
    return [_weight(value, where) for value in values]


def _layer(given: object, number: int) -> tuple[list[list[float | Fraction]], list[float | Fraction]]:
    layer = _object(given, f"layer {number}", ("weight", "bias"))
    if not isinstance(layer.get("weight"), list):
        raise InputError(f"layer {number} needs a 'weight': a list of rows, one for each output")
    rows = [_row(row, f"layer {number}, weight row {place}") for place, row in enumerate(layer["weight"], 1)]
    if len(set(map(len, rows))) > 1:
        raise InputError(f"layer {number}: the rows of its weight differ in length")
    return rows, _row(layer.get("bias", [0.0] * len(rows)), f"layer {number}, bias")


def _expression(value: object, what: str) -> str:
    if isinstance(value, float) and math.isfinite(value):
        return exact_text(Fraction(value))
    if not isinstance(value, str):
        raise InputError(f"{what} holds {quoted(value)}, which is not a number or a string")
    return value


def recorded_activation(header: dict[str, Any]) -> str | None:
    """Format 1 defines an activation that is left out as tanh. A file claims that format by its number or a target."""
    if "activation" not in header:
        return "tanh" if header.keys() & {"format", "target"} else None
    return None if header["activation"] is None else read_activation(header["activation"])


def read_saved_problem(header: dict[str, Any], inputs: int) -> SavedProblem:
    domain, names = header.get("domain"), header.get("variables")
    if domain is not None:
        if not isinstance(domain, list) or not all(isinstance(ends, list) and len(ends) == 2 for ends in domain):
            raise InputError("'domain' must be a list of [low, high] pairs, such as [[0, 1]]")
        domain = tuple((_expression(low, "'domain'"), _expression(high, "'domain'")) for low, high in domain)
    if names is not None and not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise InputError('\'variables\' must be a list of names, such as ["t", "x"]')
    for key, values in (("domain", domain), ("variables", names)):
        if values is not None and len(values) != inputs:
            raise InputError(f"{key!r} has {len(values)} entries, but the network has {inputs} inputs")
    order = read_integer(header["k"], "'k'", 0, limits.DERIVATIVE_ORDER) if "k" in header else None
    target = _expression(header["target"], "'target'") if "target" in header else None
    where = header.get("where", [])
    if not (isinstance(where, list) and all(isinstance(each, str) for each in where)):
        raise InputError("'where' must be a list of inequalities, such as [\"x^2 + y^2 <= 1\"]")
    return SavedProblem(target, domain, tuple(names) if names else None, order, tuple(where) or None)


def with_header(network: Network, header: dict[str, Any]) -> Network:
    return replace(network, problem=read_saved_problem(header, network.inputs))


def read(content: bytes, activation: str | None) -> Network:
    document = parse(content)
    if not isinstance(document.get("layers"), list):
        raise InputError("it needs 'layers': a list of objects, each with a 'weight' and a 'bias'")
    layers = [_layer(layer, number) for number, layer in enumerate(document["layers"], 1)]
    dtype = str(document.get("dtype", "float64")).strip().lower()
    activation = recorded_activation(document) or activation
    network = with_header(Network.dense(layers, activation, dtype), document)
    if activation is None:
        raise needs_activation(EXPORT_ADVICE.format(inputs=network.inputs))
    return network


def plain(network: Network) -> Network:
    """The same function in the one shape that JSON and npz can hold."""
    mixed = len({layer.activation for layer in network.layers} - {None}) > 1
    return (network.with_tanh() if mixed else network).folded()


def header(network: Network) -> dict[str, Any]:
    fields = {name: value for name, value in asdict(network.problem).items() if value is not None}
    if network.problem.domain:
        fields["domain"] = [
            [int(end) if re.fullmatch(r"-?[0-9]{1,15}", end) else end for end in ends]
            for ends in network.problem.domain
        ]
    activation = next((layer.activation for layer in network.layers if layer.activation), "tanh")
    return {
        "format": FORMAT_WITH_A_REGION if network.problem.where else FORMAT,
        "activation": activation,
        "dtype": network.dtype,
        **fields,
    }


def _spelled(values: Array) -> list[Any]:
    if values.dtype != object:
        return list(values.tolist())
    return (
        [exact_text(Fraction(value)) if value else 0 for value in values]
        if values.ndim == 1
        else list(map(_spelled, values))
    )


def write(network: Network) -> bytes:
    network = plain(network)
    layers = [json.dumps({"weight": _spelled(layer.weight), "bias": _spelled(layer.bias)}) for layer in network.layers]
    opening = json.dumps(header(network)).removesuffix("}")
    return (opening + ',\n "layers": [\n  ' + ",\n  ".join(layers) + "]}\n").encode()
