import copy

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from torch import nn
from torch.nn import functional

from pellucid import PellucidError, load
from pellucid.network.binding import bind
from pellucid.network.graph import Graph
from pellucid.network.module import Module
from pellucid.network.operations import Scale
from pellucid.network.readers.pytorch.stack import read_stack

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
X = torch.randn(9, 3, generator=torch.Generator().manual_seed(1)) * 2


class Custom(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.body, self.a, self.b, self.c = body, nn.Linear(3, 4), nn.Linear(4, 4), nn.Linear(4, 2)
        self.gain, self.matrix = nn.Parameter(torch.rand(4)), nn.Parameter(torch.rand(3, 4))
        self.register_buffer("centre", torch.tensor([1.0, 2.0, 3.0]))
        self.spread = torch.tensor([2.0, 0.5, 4.0])

    def forward(self, x):
        return self.body(self, x)


def in_place(net, x):
    h = net.a(x)
    h[:, :2] *= 3
    h[:, 3] = h[:, 0].sin()
    h += net.b(h.relu_())
    return net.c(h)


def network(model):
    return model.members[0].network


def stack():
    return nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Dropout(), nn.Linear(5, 4), nn.Tanh(), nn.Linear(4, 1))


def with_statistics(net):
    net.train()(X * 2 + 1)
    return net.eval()


ACTIVATIONS = [nn.ReLU(True), nn.Tanh(), nn.Sigmoid(), nn.SiLU(), nn.Mish(), nn.Softsign(), nn.LeakyReLU(0.2), nn.ELU()]
ACTIVATIONS += [
    nn.ELU(0.5),
    nn.GELU(),
    nn.GELU("tanh"),
    nn.SELU(),
    nn.CELU(2),
    nn.Softplus(),
    nn.Softplus(3),
    nn.ReLU6(),
]
ACTIVATIONS += [
    nn.PReLU(),
    nn.PReLU(4),
    nn.Hardtanh(),
    nn.Hardswish(),
    nn.Hardsigmoid(),
    nn.LogSigmoid(),
    nn.Tanhshrink(),
]
ACTIVATIONS += [nn.LayerNorm(4), nn.BatchNorm1d(4), nn.Flatten(), nn.Identity()]


@pytest.mark.parametrize("layer", ACTIVATIONS, ids=str)
def test_stock_layers_become_a_graph(layer, assert_same):
    net = with_statistics(nn.Sequential(nn.Linear(3, 4), copy.deepcopy(layer), nn.Linear(4, 2))).double()
    model = load(net)
    assert isinstance(network(model), Graph)
    assert len(network(model).weights) == 26
    assert_same(model, 5 * X.double(), net(5 * X.double()), 1e-9)


TRACED = {
    "scalers": lambda net, x: net.c(net.a((x - net.centre) / net.spread).tanh()) * 7 + 100,
    "residual": lambda net, x: net.c((h := functional.gelu(net.a(x))) + net.b(h) * h),
    "features": lambda net, x: net.a(torch.stack([x[:, 0] * x[:, 2], x[:, 1].exp(), 1 / (1 + x[:, 2] ** 2)], 1)),
    "casts": lambda net, x: net.a(x.float().to("cpu").view(x.size(0), -1) - torch.tensor([1.0, 2, 3])).sum(1),
    "own matrix": lambda net, x: net.c(torch.sin(x @ net.matrix + net.gain)),
    "heads": lambda net, x: {"mean": net.a(x)[:, 0], "others": (net.c(net.b(x @ net.matrix)).clamp(min=0), None)},
    "open bounds": lambda net, x: net.a(x.clamp(torch.tensor([0, -1e30, -np.inf]), torch.tensor([np.inf, 1e30, 1]))),
    "in place": in_place,
}
UNTRACED = {
    "softmax": lambda net, x: net.c(net.a(x.float()).softmax(1)),
    "shared": lambda net, x: net.c(net.b(net.b(net.a(x)).tanh())),
    "gain": lambda net, x: net.c(torch.tanh(net.gain * net.a(x))),
    "branches": lambda net, x: torch.stack([net.a(row) if row[0] > 2 else -net.a(row) for row in x]),
}


def own_output(net, x):
    leaves = torch.utils._pytree.tree_leaves(net(x))
    return torch.cat([leaf.reshape(len(x), -1) for leaf in leaves if leaf is not None], 1)


