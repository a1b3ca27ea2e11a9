import keyword
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pellucid import PellucidError
from pellucid.exports import FORMATS, export
from pellucid.exports.activations import RULES
from pellucid.exports.code import identifiers
from pellucid.expressions.functions import FUNCTIONS
from pellucid.expressions.tree import Call, walk
from pellucid.network import activations


@pytest.fixture
def law(cases):
    return cases["fractions"].thing


def test_the_cases_cover_every_function_and_activation(cases):
    parts = (part for law in cases["functions"].thing.values() for part in walk(law.expression))
    assert {part.function for part in parts if isinstance(part, Call)} == set(FUNCTIONS) - {"lookup"}  # test_labels.py
    assert RULES.keys() == activations.FUNCTIONS.keys()


def test_the_cases_that_every_format_matches_have_the_right_answers(answers):
    for case, answer, tolerance in answers.values():
        assert case.expected[0, 0] == pytest.approx(answer, abs=tolerance)


def test_a_printed_formula_means_what_ordinary_maths_means(cases):
    assert eval(str(cases["log_of_abs"].thing).partition(" = ")[2], vars(math) | {"x": -2}) == pytest.approx(
        math.log(2)
    )


@pytest.mark.parametrize("format", ["excel", "python", "c", "matlab"])
def test_text_states_its_ranges_and_is_written_as_returned(law, format, tmp_path):
    text = export(law, format, tmp_path / "law.txt")
    assert "valid from 1 to 10" in text
    assert (tmp_path / "law.txt").read_text().rstrip() == text.rstrip()


@pytest.mark.parametrize(
    ("file", "format"), [("a.py", "python"), ("a.TEX", "latex"), ("predict.c", "c"), ("predict.m", "matlab")]
)
def test_the_suffix_names_the_format(law, file, format, tmp_path):
    assert export(law, str(tmp_path / file)) == export(law, path=tmp_path / file) == export(law, format)


def test_excel_with_a_workbooks_name_is_a_workbook(law, tmp_path):
    assert export(law, "Excel", tmp_path / "law.xlsx") is None
    assert (tmp_path / "law.xlsx").read_bytes() == export(law, "xlsx")


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        ((), {}, "No format is named"),
        (("law.doc",), {}, "ending in .xlsx"),
        (("fortran",), {}, ", ".join(FORMATS)),
        (("c", "law.py"), {}, "End it in .c"),
        (("excel", "law.xls"), {}, "End it in .xlsx"),
        (("c", "law.c"), {"cells": {}}, "only with: excel"),
        (("python", "law.py"), {"name": "f(): pass #"}, "cannot name a function"),
        (("c", "missing/law.c"), {}, "folder that exists"),
    ],
)
def test_bad_requests_name_the_remedy_and_write_nothing(law, arguments, options, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(PellucidError, match=words):
        export(law, *arguments, **options)
    assert not list(tmp_path.iterdir())


def test_other_things_and_broken_networks_are_refused(cases):
    with pytest.raises(PellucidError, match=r"pellucid\.load"):
        export("a*x", "c")
    model = cases["scaled_network"].thing
    with pytest.raises(PellucidError, match="not finite"):
        export(type(model).of(model.graph().with_weights(model.graph().weights * np.nan)), "c")


@given(
    st.lists(st.text(max_size=70) | st.sampled_from(["a b", "a_b", "a_b_2", "if", "if_", "λ", "lambda"]), max_size=8)
)
def test_identifiers_are_valid_and_distinct(names):
    words = identifiers(names, keyword.kwlist)
    assert len(set(words)) == len(names)
    assert all(word.isascii() and word.isidentifier() and word[0] != "_" and len(word) < 64 for word in words)
    assert not any(map(keyword.iskeyword, words))
