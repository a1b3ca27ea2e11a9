"""Limits, codes, gaps, derived columns and the pairing of rows."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pellucid
from pellucid.checks import Concern, has
from pellucid.data import columns
from pellucid.data.dataset import dataset
from pellucid.data.selection import select, select_inputs
from pellucid.errors import PellucidError

ROWS = 40


@pytest.fixture
def table(rng):
    frame = pd.DataFrame(rng.uniform(1, 4, (ROWS, 2)), columns=["d", "N"])
    return frame.assign(head=20 * frame["d"] ** 1.3 / frame["N"] * (1 + 0.08 * rng.normal(size=ROWS)))


@pytest.mark.parametrize(
    ("cell", "limit", "side"),
    [
        ("<0.4", 0.4, -1), ("< 0,4", 0.4, -1), ("≤0.4", 0.4, -1), ("<= 4e-1", 0.4, -1), ("<0.4 mg/L", 0.4, -1),
        (">900", 900, 1), ("≥ 9999", 9999, 1), ("＞ −2", -2, 1), ("<0,400", 0.4, -1), (">1,200", 1.2, 1),
    ],
)  # fmt: skip
def test_a_limit_is_a_measurement(cell, limit, side):
    data = dataset(np.arange(6), [0.5, "0.7", cell, 1.1, "?", 0.9])
    assert data.y[:, 0].tolist() == [0.5, 0.7, limit, 1.1, 0.9]
    assert data.censoring[:, 0].tolist() == [0, 0, side, 0, 0]
    assert has(data.checks, "censored")


def test_limits_come_from_a_file_even_when_most_rows_have_one(tmp_path):
    cells = ["< 0,4"] * 7 + ["0,5", "1,25", ">1.200", "850,5", "<LOD"]
    (tmp_path / "t.csv").write_text("dose;c\n" + "".join(f"{i},5;{cell}\n" for i, cell in enumerate(cells)))
    for frame in (pellucid.read_table(tmp_path / "t.csv").frame, pd.read_csv(tmp_path / "t.csv", sep=";", decimal=",")):
        data = select(frame, "c")
        assert data.y[:, 0].tolist() == [0.4] * 7 + [0.5, 1.25, 1200, 850.5]
        assert data.censoring[:, 0].tolist() == [-1] * 7 + [0, 0, 1, 0]


def test_replicates_below_one_limit_are_no_copies():
    assert len(dataset([1, 1, 2, 3, 4, 5, 5], ["<1", "<1", 2, 3, 4, 5, 5]).distinct()) == 6


@pytest.mark.parametrize("find", [partial(pellucid.formula, None, effort=0.1), partial(pellucid.fit_form, "a*x0 + b")])
def test_a_detection_limit_does_not_bend_the_law(rng, find):
    x = rng.uniform(0, 1, 300)
    y = [f"{value:.3f}" if value >= 0.4 else "<0.4" for value in x + 0.1 * rng.normal(size=300)]
    law = find(x, y)
    assert law.predict([0.2]) == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize(
    ("others", "code", "missing"),
    [
        (np.linspace(-20, 35, 30), -9999, True), (np.linspace(0, 360, 30), 999, True),
        (np.linspace(0, 50_000, 30), -999, True), (np.linspace(5, 30, 30), np.float32(999.9), True),
        (np.linspace(1, 9, 30), 99.9, True), (np.linspace(200, 300, 30), 9.96921e36, True),
        (np.linspace(500, 990, 30), 999, False), (np.linspace(-900, 900, 30), -999, False),
        (np.linspace(10, 40, 30), 99.9, False), (np.repeat([1, 10, 100], 10), 999, False),
        (np.linspace(1, 9, 30), 1000, False),
    ],
)  # fmt: skip
def test_a_code_is_missing_only_where_it_stands_apart(others, code, missing):
    column, plain = np.r_[others, float(code), float(code)], np.arange(32.0) ** 2
    for data in (dataset(column, plain), dataset(plain, column)):
        assert (len(data), has(data.checks, "missing code")) == (32 - 2 * missing, missing)


def test_gaps_are_kept_until_an_input_is_needed(table):
    table.loc[:9, "d"], table.loc[5:14, "N"], table.loc[39, "head"] = np.nan, np.nan, np.nan
    data = select(table, "head", keep_gaps=True)
    assert len(data) == 39 and np.isfinite(data.x).all()
    assert data.complete_in(["N"]).labels.tolist() == table.dropna(subset=["N", "head"]).index.tolist()
    assert_array_equal(dataset(data).x, select(table, "head").x)


def test_a_formula_keeps_every_row_that_has_its_inputs(rng):
    X = pd.DataFrame(rng.uniform(1, 5, (60, 5))).add_prefix("x")
    Y = pd.DataFrame({"p": 2 * X["x0"] * X["x1"], "q": 3 * X["x2"]})
    X = X.mask(rng.random(X.shape) < 0.15)
    laws = pellucid.formula(None, X, Y, effort=0.1)
    assert str(laws) == "p = 2*x0*x1\nq = 3*x2"
    assert (laws["p"].score.rows, laws["q"].score.rows) == (len(X.dropna(subset=["x0", "x1"])), X["x2"].count())
    assert np.isfinite(laws["q"].interval(X.dropna(subset="x2"))).all() and has(laws.checks, "missing values")


@pytest.mark.parametrize("name", ["yerr", "head_err", "Head SD (m)", "u(head)", "sigma", "dhead", "± (m)", "σ_head"])
def test_an_error_bar_is_no_input(table, rng, name):
    table[name] = 1.6 * table["d"] ** 1.3 / table["N"] * rng.uniform(0.8, 1.2, ROWS)
    data = select(table, "head")
    assert data.inputs == ("d", "N") and "give it as sigma" in data.checks[0] and isinstance(data.checks[0], Concern)
    assert name in select(table, "head", inputs=["d", name]).inputs
    assert not isinstance(select_inputs(table, table["head"], sigma=table[name]).checks[0], Concern)


@pytest.mark.parametrize("name", ["sigma", "dhead", "s", "error"])
def test_a_cause_with_such_a_name_stays(table, rng, name):
    table[name] = rng.uniform(1, 9, ROWS) * (1 if name != "error" else rng.choice([-1, 1], ROWS))
    assert name in select(table.assign(head=table["head"] * table[name]), "head").inputs


@pytest.mark.parametrize(
    ("name", "transform"),
    [
        ("log_head", np.log), ("Head (ft)", lambda y: (y / 0.3048).round(1)), ("z", lambda y: 1 / y),
        ("w", lambda y: y.rank() ** 2 + y),
    ],
)  # fmt: skip
def test_a_transform_of_the_target_is_no_input(table, name, transform):
    table[name] = transform(table["head"])
    X, y = table.drop(columns="head"), table["head"]
    assert select(table, "head").inputs == ("d", "N")
    assert has(select_inputs(X.to_numpy(), y).checks, "derived input")


def test_formula_leaves_a_transform_out_unless_it_is_named(table):
    X, y = table[["d", "N"]].assign(z=np.sqrt(table["d"] / table["N"])), table["d"] / table["N"]
    assert pellucid.formula(None, X, y.to_numpy()).used_inputs == ("d", "N")
    assert pellucid.formula(None, X, y.to_numpy(), inputs=["z", "N"]).used_inputs == ("z",)


def test_the_only_cause_stays_though_the_target_follows_it_exactly(table, rng):
    assert select(table.assign(head=table["d"] ** 2), "head").inputs == ("d", "N")
    time = np.arange(ROWS) / 4
    drifting = pd.DataFrame({"t": time, "T": time + rng.normal(size=ROWS), "s": 4.9 * time**2})
    assert select(drifting, "s").inputs == ("t", "T")


def test_a_sorted_target_is_not_paired_by_position(table, rng):
    X, y = table[["d", "N"]], table["head"]
    for reordered in (y.sort_values(), y.sample(frac=1, random_state=0), pd.Series(rng.random(ROWS)).sort_values()):
        for inputs in (X, X.to_numpy()):
            with pytest.raises(PellucidError, match=r"y\.loc\[X\.index\]"):
                dataset(inputs, reordered)
    for both in (table.sort_values("head"), table.sample(frac=1, random_state=0)):
        assert dataset(both[["d", "N"]].reset_index(drop=True), both["head"]).checks == ()
    with pytest.raises(PellucidError, match=r"sigma\.loc"):
        dataset(X, y, sigma=y.sort_values())


@pytest.mark.parametrize("options", [{}, {"model_width": 2}, {"model_inputs": ["N", "d"]}], ids=str)
def test_each_cell_of_text_is_read_once(table, monkeypatch, options):
    seen, read = [], columns._real
    monkeypatch.setattr(columns, "_real", lambda cell: seen.append(cell) or read(cell))
    table = table.astype(str)
    table.loc[30, "d"] = "broke"
    select_inputs(table[["d", "N"]], table["head"], **options)
    assert len(seen) == table.size