@pytest.mark.parametrize("name", TRACED | UNTRACED)
def test_a_custom_forward(name, assert_same):
    net = Custom((TRACED | UNTRACED)[name])
    model = load(net)
    assert isinstance(network(model), Graph if name in TRACED else Module)
    assert_same(model, X, own_output(net, X))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_any_dtype_and_mode_and_the_module_is_untouched(dtype, assert_same):
    net = with_statistics(nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 1))).to(dtype)
    before, random_state = copy.deepcopy(net.train().state_dict()), torch.get_rng_state()
    with torch.inference_mode():
        model = load(net)
    assert net.training and torch.equal(random_state, torch.get_rng_state())
    torch.testing.assert_close(net.state_dict(), before, rtol=0, atol=0)
    assert_same(model, X, net.eval().double()(X.double()), 1e-12)
    assert [type(step.operation) for step in network(model).steps].count(Scale) == 1


@pytest.mark.parametrize("middle", [nn.Tanh(), nn.Softmax(1)], ids=str)
def test_a_frozen_layer_is_fixed_unless_all_are(middle, assert_same):
    net = nn.Sequential(nn.Linear(3, 4).requires_grad_(False), middle, nn.Linear(4, 1))
    assert_same(load(net), X, net(X))
    assert len(network(load(net)).weights) == 5
    assert len(network(load(net.requires_grad_(False))).weights) == 21


def test_the_fast_path_is_left_when_a_layer_is_altered(assert_same):
    net = stack().eval()
    assert read_stack(net) is not None
    net[1].register_forward_hook(lambda module, given, output: 2 * output)
    assert read_stack(net) is None
    assert_same(load(net), X, net(X))


@pytest.mark.parametrize("wrap", [nn.utils.weight_norm, nn.utils.parametrizations.weight_norm])
def test_reparametrised_layers(wrap, assert_same):
    net = nn.Sequential(wrap(nn.Linear(3, 4)), nn.Tanh(), nn.Linear(4, 1))
    assert_same(load(net), X, net(X))


def test_one_argument_for_each_column(assert_same):
    class Field(nn.Sequential):
        def forward(self, x, y, t):
            return super().forward(torch.cat([t, x, y], 1))

    net = Field(*stack()).eval()
    assert_same(load(net), X, net(*X.split(1, 1)))


def test_the_table_settles_the_width_of_a_module_that_slices(assert_same):
    net = Custom(lambda net, x: net.a(torch.stack([x[:, 0], x[:, 1], x[:, 0] * x[:, 1]], 1)))
    assert len(load(net).inputs) == 2
    model, _ = bind(net, pd.DataFrame(X.numpy(), columns=["a", "b", "unused"]))
    assert_same(model, X, net(X))


def test_a_scaler_that_broadcasts_does_not_hide_the_width():
    class Mean(nn.Module):
        def __init__(self):
            super().__init__()
            self.centre, self.line = torch.ones(3), nn.Linear(1, 1)

        def forward(self, x):
            return self.line((x - self.centre).mean(1, keepdim=True))

    assert len(load(Mean()).inputs) == 3


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda net, x: net.a(x - x.mean(0)), "other rows"),
        (lambda net, x: net.a(x) / len(x), "other rows"),
        (lambda net, x: functional.dropout(net.a(x)), "random"),
        (lambda net, x: net.a(torch.from_numpy(np.sin(x.detach().numpy()))), "outside PyTorch"),
        (lambda net, x: net.a(x.flow), "does not run on a table"),
    ],
)
def test_what_is_no_function_of_a_row_is_refused(body, message):
    with pytest.raises(PellucidError, match=message):
        load(Custom(body))


def test_a_slope_keeps_all_its_digits():
    line = nn.Linear(1, 1, bias=False, dtype=torch.float64)
    nn.init.constant_(line.weight, 1 + 1e-10)
    assert load(line).predict([[1.0]])[0] == 1 + 1e-10


class Scripted(nn.Module):
    def __init__(self, soft: bool):
        super().__init__()
        self.soft, self.hidden, self.norm, self.output = soft, nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Linear(4, 1)

    def forward(self, x):
        h = self.norm(self.hidden(x.float()))
        return self.output(h.softmax(1) if self.soft else h.tanh()).squeeze(-1)


WRITERS = {
    "script": lambda net, path: torch.jit.script(net).save(path),
    "trace": lambda net, path: torch.jit.trace(net, X).save(path),
    "fixed rows": lambda net, path: torch.export.save(torch.export.export(net, (X[:1],)), path),
    "any rows": lambda net, path: torch.export.save(
        torch.export.export(net, (X,), dynamic_shapes=[{0: torch.export.Dim("rows")}]), path
    ),
}


