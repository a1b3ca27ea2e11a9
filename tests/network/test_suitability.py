import json
import re

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import pellucid
from pellucid import load
from pellucid.checks import Concern
from pellucid.network.binding import bind
from pellucid.network.model import Model
from pellucid.network.suitability import assess, mend

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "flow": rng.uniform(100, 300, 400),
        "p": np.exp(rng.uniform(0, 8, 400)),
        "T (°C)": rng.uniform(-20, 60, 400),
        "d": rng.uniform(0.01, 0.02, 400),
        "e": rng.normal(5, 1, 400),
        "f": rng.normal(0, 30, 400),
    }
)
STANDARD = X.mean(), X.std(ddof=0)
LOGGED = X.assign(p=np.log10(X["p"]))


def network(outputs=1, inputs=6):
    torch.manual_seed(1)
    net = nn.Sequential(nn.Linear(inputs, 12), nn.Tanh(), nn.Linear(12, outputs)).requires_grad_(False)
    net[0].weight *= 2
    return net


def measured(model, x=X, noise=0.02):
    y = model.predict(x)
    return pd.DataFrame(y + noise * y.std(0) * np.random.default_rng(1).normal(size=y.shape)).add_prefix("out")


def judged(model, x, y=None, **more):
    return assess(*bind(model, x, y, **more))


def scaled(outputs=1, **settings):
    return load(network(outputs), **{"inputs": X.columns, "x_scale": STANDARD} | settings)


def test_a_healthy_model_costs_one_pass(monkeypatch):
    y, passes, evaluate = measured(scaled()), [], Model.evaluate
    monkeypatch.setattr(Model, "evaluate", lambda self, x: passes.append(len(x)) or evaluate(self, x))
    found = judged(scaled(), X.iloc[np.arange(50_000) % 400], y.iloc[np.arange(50_000) % 400])
    assert found.usable == (True,)
    assert passes == [20_000]
    assert "0.999" in found.checks[0] and not isinstance(found.checks[0], Concern)


@pytest.mark.parametrize("noise", [0.2, 1, 2.5])
def test_noise_is_not_blamed_on_the_network(noise):
    assert judged(scaled(), X, measured(scaled(), noise=noise)).usable == (True,)


def test_outliers_and_rows_of_no_weight_are_not_either():
    y = measured(scaled())
    y[:8] += 30 * y.std()
    assert "outlying" in judged(scaled(), X, y).checks[0]
    assert "0.999" in judged(scaled(), X, y, sample_weight=np.arange(400) >= 8).checks[0]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, ["lacks its scalers", "inputs standardised"]),
        ({"x_scale": (X.min(), X.max() - X.min()), "y_scale": (500, 40)}, ["[0, 1]", "target"]),
        ({"x_scale": (LOGGED.mean(), LOGGED.std(ddof=0)), "x_log": {"p": "log10"}}, ["log(p)"]),
        ({"y_log": True, "y_scale": (0, 3)}, ["log(out0)"]),
        ({"inputs": X.columns[[1, 0, 2, 3, 5, 4]]}, ["another order", "p, flow, T (°C), d, f and e"]),
    ],
)
def test_the_remedy_is_named_and_works(settings, words):
    y = measured(scaled(**settings), noise=0.002)
    y = y.abs() if "y_log" in settings else y
    found = judged(network(), X, y)
    assert found.usable == (False,)
    assert isinstance(found.checks[0], Concern)
    assert all(word in found.checks[0] for word in words), found.checks[0]
    info = json.loads(re.search(r"info=(\{.*\})", found.checks[0])[1])
    assert judged(load(network(), info=info), X, y).usable == (True,)
    repaired, after = mend(*bind(network(), X, y))
    assert after.usable == (True,) and "with that repair" in after.checks[0]
    assert np.std(repaired.predict(X) - y["out0"]) < 0.01 * y["out0"].std()


def test_a_model_with_its_scalers_but_no_names_finds_its_order():
    model, order = load(network(), x_scale=tuple(part.to_numpy() for part in STANDARD)), [4, 2, 0, 5, 1, 3]
    found = judged(model, X.to_numpy()[:, order], measured(model).to_numpy())
    assert found.usable == (False,)
    assert f"X[:, {np.argsort(order).tolist()}]" in found.checks[0]


def test_outputs_in_another_order():
    y = measured(scaled(3))
    found = judged(scaled(3), X, y[["out1", "out0", "out2"]])
    assert found.usable == (False, False, True)
    assert found.info == {"outputs": ["out0", "out1", "out2"]}
    assert mend(*bind(scaled(3), X, y[["out1", "out0", "out2"]]))[1].usable == (True, True, True)


