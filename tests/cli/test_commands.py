import io
import json
import os
import signal
import subprocess
import sys
from concurrent.futures.process import BrokenProcessPool
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
import sympy

import pellucid


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("cli")
    table = pd.DataFrame({"m": rng.uniform(1, 5, 120), "a": rng.uniform(1, 5, 120), "error": 0.05})
    table["F"] = table["m"] * table["a"] + 0.05 * rng.normal(size=120)
    table.loc[30, "F"] += 3
    table.to_csv(path / "table.csv", index=False)
    pellucid.fit(table[["m", "a"]], table["F"], hidden=[4]).save(path / "net.onnx")
    (path / "new.csv").write_text("a;m;note\n2;3;=first\n;;lost\n2;40;second\n")
    return path


def test_explain_prints_json_and_writes_what_the_next_command_opens(run, folder, tmp_path):
    files = ["--report", tmp_path / "report.html", "--save", tmp_path / "law.json"]
    status, out, _ = run("explain", folder / "table.csv", "--target", "f", "--sigma", "error", "--json", *files)
    result = json.loads(out)
    (output,) = result["outputs"]
    assert (status, result["format"], result["rows"], result["inputs"]) == (0, 1, 120, ["m", "a"])
    assert sympy.sympify(output["formula"]).subs({"m": 2, "a": 3}) == pytest.approx(6, rel=0.01)
    assert output["formula_r2"] > max(0.98, output["line_r2"])
    assert output["influential_rows"][0] == 32  # as numbered in the file
    assert (tmp_path / "report.html").read_text(encoding="utf-8").lower().startswith("<!doctype html>")
    assert "double" in run("export", tmp_path / "law.json", "--to", "c")[1]
    compiled = json.loads(run("compile", tmp_path / "law.json", "--tolerance", 0.01, "--json")[1])
    assert (compiled["inputs"], compiled["target"]) == (["m", "a"], "F")


def test_explain_shows_a_first_formula_at_a_terminal(run, folder, monkeypatch):
    monkeypatch.setattr("rich.console.Console.is_terminal", True)
    _, out, err = run("explain", folder / "table.csv", "--target", "F", "--model", folder / "net.onnx", "--json")
    assert "So far: F = " in err and json.loads(out)["rows"] == 120


def test_explain_describes_a_network_from_its_ranges_alone(run, folder):
    status, out, _ = run("explain", "--model", folder / "net.onnx", "--effort", 0.1)
    assert status == 0
    assert "against the network" in out
    assert "measured rows" in out


def test_a_column_marks_the_training_rows(run, folder, tmp_path):
    table = pd.read_csv(folder / "table.csv").drop(columns="error")
    table.insert(0, "Split", np.where(table.index % 4, "Train", "test"))
    trained = table[(table.Split == "Train") & (table.m > 1.5)]
    net = pellucid.fit(trained[["m", "a"]].to_numpy(), trained.F.to_numpy(), hidden=[3])
    net = pellucid.Model.of(net.members[0].network)  # with no record of its rows
    net.save(tmp_path / "net.onnx")
    words = [tmp_path / "t.csv", "--target", "F", "--model", tmp_path / "net.onnx", "--where", "m > 1.5", "--json"]
    for marks in (table.Split, (table.Split == "Train") * 1):
        table.assign(Split=marks).to_csv(tmp_path / "t.csv", index=False)
        (found,) = json.loads(run("kernels", *words, "--rows", "split")[1])["outputs"]
        assert found["rows"] == "mixed"
        assert found["dof"] == pytest.approx(pellucid.smoother(net, trained[["m", "a"]], trained.F).dof, rel=0.01)
    assert "rows trained the model" in run("predict", *words, "--rows", "split", "--new", folder / "new.csv")[1]
    for marks, name, message in (
        (None, "splat", "Did you mean"),
        ("maybe", "split", "'maybe'"),
        (None, "split", "empty"),
    ):
        table.assign(Split=table.Split.where(table.index < 100, marks)).to_csv(tmp_path / "t.csv", index=False)
        status, _, err = run("explain", *words, "--rows", name)
        assert (status, message in err) == (2, True), err


