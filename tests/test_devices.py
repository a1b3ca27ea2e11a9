"""The GPU's path, on a real GPU where there is one, and always on a simulated one that is as strict."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

import pellucid
from pellucid.kernels import linearised

AWAY = torch.device("meta")
MAY_MIX = {"index", "index_put", "index_put_", "_index_put_impl_", "copy_"}


class Away(torch.Tensor):
    """Values that say they are on another device."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        self = cls._make_wrapper_subclass(cls, held.shape, held.stride(), dtype=held.dtype, device=AWAY)
        self.held = held
        return self

    def numpy(self, force=False):
        assert force, "a tensor on a GPU has no NumPy view"
        return self.detach().cpu().numpy()

    def tolist(self):
        return self.detach().cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return simulated(func, args, kwargs or {})


class Simulation(TorchDispatchMode):
    products = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.products += func is torch.ops.aten.mm.default and isinstance(args[0], Away)
        return simulated(func, args, kwargs or {})


def simulated(func, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    away = [each for each in tensors if isinstance(each, Away)]
    if away and func.overloadpacket.__name__ not in MAY_MIX:
        assert all(isinstance(each, Away) or not each.ndim for each in tensors), f"{func} mixes devices"
    if func is torch.ops.aten.to.device:
        func, args, kwargs = torch.ops.aten._to_copy.default, args[:1], {"device": args[1], "dtype": args[2]}
    leaves = bool(away) if kwargs.get("device") is None else torch.device(kwargs["device"]) == AWAY
    args, kwargs = tree_map_only(Away, lambda each: each.held, (args, kwargs))
    result = func(*args, **kwargs | ({"device": torch.device("cpu")} if "device" in kwargs else {}))
    if func is torch.ops.aten.squeeze_.dim and away:
        return return_and_correct_aliasing(func, (away[0], *args[1:]), kwargs, Away(result))
    known = {id(each.held): each for each in away if func._schema.is_mutable}
    return tree_map_only(torch.Tensor, lambda held: known.get(id(held), Away(held)), result) if leaves else result


@pytest.fixture(params=["simulated", *["cuda"] * torch.cuda.is_available()])
def on_both(request, monkeypatch):
    """Runs a job on the CPU and on the device, and compares the arrays that it returns."""

    def compare(job, tolerance=1e-6):
        expected, simulation = job(None), Simulation() if request.param == "simulated" else None
        if simulation:
            for module in ("network.fitting", "kernels", "kernels.sweep", "explanation"):
                monkeypatch.setattr(f"pellucid.{module}.open_device", lambda device: AWAY)
        with simulation or nullcontext():
            found = job("cuda")
        assert simulation is None or simulation.products
        for theirs, ours in zip(expected, found, strict=True):
            assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.abs(np.array(theirs)).max())

    return compare


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (60, 2))
    return x, np.sin(2 * x[:, 0]) + x[:, 1] + 0.1 * rng.normal(size=60)


class Custom(nn.Sequential):
    def forward(self, x):
        return super().forward(x).cumsum(1)


def everything(smoother, x):
    return [
        smoother.kernel(x[:3]), smoother.influence().cook, smoother.degrees_of_freedom(), smoother.reconstruction,
        *smoother.interval(x[:3], kind="mean"),
    ]  # fmt: skip


@pytest.mark.parametrize(("hidden", "decay"), [([2], None), ([30], 1.0)])
def test_a_fit_agrees_and_comes_back_to_the_cpu(on_both, table, hidden, decay):
    def job(device):
        (member,) = pellucid.fit(*table, hidden, weight_decay=decay, device=device).members
        assert member.network.weights.is_cpu
        return member.network(torch.tensor(table[0])).numpy(), member.decay.numpy()

    on_both(job, 1e-3)


@pytest.mark.parametrize("method", ["hessian", "linearised", "frozen", "perturb"])
def test_kernels_agree(on_both, table, method):
    model, groups = pellucid.fit(*table, [2], weight_decay=0.1), np.arange(60) % 3 if method == "frozen" else None
    on_both(lambda d: everything(pellucid.smoother(model, *table, method=method, groups=groups, device=d), table[0]))


@pytest.mark.parametrize("kind", [nn.Sequential, Custom])
@pytest.mark.parametrize("low_rank", [False, True])
def test_kernels_of_a_wide_network_agree(on_both, table, kind, low_rank, monkeypatch):
    if low_rank:
        monkeypatch.setattr(linearised, "LARGEST_SIDE", 40)
        monkeypatch.setattr(linearised, "LANDMARKS", 20)
    torch.manual_seed(0)
    model = pellucid.load(kind(nn.Linear(2, 20), nn.BatchNorm1d(20), nn.ReLU(), nn.Linear(20, 1)))
    options = {"rows": "training", "method": "linearised"}
    on_both(lambda device: everything(pellucid.smoother(model, *table, **options, device=device), table[0]), 1e-4)


def test_a_sweep_and_a_foreign_networks_error_agree(on_both, table):
    own = pellucid.fit(*table, [2], weight_decay=0.1)
    foreign = pellucid.Model.of(own.members[0].network)
    on_both(
        lambda device: (
            pellucid.decay_sweep(own, *table, [0.3], device=device),
            pellucid.smoother(foreign, *table, device=device).loo_residuals,
        )
    )


@pytest.mark.parametrize(("device", "cause"), [("gpu", "Give 'cpu'"), ("mps", "float64"), ("cuda:99", "Cannot use")])
def test_a_device_that_cannot_be_used_is_refused(table, device, cause):
    for function in (pellucid.fit, pellucid.explain):
        with pytest.raises(pellucid.PellucidError, match=cause):
            function(*table, device=device)
