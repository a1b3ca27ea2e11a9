import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

import pellucid
from pellucid.checks import Concern
from pellucid.display import listed
from pellucid.explanation.results import Explanation
from pellucid.formulas.support import formula_of
from pellucid.report import page, payload, typesetting
from pellucid.report.notebook import html
from pellucid.report.rendering import between


def soup(text):
    return BeautifulSoup(re.sub("<script>.*</script>", "", text, flags=re.S), "html.parser")


def test_the_same_explanation_gives_the_same_page(explanation):
    assert page(explanation) == page(explanation)


def test_it_says_how_to_repeat_the_run(explanation):
    call = "pellucid.explain(table[['speed', 'load', 'idle']], table[['power']], seed=0)"
    assert call in soup(page(explanation)).select_one("#run pre").text
    assert soup(page(explanation, command="pellucid explain a&b.csv")).select_one("#run pre").text.endswith("a&b.csv")


def test_further_trials_and_checks_are_shown(account, explanation_of):
    trials = {**account.trials, "cubic spline": replace(account.trials["network"], dof=np.nan, basis="other rows")}
    shown = soup(page(explanation_of(replace(account, trials=trials, checks=(Concern("Too hot."), "A note.")))))
    assert "cubic spline other rows" in shown.select_one("#output1-freedom").text
    assert [each.text for each in shown.select(".summary .concern")] == ["Too hot."]
    assert "A note." in shown.text


def test_a_large_offset_does_not_hide_what_a_row_was_expected_to_be(table, account_of, explanation_of):
    account = account_of("a*speed*load + b", table.drop(columns="power"), 1 + table.power / 1e6)
    row, measured, expected = soup(page(explanation_of(account))).select("#output1-rows .beside table > tr > td")[:3]
    assert row.text == "42" and float(measured.text) - float(expected.text) == pytest.approx(1.5e-6, rel=0.3)


def test_many_outputs_fit_and_what_is_left_out_is_said(account, monkeypatch):
    many = Explanation(account.formula.task.data, {f"y{index}": account for index in range(40)})
    many.checks = ()
    for limit, words in [(1_100_000, "no room for this output's details"), (700_000, "had to be left out")]:
        monkeypatch.setattr("pellucid.report.MOST_BYTES", limit)
        text = page(many)
        assert 0.9 * limit < len(text.encode()) <= limit
        assert words in text


def test_a_large_table_gives_a_small_page(rng, account_of, explanation_of):
    X = pd.DataFrame(rng.normal(size=(12_000, 14))).add_prefix("x")
    y = (X.x0 + 0.1 * rng.normal(size=len(X))).rename("y")
    assert len(page(explanation_of(account_of("a*x0", X, y, hidden=[1]))).encode()) < 1_200_000


def test_constants_carry_their_errors_and_signs(account):
    shown, constants = soup(typesetting.equation(account.formula)), account.formula.constants
    values = [float(each.mn.text) for each in shown.select("munder")]
    assert values == account.formula.printed_constants.value.abs().tolist()
    np.testing.assert_allclose([float(each.text[1:]) for each in shown.select(".error")], constants.stderr, rtol=0.17)
    assert shown.select(".term")[-1].text.startswith("−")


@given(st.floats(1e-200, 1e200), st.floats(1e-9, 100))
def test_a_typeset_constant_reads_back_within_its_error(value, share):
    """Each of the two numbers carries its own power of ten."""
    shown = soup(typesetting._with_error(value, share * value, value)[0]).munder
    above, beneath = (float(each.text.lstrip("±").replace("×10", "e").replace("−", "-")) for each in shown.children)
    assert above == pytest.approx(value, rel=0.06 * share, abs=0)
    assert beneath == pytest.approx(share * value, rel=0.17, abs=0)


def test_a_constant_has_the_same_digits_everywhere(rng, account_of, explanation_of):
    X = pd.DataFrame({"u": rng.uniform(1, 2, 30)})
    account = account_of("a*u", X, (14330 * X.u + rng.normal(0, 3000, 30)).rename("y"), hidden=[1])
    shown, digits = soup(page(explanation_of(account))), re.search(r"= (\d+)\*u", str(account.formula))[1]
    assert digits != f"{account.formula.constants.value.a:.0f}"
    assert shown.select_one(".summary mn").text == shown.select(".constants td")[1].text.split()[0] == digits
    assert all(digits in shown.select_one(f"[data-format={kind}] pre").text for kind in ("Text", "LaTeX"))


