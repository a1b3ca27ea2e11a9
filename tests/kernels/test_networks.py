import copy
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from torch import nn

import pellucid
from pellucid.kernels import linearised


def wave(rng, rows, inputs=1, noise=0.1):
    x = rng.uniform(-2, 2, (rows, inputs))
    return x, np.sin(2 * x[:, 0]) + x[:, 1:].sum(1) ** 2 / 4 + noise * rng.normal(size=rows)


def coverage(bounds, y):
    return np.mean((bounds[0] <= y) & (y <= bounds[1]))


def newton(net, x, y, decay, weights=1.0):
    """Plain damped Newton on Burgess's cost, sharing no code with pellucid. Returns a trained copy."""
    net = copy.deepcopy(net)
    named = dict(net.named_parameters())

    def cost(w):
        parts = w.split([p.numel() for p in named.values()])
        pieces = {name: part.view_as(named[name]) for name, part in zip(named, parts, strict=True)}
        residuals = torch.func.functional_call(net, pieces, x).reshape(y.shape) - y
        return (weights * residuals.square()).sum() + decay * w.square().sum()

    w, damping = nn.utils.parameters_to_vector(net.parameters()).detach(), 1e-6
    for _ in range(300):
        slope = torch.autograd.functional.jacobian(cost, w)
        if slope.norm() < 1e-10:
            break
        values, vectors = torch.linalg.eigh(torch.autograd.functional.hessian(cost, w, vectorize=True))
        trial = w - vectors @ (vectors.T @ slope / (values.abs() + damping))
        w, damping = (trial, damping / 5) if cost(trial) <= cost(w) + 1e-14 else (w, damping * 8)
    nn.utils.vector_to_parameters(w, net.parameters())
    return net.requires_grad_(False)


def retrained_column(net, x, y, decay, row, weights=1.0):
    nudge = torch.zeros_like(y)
    nudge[row] = 1e-5
    return (
        (newton(net, x, y + nudge, decay, weights)(x) - newton(net, x, y - nudge, decay, weights)(x)) / 2e-5
    ).numpy()


class Radial(nn.Module):
    def __init__(self):
        super().__init__()
        self.centres, self.output = nn.Parameter(torch.linspace(-1.5, 1.5, 3)), nn.Linear(3, 1)

    def forward(self, x):
        return self.output(torch.exp(-((x - self.centres) ** 2)))


@pytest.fixture(scope="module", params=["sigmoid", "radial"])
def minimum(request):
    torch.manual_seed(0)
    x, y = map(torch.tensor, wave(np.random.default_rng(0), 25))
    start = Radial() if request.param == "radial" else nn.Sequential(nn.Linear(1, 3), nn.Sigmoid(), nn.Linear(3, 1))
    net = newton(start.double(), x, y, 0.01)
    return net, x, y, retrained_column(net, x, y, 0.01, 3)[:, 0]


@pytest.mark.parametrize("method", ["auto", "hessian", "perturb"])
def test_kernels_at_a_minimum_match_retraining(minimum, method):
    net, x, y, truth = minimum
    found = pellucid.smoother(net, x, y, weight_decay=0.01, method=method)
    assert found.method == method.replace("auto", "hessian")
    assert_allclose(found.matrix()[:, 3], truth, atol=1e-4)


def test_the_decay_is_inferred_from_the_gradient(minimum):
    net, x, y, truth = minimum
    found = pellucid.smoother(net, x, y)
    assert_allclose(found.matrix()[:, 3], truth, atol=1e-4)
    assert "inferred from the gradient: up to 0.01." in " ".join(found.checks)


def test_a_decay_that_left_the_biases_free_is_not_put_on_them(rng):
    x, y = wave(rng, 80)
    settings = {"activation": "tanh", "solver": "lbfgs", "alpha": 0.3, "tol": 1e-14, "max_iter": 5000}
    net = MLPRegressor(hidden_layer_sizes=(3,), random_state=0, **settings).fit(x, y + 3)
    told, inferred = (pellucid.smoother(net, x, y + 3, weight_decay=decay) for decay in (0.3, None))
    assert (told.method, told.rows) == ("hessian", "training")
    assert told.dof == pytest.approx(inferred.dof, rel=0.01)
    assert "biases free" in " ".join(told.checks)


