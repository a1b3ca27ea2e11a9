"""Constants by label, regimes and units in every format, and the Excel formula beside the user's own table."""

import ctypes
import json
import re
import runpy

import numpy as np
import onnxruntime
import openpyxl
import pandas as pd
import pytest
import sympy
import torch
from openpyxl.formula.translate import Translator

import pellucid
from pellucid.cli.table_options import TableOptions
from pellucid.exports import export, workbook
from pellucid.formulas.formula import Formulas

METALS = ["tin", "Steel*", 'o\'k "x" \\ ??/', "Ångström & 5%"]
UNITS = {"load": "kN", "wear": "mm"}
FORMS = {
    "few": "a[metal]*min(load, 3) + b[metal]*erf(load/K)",
    "many": "a[run]*where(load < 2.5, load, 2) + b",
    "crossed": "a[metal]*load + b[run]",
}
NAMES = [*FORMS, "outputs"]
each_law = pytest.mark.parametrize("name", NAMES)


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    made = pd.DataFrame({"metal": rng.choice(METALS, 180), "load": rng.uniform(1, 4, 180), "run": np.arange(180) % 30})
    size = 1 + made.metal.map(METALS.index)
    return made.assign(wear=size * np.minimum(made.load, 3) - made.run / 9 + rng.normal(0, 0.05, 180))


@pytest.fixture(scope="module")
def laws(frame):
    X = frame.drop(columns="wear")
    made = {name: pellucid.fit_form(form, X, frame.wear, units=UNITS) for name, form in FORMS.items()}
    pair = {y.name: pellucid.fit_form("a[metal]*load", X, y) for y in (frame.wear, (frame.wear**2).rename("heat"))}
    return made | {"outputs": Formulas(pair)}


def first(law):
    return next(iter(law.values())) if isinstance(law, Formulas) else law


def columns(law):
    return list(dict.fromkeys(getattr(name, "column", name) for name in first(law).used_inputs))


def check(found, law, rows):
    expected = law.predict(rows)
    np.testing.assert_allclose(np.asarray(found, float).reshape(expected.shape), expected, rtol=1e-10)


@each_law
def test_python_takes_labels_as_they_stand(laws, name, frame):
    module, law = {}, laws[name]
    exec(export(law, "python"), module)
    check(np.transpose(module["predict"](*(frame[column] for column in module["INPUTS"].values()))), law, frame)
    with pytest.warns(UserWarning, match="has not seen"):
        assert np.isnan(module["predict"](*(2 if column == "load" else "lead" for column in columns(law)))).all()


@each_law
def test_c_finds_each_label_in_an_array(laws, name, frame, run, tmp_path):
    law = laws[name]
    export(law, tmp_path / "law.c")
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    run("gcc", *flags, "law.c", "-o", "law.so", "-lm", folder=tmp_path)
    library = ctypes.CDLL(str(tmp_path / "law.so"))
    library.law.restype = ctypes.c_double

    def value(row):
        arguments = [
            ctypes.c_double(row[c]) if c == "load" else getattr(library, f"law_{c}_position")(str(row[c]).encode())
            for c in columns(law)
        ]
        outputs = (ctypes.c_double * 2)()
        returned = library.law(*arguments, *[outputs] * (name == "outputs"))
        return list(outputs) if name == "outputs" else returned

    check([value(row) for row in frame.to_dict("records")], law, frame)
    assert np.isnan(value({"metal": "lead", "run": 99, "load": 2})).all()