def test_fit_then_kernels_on_one_regime(run, folder, tmp_path):
    table = [folder / "table.csv", "--target", "F", "--where", "m > 2", "--where", "a<=4.5"]
    assert run("fit", *table, "--hidden", 3, 2, "-o", tmp_path / "net.onnx", "--quiet") == (0, "", "")
    _, out, _ = run("kernels", *table, "--model", tmp_path / "net.onnx", "-o", tmp_path / "rows.csv", "--json")
    kept = pd.read_csv(folder / "table.csv").query("m > 2 and a <= 4.5")
    rows = pd.read_csv(tmp_path / "rows.csv")
    assert rows["row"].tolist() == (kept.index + 2).tolist()
    assert rows["F leverage"].sum() == pytest.approx(json.loads(out)["outputs"][0]["dof"])


def test_predict_gives_intervals_and_flags_rows_outside(run, folder):
    measured = [folder / "table.csv", "--target", "F", "--model", folder / "net.onnx"]
    status, out, err = run("predict", *measured, "--new", folder / "new.csv")
    result = pd.read_csv(io.StringIO(out))
    assert status == 0
    assert result["F lower"][0] < 6 < result["F upper"][0]
    assert result["out of range"].tolist() == [False, True, True]
    assert result["note"][0] == "'=first"
    assert "a new measurement" in err


def test_a_name_is_neither_a_spreadsheet_formula_nor_a_terminal_code(run, tmp_path):
    pd.DataFrame({"=cmd()": np.arange(9.0) ** 2, "y\x1b[2J": np.arange(9) % 4}).to_csv(tmp_path / "t.csv", index=False)
    _, out, err = run("predict", tmp_path / "t.csv", "--target", 2, "--new", tmp_path / "t.csv")
    assert out.startswith("row,'=cmd(),")
    assert "\x1b" not in out + err


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        (None, ["--target", "y"], "t.csv"),
        ("x,power\n1,2\n2,3\n4,4\n5,9\n", ["--target", "powr"], "Did you mean 'power'"),
        ("x,y\n1,2\n2,3\n", ["--target", "y"], "at least 4"),
        ("x,y\n1,2\n2,inf\n4,4\n5,9\n", ["--target", "y"], "infinite in row 3"),
        ("x,y\n1,2\n2,2\n4,2\n5,2\n", ["--target", "y"], "in every row"),
        ("x,y\n1,2\n2,3\n4,4\n5,9\n", [], "--target"),
        ("x,y\n1,2\n2,3\n4,4\n5,9\n", ["--target", "y", "--where", "x ~ 3"], "Cannot read the condition"),
        ("x,y\n1,2\n2,3\n4,4\n5,9\n", ["--target", "y", "--tolerance", "z=1"], "tolerance names 'z'"),
        ("x,y\n1,2\n2,3\n4,4\n5,9\n", ["--target", "y", "--report", "t.csv"], "would be lost"),
        ("x,y\n1,2\n2,3\n4,4\n5,9\n", ["--target", "y", "--report", "no/r.html"], "folder that exists"),
    ],
)
def test_bad_input_gets_one_sentence_and_status_2(run, tmp_path, monkeypatch, text, words, message):
    monkeypatch.chdir(tmp_path)
    if text:
        (tmp_path / "t.csv").write_text(text)
    status, out, err = run("explain", "t.csv", *words)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert text is None or (tmp_path / "t.csv").read_text() == text


