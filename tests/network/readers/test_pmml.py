from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pellucid import PellucidError, load
from pellucid.network.readers import limits

TEXT = (Path(__file__).parent / "fixtures" / "network.pmml").read_text()
TABLE = pd.DataFrame({"T": [270, 300, 320, 400], "stages": [1, 2, 4, 4], "flow": [0.5, 1.5, 3, 6]})
SCALED_FLOW = np.array([-0.25, 0.25, 2 / 3, 7 / 6])


def expected(function=np.tanh, third=TABLE["stages"] == 4):
    first = 0.1 + 0.3 * np.log(TABLE["T"].clip(280, 350)) / 5 + 1.5 * SCALED_FLOW - (TABLE["stages"] == 1)
    y = 0.2 + 0.7 * function(first) + 0.6 * function(2 * third - 0.5 * SCALED_FLOW) + 0.1 * SCALED_FLOW
    return 1 + 2 * np.minimum(10 + 20 * y, 35)


@pytest.fixture
def read(tmp_path):
    def read(old="", new="", encoding="utf-8"):
        assert old in TEXT
        (tmp_path / "net.xml").write_text(TEXT.replace(old, new, 2), encoding=encoding)
        return load(tmp_path / "net.xml")

    return read


def test_names_labels_and_ranges_are_kept(read, tmp_path, assert_same):
    read("UTF-8", "UTF-16", "utf-16").save(tmp_path / "net.onnx")
    model = load(tmp_path / "net.onnx")
    assert (model.inputs, model.outputs) == (("flow", "stages_2", "stages_4", "T"), ("head",))
    assert model.ranges == {"flow": (1, 5)}
    assert_same(model, TABLE, expected(), 1e-12)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("logistic", lambda z: 1 / (1 + np.exp(-z))),
        ("rectifier", lambda z: np.maximum(z, 0)),
        ("Gauss", lambda z: np.exp(-z * z)),
        ("Elliott", lambda z: z / (1 + abs(z))),
        ("arctan", lambda z: 2 * np.arctan(z) / np.pi),
        ("threshold", lambda z: z > 0),
        ("cosine", np.cos),
    ],
)
def test_activations(name, function, read, assert_same):
    assert_same(read('"tanh"', f'"{name}"'), TABLE, expected(function), 1e-12)


def test_values_looked_up_by_label(read, assert_same):
    lookup = """<MapValues outputColumn="to" defaultValue="-1"><FieldColumnPair field="stages" column="from"/>
        <InlineTable><row><from>2</from><to>0.5</to></row><row><from>4.0</from><to>3</to></row></InlineTable></MapValues>"""
    model = read('<NormDiscrete field="stages" value="4"/>', lookup)
    assert_same(model, TABLE, expected(third=np.array([-1, 0.5, 3, 3])), 1e-12)


def test_the_files_own_test_rows_must_be_met(read):
    def with_result(head):
        row = f"<row><T>300</T><stages>2</stages><flow>1.5</flow><head>{head}</head></row>"
        check = f"<ModelVerification><InlineTable>{row}</InlineTable></ModelVerification>"
        return read("</NeuralOutputs>", f"</NeuralOutputs>{check}")

    assert with_result(expected()[1]).outputs == ("head",)
    with pytest.raises(PellucidError, match="it predicts 99 where"):
        with_result(99)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("NeuralNetwork", "TreeModel", "it holds 'TreeModel'"),
        ('"regression"', '"classification"', "for classification"),
        ('"tanh"', '"radialBasis"', "radialBasis"),
        ('"ln"', '"floor"', "the function 'floor'"),
        ('from="d"', 'from="y"', "reads 'y'"),
        ("<PMML ", '<!DOCTYPE PMML [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><PMML ', "entities"),
        ("<PMML ", '<!DOCTYPE PMML [<!ENTITY a SYSTEM "other.xml">]><PMML ', "entities"),
        ("<Targets>", "<a>" * 99 + "</a>" * 99 + "<Targets>", limits.NESTING.unit),
        ('<FieldRef field="T"/>', '<FieldRef field="log T"/>', limits.NESTING.unit),
        ("</PMML>", "", "cut short"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_not_read_is_named(old, new, message, read):
    with pytest.raises(PellucidError, match=message):
        read(old, new)


def test_too_many_elements(read, monkeypatch):
    monkeypatch.setattr(limits, "ELEMENTS", limits.Limit(20, "elements"))
    with pytest.raises(limits.TooLarge, match="20 elements"):
        read()
