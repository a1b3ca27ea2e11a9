import h5py
import matio
import numpy as np
import pandas as pd
import pytest
import scipy.io
from matio.utils.converters import mattables

from pellucid import PellucidError, read_table
from pellucid.data.matlab import Struct, Unreadable, read_variables
from pellucid.data.tables.mat_file import from_variables
from pellucid.data.tables.table import Choices

X = np.arange(12.0).reshape(2, 6) ** 2


def cells(*rows):
    grid = [[cell if isinstance(cell, str) else np.array([[cell]], float) for cell in row] for row in rows]
    return np.fromiter((cell for row in grid for cell in row), object).reshape(len(rows), -1)


def test_arrays_of_one_length_stand_side_by_side(tmp_path):
    kind = np.array(list("abaabb"), dtype=object)
    scipy.io.savemat(
        tmp_path / "t", {"x": X, "t": np.arange(6, dtype="u1")[:, None], "kind": kind, "w": [1, 2], "n": 3}
    )
    table = read_table(tmp_path / "t")
    assert table.frame.to_dict("list") == {"x1": [*X[0]], "x2": [*X[1]], "t": [*range(6)], "kind": [*kind]}
    assert "Skipped 'w'" in table.checks[-1]


def test_a_table_of_version_7_3_with_its_units(tmp_path, monkeypatch):
    frame = pd.DataFrame({"p": X[0], "kind": pd.Categorical(list("abaabb"))})
    properties = mattables.make_table_props()  # its writer has no place for units
    properties["VariableUnits"][0, 0] = np.array([["bar", ""]], dtype=object)
    monkeypatch.setattr(mattables, "make_table_props", lambda: properties)
    matio.save_to_mat(tmp_path / "t.mat", {"runs": frame, "x": np.eye(9)})
    table = read_table(tmp_path / "t.mat")
    assert table.frame.to_dict("list") == frame.to_dict("list")
    assert table.units == {"p": "bar"}


@pytest.mark.parametrize(
    ("variables", "choices", "names"),
    [
        ({"data": X.T}, {}, ["data1", "data2"]),
        ({"d1": X}, {"transpose": False}, [f"d1_{number}" for number in range(1, 7)]),
        ({"run": Struct(p=X[:1], T=X[1:], name="rig")}, {}, ["p", "T"]),
        ({"x": X, "t": X[:1], "e": X[1:]}, {"sheet": "t,x"}, ["t", "x1", "x2"]),
        ({"raw": cells(["p", "T"], *X.T)}, {}, ["p", "T"]),
    ],
)
def test_the_variables_that_are_read(variables, choices, names):
    assert list(from_variables(variables, Choices(**choices)).frame) == names


@pytest.mark.parametrize(("sheet", "message"), [(None, "no table or array"), ("y", "no variable 'y'")])
def test_workspaces_without_the_table(sheet, message):
    with pytest.raises(PellucidError, match=message):
        from_variables({"name": "rig"}, Choices(sheet))


def compressed_zeros(path):
    scipy.io.savemat(path, {"x": np.zeros(10**6)}, do_compression=True)


def nested(path):
    scipy.io.savemat(path, {"a": {"b": {"c": {"d": {"e": 1}}}}})


def linked(path):
    matio.save_to_mat(path, {"x": X})
    with h5py.File(path, "r+") as file:
        file["y"] = h5py.ExternalLink("other.mat", "x")


def cut_short(path):
    scipy.io.savemat(path, {"x": X})
    path.write_bytes(path.read_bytes()[:-9])


@pytest.mark.parametrize(
    ("write", "cause"),
    [(compressed_zeros, "bytes"), (nested, "nesting"), (linked, "elsewhere"), (cut_short, "damaged")],
)
def test_limits_and_damage(write, cause, tmp_path):
    write(tmp_path / "t.mat")
    with pytest.raises(Unreadable, match=cause):
        read_variables(tmp_path / "t.mat", 10**6, 3)