def test_ctrl_c_stops_cleanly(run, folder, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("pellucid.explanation.explain", interrupt)
    assert run("explain", folder / "table.csv", "--target", "F")[:2] == (130, "")


@pytest.mark.parametrize("command", ["explain", "fit", "formula", "taylor", "kernels", "predict", "compile", "export"])
def test_every_command_has_an_example_and_the_common_flags(run, command):
    out = run(command, "--help")[1]
    assert f"\n  pellucid {command} " in out
    assert "--json" in out
    assert "--quiet" in out


def test_help_imports_nothing_heavy():
    code = "import sys, pellucid.cli; print({'numpy', 'pandas', 'torch', 'sympy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_fresh_processes_with_other_hash_seeds_agree(folder):
    words = ["explain", folder / "table.csv", "--target", "F", "--model", folder / "net.onnx", "--json"]
    command = [sys.executable, "-c", "from pellucid.cli import main; main()", *words]
    first, second = (subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12")
    assert first == second


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("explain --tolerance small", "not understood"),
        ("explain --tolerance 1%", "is 0 in some rows"),
        ("explain --effort 0", "effort"),
        ("explain --range x=0:1", "--where"),
        ("explain --save a.json --report ./a.json", "same file name"),
        ("formula --functions exp bessel", "bessel"),
        ("formula --max-size 0", "max_size"),
        ("formula --tolerance z=1", "tolerance names"),
        ("formula --source both", "--source"),
        ("formula --shape x=rising", "Cannot read 'rising'"),
        ("formula --shape increasing", "lacks a name"),
        ("formula --shape x=positive", "for the input 'x'"),
        ("explain --shape z=increasing", "no column 'z'"),
        ("explain --shape x=convex,concave", "opposite"),
        ("explain --functions bessel", "bessel"),
        ("taylor --source both", "--source"),
        ("taylor --device tpu", "device"),
        ("kernels --method best", "method"),
        ("kernels --rows held-out -o rows.csv", "no influence"),
        ("kernels --rows split", "--model"),
        ("kernels -o rows.xlsx", "writes CSV"),
        ("predict --new other.csv", "In 'other.csv': There is no column 'x'"),
        ("predict --new t.csv --jobs 0", "n_jobs"),
    ],
)
def test_what_can_be_known_at_the_start_is_refused_before_any_fit(run, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pellucid.network.fitting.Fitter.__call__", lambda *_: pytest.fail("a network was fitted"))
    (tmp_path / "t.csv").write_text("x,y\n1,0\n2,3\n4,4\n5,9\n")
    (tmp_path / "other.csv").write_text("u,v\n1,2\n")
    command, *flags = words.split()
    status, _, err = run(command, "t.csv", "--target", "y", *flags)
    assert (status, message in err) == (2, True), err


def test_a_mistyped_table_is_not_taken_for_a_target(run, folder):
    status, _, err = run("explain", "--model", folder / "net.onnx", "--target", "F", "tabel.csv")
    assert (status, "--target describes a table" in err) == (2, True)


def test_one_file_that_fails_costs_neither_the_others_nor_the_summary(run, folder, tmp_path, monkeypatch):
    def fail(*_):
        raise pellucid.PellucidError("The disk is full.")

    monkeypatch.setattr(pellucid.Formula, "save", fail)
    files = ["--save", tmp_path / "law.json", "--export", tmp_path / "law.c"]
    status, out, err = run("taylor", "--model", folder / "net.onnx", "--order", 1, *files)
    assert (status, out[:4], err.splitlines()[-1]) == (2, "F = ", "pellucid: The disk is full.")
    assert "double" in (tmp_path / "law.c").read_text()


@pytest.mark.parametrize(("sink", "status"), [("closed pipe", 141), ("/dev/full", 2)])
def test_files_are_written_though_nothing_can_be_printed(run, tmp_path, monkeypatch, sink, status):
    if sink == "closed pipe":
        reader, sink = os.pipe()
        os.close(reader)
    with open(sink, "w") as stream:  # noqa: PTH123
        monkeypatch.setattr(sys, "stdout", stream)
        assert run("compile", "x*x", "--range", "x=0:1", "-o", tmp_path / "net.onnx")[0] == status
    assert pellucid.load(tmp_path / "net.onnx").predict([0.5]) == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize(
    ("header", "flags"),
    [("M;A", []), ("mass;pull", ["--inputs", "mass", "pull"]), ("масса;a", ["--inputs", "масса", "a"])],
)
def test_new_rows_are_read_as_the_table_is(run, folder, tmp_path, header, flags):
    table = pd.read_csv(folder / "table.csv")[["m", "a", "F"]].set_axis([*header.split(";"), "F"], axis=1)
    table.to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False, encoding="cp1251")
    (tmp_path / "new.csv").write_text(f"run;{header}\n17;2,500;3\n", encoding="cp1251")
    flags = [*flags, "--encoding", "cp1251", "--model", folder / "net.onnx", "--new", tmp_path / "new.csv"]
    out = run("predict", tmp_path / "t.csv", "--target", "F", *flags)[1]
    assert out.splitlines()[1].startswith("2,17,2.5,3,")
    assert pd.read_csv(io.StringIO(out))["F"][0] == pytest.approx(7.5, abs=0.3)


@pytest.mark.parametrize(("fault", "status"), [(MemoryError, 2), (BrokenProcessPool, 2), (signal.SIGTERM, 143)])
def test_trouble_from_outside_gives_no_traceback(run, folder, monkeypatch, fault, status):
    def strike(*_, **__):
        raise signal.raise_signal(fault) if fault == signal.SIGTERM else fault

    monkeypatch.setattr("pellucid.explanation.explain", strike)
    assert run("explain", folder / "table.csv", "--target", "F")[:2] == (status, "")