def test_matlab_takes_text_and_numbers_for_labels(laws, frame, run, tmp_path):
    rows = frame[:40]
    metals = "; ".join("'" + metal.replace("'", "''") + "'" for metal in rows.metal)
    script = [f"metal = {{{metals}}}; load = {rows.load.tolist()}'; run = {rows.run.tolist()}';"]
    for name, law in laws.items():
        export(law, tmp_path / f"{name}_law.m")
        script += [
            f"y = cell(1, {1 + (name == 'outputs')}); [y{{:}}] = {name}_law({', '.join(columns(law))});",
            f"dlmwrite('{name}.out', [y{{:}}], 'precision', 17);",
        ]
    given = ", ".join("2" if column == "load" else "'lead'" for column in columns(laws["few"]))
    script.append(f"assert(isempty(lastwarn())); assert(isnan(few_law({given}))); assert(~isempty(lastwarn()));")
    (tmp_path / "trial.m").write_text("\n".join(script), encoding="utf-8")
    run("octave-cli", "--norc", "--no-history", "trial.m", folder=tmp_path)
    for name, law in laws.items():
        check(np.loadtxt(tmp_path / f"{name}.out", delimiter=","), law, rows)


@each_law
def test_onnx_and_torch_take_the_coded_inputs(laws, name, frame, tmp_path):
    law = laws[name]
    x, saved = first(law).task.x, export(law, "onnx", tmp_path / "law.onnx")
    check(onnxruntime.InferenceSession(saved.SerializeToString()).run(None, {"x": x})[0], law, frame)
    check(export(law, "torch")(torch.tensor(x)).detach(), law, frame)
    check(pellucid.load(tmp_path / "law.onnx").predict(frame), law, frame)


@each_law
def test_sympy_has_a_position_for_each_label(laws, name, frame, tmp_path):
    law, rows = laws[name], frame[:6]
    found = export(law, "sympy", tmp_path / "law.py")
    script = runpy.run_path(str(tmp_path / "law.py"))["expressions"]

    def coded(row):
        return {"load": row["load"]} | {
            column: labels.index(str(row[column])) for column, labels in found.labels.items()
        }

    for expressions in (found.expressions, script):
        check([[each.subs(coded(row)) for each in expressions.values()] for row in rows.to_dict("records")], law, rows)
    own = found.for_labels({column: rows[column][0] for column in found.labels})
    assert own.symbols == (sympy.Symbol("load"),)
    check([each.subs("load", rows.load[0]) for each in own.expressions.values()], law, rows[:1])


def test_latex_has_a_table_with_the_printed_digits_and_units(laws, run, tmp_path):
    texts = {name: export(law, "latex") for name, law in laws.items()}
    whole = export(laws["few"], "latex", document=True)
    (tmp_path / "all.tex").write_text(whole.replace("\\end{document}", "".join(texts.values()) + "\\end{document}"))
    log = run("pdflatex", "-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error", "all.tex", folder=tmp_path)
    assert "Overfull" not in log
    printed = re.findall(r"(\S+) ± (\S+)", str(laws["few"]))
    assert len(printed) == 8 and sorted(re.findall(r"\$(\S+) \\pm (\S+)\$", texts["few"])) == sorted(printed)
    assert all(words in texts["few"] for words in ["$b$ (mm)", "$ kN", ": in mm"])


def test_every_format_states_the_units(laws):
    law = laws["few"]
    for kind in ("excel", "python", "c", "matlab"):
        assert re.search(r"to [\d.]+ kN", export(law, kind)) and re.search(r"in mm|\(mm\)", export(law, kind))
    metadata = {entry.key: entry.value for entry in export(law, "onnx").metadata_props}
    assert json.loads(metadata["units"]) == export(law, "torch").units == export(law, "sympy").units == UNITS


@pytest.mark.parametrize(("name", "method"), [*((name, "deep") for name in FORMS), ("few", "shallow"), ("few", "li")])
def test_a_compiled_network_stays_within_its_bound_for_every_label(laws, name, method, frame):
    net = pellucid.compile_relu(laws[name], tolerance=0.02, method=method)
    rows = frame[(frame.load - 2.5).abs() > 0.01]  # the bound is not claimed at a jump
    assert np.abs(net.predict(rows) - laws[name].predict(rows)).max() <= net.error_bound <= 0.02


