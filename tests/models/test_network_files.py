"""JSON and npz files, and writing files whole."""

import json
import os
import pickle
import stat
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from oracles import random_layers

from tanhbound import InputError, Network, load_network, save_network
from tanhbound.models.network import Layer

DOCUMENT = """{"format": 1, "activation": "tanh", "target": "sin(x)", "domain": [[0, "pi/4"]],
 "layers": [{"weight": [[1.5], ["0.1"]], "bias": [0, 0.1]}, {"weight": [["1/3", "-7e546"]], "bias": [0]}]}"""
POINTS = np.random.default_rng(0).normal(size=(5, 2))


def weights(network):
    return [
        [Fraction(each) for each in part.ravel().tolist()]
        for layer in network.layers
        for part in (layer.weight, layer.bias)
    ]


def read(tmp_path, content, name="net.json"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_network(tmp_path / name)


def test_strings_are_exact_and_numbers_are_doubles(tmp_path):
    network = read(tmp_path, DOCUMENT)
    assert weights(network) == [[1.5, Fraction(1, 10)], [0, Fraction(0.1)], [Fraction(1, 3), -7 * 10**546], [0]]
    save_network(network, tmp_path / "again.json")
    again = load_network(tmp_path / "again.json")
    assert weights(again) == weights(network) and again.problem == network.problem


def test_a_double_spelled_as_a_string_is_still_a_double(tmp_path):
    assert read(tmp_path, DOCUMENT.replace('"0.1"', '"1/4"')).layers[0].weight.dtype == float


def test_a_weight_longer_than_pythons_digit_limit_survives(tmp_path):
    network = Network.dense([([[Fraction(7**6000, 3**100)]], [Fraction(11**5000, 10**5100)])])
    save_network(network, tmp_path / "long.json")
    assert weights(load_network(tmp_path / "long.json")) == weights(network)


@pytest.mark.parametrize("suffix", [".json", ".npz", ".onnx"])
def test_files_of_format_1_still_open(suffix):
    network = load_network(Path(__file__).parents[1] / "format_1" / f"network{suffix}")
    assert weights(network) == [[1.5, -2, 0.25, 1], [0, 1], [2, -1], [0.125]]
    assert (network.dtype, network.widths, network.problem.target, network.problem.k) == (
        "float32",
        (2,),
        "sin(x)*t",
        1,
    )
    assert (network.problem.variables, network.problem.domain) == (("t", "x"), (("0", "1/3"), ("-1", "pi")))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("net.json", b"\xef\xbb\xbf" + DOCUMENT.encode()),
        ("net.json", DOCUMENT.encode("utf-16")),
        ("mon réseau 1.JSON", DOCUMENT.replace("\n", "\r\n")),
        ("net.json", DOCUMENT.replace('"layers"', '"Layers"').replace('"weight"', '"WEIGHTS"').replace("tanh", "Tanh")),
        ("net.json", DOCUMENT.replace('"format": 1', '"k": null, "comment": "mine"')),
    ],
)
def test_json_as_people_save_it(tmp_path, name, content):
    assert weights(read(tmp_path, content, name)) == weights(read(tmp_path, DOCUMENT, "clean.json"))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format": 1', '"format": 3', "upgrade"),
        ('"tanh"', '"tahn"', "'tahn' is not known"),
        ('"bias": [0]', '"bias": [0], "activation": "tanh"', "unknown key 'activation'"),
        ('"format": 1', '"input_scale": 2', "unknown key"),
        ("1.5", "NaN", "not a finite number"),
        ("1.5", "1e999", "not a finite number"),
        ("1.5", "true", "not a finite number"),
        ('"0.1"', '"1e999999999"', "too large"),
        ('"1/3"', '"1/0"', "zero"),
        ('[[1.5], ["0.1"]]', '[[1.5, "0.1"]]', "outputs by inputs"),
        ('[0, "pi/4"]', "[0, 1], [0, 1]", "1 inputs"),
        ('"bias": [0]', '"bias": [0], "Bias": [1]', "twice"),
        ("}]}", "}]", "line 2"),
    ],
)
def test_bad_json_names_the_cause(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, DOCUMENT.replace(old, new))


@pytest.mark.parametrize("suffix", [".json", ".npz", ".onnx"])
@pytest.mark.parametrize(
    "activations", [("sigmoid", "sigmoid", None), ("tanh", None, "tanh"), ("sigmoid", "tanh", None)]
)
def test_every_format_keeps_the_function(tmp_path, suffix, activations):
    pairs = [(np.round(weight * 8) / 8, np.round(bias * 8) / 8) for weight, bias in random_layers(0, [2, 3, 3, 2])]
    expected, functions = POINTS, {"tanh": np.tanh, "sigmoid": lambda z: 1 / (1 + np.exp(-z)), None: lambda z: z}
    for (weight, bias), name in zip(pairs, activations, strict=True):
        expected = functions[name](expected @ weight.T + bias)
    save_network(
        Network(tuple(Layer(*pair, name) for pair, name in zip(pairs, activations, strict=True))),
        tmp_path / f"n{suffix}",
    )
    assert load_network(tmp_path / f"n{suffix}")(POINTS) == pytest.approx(expected, abs=1e-14)