def test_the_version_is_printed(run):
    assert run("--version") == (0, f"pellucid {version('pellucid')}\n", "")


@pytest.fixture
def assay(run, tmp_path):
    """A saved formula with a constant for each plate, which are numbered."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"dose": np.arange(1, 25), "plate": [7, 8] * 12, "spare": [np.nan, *range(23)]})
    table["signal"] = (table["plate"] - 5) * table["dose"] / (4 + table["dose"]) + 0.01 * rng.normal(size=24)
    table.to_csv(tmp_path / "assay.csv", index=False)
    own = ["--form", "V[plate]*dose/(K + dose)", "--start", "K=3", "--bounds", "K=0:", "--bounds", "V=:9"]
    status, out, _ = run("formula", tmp_path / "assay.csv", "--target", "signal", *own, "--save", tmp_path / "law.json")
    assert status == 0 and "V by plate: yes" in out and "95%: 3.9" in out
    return tmp_path / "law.json"


def test_a_saved_form_solves_optimises_suggests_and_predicts(run, assay, tmp_path):
    def table(*words):
        status, out, _ = run(*words)
        assert status == 0
        return pd.read_csv(io.StringIO(out))

    assert pellucid.load_formula(assay).score.rows == 24
    (tmp_path / "samples.csv").write_text("signal,plate\n1,7\n2.9,7\n1,8\n")
    found = table("solve", assay, "--new", tmp_path / "samples.csv")
    np.testing.assert_allclose(found["dose"], [4, np.nan, 2], rtol=0.02)
    assert (found["dose lower"] < found["dose"]).tolist() == [True, False, True]
    assert table("solve", assay, "--for", "dose", "--reading", 1, "--at", "plate=8")["dose"][0] == found["dose"][2]
    best = json.loads(run("optimum", assay, "--at", "dose=:12", "--json")[1])["optimum"]
    assert (best["dose"]["value"], best["dose"]["edge"], best["plate"]["value"]) == (12, True, "8")
    assert "on the edge of the rows" in run("optimum", assay, "--goal", "min")[1]
    assert table("suggest", assay, "--runs", 3, "--at", "plate=7")["plate"].tolist() == [7] * 3
    (tmp_path / "new.csv").write_text("dose,plate\n4,7\n90,8\n")
    for words in (["--new", tmp_path / "new.csv"], [tmp_path / "new.csv"]):
        predicted = table("predict", "--model", assay, *words)
        assert predicted["signal lower"][0] < 1 < predicted["signal upper"][0]
        assert predicted["out of range"].tolist() == [False, True]
    for words, message in [
        (["solve", assay], "--reading"),
        (["solve", assay, "--reading", 1, "--for", "dose"], "'plate'"),
        (["optimum", assay, "--at", "dose"], "NAME=VALUE"),
        (["suggest"], "Give a saved formula"),
        (["predict", "--model", assay], "--new"),
        (["formula", tmp_path / "assay.csv", "--target", "signal", "--form", "k*dose", "--bounds", "k=1"], "two ends"),
        (["explain", tmp_path / "assay.csv", "--target", "signal", "--form", "k[well]*dose"], "no column 'well'"),
    ]:
        status, _, error = run(*words)
        assert status == 2 and message in error


def test_runs_are_suggested_where_a_network_has_no_rows(run, folder, tmp_path):
    table = pd.read_csv(folder / "table.csv").query("not (2 < m < 4)")
    table.to_csv(tmp_path / "t.csv", index=False)
    pellucid.fit(table[["m", "a"]], table["F"], hidden=[4]).save(tmp_path / "net.onnx")
    words = ["suggest", tmp_path / "t.csv", "--target", "F", "--model", tmp_path / "net.onnx", "--runs", 4]
    status, out, _ = run(*words, "--at", "a=3", "--at", "m=:4")
    runs = pd.read_csv(io.StringIO(out))
    assert (status, runs["a"].tolist()) == (0, [3] * 4)
    assert runs["m"].between(1, 4).all() and runs["m"].between(2, 4).any()
    status, _, err = run(*words, "--at", "mass=3")
    assert (status, "'mass'" in err) == (2, True)
