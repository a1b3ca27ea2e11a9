import re
from pathlib import Path

import numpy as np
import pytest

from pellucid import PellucidError, load
from pellucid.network.readers import limits

CELLS, MATRICES = ((Path(__file__).parent / "fixtures" / name).read_text() for name in ("cells.m", "matrices.m"))
X = np.random.default_rng(0).uniform([1, 0, 100], [5, 1, 200], (9, 3))
Z = (X[:, ::2] - [1, 100]) * [0.5, 0.02] - 1
FORMS = {
    "as written": lambda text: text,
    "without comments": lambda text: re.sub("%.*", "", text),
    "from Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "with a block comment": lambda text: text.replace("b2 =", "%{\nb1 = 9;\n%}\nb2 ="),
}


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "net.m").write_bytes(text.encode())
        return load(tmp_path / "net.m")

    return read


@pytest.mark.parametrize("form", FORMS)
def test_the_form_for_cells(form, read, assert_same):
    hidden = (Z @ [[1.5, -0.7], [-0.4, 2]] + [0.3, -0.12]).clip(0)
    expected = 50 + 8 * (hidden @ [0.8, -1.1] + Z @ [0.1, 0.2] - 0.25)
    model = read(FORMS[form](CELLS))
    assert_same(model, X, np.column_stack([expected, np.full(9, 4)]), 1e-12)
    assert len(model.members[0].network.weights) == 11


@pytest.mark.parametrize("form", FORMS)
def test_the_form_for_matrices(form, read, assert_same):
    model = read(FORMS[form](MATRICES))
    assert_same(model, X[:, ::2], 0.8 * np.tanh(Z @ [1.5, -0.4] + 0.3) - 0.25, 1e-12)
    assert len(model.members[0].network.weights) == 5


def test_edits_by_hand_are_followed(read, assert_same):
    text = MATRICES.replace("(x1)\n", "(flow, T)\nx1 = [log10(flow), T];\n").replace("y1 = y1'", "y1 = -10.^-y1'/2")
    model = read(text.replace("a = 2 ./ (1 + exp(-2*n)) - 1", "a = 1.7*tanh(n)"))
    assert_same(
        model, np.c_[10 ** X[:, 0], X[:, 2]], -(10 ** -(1.36 * np.tanh(Z @ [1.5, -0.4] + 0.3) - 0.25)) / 2, 1e-12
    )
    assert model.inputs == ("flow", "T")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("s = system('touch ran');", "line 22, it uses 'system'"),
        ("!touch ran", "line 22 has '!'"),
        ("y1 = softmax_apply(y1);", "transfer function 'softmax'"),
        ("y1(1) = 0;", "assigns to a part"),
        ("for k=1:1000000, y1 = y1; end", "a loop"),
        ("if y1, y1 = 0; end", "branches on the input"),
        ("Xd1 = cell(1,3);", "time delays"),
        ("y1 = repmat(b1,99999,99999);", limits.NUMBERS.unit),
        ("y1 = " + "(" * 99 + "y1" + ")" * 99 + ";", limits.NESTING.unit),
        ("y1 = matrices(x1');", limits.NESTING.unit),
        ("b1 = [b1,b1];" * 40, limits.NUMBERS.unit),
        ("b1 = 1;" * 20_000, limits.ENTRIES.unit),
    ],
    ids=lambda value: value[:20],
)
def test_nothing_else_is_run(line, message, read, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(PellucidError, match=message):
        read(MATRICES.replace("y1 = y1';", f"y1 = y1';\n{line}"))
    assert not Path("ran").exists()
