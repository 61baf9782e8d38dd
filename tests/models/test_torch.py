"""Live PyTorch modules, and the files that PyTorch writes."""

import argparse
import copy
import re
import warnings

import numpy as np
import pytest

from tanhbound import InputError, Network, load_network

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
POINTS = np.random.default_rng(0).uniform(-1, 1, (9, 2))


def mlp(*middle):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(2, 4), *middle, nn.Linear(4, 2)).double().eval()


class Around(nn.Module):
    """A small network, and a function of it and the input."""

    def __init__(self, function):
        super().__init__()
        self.net, self.function = mlp(nn.Tanh()), function
        self.register_buffer("low", torch.tensor([-1.0, -2.0]).double())

    def forward(self, x):
        return self.function(self, x)


class SpaceAndTime(Around):
    def forward(self, x, t, scale=2):
        return self.function(self, x, t) * scale


def assigned(module, x):
    result = torch.zeros(len(x), 3, dtype=x.dtype)
    result[:, 0] = x[:, 1]
    result[:, 1:] += module.net(x)
    result[:, 2].mul_(3)
    return result


def trained_batch_norm():
    module = mlp(nn.BatchNorm1d(4)).train()
    module(torch.rand(9, 2).double())
    return module.eval()


def old_weight_norm():
    with warnings.catch_warnings(action="ignore"):
        return mlp(nn.utils.weight_norm(nn.Linear(4, 4)))


LAYERS = [
    nn.Tanh(),
    nn.Sigmoid(),
    nn.SiLU(inplace=True),
    nn.GELU(),
    nn.GELU("tanh"),
    nn.Softplus(),
    nn.Softplus(3, 0.5),
]
LAYERS += [
    nn.Mish(),
    nn.ELU(0.5),
    nn.SELU(),
    nn.CELU(2),
    nn.ReLU(inplace=True),
    nn.ReLU6(),
    nn.LeakyReLU(0.1),
    nn.PReLU(4),
]
LAYERS += [nn.Hardtanh(-0.1, 0.2), nn.Hardswish(), nn.Hardsigmoid(), nn.Softsign(), nn.Tanhshrink(), nn.LogSigmoid()]
LAYERS += [nn.Softmax(1), nn.LogSoftmax(-1), nn.LayerNorm(4), nn.RMSNorm(4), nn.Dropout()]
FUNCTIONS = {
    "hard constraint": lambda m, x: x * (1 - x) * m.net(2 * (x - m.low) / (1 - m.low) - 1),
    "fourier": lambda m, x: m.net(torch.cat([torch.sin(np.pi * x[:, :1]), torch.cos(x[:, 1:])], -1)),
    "tuple": lambda m, x: (m.net(x)[:, 1], {"rest": x.exp() + m.net(x)}),
    "assignment": assigned,
    "powers": lambda m, x: x**3 + 2**x + (2 + x) ** 0.1 + (2 + x).rsqrt() + m.net(x).square(),
    "reductions": lambda m, x: torch.stack(
        [each(m.net(x), 1) for each in (torch.sum, torch.mean, torch.prod, torch.var, torch.std, torch.logsumexp)], 1
    ),
    "lengths": lambda m, x: F.normalize(m.net(x)) + x.norm(dim=1, keepdim=True) + x.max(1, keepdim=True).values,
    "where": lambda m, x: torch.where((x > 0) & ~(x >= 0.5), m.net(x), x.sign() * x.clamp(min=-0.2)),
    "sum of masks": lambda m, x: torch.where((x > -0.5) + (x > 0), x, m.net(x)),
    "masks": lambda m, x: torch.addcmul(m.net(x).masked_fill(x > 0, 2), (x < 0.3).double(), x, value=3),
    "einsum": lambda m, x: torch.einsum("bi,oi->bo", x, m.net[0].weight) + torch.einsum("bi,bi->b", x, x)[:, None],
    "layout": lambda m, x: F.pad(m.net(x)[:, [1, 0, 1]].repeat(1, 2).flip(1).roll(1, 1), (1, 0), value=2.0).T.T,
    "constants": lambda m, x: m.net(x)[:, :1] * torch.linspace(0, 1, 3).double() + torch.ones_like(x[:, 1:]),
}
MODULES = {
    **{str(layer): lambda layer=layer: mlp(layer) for layer in LAYERS},
    **{name: lambda function=function: Around(function) for name, function in FUNCTIONS.items()},
    "batch norm": trained_batch_norm,
    "weight norm": lambda: mlp(nn.utils.parametrizations.weight_norm(nn.Linear(4, 4))),
    "old weight norm": old_weight_norm,
    "spectral norm": lambda: mlp(nn.utils.parametrizations.spectral_norm(nn.Linear(4, 4))),
}


def rows(result):
    if isinstance(result, torch.Tensor):
        return result.detach().numpy().reshape(len(POINTS), -1)
    return np.hstack([rows(each) for each in (result.values() if isinstance(result, dict) else result)])


@pytest.mark.parametrize("name", MODULES)
def test_a_module_is_read_as_it_runs(name):
    module = MODULES[name]()
    model = load_network(module, inputs=2)
    assert model.dtype == "float64" and model(POINTS) == pytest.approx(rows(module(torch.tensor(POINTS))), abs=1e-13)


def test_a_forward_pass_that_differentiates():
    module = Around(lambda m, x: torch.autograd.grad(m.net(x)[:, 0].sum(), x, create_graph=True)[0])
    expected = rows(module(torch.tensor(POINTS, requires_grad=True)))
    assert load_network(module)(POINTS) == pytest.approx(expected, abs=1e-13)


