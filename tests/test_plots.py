import runpy
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import pellucid
from pellucid import PellucidError, plots
from pellucid.explanation.effects import effects
from pellucid.explanation.results import Account

NAME = r"_$\input{x}$"  # Matplotlib would parse it as TeX, and leave it out of a legend
EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(0, 2, (60, 2)), range(100, 160), [NAME, "v"])
    y = (X[NAME] ** 2 + X.v + rng.normal(0, 0.02, 60)).rename("$y_{")
    y[107] += 0.5
    model = pellucid.fit(X, y, hidden=[3], weight_decay=1e-3)
    return model, X, y


@pytest.fixture(scope="module")
def smoother(fitted):
    return pellucid.smoother(*fitted)


@pytest.fixture
def ax():
    """Drawn after the test, which is when a name read as TeX would fail."""
    settings, ax = dict(matplotlib.rcParams), Figure(figsize=(4, 3), dpi=40).subplots()
    yield ax
    ax.figure.draw_without_rendering()
    assert {**matplotlib.rcParams, "backend": None} == {**settings, "backend": None}


def test_kernel(smoother, fitted, ax):
    X = fitted[1]
    assert plots.kernel(smoother, X[:2], "v", ax=ax) is ax
    assert_allclose(ax.lines[1].get_ydata(), smoother.kernel(X[:1])[0, np.argsort(X.v)])


def test_without_axes_a_figure_is_made(smoother):
    ax = plots.kernel(smoother, [1, 1])
    assert plt.fignum_exists(ax.figure.number)
    assert ax.get_xlabel() == NAME
    plt.close(ax.figure)


def test_kernel_map_is_flat_or_a_surface(smoother, ax):
    assert_allclose(plots.kernel_map(smoother, [1, 1], ax=ax).collections[0].get_array(), smoother.kernel([1, 1])[0])
    assert plots.kernel_map(smoother, [1, 1], ax=ax.figure.add_subplot(projection="3d")).collections


def test_smoother_matrix(smoother, fitted, ax):
    order = np.argsort(fitted[1].v)
    image = plots.smoother_matrix(smoother, "v", ax).images[0]
    assert_allclose(image.get_array(), smoother.matrix()[np.ix_(order, order)], atol=1e-12)


def test_a_large_table_is_thinned_but_keeps_its_weightiest_rows(smoother, monkeypatch, ax):
    for name, value in {"MOST_DOTS": 20, "KERNEL_ELEMENTS": 100, "MOST_MATRIX_ROWS": 6}.items():
        monkeypatch.setattr(plots.kernels, name, value)
    line = plots.kernel(smoother, [1, 1], ax=ax).lines[1].get_ydata()
    surface = plots.kernel_map(smoother, [1, 1], ax=ax).collections[0].get_array()
    for drawn in (line, surface):
        assert 10 < len(drawn) <= 20 and np.abs(drawn).max() == np.abs(smoother.kernel([1, 1])).max()
    assert plots.smoother_matrix(smoother, ax=ax).images[0].get_array().shape == (6, 6)
    with pytest.raises(PellucidError, match="too many to draw"):
        plots.kernel(smoother, smoother.data.x)


def test_decay_sweep_shows_a_decay_of_zero(ax):
    sweep = pd.DataFrame({"dof": [3, 9, 6], "rmse": [3, 1, 2], "loo_rmse": [4, 3, 3]}, [1, 0, 0.1])
    assert plots.decay_sweep(sweep, ax).lines[0].get_xydata().tolist() == [[0, 9], [0.1, 6], [1, 3]]
    assert ax.get_xlim()[0] <= 0


def test_influence_names_the_outlier(smoother, ax):
    assert plots.influence(smoother, ax).texts[0].get_text() == "107"