@pytest.mark.parametrize("suffix", [".json", ".npz", ".onnx"])
@pytest.mark.parametrize("activation", ["relu", "sin", "silu", "gelu", "gelu_tanh", "elu", "softplus", "sinh"])
def test_every_format_keeps_any_activation(tmp_path, suffix, activation):
    network = Network.dense(random_layers(0, [2, 3, 1]), activation)
    save_network(network, tmp_path / f"n{suffix}")
    assert load_network(tmp_path / f"n{suffix}")(POINTS) == pytest.approx(network(POINTS), abs=1e-14)


def test_a_network_runs_its_own_activation_and_refuses_one_that_it_does_not_know():
    pairs = [([[1.0]], [0.0])] * 2
    assert Network.dense(pairs, "ReLU")([-0.5, 2]).tolist() == [[0], [2]]
    for make in (lambda: Network.dense(pairs, "tanhh"), lambda: Network((Layer(np.eye(1), np.zeros(1), "tanhh"),))):
        with pytest.raises(InputError, match="'tanhh' is not known"):
            make()


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_network_takes_its_float_type_from_its_arrays(dtype):
    assert Network.dense([(np.ones((1, 1), dtype), [0]), ([[1.0]], [0.0])]).dtype == dtype
    assert Network.dense([(np.ones((1, 1), dtype), [0])], dtype="float64").dtype == "float64"


def test_a_network_pickles_and_prints_briefly():
    network = Network.dense(random_layers(0, [1, 200, 200, 1]))
    assert repr(network) == "<Network: 1-200-200-1, tanh, float64>" and len(repr(network.layers)) < 200
    assert Network.dense(random_layers(0, [1, *[2] * 100, 1])).description == "1-2x100-1, tanh"
    assert pickle.loads(pickle.dumps(network)).graph is network.graph


@pytest.mark.parametrize("header", ["", '"activation": null, "format": 1,', '"dtype": "float32",'])
def test_json_that_does_not_record_its_activation_needs_the_option(tmp_path, header):
    content = "{" + header + '"layers": [{"weight": [[1]]}, {"weight": [[1]]}]}'
    with pytest.raises(InputError, match="--activation tanh"):
        read(tmp_path, content)
    assert load_network(tmp_path / "net.json", activation="relu").description == "1-1-1, relu"


@pytest.mark.parametrize("header", ['"format": 1', '"target": "x"'])
def test_format_1_defines_an_activation_that_is_left_out(tmp_path, header):
    assert (
        read(tmp_path, "{" + header + ', "layers": [{"weight": [[1]]}, {"weight": [[1]]}]}').description
        == "1-1-1, tanh"
    )


@pytest.mark.parametrize("suffix", [".json", ".npz", ".onnx"])
def test_an_option_cannot_overrule_what_a_file_records(suffix):
    path = Path(__file__).parents[1] / "format_1" / f"network{suffix}"
    assert load_network(path, activation="tanh").description == "2-2-1, tanh"
    with pytest.raises(InputError, match="drop --activation"):
        load_network(path, activation="relu")
    with pytest.raises(InputError, match="--layers"):
        load_network(path, layers="a,b")


def test_a_format_that_would_round_is_refused(tmp_path):
    with pytest.raises(InputError, match="would round"):
        save_network(Network.dense([([[Fraction(1, 3)]], [0])]), tmp_path / "n.npz")


@pytest.mark.parametrize(
    ("failure", "raised"), [(OSError(28, "No space left"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)]
)
def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch, failure, raised):
    network = read(tmp_path, DOCUMENT)

    def fail(descriptor):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised):
        save_network(network, tmp_path / "net.json")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("net.json", DOCUMENT)]


def test_saving_keeps_a_private_file_private_and_a_link_a_link(tmp_path):
    network = read(tmp_path, DOCUMENT)
    (tmp_path / "net.json").chmod(0o600)
    (tmp_path / "link.json").symlink_to("net.json")
    save_network(network, tmp_path / "link.json")
    assert (tmp_path / "link.json").is_symlink() and stat.S_IMODE((tmp_path / "net.json").stat().st_mode) == 0o600
    assert json.loads((tmp_path / "net.json").read_text())["dtype"] == "float64"
