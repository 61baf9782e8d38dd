"""Files that hold only weights: their order, their layout, and what they leave out."""

import json
import os
import pickle
import re
import zipfile

import numpy as np
import pytest
from oracles import random_layers

from tanhbound import InputError, Network, load_network, save_network
from tanhbound.models.storage import read_models

POINTS = np.random.default_rng(0).normal(size=(5, 2))


def chain(sizes):
    return [[part.astype("float32") for part in pair] for pair in random_layers(1, sizes)]


def by_hand(layers, points):
    for weight, bias in layers[:-1]:
        points = np.sin(points @ weight.T + bias)
    return points @ layers[-1][0].T + layers[-1][1]


def named(layers, names, parts=("weight", "bias"), transposed=False):
    return {
        name.format(part): values.T if transposed else values
        for name, layer in zip(names, layers, strict=True)
        for part, values in zip(parts, layer, strict=True)
    }


def opened(tmp_path, arrays, activation="sin", **options):
    np.savez(tmp_path / "n.npz", **arrays)
    return load_network(tmp_path / "n.npz", activation=activation, **options)


def safetensors_bytes(arrays, kind="F32"):
    table, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in sorted(arrays.items()):
        table[name] = {"dtype": kind, "shape": values.shape, "data_offsets": [len(data), len(data) + values.nbytes]}
        data += values.tobytes()
    return len(text := json.dumps(table).encode()).to_bytes(8, "little") + text + data


SQUARE, TAPERED = [2, 2, 2, 2], [2, 5, 5, 1]


@pytest.mark.parametrize("arrange", [dict, lambda arrays: dict(sorted(arrays.items()))])
@pytest.mark.parametrize(
    ("sizes", "names", "options"),
    [
        (SQUARE, ["net.2.{}", "net.10.{}", "net.12.{}"], {}),
        (SQUARE, ["input.{}", "hidden.0.{}", "final.{}"], {}),
        (SQUARE, ["module.fc1.{}", "module.fc2.{}", "module.fc3.{}"], {}),
        (TAPERED, ["lift.{}", "mix.{}", "drop.{}"], {}),
        (TAPERED, ["{}_0", "{}_1", "{}_2"], {}),
        (TAPERED, ["{}0", "{}1", "{}2"], {"parts": "Wb", "transposed": True}),
        (TAPERED, ["{}.0", "{}.1", "{}.2"], {"parts": ("weights", "biases"), "transposed": True}),
        (TAPERED, ["arr_{}"], None),
        (TAPERED, ["mlp/linear_0/{}", "mlp/linear_1/{}", "mlp/linear_2/{}"], {"parts": "wb", "transposed": True}),
        (SQUARE, [f"params/Dense_{i}/{{}}" for i in (0, 2, 10)], {"parts": ("kernel", "bias"), "transposed": True}),
        (SQUARE, ["dense/{}:0", "dense_1/{}:0", "dense_2/{}:0"], {"parts": ("kernel", "bias"), "transposed": True}),
        (SQUARE, [f"layers/dense{i}/vars/{{}}" for i in ("", "_1", "_2")], {"parts": "01", "transposed": True}),
    ],
)
def test_names_as_frameworks_write_them(tmp_path, arrange, sizes, names, options):
    layers = chain(sizes)
    listed = {f"arr_{place}": part.T for place, part in enumerate(part for layer in layers for part in layer)}
    network = opened(tmp_path, arrange(listed if options is None else named(layers, names, **options)))
    assert network.dtype == "float32" and network(POINTS) == pytest.approx(by_hand(layers, POINTS), abs=1e-12)


def test_the_refusal_without_an_activation_gives_both_ways_out(tmp_path):
    with pytest.raises(InputError, match=r"--activation tanh. Scaling, constraints.*export\(.*rand\(2, 2,"):
        opened(tmp_path, named(chain(TAPERED), ["0.{}", "2.{}", "4.{}"]), None)


def test_ten_runs_after_nine_however_the_keys_are_sorted(tmp_path):
    names = ["first", *(f"hidden{place}" for place in range(1, 11)), "out"]
    arrays = named(chain([1, *[4] * 11, 1]), [name + ".{}" for name in names])
    assert opened(tmp_path, dict(sorted(arrays.items()))).description.endswith(" > ".join(names))