def test_outputs_that_share_layers_get_their_own_block_with_weights(rng):
    torch.manual_seed(1)
    x, y = wave(rng, 20)
    x, y, weights = torch.tensor(x), torch.tensor(np.c_[y, x[:, 0] ** 2]), rng.uniform(0.5, 2, 20)
    unit = torch.tensor(weights / weights.mean())[:, None]
    net = newton(nn.Sequential(nn.Linear(1, 3), nn.Tanh(), nn.Linear(3, 2)).double(), x, y, 0.05, unit)
    found = pellucid.smoother(net, x, y, weight_decay=0.05, sample_weight=weights)
    assert found.matrix().shape == (20, 20, 2)
    assert_allclose(found["y1"].matrix()[:, 4], retrained_column(net, x, y, 0.05, (4, 1), unit)[:, 1], atol=1e-4)


@pytest.mark.parametrize(("rows", "side"), [(60, 6000), (20, 6000), (60, 25)], ids=["weights", "rows", "low rank"])
def test_linearised_kernels_are_ridge_on_the_slopes(rng, monkeypatch, rows, side):
    monkeypatch.setattr(linearised, "LARGEST_SIDE", side)
    monkeypatch.setattr(linearised, "LANDMARKS", 45)
    torch.manual_seed(0)
    net = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1)).double()
    x, y = wave(rng, rows + 5, 2)
    weights, groups = rng.uniform(0.5, 2, rows), np.arange(rows) % 3 * (np.arange(rows) > rows / 2)
    w = weights / weights.mean()
    slopes = np.array([
        torch.cat([g.ravel() for g in torch.autograd.grad(net(torch.tensor(row))[0], list(net.parameters()))]).numpy()
        for row in x
    ])  # fmt: skip
    penalty = np.diag([0.3] * 32 + [0])  # the intercept is free
    inverse = np.linalg.inv(slopes[:rows].T * w @ slopes[:rows] + penalty)
    truth = slopes @ inverse @ slopes[:rows].T * w
    options = {"weight_decay": 0.3, "method": "linearised", "rows": "training", "sample_weight": weights}
    found = pellucid.smoother(net, x[:rows], y[:rows], groups=groups, **options)
    assert_allclose(found.kernel(x), truth, atol=1e-5)
    assert_allclose(found.leverage, truth.diagonal(), atol=1e-5)
    assert_allclose(found.kernels.variance(x), np.einsum("ij,jk,ik->i", slopes, inverse, slopes), atol=1e-5)
    assert_allclose(found.kernels.covariance(x), slopes @ inverse @ slopes.T, atol=1e-5)
    loads = rng.normal(size=(rows, 2))
    assert_allclose(found.kernels.apply(loads), truth[:rows] @ loads, atol=1e-4)
    assert_allclose(found.kernels.pull_back(loads), truth[:rows].T @ loads, atol=1e-4)
    first = np.flatnonzero(groups == 0)
    left = np.linalg.solve(np.eye(len(first)) - truth[np.ix_(first, first)], found.fit.residuals[first])
    assert_allclose(found.kernels.left_out(groups).residuals[first], left, atol=1e-3)


@pytest.fixture(scope="module")
def stopped_early():
    x, y = wave(np.random.default_rng(1), 3300, 3, 0.2)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        net = MLPRegressor(hidden_layer_sizes=(40, 40), max_iter=300, tol=0, random_state=0).fit(x[:300], y[:300])
    return net, x, y


