import json
import re

import numpy as np
import pandas as pd
import pytest

import pellucid
from pellucid.cli.shapes import read_shapes


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    """A table with no short law, and a small network that spares each command the fit."""
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("options")
    table = pd.DataFrame(rng.uniform(1, 3, (150, 4)), columns=["a", "b", "c", "d"])
    table["y"] = table.eval("tanh(4*(a - 2)) + (b - 1.8)**2 + 0.4*a*c + 0.6*exp(-9*(d - 2)**2)")
    table["y"] += 0.02 * rng.normal(size=150)
    table.to_csv(path / "t.csv", index=False)
    pellucid.fit(table.drop(columns="y"), table["y"], hidden=[8]).save(path / "net.onnx")
    return [path / "t.csv", "--target", "y", "--model", path / "net.onnx", "--effort", 0.05, "--jobs", 1]


def test_a_candidate_is_printed_saved_and_exported_in_place_of_the_default(run, words, tmp_path):
    files = ["--save", tmp_path / "law.json", "--export", tmp_path / "law.tex"]
    status, out, _ = run("formula", *words, "--ladder", "--candidate", 1, "--tolerance", 0.3, *files)
    rungs = re.findall(r"^([> ]) +(\d+) +(\d+) +([\d.e-]+) ", out, re.MULTILINE)
    law, table = pellucid.load_formula(tmp_path / "law.json"), pd.read_csv(words[0])
    assert (status, len(rungs), law.candidates.index(law)) == (0, len(law.candidates), 1)
    assert rungs[1][:3] == (">", "1", str(len(law.constants)))
    assert float(rungs[1][3]) == pytest.approx(np.std(table["y"] - law.predict(table)), rel=0.02)
    assert out.startswith(law.with_legend()) and "This is candidate 1" in out
    assert "! This candidate's worst error" in out
    assert (tmp_path / "law.tex").read_text(encoding="utf-8") == law.export("latex")


def test_explain_grades_the_candidate_that_was_picked(run, words, tmp_path):
    out = run("explain", *words, "--candidate", 0, "--json", "--report", tmp_path / "report.html")[1]
    (found,) = json.loads(out)["outputs"]
    first, *others = found["candidates"]
    assert (first["chosen"], first["formula"], first["rmse"]) == (True, found["formula"], found["formula_rmse"])
    assert first["rmse"] > 3 * others[-1]["rmse"]
    assert found["verdict"]["grade"] != "good"
    assert (tmp_path / "report.html").exists()


@pytest.fixture
def evident(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (40, 2)), columns=["m", "v"])
    table.assign(E=table.m * table.v**2 / 2, p=table.m * table.v).to_csv(tmp_path / "t.csv", index=False)
    return ["formula", tmp_path / "t.csv", "--inputs", "m", "v", "--jobs", 1, "--target", "E"]


def test_routine_notes_wait_for_verbose(run, evident):
    asked = [*evident, "--units", "m=kg", "--unit", "v=m/s", "--shape", "V=increasing,convex", "--shape", "E=positive"]
    plain, verbose = run(*asked)[1], run(*asked, "--verbose")[1]
    assert plain.startswith("E = m*v**2/2\n") and "increasing in v, convex in v and above 0" in plain
    for note in ("separated by commas", "'v' in m/s"):
        assert note not in plain and note in verbose and note in run(*asked, "--json")[1]


@pytest.mark.parametrize(("flags", "message"), [("--candidate 40", "no candidate 40"), ("p --candidate 0", "one --t")])
def test_a_candidate_that_cannot_be_had_is_refused(run, evident, flags, message):
    status, _, err = run(*evident, *flags.split())
    assert (status, message in err) == (2, True)


def test_every_kind_of_shape_is_read():
    shape = read_shapes(["t=Decreasing,0:90", "t=20@inf,80@0", "T=20:"], ["t", "T"])
    assert shape == {"t": ["decreasing", (0, 90), {np.inf: 20}, {0: 80}], "T": [(20, None)]}