@pytest.mark.parametrize(
    ("sizes", "names", "saved"),
    [
        ([2, 4, 4, 4, 1], ["fc_in", "h1", "h2", "out"], [0, 2, 1, 3]),
        ([2, 4, 4, 4, 1], ["a", "c", "b", "d"], [0, 1, 2, 3]),
        ([2, 4, 2], ["up", "down"], [1, 0]),
        ([2, 4, 1, 4, 3], ["u.0", "u.2", "v.0", "v.2"], [0, 1, 2, 3]),
    ],
)
def test_a_doubtful_order_is_refused_until_it_is_given(tmp_path, sizes, names, saved):
    layers = chain(sizes)
    arrays = named([layers[place] for place in saved], [names[place] + ".{}" for place in saved])
    with pytest.raises(InputError, match=r"in doubt.*--layers \w"):
        opened(tmp_path, arrays)
    for given in (names, " , ".join(names)):
        assert opened(tmp_path, arrays, layers=given)(POINTS) == pytest.approx(by_hand(layers, POINTS), abs=1e-12)


def test_the_expected_inputs_tell_where_a_chain_starts(tmp_path):
    arrays = dict(sorted(named(chain([2, 4, 2]), ["up.{}", "down.{}"]).items()))
    assert opened(tmp_path, arrays, inputs=2).layer_names == ("up", "down")


def test_square_weights_of_no_known_layout_are_refused_even_in_order(tmp_path):
    for options in ({}, {"layers": "W0,W1,W2"}):
        with pytest.raises(InputError, match="both as W @ x and as x @ W"):
            opened(tmp_path, named(chain(SQUARE), ["{}0", "{}1", "{}2"], "Wb"), **options)


def test_records_of_training_are_passed_over_and_one_of_two_models_can_be_chosen(tmp_path):
    names = ["{}.0.{{}}", "{}.2.{{}}", "{}.4.{{}}"]
    first, second = chain(TAPERED), chain([2, 3, 3, 1])
    arrays = named(first, [name.format("model") for name in names])
    arrays |= {"loss": np.ones(9), "epoch": 3, "width": 5, "activation": "sin", "notes": np.array([{}])}
    arrays |= named(second, [name.format("opt_state/mu") for name in names])
    assert opened(tmp_path, arrays)(POINTS) == pytest.approx(by_hand(first, POINTS), abs=1e-12)
    arrays |= named(second, [name.format("ema") for name in names])
    with pytest.raises(InputError, match="--layers"):
        opened(tmp_path, arrays)
    assert opened(tmp_path, arrays, layers="ema")(POINTS) == pytest.approx(by_hand(second, POINTS), abs=1e-12)


def suggested_layers(refusal):
    return re.search(r"--layers (\S+)$", str(refusal.value))[1]


@pytest.mark.parametrize(
    "more",
    [{"lb": np.zeros(2)}, {"y_std": 60.0}, {"config.activation": "tanh"}, {"B": np.eye(3)}, {"omega_0": 30}],
    ids=lambda more: next(iter(more)),
)
def test_what_may_change_the_function_is_refused_until_it_is_left_out_and_then_listed(run, tmp_path, more):
    arrays = named(chain(TAPERED), ["0.{}", "2.{}", "4.{}"]) | {"optimizer.state.0.exp_avg": np.eye(2)} | more
    with pytest.raises(InputError, match=f"also holds {next(iter(more))}, which") as refusal:
        opened(tmp_path, arrays)
    command = f"certify n.npz --activation sin --f 0 --layers {suggested_layers(refusal)}"
    assert run(f"{command} --json").json["left_out"] == list(more) and next(iter(more)) in run(command).out


@pytest.mark.parametrize("names", [["0.{}", "1.{}", "3.{}"], ["net.0.{}", "net.1.{}", "net.2.{}"]])
def test_layers_numbered_with_no_room_for_an_activation_are_refused(tmp_path, names):
    with pytest.raises(InputError, match="no room for an activation") as refusal:
        opened(tmp_path, named(chain(TAPERED), names))
    assert opened(tmp_path, named(chain(TAPERED), names), layers=suggested_layers(refusal)).widths == (5, 5)
    assert opened(tmp_path, named(chain(TAPERED), ["linears.0.{}", "linears.1.{}", "linears.2.{}"])).widths == (5, 5)