def test_intervals_hold_whether_or_not_the_rows_trained_the_network(stopped_early):
    net, x, y = stopped_early
    for rows, seen in ((slice(300), True), (slice(300, 700), False)):
        found = pellucid.smoother(net, x[rows], y[rows])
        assert (found.method, found.rows, found.rests_on_rows) == ("linearised", "unknown", seen)
        assert coverage(found.interval(x[700:]), y[700:]) == pytest.approx(0.9, abs=0.05)
    found = pellucid.smoother(net, x[300:700], y[300:700], rows="held-out")
    assert coverage(found.interval(x[700:]), y[700:]) == pytest.approx(0.9, abs=0.05)
    assert np.isnan(found.dof)
    assert not found.leverage.any()
    with pytest.raises(pellucid.PellucidError, match="rows='training'"):
        found.kernel(x[:1])


def test_neither_units_nor_a_shift_move_the_result(stopped_early):
    net, x, y = stopped_early
    plain = pellucid.smoother(net, x[:300], y[:300])
    scaled = pellucid.smoother(
        pellucid.load(net, x_scale=(5, 20), y_scale=(1e6, 1e3)), 5 + 20 * x[:300], 1e6 + 1e3 * y[:300]
    )
    assert scaled.dof == pytest.approx(plain.dof, rel=1e-3)
    assert_allclose(scaled.interval(5 + 20 * x[-9:]), 1e6 + 1e3 * np.array(plain.interval(x[-9:])), atol=1)


def test_intervals_widen_away_from_the_rows(stopped_early):
    net, x, y = stopped_early
    found = pellucid.smoother(net, x[:300], y[:300])
    near, far = np.diff(found.interval([[0, 0, 0], [9, -9, 9]], kind="mean"), axis=0)[0]
    assert far > 3 * near


def test_anchored_retraining_is_near_the_linearised_count(rng):
    x, y = wave(rng, 140)
    net = pellucid.fit(x, y, hidden=[6], activation="relu")
    probed = pellucid.smoother(net, x, y, method="perturb")
    assert probed.dof == pytest.approx(pellucid.smoother(net, x, y).dof, rel=0.5)
    assert "random probes" in " ".join(probed.checks)


def test_a_frozen_hidden_layer_leaves_one_degree_for_each_output_weight():
    x = np.linspace(0, 4 * np.pi, 41)
    net = pellucid.fit(x, np.sin(x), hidden=[4], activation="sigmoid", shortcut=True, weight_decay=1e-4)
    frozen, whole = (pellucid.smoother(net, x, np.sin(x), method=method) for method in ("frozen", "hessian"))
    assert 5 < frozen.dof <= 6 < whole.dof - 2
    assert whole.reconstruction > 0.99


@pytest.mark.parametrize("scale", [1, 1000])
def test_the_noise_needs_no_setting(rng, scale):
    x = rng.uniform(-3, 3, 500)
    y = scale * (np.sin(x) + 0.05 * rng.normal(size=500))
    lower, upper = pellucid.smoother(pellucid.fit(x, y, hidden=[5]), x, y).interval([0.5], 0.95)
    assert (upper - lower) / 2 == pytest.approx(0.1 * scale, rel=0.2)


def test_the_band_for_the_mean_is_not_the_one_for_a_measurement(rng):
    x = rng.uniform(0, 5, 2000)
    y = 2 * x + rng.normal(size=2000)
    found = pellucid.smoother(pellucid.fit(x, y, hidden=[3]), x, y)
    assert np.diff(found.interval([2.5], 0.95), axis=0) / 2 == pytest.approx(2, rel=0.1)
    assert np.diff(found.interval([2.5], 0.95, "mean"), axis=0) / 2 < 0.3


def test_intervals_follow_uneven_noise(rng):
    x = rng.uniform(0, 1, 5000)
    y = x + (0.02 + 0.3 * x) * rng.normal(size=5000)
    lower, upper = pellucid.smoother(pellucid.fit(x[:800], y[:800], hidden=[3]), x[:800], y[:800]).interval(x)
    for part in (x < 0.25, x > 0.75):
        assert coverage((lower[part], upper[part]), y[part]) == pytest.approx(0.9, abs=0.06)