def test_labels_units_terms_and_regimes_are_shown(rich_page, several):
    shown, law = soup(rich_page), several.formula

    def rows(table):
        return [[" ".join(cell.text.split()) for cell in row.select("td")] for row in shown.select(f"{table} > tr")]

    ranges = dict(rows(".ranges"))
    assert ranges["metal"] == "<b>brass</b>, stainless steel and tin"
    assert ranges["speed"].endswith(" m/s") and ranges["load"].endswith(" N")
    assert "m/s" not in shown.select_one(".summary .equation").text
    assert {label: cell.replace("×10⁻", "e-")[:-1] for label, cell in rows(".summary .by-label")} == dict(
        re.findall(r"^ +(\S.*?) +(\(.*\)e-)\d$", str(law), re.M)
    )
    assert [row[-1] for row in rows("[data-candidate='2'] .terms")] == [
        re.sub(r" \(.*?\)", "", words) for words in law.terms["shape"]
    ]
    knee, (rising, level) = law.printed_constants.value.v0, rows("[data-candidate='2'] .regimes")
    assert rising[0].endswith(f"to {knee:g} m/s") and level[0].startswith(f"speed from {knee:g} to")
    assert int(rising[1]) == np.sum(law.task.x[:, 0] < knee) == 240 - int(level[1])
    assert "speed" in rising[2] and "speed" not in level[2]


def test_every_slip_is_named_and_listed(rng, explanation_of, account_of):
    X = pd.DataFrame({"u": rng.uniform(1, 2, 300)})
    y, slips = (3 * X.u + rng.normal(0, 0.02, 300)).rename("y"), np.arange(13) * 20 + 7
    y[slips] += rng.choice([-2, 2], 13)
    account = account_of("a*u", X, y, hidden=[1])
    formula = formula_of(account.formula.task, replace(account.formula.evidence.fit.finding, slips=tuple(slips)))
    shown = soup(page(explanation_of(replace(account, formula=formula, checks=formula.checks))))
    assert listed(slips, 13) in shown.select_one(".summary").text
    flagged = [row.td.text for row in shown.select("#output1-rows table > tr") if "suspicious" in row.text]
    assert sorted(map(int, flagged)) == slips.tolist()


def test_long_candidates_give_way_first_when_room_is_short(several, explanation_of, rich_page, monkeypatch):
    monkeypatch.setattr("pellucid.report.MOST_BYTES", len(rich_page.encode()) - 1000)
    shown = soup(page(explanation_of(several)))
    assert {each["value"] for each in shown.select("[type=radio]")} == {"0", "1", "2"}
    assert "no room here for all" in shown.text


@given(st.floats(-1e9, 1e9), st.floats(1e-2, 1e6))
def test_rounding_keeps_a_small_spread_on_a_large_offset(offset, width):
    values = offset + width * np.linspace(0, 1, 7)
    np.testing.assert_allclose(payload._numbers(values), values, rtol=0, atol=2e-3 * width)
    ends = (
        between(offset, offset + width)
        .translate(str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789"))
        .replace("×10", "e")
        .replace("−", "-")
        .split(" to ")
    )
    np.testing.assert_allclose(np.array(ends, float), values[[0, -1]], rtol=0, atol=0.1 * width)


def test_every_result_shows_in_a_notebook(account, explanation, table, tmp_path):
    X, y = (
        table.drop(columns="power").rename(columns={"load": "<b>$x$"}),
        table[["power"]].assign(twice=2 * table.power),
    )
    model = pellucid.fit(X, y, hidden=[2], weight_decay=0.01)
    smoothers, formulas = pellucid.smoother(model, X, y), pellucid.taylor(model, X, y, order=2)
    comparison = pellucid.compare({"<b>": smoothers["power"], "formula": formulas["power"]}, X, y.power)
    account.formula.save(tmp_path / "law.json")
    expected = [
        (pellucid.load_formula(tmp_path / "law.json"), "150 rows"),
        (model, "2 networks, 22 weights"),
        (pellucid.compile_relu("x**2", {"x": (0, 1)}), "Error bound"),
        (formulas["power"], "<b>$x$"),
        (formulas, "twice"),
        (account.smoother, f"{account.smoother.dof:.3g}"),
        (smoothers, "Smoother of twice"),
        (comparison, "<b>"),
        (account, "predicts new rows"),
        (explanation, "150 rows"),
        ("<b>other", "<b>other"),
    ]
    assert "fitted to" not in html(pellucid.taylor(model.output("power"), X, order=1, at=[2, 2, 2]))
    for result, words in expected:
        shown = soup(html(result))
        assert words in shown.text
        assert not shown.select("b, script")