@pytest.mark.parametrize("name", [None, NAME])
def test_effects(fitted, smoother, ax, name):
    formula = pellucid.taylor(*fitted, order=2)
    account = Account(formula, fitted[0], smoother, {}, effects(formula, smoother), ())
    assert_allclose(plots.effects(account, name, ax).lines[0].get_ydata(), account.effects[0].network)
    assert name or ax.get_legend().get_texts()[0].get_text().startswith(NAME)


def test_extrapolation(fitted, ax):
    plots.extrapolation(pellucid.taylor(*fitted, order=2), truth=lambda u, v: u**2 + v, ax=ax)
    truth, network, formula = (line.get_ydata()[-1] for line in ax.lines)
    assert ax.lines[0].get_xdata()[-1] > 3.5
    assert abs(formula - truth) < abs(network - truth)


def test_axes_have_units_and_a_category_has_its_labels(rng, ax):
    X = pd.DataFrame({"v": rng.uniform(1, 2, 40), "metal": ["tin", "tin", "tin", "$lead$"] * 10})
    y = (X.v * (1 + (X.metal == "tin"))).rename("E")
    model = pellucid.fit(X, y, hidden=[2], weight_decay=1e-3)
    law = pellucid.fit_form("a[metal]*v", X, y, model=model, units={"v": "m/s", "E": "J"})
    account = Account(law, model, None, {}, effects(law, None), ())
    for drawn in (plots.effects(account, "v"), plots.extrapolation(law, "v")):
        assert (drawn.get_xlabel(), drawn.get_ylabel()) == ("v (m/s)", "E (J)")
    plots.effects(account, law.inputs[1], ax)
    assert [each.get_text() for each in ax.get_xticklabels()] == ["tin", "$lead$"]
    assert "metal, tin to $lead$" in [each.get_text() for each in plots.effects(account).get_legend().get_texts()]
    plt.close("all")


def test_derivative(ax):
    x = pd.DataFrame({"x": np.linspace(0, 2, 50)})
    found = pellucid.taylor(pellucid.fit(x, x.x.pow(2).rename("y"), hidden=[3]), x, order=2, method="cascade")
    _, learned, truth = plots.derivative(found, "x", truth="2*x", ax=ax).lines
    assert_allclose(learned.get_ydata(), truth.get_ydata(), atol=0.05)
    with pytest.raises(PellucidError, match="Choose from 'f', 'x'"):
        plots.derivative(found, "z")


@pytest.mark.parametrize(("law", "names"), [("y = sin(a)", "a"), ("a*b", "ab")])
def test_compiled_error_lies_within_its_bound(law, names, ax):
    network = pellucid.compile_relu(law, dict.fromkeys(names, (0, 2)), tolerance=1e-2)
    worst = np.abs(plots.compiled_error(network, law, ax=ax).lines[0].get_ydata()).max()
    assert network.error_bound / 2 < worst <= network.error_bound


def test_the_wrong_result_is_refused_with_a_remedy(fitted, smoother):
    model, X, y = fitted
    with pytest.raises(PellucidError, match="Give what smoother returns"):
        plots.influence(model)
    with pytest.raises(PellucidError, match="use kernel"):
        plots.kernel_map(smoother, X[:2])
    both = pd.DataFrame({"a": y, "b": -y})
    with pytest.raises(PellucidError, match=r"result\['a'\]"):
        plots.influence(pellucid.smoother(pellucid.fit(X, both, hidden=[1]), X, both))


def test_burgess_sine(tmp_path):
    table = runpy.run_path(str(EXAMPLES / "burgess_sine.py"))["main"](tmp_path)
    assert_allclose(table.perturb, table.hessian, rtol=1e-3)
    assert table.perturb["degrees of freedom"] == pytest.approx(8.2, abs=0.5)
    assert (tmp_path / "burgess_sine.png").exists()


def test_burgess_ring(tmp_path):
    assert runpy.run_path(str(EXAMPLES / "burgess_ring.py"))["main"](tmp_path, "hessian") > 0.98
    assert (tmp_path / "burgess_ring.png").exists()
