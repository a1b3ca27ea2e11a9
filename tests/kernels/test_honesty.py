"""Tables and habits that make plain left-out errors and intervals too hopeful."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import pellucid


def coverage(bounds, y):
    return np.mean((bounds[0] <= y) & (y <= bounds[1]))


def trained(x, y, **recipe):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return MLPRegressor(random_state=0, **recipe).fit(x, y)


@pytest.fixture
def table(rng):
    x = rng.uniform(-1, 1, (2200, 6))
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + 0.3 * rng.normal(size=len(x))
    return x[:200], y[:200], x[200:], y[200:]


def test_a_converged_network_that_overfits_is_checked_against_a_reference(table):
    x, y, new_x, new_y = table
    net = trained(x, y, hidden_layer_sizes=[16], activation="tanh", solver="lbfgs", max_iter=1000, alpha=0.02)
    found = pellucid.smoother(net, x, y)
    assert coverage(found.interval(new_x), new_y) > 0.83
    assert found.loo.rmse > 1.2 * np.std(found.fit.residuals / (1 - found.leverage))


def test_the_whole_table_after_a_split_is_not_taken_for_new_rows(table):
    (x, new_x), (y, new_y) = (np.split(part, [400]) for part in table[2:])
    for model in (
        trained(x[:320], y[:320], max_iter=1500, learning_rate_init=0.01),
        DecisionTreeRegressor().fit(x[:320], y[:320]),
    ):
        found = pellucid.smoother(model, x, y)
        assert (found.rows, found.rests_on_rows) == ("unknown", True)
        assert coverage(found.interval(new_x), new_y) > 0.87


def test_a_fitted_model_knows_its_rows_in_any_company(table):
    x, y, _, _ = table
    model = pellucid.fit(x[:150], y[:150], hidden=[4])
    assert pellucid.smoother(model, x[150:], y[150:]).rows == "held-out"
    assert not pellucid.smoother(model, x[:150].astype(np.float32), y[:150]).checks
    whole = pellucid.smoother(model, x, y)
    assert (whole.rows, whole.dof) == ("mixed", pytest.approx(pellucid.smoother(model, x[:150], y[:150]).dof))
    some = pellucid.smoother(model, x[50:], y[50:])
    assert (some.rows, "67% of them did" in " ".join(some.checks)) == ("unknown", True)
    assert pellucid.smoother(model, x[:150].round(2), y[:150].round(2)).rests_on_rows


def test_weights_do_not_narrow_the_interval_for_a_new_row(rng):
    x = rng.uniform(1, 100, 2200)
    y, sigma = 2 * x + 0.05 * x * rng.normal(size=len(x)), 0.05 * x[:200]
    law = pellucid.fit_form("a*x0", x[:200], y[:200], sigma=sigma)
    line = LinearRegression().fit(x[:200, None], y[:200], sample_weight=sigma**-2)
    for found in (law, pellucid.smoother(line, x[:200], y[:200], sample_weight=sigma**-2)):
        assert coverage(found.interval(x[200:], 0.9), y[200:]) == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("kind", ["groups", "serial"])
def test_the_band_for_the_mean_holds_when_rows_share_errors(rng, kind):
    labels, hits = np.arange(300) // 15, []
    x = (np.linspace(0, 1, 300) + (kind == "groups") * (labels % 2))[:, None]
    for _ in range(300):
        white = rng.normal(size=400)
        y = x[:, 0] + (
            white[:300] + 2 * white[300 + labels] if kind == "groups" else lfilter([1], [1, -0.8], white)[100:]
        )
        found = pellucid.smoother(LinearRegression().fit(x, y), x, y, groups=labels if kind == "groups" else None)
        hits.append(coverage(found.interval([0.2, 0.8], kind="mean"), np.array([0.2, 0.8])))
    assert np.mean(hits) == pytest.approx(0.9, abs=0.06)


def test_copies_of_a_row_are_left_out_with_it(table):
    x, y = table[0][:60], table[1][:60]
    once = pellucid.smoother(KernelRidge(0.01, kernel="rbf").fit(x, y), x, y)
    x, y = np.r_[x, x], np.r_[y, y]
    twice = pellucid.smoother(KernelRidge(0.02, kernel="rbf").fit(x, y), x, y)
    np.testing.assert_allclose(twice.loo_residuals[:60], once.loo_residuals, rtol=1e-6)


def test_a_fit_to_copies_is_the_fit_to_the_originals(table):
    x, y = table[0][:40], table[1][:40]
    once, twice = pellucid.fit(x, y, hidden=[3]), pellucid.fit(np.r_[x, x], np.r_[y, y], hidden=[3])
    np.testing.assert_array_equal(twice.predict(x), once.predict(x))
    assert pellucid.smoother(twice, np.r_[x, x], np.r_[y, y]).dof == pytest.approx(pellucid.smoother(once, x, y).dof)


@pytest.mark.parametrize(
    "model",
    [LinearRegression(), make_pipeline(SelectKBest(f_regression, k=5), LinearRegression())],
    ids=["saturated", "selected"],
)
def test_noise_is_not_predictable_however_many_inputs_there_are(rng, model):
    x, y = rng.normal(size=(40, 300)), rng.normal(size=40)
    assert pellucid.smoother(model.fit(x, y), x, y).loo.r2 < 0.1


def test_a_pipeline_gets_its_text_column_back(rng):
    X = pd.DataFrame({"x": rng.normal(size=50), "metal": rng.choice(["tin", "zinc", "lead"], 50)})
    y = X["x"] + (X["metal"] == "tin") + 0.1 * rng.normal(size=50)
    model = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["metal"]), remainder="passthrough"), LinearRegression()
    ).fit(X, y)
    found = pellucid.smoother(model, X, y)
    assert found.dof == pytest.approx(4, abs=0.02)
    np.testing.assert_allclose(found.predict(X.iloc[3]), model.predict(X[3:4]))


def test_targets_that_must_be_positive_stay_so_when_nudged(rng):
    x = rng.uniform(0, 6, (40, 1))
    y = np.exp(x[:, 0] + 0.2 * rng.normal(size=40))
    model = TransformedTargetRegressor(LinearRegression(), func=np.log, inverse_func=np.exp).fit(x, y)
    assert np.isfinite(pellucid.smoother(model, x, y).interval(x)).all()


def test_models_are_compared_only_on_the_same_footing(table):
    x, y, _, _ = table
    models = {"law": pellucid.fit_form("a*x0", x, y), "line": LinearRegression().fit(x, y)}
    for change in ({"groups": np.arange(200) // 5}, {"y": y + 1}, {"sample_weight": np.arange(1, 201)}):
        with pytest.raises(pellucid.PellucidError, match="'law' was made with other"):
            pellucid.compare(models, **{"X": x, "y": y} | change)