@pytest.fixture(scope="module")
def source(frame, tmp_path_factory):
    """A sheet as people keep one: a title, an empty first column, the target first, and a column of remarks."""
    book, path = openpyxl.Workbook(), tmp_path_factory.mktemp("source") / "tests.xlsx"
    table = frame.assign(remark=frame.index.map("note {}".format))[["wear", "remark", "run", "load", "metal"]]
    for cells in [["Wear tests"], [], [None, *table], *([None, *row] for row in table.to_numpy().tolist())]:
        book.active.append(cells)
    book.save(path)
    return path


@pytest.fixture(scope="module")
def from_file(source):
    table = pellucid.read_table(source).frame
    pellucid.fit_form(FORMS["crossed"], table.drop(columns="wear"), table.wear).save(source.with_suffix(".json"))
    return pellucid.load_formula(source.with_suffix(".json"))


@pytest.fixture(scope="module")
def calculated(laws, frame, source, from_file, run, tmp_path_factory):
    folder, books = tmp_path_factory.mktemp("labels"), {"pasted": openpyxl.load_workbook(source)}
    sheet, text = books["pasted"].active, export(from_file, "excel")
    for row in range(4, 4 + len(frame)):  # as if pasted into G4, and filled down
        sheet[f"G{row}"] = Translator(text, "G4").translate_formula(f"G{row}")
    for name, law in laws.items():
        export(law, folder / f"{name}.xlsx", rows=frame[:30])
        books[name], books[f"{name}_text"] = openpyxl.load_workbook(folder / f"{name}.xlsx"), openpyxl.Workbook()
        for row, cells in enumerate(frame[columns(law)][:30].to_numpy(object).tolist(), 1):
            places = {column: f"{letter}{row}" for column, letter in zip(columns(law), "ABC", strict=False)}
            books[f"{name}_text"].active.append([*cells, *export(law, "excel", cells=places).split("\n")])
    for name, book in books.items():  # which drops the stored results
        book.save(folder / f"{name}.xlsx")
    options = [f"-env:UserInstallation={(folder / 'profile').as_uri()}", "--headless", "--convert-to", "xlsx"]
    run("soffice", *options, "--outdir", "done", *(f"{name}.xlsx" for name in books), folder=folder)
    return lambda name: np.array(
        list(openpyxl.load_workbook(folder / "done" / f"{name}.xlsx", data_only=True).worksheets[0].values), object
    )


@each_law
def test_a_spreadsheet_looks_the_constants_up(calculated, laws, name, frame):
    law, start = laws[name], len(columns(laws[name]))
    check(calculated(f"{name}_text")[:, start:], law, frame[:30])
    check(calculated(name)[workbook.FIRST :][:30, start : start + 1 + (name == "outputs")], law, frame[:30])


def test_the_workbooks_headings_have_units(calculated):
    assert {"load (kN)", "wear (mm)", "b (mm)"} <= set(calculated("few")[workbook.HEADER])


def test_the_excel_formula_works_beside_the_table_that_it_came_from(calculated, from_file, frame):
    check(calculated("pasted")[3:, 6], from_file, frame)
    assert all(words in export(from_file, "excel") for words in ["D4 is run", "E4 is load", "F4 is metal"])


def test_the_command_keeps_the_cells_of_a_text_file(frame, tmp_path):
    frame[["wear", "run", "load"]].to_csv(tmp_path / "tests.csv", index=False)
    rows = TableOptions(tmp_path / "tests.csv", target=["wear"], ignore=["run"], where=["load > 2"]).open()
    assert '*C2+N("wear; C2 is load' in pellucid.fit_form("a*load", rows).export("excel")
    frame[["wear", "load"]].T.to_csv(tmp_path / "turned.csv", header=False)
    assert pellucid.read_table(tmp_path / "turned.csv", transpose=True).cells == {}