@pytest.mark.parametrize(("writer", "soft"), [*((name, False) for name in WRITERS), ("script", True)])
def test_programs_need_trust(writer, soft, tmp_path, assert_same):
    if writer in ("script", "trace") and not hasattr(torch.jit, "load"):
        pytest.skip("PyTorch 2.16 has no TorchScript")
    net, path = with_statistics(Scripted(soft)), tmp_path / "net.pt2"
    WRITERS[writer](net, path)
    with pytest.raises(PellucidError, match="trust=True"):
        load(path)
    model = load(path, trust=True)
    assert_same(model, X, net(X))
    assert isinstance(network(model), Module if soft else Graph)
    assert network(model).linearise(X.double())[1].matrix().abs().sum(0).min() > 0
    assert len(network(model).weights) == 21


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickled_module_needs_trust(zipped, tmp_path, assert_same):
    net = stack().eval()
    torch.save(net, tmp_path / "net.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(PellucidError, match="trust=True"):
        load(tmp_path / "net.pt")
    assert_same(load(tmp_path / "net.pt", trust=True), X, net(X))


STATE_WRITERS = {
    "plain": torch.save,
    "old": lambda state, path: torch.save(state, path, _use_new_zipfile_serialization=False),
    "checkpoint": lambda state, path: torch.save({"epoch": 3, "model_state_dict": state, "optimiser": {}}, path),
    "safetensors": safetensors.torch.save_file,
}


@pytest.mark.parametrize("writer", STATE_WRITERS)
def test_a_state_dict_needs_its_activation(writer, tmp_path, assert_same):
    middle = [layer for _ in range(4) for layer in (nn.Linear(4, 4), nn.Tanh(), nn.BatchNorm1d(4))]
    net = with_statistics(nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Tanh(), *middle, nn.Linear(4, 1)))
    trust = writer == "old" and torch.__version__ >= (2, 16)
    STATE_WRITERS[writer](net.state_dict(), tmp_path / "net")
    with pytest.raises(PellucidError, match="activation='relu'"):
        load(tmp_path / "net", trust=trust)
    assert_same(load(tmp_path / "net", activation="tanh", trust=trust), X, net(X))


def test_sorted_names_are_put_back_in_order(tmp_path, assert_same):
    layers = {"input": nn.Linear(3, 4), "hidden": nn.Linear(4, 4), "output": nn.Linear(4, 1)}
    safetensors.torch.save_model(nn.ModuleDict(layers), tmp_path / "net")
    net = nn.Sequential(layers["input"], nn.LeakyReLU(0.2), layers["hidden"], nn.SiLU(), layers["output"], nn.Sigmoid())
    assert_same(load(tmp_path / "net", activation=["leaky_relu:0.2", "SiLU", "sigmoid"]), X, net(X))
    safetensors.torch.save_model(nn.ModuleDict(layers | {"other": nn.Linear(4, 4)}), tmp_path / "net")
    with pytest.raises(PellucidError, match="several ways"):
        load(tmp_path / "net", activation="relu")


def test_a_state_dict_that_is_no_stack_is_refused():
    with pytest.raises(PellucidError, match="'gain', 'matrix' and 'centre'"):
        load(Custom(in_place).state_dict(), activation="relu")
    with pytest.raises(PellucidError, match="where the batch normalisation 'norm' stands"):
        load(Scripted(False).state_dict(), activation="tanh")
    with pytest.raises(PellucidError, match="'relish' is not known"):
        load(stack().state_dict(), activation="relish")


@pytest.mark.parametrize("activation", ["relu", "tanh", "silu"])
@pytest.mark.parametrize("layout", ["dna", "dnad", "and", "adn", "dan", "nad"])
def test_a_batch_norm_among_dropout_is_placed_by_its_statistics(layout, activation, assert_same):
    middle = {"d": nn.Dropout(0.1), "n": nn.BatchNorm1d(16)}
    middle["a"] = {"relu": nn.ReLU, "tanh": nn.Tanh, "silu": nn.SiLU}[activation]()
    net = nn.Sequential(nn.Linear(3, 16), *map(middle.get, layout), nn.Linear(16, 1))
    for _ in range(40):
        net(torch.randn(50, 3) * 2 + 3)
    model = load(net.eval().state_dict(), activation=activation)
    assert_same(model, X, net(X))
    assert "batch norm" in model.checks[0]


def test_a_batch_norm_that_could_be_on_either_side_is_pointed_out_and_can_be_placed(assert_same):
    net = nn.Sequential(nn.Linear(3, 4), nn.Dropout(), nn.BatchNorm1d(4), nn.Tanh(), nn.Linear(4, 1)).eval()
    net[2].running_mean += 0.3
    assert "activation='norm+tanh'" in load(net.state_dict(), activation="tanh").checks[1]
    assert_same(load(net.state_dict(), activation="norm+tanh"), X, net(X))


@pytest.mark.parametrize(("name", "layer"), [("tansig", nn.Tanh()), ("logsig", nn.Sigmoid()), ("poslin", nn.ReLU())])
def test_matlabs_names_for_activations(name, layer, assert_same):
    net = nn.Sequential(nn.Linear(3, 4), layer, nn.Linear(4, 1))
    assert_same(load(net.state_dict(), activation=[name, "purelin"]), X, net(X))
