from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pyarrow import parquet

from pellucid.data.selection import select
from pellucid.data.tables import read_table
from pellucid.errors import PellucidError


@pytest.fixture
def path(tmp_path):
    columns = {
        "count": [1, None, 7, 4, 9, 3],
        "price": [Decimal(text) for text in ("0.10", "0.70", "1.15", "2.35", "4.35", "0.57")],
        "kind": ["a", "b", "a", "b", "a", "a"],
        "when": pd.date_range("2024-01-01", periods=6),
        "trace": [[1.0]] * 6,
        "y": np.arange(6, dtype=np.float32) ** 2,
    }
    parquet.write_table(pa.table(columns), tmp_path / "table.parquet", row_group_size=4)
    return tmp_path / "table.parquet"


def test_types(path):
    table = read_table(path)
    assert table.checks == ("Skipped 1 nested column: 'trace'.",)
    data = select(table.frame, "y")
    assert data.inputs == ("count", "price", "kind_b")
    assert data.labels.tolist() == [1, 3, 4, 5, 6]
    assert_array_equal(data.x[:, 1], [0.1, 1.15, 2.35, 4.35, 0.57])


def test_a_pandas_index_is_a_column_only_if_it_has_a_name(path):
    frame = pd.DataFrame({"y": [1.0, 2.0, 4.0]}, index=[7, 3, 5])
    frame.to_parquet(path)
    assert list(read_table(path).frame.columns) == ["y"]
    frame.rename_axis("depth").to_parquet(path)
    assert read_table(path).frame["depth"].tolist() == [7, 3, 5]


def test_truncated(path):
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(PellucidError, match="cut short"):
        read_table(path)


def test_unpacked_size_is_limited(path, monkeypatch):
    monkeypatch.setattr("pellucid.data.tables.parquet.LARGEST_UNPACKED", 100)
    with pytest.raises(PellucidError, match="when unpacked"):
        read_table(path)


@pytest.mark.parametrize("kind", [pa.time64("ns"), pa.timestamp("ns", "UTC"), pa.duration("ns"), pa.date64()])
def test_times_of_any_precision(kind, tmp_path):
    parquet.write_table(pa.table({"x": [1.5, 2.5], "t": pa.array([1, 2], kind)}), tmp_path / "table.parquet")
    frame = read_table(tmp_path / "table.parquet").frame
    assert frame["x"].tolist() == [1.5, 2.5]
    assert frame["t"].notna().all()