def test_a_network_through_every_row_does_not_claim_certainty(rng):
    x, y = wave(rng, 40, 5, 0.3)
    found = pellucid.smoother(pellucid.fit(x, y, hidden=[60], weight_decay=0), x, y)
    assert np.abs(found.fit.residuals).max() < 1e-4
    assert np.diff(found.interval(wave(rng, 100, 5)[0], 0.95), axis=0).min() > 0.3
    assert "held-out rows" in " ".join(found.checks)


@pytest.mark.parametrize("method", ["auto", "hessian", "linearised", "frozen", "perturb"])
def test_dead_and_identical_units_give_sensible_answers(rng, method):
    net = nn.Sequential(nn.Linear(1, 3), nn.ReLU(), nn.Linear(3, 1)).double()
    nn.utils.vector_to_parameters(torch.tensor([1, 1, 0, 0, 0, -1, 0.5, 0.5, 1, 0.0]).double(), net.parameters())
    x = np.linspace(-1, 1, 20)
    found = pellucid.smoother(net, x, np.maximum(x, 0) + 0.05 * rng.normal(size=20), 0, "training", method=method)
    assert 0 < found.dof < 20
    assert np.isfinite(found.influence().to_numpy(float)).all()
    assert (found.kernels.variance(x[:, None]) >= 0).all()


def test_many_rows_need_no_square_matrix(rng):
    x, y = wave(rng, 100_000, 2)
    found = pellucid.smoother(pellucid.fit(x[:500], y[:500], hidden=[6]), x, y, rows="training")
    assert 10 < found.dof < 26
    assert list(found.rests_on([0.0, 0.0]).columns) == ["kernel weight", "x0", "x1", "y"]
    with pytest.raises(pellucid.PellucidError, match="80 GB"):
        found.matrix()


def test_rows_of_weight_zero_or_with_gaps_have_no_say(rng):
    x = pd.DataFrame({"x": rng.uniform(0, 3, 120)})
    y = 5 * x["x"] - 1 + 0.1 * rng.normal(size=120) - 30 * (np.arange(120) >= 100)
    weights, x.loc[119, "x"] = np.arange(120) < 100, np.nan
    weighted = pellucid.smoother(pellucid.fit(x, y, hidden=[2], sample_weight=weights), x, y, sample_weight=weights)
    plain = pellucid.smoother(pellucid.fit(x[:100], y[:100], hidden=[2]), x[:100], y[:100])
    assert not weighted.leverage[100:].any()
    assert not weighted.kernel(x[:3])[:, 100:].any()
    assert np.isnan(weighted.loo_residuals[100:]).all()
    assert_allclose(weighted.noise(x[:3]), plain.noise(x[:3]))


def test_a_logarithmic_target_gets_intervals_on_its_own_scale(rng):
    x, logs = wave(rng, 2300)
    net = pellucid.load(pellucid.fit(x[:300], logs[:300], hidden=[5]), y_log=True)
    lower, upper = pellucid.smoother(net, x[:300], np.exp(logs[:300])).interval(x[300:])
    assert coverage((lower, upper), np.exp(logs[300:])) == pytest.approx(0.9, abs=0.05)
    assert_allclose(lower * upper, net.predict(x[300:]) ** 2)


def test_more_decay_means_fewer_degrees_of_freedom_and_more_error(rng):
    x, y = wave(rng, 41)
    swept = pellucid.decay_sweep(pellucid.fit(x, y, hidden=[4]), x, y, [1e-3, 0.1, 30])
    assert swept["dof"].is_monotonic_decreasing
    assert swept["rmse"].is_monotonic_increasing


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"method": "exact"}, "hessian"),
        ({"rows": "test"}, "held-out"),
        ({"weight_decay": -1}, "from 0 up"),
        ({"rows": None}, "held-out"),
        ({"rows": np.arange(300)}, "True or False for each"),
        ({"rows": np.arange(3300)}, "True or False for each"),
        ({"rows": np.arange(3300) < 2}, "only 2"),
    ],
)
def test_bad_options_name_the_remedy(stopped_early, options, remedy):
    with pytest.raises(pellucid.PellucidError, match=remedy):
        pellucid.smoother(*stopped_early, **options)
