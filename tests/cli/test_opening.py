import numpy as np
import pandas as pd
import pytest
import torch

import pellucid
from pellucid.cli.model_options import ModelOptions
from pellucid.cli.opening import open_both
from pellucid.cli.table_options import TableOptions
from pellucid.network.binding import bind
from pellucid.network.model import Model

TABLE = pd.DataFrame({"x": np.arange(9) / 7, "kind": ["steel", "brass", "iron"] * 3, "y": np.cos(np.arange(9))})


@pytest.mark.parametrize("inputs", [None, ["x", "kind"], ["x", "kind_brass", "kind_iron", "kind_steel"]])
def test_an_input_for_every_label(inputs, tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    pellucid.load(torch.nn.Linear(4, 1)).save(tmp_path / "net.onnx")
    opened = open_both(TableOptions(tmp_path / "t.csv", ["y"], inputs), ModelOptions(tmp_path / "net.onnx"))
    np.testing.assert_array_equal(bind(*opened)[1].x, pd.get_dummies(TABLE[["x", "kind"]], dtype=float))


@pytest.mark.parametrize(("ports", "used"), [(("x2", "x1"), ("x2", "x1")), (("p", "q", "r"), ("e", "x1", "x2"))])
def test_the_names_of_ports_choose_columns_if_the_table_has_them(ports, used, rng, tmp_path):
    pd.DataFrame(rng.random((9, 4)), columns=["e", "x1", "x2", "t"]).to_csv(tmp_path / "t.csv", index=False)
    network = pellucid.load(torch.nn.Linear(len(ports), 1)).members[0].network
    Model.of(network, inputs=ports, inputs_named=False).save(tmp_path / "net.onnx")
    assert open_both(TableOptions(tmp_path / "t.csv", ["t"]), ModelOptions(tmp_path / "net.onnx"))[1].inputs == used
