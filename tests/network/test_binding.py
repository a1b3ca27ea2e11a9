import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import OneHotEncoder
from torch import nn

from pellucid import PellucidError, load
from pellucid.data.dataset import dataset
from pellucid.data.selection import select_inputs
from pellucid.network.binding import bind

TABLE = pd.DataFrame(np.arange(20.0).reshape(5, 4), columns=["b", "a", "u", "v"])


@pytest.mark.parametrize("checked", [False, True])
def test_columns_follow_the_models_names(checked):
    rows = TABLE[["b", "a", "u"]], TABLE["v"]
    model, data = bind(
        load(nn.Linear(2, 2), inputs=["a", "b"], outputs=["u", "v"]), *([dataset(*rows)] if checked else rows)
    )
    assert model.inputs == data.inputs == ("a", "b")
    assert data.outputs == ("v",)
    np.testing.assert_array_equal(data.x, TABLE[["a", "b"]])


def test_a_model_without_names_takes_the_tables():
    model, _ = bind(nn.Linear(2, 2), TABLE[["b", "a"]], TABLE[["v", "u"]])
    assert (model.inputs, model.outputs) == (("b", "a"), ("v", "u"))


@pytest.mark.parametrize("rows", [TABLE, dataset(TABLE)])
def test_the_wrong_number_of_columns(rows):
    with pytest.raises(PellucidError, match="Expected 2 columns"):
        bind(nn.Linear(2, 1), rows)


def test_the_wrong_number_of_targets():
    with pytest.raises(PellucidError, match="one target for each output"):
        bind(nn.Linear(2, 2), TABLE[["b", "a"]], TABLE["u"])


@pytest.mark.parametrize(
    ("targets", "outputs"),
    [(["u", "v"], ("u", "v")), (["S", "u"], ("u", "S")), (["S"], ("h", "S"))],
)
def test_targets_name_the_outputs_that_they_do_not_match_by_position(targets, outputs):
    y = TABLE[["u", "v"][: len(targets)]].set_axis(targets, axis=1)
    model, data = bind(load(nn.Linear(2, 2), outputs=["h", "s"]), TABLE[["b", "a"]], y)
    assert (model.outputs, list(data.outputs)) == (outputs, targets)


@pytest.mark.parametrize("prepare", [lambda X: X, dataset, lambda X: select_inputs(X, TABLE["v"], model_width=3)])
def test_a_text_column_of_two_labels_is_one_input_or_two(prepare):
    X = TABLE[["a"]].assign(wet=["yes", "no", "yes", "yes", "no"])
    assert bind(nn.Linear(3, 1), prepare(X))[1].x[:2].tolist() == [[1, 0, 1], [5, 1, 0]]
    assert bind(nn.Linear(2, 1), prepare(X))[0].inputs == ("a", "wet_yes")


@pytest.mark.parametrize(("width", "dropped"), [(6, None), (4, "first"), (5, "if_binary")])
def test_text_columns_are_coded_as_scikit_learn_codes_them(width, dropped):
    X = pd.DataFrame({"kind": ["steel", "Brass", "iron"] * 3, "wet": list("ynnyynyyy"), "a": np.arange(9) / 2})
    _, data = bind(nn.Linear(width, 1), select_inputs(X, X["a"].rename("y") ** 3, model_width=width))
    np.testing.assert_array_equal(
        data.x[:, :-1], OneHotEncoder(drop=dropped).fit_transform(X[["kind", "wet"]]).toarray()
    )