def test_a_plain_module_is_a_chain_in_its_own_type():
    with torch.inference_mode():
        model = load_network(mlp(nn.Tanh()).float())
    assert isinstance(model, Network) and repr(model) == "<Network: 2-4-2, tanh, float32>"
    assert load_network(Around(lambda m, x: m.net(x.half().double()))).dtype == "float16"


@pytest.mark.parametrize(
    "join", [lambda x, t: torch.cat([x, t], 1), lambda x, t: torch.cat([x[:, None], t.unsqueeze(1)], 1).view(len(x), 2)]
)
def test_arguments_lend_their_names(join):
    module = SpaceAndTime(lambda m, x, t: m.net(join(x, t)))
    model = load_network(module)
    assert model.input_names == ("x", "t")
    assert model(POINTS) == pytest.approx(2 * rows(module.net(torch.tensor(POINTS))), abs=1e-13)


def test_the_number_of_inputs_is_found_or_asked_for():
    assert load_network(Around(FUNCTIONS["fourier"])).inputs == 2
    assert load_network(nn.Tanh()).inputs == 1
    broadcasting = Around(lambda m, x: m.net(x - m.low))
    with pytest.raises(InputError, match="1 or 2 inputs"):
        load_network(broadcasting)
    assert load_network(broadcasting, inputs=2).inputs == 2


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda m, x: m.net(x - x.mean(0)), "different samples"),
        (lambda m, x: m.net(x).flip(0), "mixes the samples"),
        (lambda m, x: m.net(x) / len(x), "number of samples"),
        (lambda m, x: m.net(x) if x[0, 0] < 50 else x, "branches on a value"),
        (lambda m, x: m.net(torch.from_numpy(np.sin(x.numpy()))), r"out of PyTorch with numpy\(\)"),
        (lambda m, x: m.net(x).floor(), "operator floor"),
        (lambda m, x: m.net(x)[x > 0], "by their values"),
        (lambda m, x: m.net(x).max(1).indices.double(), "uses an index"),
        (lambda m, x: m.net(x).long(), "int64"),
        (lambda m, x: m.net(x).bfloat16(), "bfloat16"),
        (lambda m, x: m.net(x) + torch.rand(2), "random"),
        (lambda m, x: m.net(x) + m.low.add_(1), "changes the module's own tensors"),
        (lambda m, x: m.missing, "its forward fails.*missing"),
        (lambda m, x: None, "gives a NoneType"),
    ],
)
def test_what_cannot_be_read_is_named(function, cause):
    module = Around(function)
    with pytest.raises(InputError, match=cause):
        load_network(module, inputs=2)
    assert module.low.tolist() == [-1, -2]


@pytest.mark.parametrize("layer", [nn.BatchNorm1d(4), nn.BatchNorm1d(4, track_running_stats=False), nn.Dropout()])
def test_training_mode_is_refused_and_leaves_the_module_as_it_was(layer):
    module = mlp(layer).train()
    before, random = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    with pytest.raises(InputError, match=r"model.eval\(\)"):
        load_network(module)
    assert module.training and torch.equal(random, torch.get_rng_state())
    assert all(torch.equal(before[name], tensor) for name, tensor in module.state_dict().items())


def test_what_a_forward_pass_assigns_is_put_back():
    def counting(module, x):
        module.calls += 1
        module.seen.append(x)
        return module.net(x)

    module = Around(counting)
    module.calls, module.seen = 0, []
    load_network(module)
    assert (module.calls, module.seen) == (0, []) and all(each.grad is None for each in module.parameters())


@pytest.mark.parametrize("is_zipped", [True, False])
@pytest.mark.parametrize("name", ["bare.pt", "checkpoint.pth"])
def test_files_of_torch_save(tmp_path, name, is_zipped):
    module = mlp(nn.Tanh())
    module[0].weight.data = torch.rand(3, 9).double()[1:, 1::2].T  # A view into a larger block.
    moments = {0: {"exp_avg": torch.ones(4, 2), "step": torch.tensor(3)}}
    checkpoint = {"epoch": np.int64(3), "args": argparse.Namespace(lr=1), "optimizer": {"state": moments}}
    checkpoint |= {"val_loss": torch.ones(3).bfloat16(), "model": module.state_dict(keep_vars=True), "loss": [0.5] * 9}
    saved = module.state_dict() if name == "bare.pt" else checkpoint
    torch.save(saved, tmp_path / name, _use_new_zipfile_serialization=is_zipped)
    network = load_network(tmp_path / name, activation="tanh")
    assert network(POINTS) == pytest.approx(rows(module(torch.tensor(POINTS))), abs=1e-13)


def test_a_whole_pickled_model_gets_a_line_that_exports_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.save({"net": mlp(nn.Tanh())}, "whole.pt", _use_new_zipfile_serialization=False)
    with pytest.raises(InputError) as refusal:
        load_network("whole.pt", activation="tanh")
    pytest.importorskip("onnxscript")
    line = re.search(r"(model = )?torch\.(load|onnx).*'model.onnx'\)", str(refusal.value))[0]
    with warnings.catch_warnings(action="ignore"):
        exec(line, {"torch": torch})
    assert load_network("model.onnx")(POINTS) == pytest.approx(rows(mlp(nn.Tanh())(torch.tensor(POINTS))), abs=1e-13)
