import numpy as np
import pytest
import torch

import pellucid

X = np.random.default_rng(0).normal(size=(40, 2))
Y = np.tanh(X[:, 0]) + 0.1 * np.cos(9 * X[:, 1])
STATES = {
    "inference mode": torch.inference_mode,
    "no gradients": torch.no_grad,
    "another default device": lambda: torch.device("meta"),
    "autocast": lambda: torch.autocast("cpu"),
}
CALLS = {
    "fit": lambda *_: pellucid.fit(X, Y, hidden=[2], weight_decay=0.1).predict(X),
    "slopes": lambda model, _: model.slopes(X),
    "load": lambda _, module: pellucid.load(module).slopes(X),
    "smoother": lambda model, _: pellucid.smoother(model, X, Y).interval(X),
    "influence": lambda _, module: pellucid.smoother(module, X, Y).leverage,
    "compare": lambda model, module: repr(pellucid.compare({"a": model, "b": module}, X, Y)),
    "decay_sweep": lambda model, _: pellucid.decay_sweep(model, X, Y, [0.1, 1]),
    "taylor": lambda model, _: pellucid.taylor(model, X, order=2, at=[0, 0]).predict([0.01, 0.01]),
    "fit_form": lambda model, _: pellucid.fit_form("a*x0", X, model=model).predict(X),
    "a formula's kernels": lambda *_: pellucid.fit_form("a*x0", X, Y).smoother().interval(X),
    "export": lambda model, _: model.export("torch").bounds,
    "knots": lambda *_: pellucid.knots(pellucid.compile_relu("x**2", {"x": (0, 1)}, 0.1), 0, 1).values,
}


@pytest.fixture(scope="module")
def networks():
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.Softmax(1), torch.nn.Linear(3, 1))
    return pellucid.fit(X, Y, hidden=[2], weight_decay=0.1), module


@pytest.mark.parametrize("call", CALLS)
def test_results_do_not_depend_on_the_callers_modes(call, networks):
    expected = CALLS[call](*networks)
    for state in STATES.values():
        with state():
            found = CALLS[call](*networks)
        np.testing.assert_array_equal(found, expected)


def test_the_callers_modes_are_left_as_they_were(networks):
    with torch.inference_mode(), torch.device("meta"):
        networks[0].predict(X)
        assert torch.is_inference_mode_enabled() and torch.ones(1).is_meta
