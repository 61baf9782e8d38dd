"""Damaged and shuffled model files, seeded. Each gets a clear refusal, or a model that is the file's function."""

import io
import pickle
import random
import sys
import types
import zipfile
from collections import OrderedDict
from contextlib import suppress

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_models import build, run_rows
from test_bare_weights import chain, named, safetensors_bytes
from test_onnx_graphs import FORMS, POINTS

from tanhbound import InputError, load_network
from tanhbound.models.onnx.nodes import RULES

ROUNDS = 200
INTEGERS = [0, 1, -1, 2, 3, -3, 7, 10**9, 2**63 - 1, -(2**63)]
FLOATS = [0.0, 1.0, -1.0, 0.5, 3.0, 1e-40, 1e9, np.inf, np.nan]


def answer(path, **options):
    try:
        model = load_network(path, **options)
    except InputError as refusal:
        assert len(str(refusal)) < 1_500
        return None
    assert model(np.zeros(model.inputs)).shape == (1, model.outputs) and model.description
    return model


def any_array(rng):
    shape = [rng.choice([0, 1, 1, 2, 3, 3]) for _ in range(rng.choice([0, 1, 1, 2, 3]))]
    kind = rng.choice(["int64", "int64", "float32", "float32", "float64", "bool"])
    pool = INTEGERS if kind == "int64" else FLOATS
    return np.array([rng.choice(pool) for _ in range(int(np.prod(shape)))], kind).reshape(shape)


def mutate(model, rng):
    graph = model.graph
    node = rng.choice(graph.node)
    names = [
        "",
        "x",
        *(each.name for each in graph.initializer),
        *(name for each in graph.node for name in each.output),
    ]
    match rng.randrange(7):
        case 0:
            node.domain, _, node.op_type = rng.choice(list(RULES)).rpartition(".")
        case 1 if node.input:
            node.input[rng.randrange(len(node.input))] = rng.choice(names)
        case 2:
            node.input.append(rng.choice(names)) if rng.random() < 0.5 or not node.input else node.input.pop()
        case 3 if graph.initializer:
            stored = rng.choice(graph.initializer)
            stored.CopyFrom(numpy_helper.from_array(any_array(rng), stored.name))
        case 4 if known := RULES.get(node.op_type, RULES["Gemm"]).attributes.split():
            name, value = rng.choice(known), rng.choice([*INTEGERS, *FLOATS, [1], [0, -1], [0.5], "ij"])
            kept = [each for each in node.attribute if each.name != name]
            node.ClearField("attribute")
            node.attribute.extend([*kept, helper.make_attribute(name, value)])
        case 5:
            model.opset_import[0].version = rng.choice([1, 6, 9, 11, 13, 18, 21, 99])
        case _:
            graph.output[0].name = rng.choice(names)


def test_shuffled_graphs(tmp_path):
    rng, path, compared = random.Random(0), tmp_path / "n.onnx", 0
    for _ in range(ROUNDS):
        body, options = rng.choice(list(FORMS.values()))
        graph = build(body, **options)
        for _ in range(rng.choice([1, 1, 2, 3])):
            mutate(graph, rng)
        onnx.save(graph, path)
        if model := answer(path):
            expected = None
            with suppress(Exception):  # onnxruntime is stricter about types and opsets.
                expected = run_rows(path, POINTS)
            if expected is not None and expected.shape[1] == model.outputs and (abs(expected) < 1e6).all():
                found, compared = model(POINTS), compared + 1
                assert not (abs(found - expected) > 1e-2 * (1 + abs(expected))).any(), onnx.printer.to_text(graph)
    assert compared > ROUNDS / 20


def checkpoint_pickle(arrays, monkeypatch):
    """What torch.save writes, made without PyTorch."""
    module = types.ModuleType("made_up")
    monkeypatch.setitem(sys.modules, "made_up", module)
    for name in ("FloatStorage", "_rebuild_tensor_v2"):
        setattr(module, name, type(name, (), {"__module__": "made_up"}))

    class Pickler(pickle.Pickler):
        def persistent_id(self, item):
            return ("storage", module.FloatStorage, item.decode(), "cpu", 0) if isinstance(item, bytes) else None

        def reducer_override(self, item):
            if not isinstance(item, np.ndarray):
                return NotImplemented
            key = next(name for name in arrays if arrays[name] is item).encode()
            return module._rebuild_tensor_v2, (key, 0, item.shape, [step // 4 for step in item.strides], False, {})

    Pickler(stream := io.BytesIO(), 2).dump({"epoch": 3, "model": OrderedDict(arrays)})
    return stream.getvalue()


def zipped(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def damaged(content, rng):
    result = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        place = rng.randrange(len(result) + 1)
        result[place : place + rng.choice([0, 1, 1, 1, 9])] = rng.choice([b"", b"\xff", b"9", b"-", rng.randbytes(1)])
    return bytes(result)


@pytest.mark.parametrize("suffix", [".onnx", ".npz", ".safetensors", ".pt"])
def test_damaged_files(tmp_path, monkeypatch, suffix):
    rng, path, opened = random.Random(0), tmp_path / f"n{suffix}", 0
    arrays = named(chain([2, 3, 1]), ["net.0.{}", "net.2.{}"])
    members = {}
    for name, values in arrays.items():
        np.save(stream := io.BytesIO(), values)
        members |= {f"{name}.npy": stream.getvalue()} if suffix == ".npz" else {f"a/data/{name}": values.tobytes()}
    if suffix == ".pt":
        members["a/data.pkl"] = checkpoint_pickle(arrays, monkeypatch)
    graphs = [build(body, **options).SerializeToString() for body, options in FORMS.values() if suffix == ".onnx"]
    for _ in range(ROUNDS):
        if suffix in (".onnx", ".safetensors"):
            content = damaged(rng.choice(graphs or [safetensors_bytes(arrays)]), rng)
        elif rng.random() < 0.3:
            content = damaged(zipped(members), rng)
        else:  # Inside the archive, where its checksums do not help.
            name = rng.choice([*members, *[list(members)[-1]] * 9])
            content = zipped(members | {name: damaged(members[name], rng)})
        path.write_bytes(content)
        opened += answer(path, activation=None if suffix == ".onnx" else "tanh") is not None
    assert 0 < opened < ROUNDS


def test_any_names_and_shapes(tmp_path):
    rng, opened = random.Random(0), 0
    layers, parts = (
        ["", "0", "2", "fc1", "fc01", "in", "out", "a.0", "dense", "dense_1"],
        ["weight", "bias", "kernel", "w"],
    )
    for _ in range(ROUNDS):
        shapes = [(), (1,), (2,), (0, 2), (1, 2), (2, 1), (2, 2), (2, 2), (2, 2), (2, 2, 1)]
        arrays = {
            rng.choice(layers) + rng.choice("../_") + rng.choice(parts): np.ones(rng.choice(shapes))
            for _ in range(rng.randint(1, 4))
        }
        np.savez(tmp_path / "n.npz", **arrays)
        order = rng.choice([None, None, None, rng.sample(layers, 2)])
        opened += answer(tmp_path / "n.npz", activation=rng.choice(["tanh", "relu", None]), layers=order) is not None
    assert 0 < opened < ROUNDS
