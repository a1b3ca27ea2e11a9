import numpy as np
import pandas as pd
import pytest

from pellucid import read_table

rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"flow": rng.uniform(1, 5, 40), "T": rng.uniform(280, 350, 40), "y": rng.random(40)}).round(3)


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"sep": " "}])
@pytest.mark.parametrize("header", [False, True, [f"Run{number}" for number in range(40)]])
def test_named_rows_become_columns(options, header, tmp_path):
    (tmp_path / "t").write_text("Pump test\n" + TABLE.T.to_csv(header=header, index_label="no", **options))
    table = read_table(tmp_path / "t")
    np.testing.assert_array_equal(table.frame[list(TABLE)], TABLE)
    assert "transposed" in table.checks[0]


@pytest.mark.parametrize("values", [TABLE.to_numpy(), rng.random((40, 4)), rng.random((20_000, 2))])
def test_a_bare_matrix(values, tmp_path):
    np.savetxt(tmp_path / "t", values.T, delimiter=",")
    np.testing.assert_array_equal(read_table(tmp_path / "t").frame, values)


def test_a_sheet_with_units_and_a_row_of_labels(tmp_path):
    sheet = TABLE.assign(kind=["steel", "iron"] * 20).T
    sheet.insert(0, "unit", ["l/s", "K", "mm", ""])
    sheet.to_excel(tmp_path / "t.xlsx", header=False)
    table = read_table(tmp_path / "t.xlsx")
    assert table.units == {"flow": "l/s", "T": "K", "y": "mm"}
    assert table.frame["kind"].to_dict() == {column: "steel" if column % 2 else "iron" for column in range(3, 43)}


@pytest.mark.parametrize("named", [False, True])
def test_a_wide_table_of_samples_is_left_as_it_lies(named, tmp_path):
    spectra = pd.DataFrame(np.sin(np.arange(60) / 9) + 0.1 * rng.random((8, 60))).add_prefix("band")
    spectra.to_csv(tmp_path / "t", header=named, index=False)
    table = read_table(tmp_path / "t")
    assert table.frame.shape == (8, 60)
    assert any("--transpose" in check for check in table.checks) != named


def test_the_user_has_the_last_word(tmp_path):
    TABLE.T.to_csv(tmp_path / "t", header=False)
    assert read_table(tmp_path / "t", transpose=False).frame.shape == (3, 41)
    TABLE[:3].T.to_csv(tmp_path / "t", header=False)
    np.testing.assert_array_equal(read_table(tmp_path / "t", transpose=True).frame[list(TABLE)], TABLE[:3])
