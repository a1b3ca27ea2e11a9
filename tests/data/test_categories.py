import pandas as pd
import pyarrow as pa
import pytest

from pellucid import PellucidError
from pellucid.data.categories import Indicator
from pellucid.data.columns import query_points


@pytest.mark.parametrize(
    ("labels", "column"),
    [(("False", "True"), [1.0, 0.0]), (("0", "1"), [True, False]), (("07", "2.50"), [2.5, 7.0])],
)
def test_labels_that_a_file_made_into_numbers(labels, column):
    frame, name = pd.DataFrame({"k": column}), f"k_{labels[1]}"
    for inputs in ([Indicator.of(name, "k", labels[1], labels)], [name]):
        assert query_points(frame, inputs, True).tolist() == [[1], [0]]


def test_a_name_that_only_starts_like_a_column_of_numbers_is_no_indicator():
    with pytest.raises(PellucidError, match="no column 'T_2'"):
        query_points(pd.DataFrame({"T": [300.0]}), ["T_2"], True)


@pytest.mark.parametrize("make", [pa.table, pa.record_batch])
def test_arrow_tables_go_by_name(make):
    table = make({"kind": pa.array(["a", "b"]).dictionary_encode(), "x": [1, None]})
    assert str(query_points(table, ["x", "kind_b"], True).tolist()) == "[[1.0, 0.0], [nan, 1.0]]"
