import re

import pandas as pd

import pellucid
from pellucid.exports import export


def test_pdflatex_sets_every_case_within_the_page(cases, run, tmp_path):
    for name, case in cases.items():
        export(case.thing, tmp_path / f"{name}.tex")
    whole = export(cases["fractions"].thing, "latex", document=True)
    parts = (
        "".join(f"\\input{{{name}}}\n" for name in cases if name != "hostile") + "\\typeout{NAMES}\\input{hostile}\n"
    )
    (tmp_path / "all.tex").write_text(whole.replace("\\end{document}", parts + "\\end{document}"))
    log = run("pdflatex", "-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error", "all.tex", folder=tmp_path)
    assert "Overfull" not in log.partition("NAMES")[0]
    assert "Missing character" not in (tmp_path / "all.log").read_text(errors="replace")


def test_a_formula_is_rounded_unless_asked(cases):
    law = cases["minus_before_power"].thing
    assert law.latex().replace(" = ", " &= ") in export(law, "latex")
    assert "valid from $-2" in export(law, "latex")
    assert all(repr(value) in export(law, "latex", rounded=False) for value in law.form.constants.values())


def test_a_unit_in_a_name_moves_from_the_equation_to_the_list():
    frame = pd.DataFrame({"v (m/s)": [1.0, 2, 3, 4], "E (J)": [1.0, 4, 9, 16]})
    written = export(pellucid.fit_form('2*k*"v (m/s)"**2', frame[["v (m/s)"]], frame["E (J)"]), "latex")
    assert all(words in written for words in ["E &= ", "v^{2}", "$v$: valid from $1$ to $4$ m/s", "$E$: in J"])


def test_a_network_has_every_weight_at_full_precision(cases):
    model = cases["scaled_network"].thing
    written = re.findall(r"\$(-?[\d.]+)(?: \\times 10\^\{(-?\d+)\})?\$", export(model, "latex"))
    assert set(model.graph().weights.tolist()) <= {float(f"{digits}e{power or 0}") for digits, power in written}