def test_a_suggested_order_fits_the_shapes_and_holds_no_optimisers_state(tmp_path):
    layers, names = chain([1, 4, 4, 4, 1]), ["fc1", "hidden.0", "hidden.1", "fc2"]
    arrays = named([layers[place] for place in (0, 3, 1, 2)], [names[place] + ".{}" for place in (0, 3, 1, 2)])
    arrays |= {f"opt_state/0/mu/{name}": 0 * values for name, values in arrays.items()}
    with pytest.raises(InputError, match="in doubt") as refusal:
        opened(tmp_path, arrays)
    assert suggested_layers(refusal) == ",".join(names)


class Bomb:
    def __reduce__(self):
        return os.mkdir, ("pickle ran",)


@pytest.mark.parametrize(
    ("arrays", "options", "cause"),
    [
        ({"0.weight": np.array([[Bomb()]])}, {}, "plain arrays"),
        ({"0.weight": np.eye(2), "1.running_mean": np.ones(2)}, {}, "running_mean"),
        ({"0.weight": np.eye(2), "1.weight": np.ones(2)}, {}, "it also holds 1.weight"),
        ({"0.weight": np.eye(2), "0.mask": np.eye(2)}, {}, "0.mask"),
        ({"0.weight_g": np.ones((2, 1)), "0.weight_v": np.eye(2)}, {}, "weight_g"),
        ({"0.weight": np.ones((2, 3)), "0.bias": np.ones(3)}, {}, "do not form one chain"),
        ({"0.weight": np.eye(2) * 1j}, {}, "complex"),
        ({"0.weight": np.eye(2)}, {"layers": "0,1"}, "'1' is not the name"),
        ({"0.weight": np.eye(2)}, {"layers": ","}, "--layers: name from"),
        ({"0.weight": np.eye(2)}, {"activation": "soft"}, "--activation: 'soft' is not known"),
        ({}, {}, "no layers"),
    ],
)
def test_bad_archives_are_refused(tmp_path, monkeypatch, arrays, options, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        opened(tmp_path, arrays, **options)
    assert os.listdir() == ["n.npz"]


def test_the_options_serve_whichever_of_two_models_holds_bare_weights(tmp_path):
    opened(tmp_path, named(chain(TAPERED), ["0.{}", "2.{}", "4.{}"]))
    save_network(Network.dense(chain(TAPERED)), tmp_path / "saved.npz")
    pair = read_models([tmp_path / "saved.npz", tmp_path / "n.npz"], "sin", "0,2,4", None)
    assert [each.description for each in pair] == ["2-5-5-1, tanh", "2-5-5-1, sin, layers 0 > 2 > 4"]


def test_safetensors(tmp_path):
    layers, path = chain(TAPERED), tmp_path / "n.safetensors"
    arrays = named(layers, ["net.8.{}", "net.10.{}", "net.12.{}"])
    path.write_bytes(safetensors_bytes(arrays))
    assert load_network(path, activation="sin")(POINTS) == pytest.approx(by_hand(layers, POINTS), abs=1e-12)
    for content, cause in ((safetensors_bytes(arrays)[:-1], "cut short"), (safetensors_bytes(arrays, "BF16"), "BF16")):
        path.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            load_network(path, activation="sin")


def test_a_checkpoint_never_runs_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile("zipped.pt", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({"hook": Bomb()}))
    (tmp_path / "plain.pth").write_bytes(pickle.dumps(Bomb()))
    for name, cause in (("zipped.pt", "no layers"), ("plain.pth", "not a file that torch.save wrote")):
        with pytest.raises(InputError, match=cause):
            load_network(name, activation="tanh")
    assert not os.path.exists("pickle ran")


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("m.h5", "keras.saving.load_model('m.h5', compile=False)"),
        ("m.keras", "model.export('model.onnx', format='onnx')"),
        ("m.ckpt-9.index", "tf.train.load_checkpoint('m.ckpt-9')"),
        ("m.weights.h5", "model.load_weights('m.weights.h5')"),
        ("m.joblib", "skl2onnx.to_onnx(joblib.load('m.joblib')"),
        ("m.msgpack", "np.savez("),
    ],
)
def test_other_formats_get_the_line_that_exports_them(name, line):
    with pytest.raises(InputError) as refusal:
        load_network(name)
    assert line in str(refusal.value)
