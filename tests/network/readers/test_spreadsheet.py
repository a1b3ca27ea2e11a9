from pathlib import Path

import numpy as np
import openpyxl
import pytest

from pellucid import PellucidError, load

TEXT = (Path(__file__).parent / "fixtures" / "weights.csv").read_text(encoding="utf-8")
X = np.random.default_rng(0).uniform([1, 280], [5, 350], (9, 2))


def network(z):
    return 0.5 + np.tanh(z @ [[1.5, -0.7], [-0.4, 2]] + [0.3, -0.12]) @ [0.8, -1.1]


EXPECTED = 10 + (network((X - [3, 315]) / [2, 35]) - 0.1) * 25


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "net.csv").write_text(text, encoding="utf-8-sig")
        return load(tmp_path / "net.csv")

    return read


@pytest.mark.parametrize(
    "text", [TEXT, TEXT.replace(",", "\t"), TEXT.replace(",", ";").replace(".", ","), f"{TEXT}\nFrom a paper\n"]
)
def test_text(text, read, assert_same):
    model = read(text)
    assert (model.inputs, model.outputs, model.ranges["T"]) == (("flow", "T"), ("head",), (280, 350))
    assert_same(model, X, EXPECTED, 1e-12)
    assert len(model.members[0].network.layers) == 2


def test_a_workbook(tmp_path, assert_same):
    book = openpyxl.Workbook()
    sheet = book.create_sheet()
    for line in TEXT.splitlines():
        sheet.append([None, *(float(cell) if cell[:1].isdigit() else cell for cell in line.split(","))])
    book.save(tmp_path / "net.xlsx")
    assert_same(load(tmp_path / "net.xlsx"), X, EXPECTED, 1e-12)


def test_means_and_deviations(read, assert_same):
    lines = TEXT.splitlines()
    assert_same(
        read("\n".join([lines[1], "mean,,,3,315", "sd,,,2,35", *lines[6:]])), X, network((X - [3, 315]) / [2, 35])
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-0.7,2", "-0.7,", "'h2' has no weight for 'T'"),
        ("1.5", "l.5", "row 7 has 'l.5'"),
        ("scaled min,,,-1,-1,,,0.1\n", "", "needs min, max, scaled min"),
        ("h2,tansig", "h2,", "row 8 is neither"),
        ("h2,tansig", "h3,tansig", "'h2' is no unit's name"),
        ("h1,tansig", "h1,tansik", "'tansik' is not known"),
        ("-1.1,", "-1.1,,7", "column without a heading"),
    ],
)
def test_slips_in_typing(old, new, message, read):
    with pytest.raises(PellucidError, match=message):
        read(TEXT.replace(old, new))