@pytest.mark.parametrize(("weight", "words"), [(0.0, "is dead"), (np.nan, "no finite prediction")])
@pytest.mark.parametrize("targets", [True, False])
def test_one_dead_output(weight, words, targets):
    net = network(2)
    net[2].weight[1] = weight
    found = judged(
        load(net, x_scale=(STANDARD[0].to_numpy(), STANDARD[1].to_numpy())), X, measured(scaled(2)) if targets else None
    )
    assert not found.usable[1] and (found.usable[0] or np.isnan(weight))
    assert words in found.checks[0]


@pytest.mark.parametrize("rows", [6, 20, 400])
def test_no_remedy_is_invented_for_a_network_of_another_table(rows):
    found = judged(scaled(), X[:rows], (X["e"] - 5)[:rows].mul(X["f"][:rows]).rename("other"))
    assert (found.usable, found.info) == ((False,), None)
    assert "poorly" in found.checks[0]


def test_a_plain_scaler_is_not_mistaken_for_a_logarithm():
    y = measured(scaled(y_scale=(120, 8)), noise=0.3)
    assert "y_log" not in judged(scaled(), X, y).info


@pytest.mark.parametrize("size", [1e-300, 1e300])
def test_extreme_targets_are_judged_without_failing(size):
    assert judged(scaled(), X, size * measured(scaled())).usable == (False,)


def test_ranges_that_saturate_the_network_or_leave_its_own():
    ranges = {name: (X[name].min(), X[name].max()) for name in X}
    assert "flat" in judged(network(), ranges).checks[0]
    assert judged(scaled(), ranges).usable == (True,)
    assert "flow (100 to 200)" in judged(scaled(ranges={"flow": (100, 200)}), ranges).checks[0]


def nearly_linear(bend=0.3):
    net = network()
    net[0].weight *= bend
    net[2].weight /= bend
    return net


@pytest.mark.parametrize("scale", [STANDARD, (X.min(), X.max() - X.min())], ids=["standard", "range"])
def test_a_nearly_linear_network_gets_its_own_scaler_and_no_other(scale):
    owners = load(nearly_linear(), inputs=X.columns, x_scale=scale)
    repaired, found = mend(*bind(nearly_linear(), X, measured(owners, noise=0.25)))
    assert "y_scale" not in found.info
    np.testing.assert_allclose(repaired.predict(X), owners.predict(X), atol=1e-9)


def test_no_scaler_is_prescribed_that_the_table_cannot_tell_from_another():
    same = pd.DataFrame(np.random.default_rng(2).uniform(100, 200, (400, 6)), columns=X.columns)
    owners = load(nearly_linear(1e-2), x_scale=(150, 29), y_scale=(77, 13))
    _, found = mend(*bind(nearly_linear(1e-2), same, measured(owners, same, noise=0.2)))
    assert (found.usable, found.info) == ((False,), None)
    assert "cannot tell" in found.checks[0]


def test_scalers_made_from_some_of_the_rows_are_found():
    part, unscaled = X[:200], scaled().predict(X)
    owners = scaled(x_scale=(part.mean(), part.std()), y_scale=(unscaled.mean() + 50, 20))
    repaired, _ = mend(*bind(network(), X, measured(owners, noise=0.005)))
    assert np.std(repaired.predict(X) - owners.predict(X)) < 0.003 * owners.predict(X).std()


def test_a_scaler_that_is_none_of_the_usual_ones_is_not_replaced_by_one():
    owners = scaled(x_scale=(STANDARD[0], STANDARD[1] * [1, 1, 1.6, 1, 1, 1]))
    found = judged(network(), X, measured(owners, noise=0.005))
    assert (found.usable, found.info, found.repaired) == ((False,), None, None)


@pytest.mark.parametrize("drop_first", [False, True])
def test_get_dummies_beside_standardised_numbers(drop_first):
    table = X[["flow", "e", "f"]].assign(kind=np.resize(["steel", "Brass", "iron", "steel"], 400))
    table = table[["flow", "kind", "e", "f"]]
    coded = pd.get_dummies(table, drop_first=drop_first, dtype=float)
    net, numbers = network(inputs=coded.shape[1]), ["flow", "e", "f"]
    owners = load(net, inputs=coded.columns, x_scale={n: (X[n].mean(), X[n].std(ddof=0)) for n in numbers})
    repaired, _ = mend(*bind(net, table, measured(owners, coded)))
    np.testing.assert_allclose(repaired.predict(table), owners.predict(coded), atol=1e-9)


def test_explain_and_smoother_use_the_owners_network_once_it_is_repaired():
    x, y = X[:80], measured(scaled(), X[:80])
    explained = pellucid.explain(x, y, load(network(), x_scale=tuple(STANDARD), y_scale=(1, 9)), effort=0.01)["out0"]
    assert np.std(explained.model.predict(x) - scaled().predict(x)) < 0.01 * y["out0"].std()
    assert pellucid.smoother(network(), X, measured(scaled())).loo.r2 > 0.99
