"""The report in headless Chromium. The `opened` fixture fails any test that sees a console message or a request."""

from dataclasses import replace

import numpy as np
import pytest

import pellucid
from pellucid.explanation.effects import effects, points_of, sample_of, typical_row
from pellucid.explanation.results import Account, Explanation
from pellucid.expressions import printing
from pellucid.report import page

HOSTILE = ["</script><script>alert(1)</script>", r"$\input{x}$", '"><img src=x onerror=alert(1)>', "<script>"]


def lit_rows(tab):
    return {int(label) for label in tab.eval_on_selector_all(".lit circle", "all => all.map(c => c.ariaLabel)")}


def test_every_chart_is_drawn_and_the_first_screen_holds_the_answer(opened, explanation):
    tab = opened(page(explanation))
    assert tab.locator(".chart > svg").count() == tab.locator(".chart").count() >= 10
    for part in (".verdict", ".equation", ".figures", ".ranges"):
        box = tab.locator(f".summary {part}").bounding_box()
        assert box["y"] + box["height"] < 800


def test_picking_a_prediction_lights_the_rows_that_python_names(opened, explanation, table):
    tab, inputs = opened(page(explanation)), table.drop(columns="power")
    tab.select_option("[name=pick]", label="17")
    named = explanation.smoother.rests_on(inputs.loc[[17]])
    assert lit_rows(tab) == set(named.index)
    cells = np.array([row.split("\t") for row in tab.locator(".reliance tbody tr").all_inner_texts()])
    assert cells[:, 0].astype(int).tolist() == named.index.tolist()
    np.testing.assert_allclose(np.char.replace(cells[:, 1], "−", "-").astype(float), named["kernel weight"], rtol=0.05)

    highest = table.power.idxmax()
    tab.locator(".pickable circle").nth(table.index.get_loc(highest)).click(force=True)
    assert lit_rows(tab) == set(explanation.smoother.rests_on(inputs.loc[[highest]]).index) != set(named.index)


def test_picking_works_when_only_a_sample_is_drawn(opened, explanation, table, monkeypatch):
    monkeypatch.setattr("pellucid.report.sections.MOST_ROWS", 30)
    tab = opened(page(explanation), 390, has_touch=True)
    tab.locator(".pickable circle").first.tap(force=True)
    picked = int(tab.locator("[name=pick] option:checked").inner_text())
    assert lit_rows(tab) == set(explanation.smoother.rests_on(table.loc[[picked]]).index)
    assert tab.evaluate("document.documentElement.scrollWidth") == 390


def test_hovering_shows_a_rows_values(opened, explanation, table):
    tab, row = opened(page(explanation)), table.power.idxmax()
    tab.locator("[data-chart=fit] circle").nth(table.index.get_loc(row)).hover(force=True)
    tip = tab.locator("[data-chart=fit] [aria-label=tip] text").text_content()
    assert f"Row {row}" in tip
    assert f"speed: {table.speed[row]:g}" in tip


def test_an_export_is_copied_as_python_gives_it(opened, explanation):
    tab = opened(page(explanation), permissions=["clipboard-read", "clipboard-write"])
    tab.get_by_role("button", name="Excel").click()
    tab.locator(".exports .copy:visible").click()
    tab.get_by_text("Copied").wait_for()
    assert tab.evaluate("navigator.clipboard.readText()") == explanation.formula.export("excel")


def test_names_stay_text(opened, table, account_of, explanation_of):
    frame = table.set_axis(HOSTILE, axis=1).rename(index=lambda line: f"<b>{line}</b>")
    form = r'a*"</script><script>alert(1)</script>"*"$\\input{x}$" + b'
    account = account_of(form, frame[HOSTILE[:3]], frame["<script>"])
    tab = opened(page(explanation_of(account), "<i>title</i>", "pellucid explain '<u>.csv'"))
    text = tab.locator("body").inner_text()
    assert all(name in text for name in [*HOSTILE, "<i>title</i>", "<u>.csv", "<b>42</b>"])
    assert tab.locator("img, u, h1 i, td b").count() == 0
    assert tab.locator("script:not([type])").count() == 1
    assert r"$\input{x}$" in tab.locator(".summary mi").all_text_contents()


def test_several_outputs_are_drawn_when_unfolded(opened, account):
    tab = opened(page(Explanation(account.formula.task.data, dict.fromkeys("abc", account))))
    assert tab.locator(".overview a").count() == tab.locator(".chart > svg").count() == 3
    tab.locator(".fold > summary").nth(1).click()
    tab.locator("article").nth(1).locator(".lit circle").first.wait_for()
    assert tab.locator(".lit").count() == 1


def test_each_outputs_headings_name_it_and_lead_back_to_the_overview(opened, account):
    other = replace(account, formula=replace(account.formula, target="heat"))
    tab = opened(page(Explanation(account.formula.task.data, {"power": account, "heat": other})))
    for article, name in zip(tab.locator("article").all(), ["power", "heat"], strict=True):
        assert all(heading.endswith(name) for heading in article.locator("h2").all_inner_texts())
    tab.get_by_role("link", name="All outputs").last.click()
    assert 0 <= tab.locator("#overview").bounding_box()["y"] < 200


def test_after_back_the_controls_and_the_panels_agree(opened, rich_page):
    tab = opened(rich_page)
    tab.select_option("[name=pick]", label="17")
    tab.locator("[type=radio]").first.check()
    tab.goto("about:blank")
    tab.go_back()
    tab.evaluate("new Promise((done) => setTimeout(done, 50))")
    assert f"For row {tab.locator('[name=pick] option:checked').inner_text()} " in tab.locator(".reading").inner_text()
    picked = tab.locator("[type=radio]:checked").get_attribute("value")
    assert tab.locator("#output1-constants [data-candidate]:visible").get_attribute("data-candidate") == picked


def test_picking_a_candidate_shows_its_error_curves_constants_and_exports(opened, rich_page, several):
    tab = opened(rich_page, permissions=["clipboard-read", "clipboard-write"])
    tab.get_by_role("button", name="Excel").click()
    assert tab.locator(".banner").is_hidden()
    for place in (0, 3, 1):
        law, trial = several.formula.candidates[place], several.candidate_trials[place]
        tab.locator(f".candidates tr:has([value='{place}']) td").nth(1).click()
        assert f"{100 * trial.relative.rmse:.3g}%" in tab.locator(".pick:visible .figures").inner_text()
        assert tab.locator(".exports pre:visible").text_content() == law.export("excel")
        cells = tab.locator("#output1-constants :is(.constants, .by-label):visible td:has-text('±')")
        assert cells.count() == len(law.constants)
        tab.locator(".pick:visible circle").first.wait_for()

        effect = next(each for each in several.effects if each.input == "load (N)")
        chart = tab.locator("figure:has(strong[title='load (N)']) svg")
        heights = chart.evaluate("""svg => svg.querySelector("[stroke-dasharray] path").getAttribute("d")
            .match(/,[-\\d.]+/g).map((y) => svg.scale("y").invert(Number(y.slice(1))))""")
        points = points_of(effect, typical_row(sample_of(law.task.x)), law.inputs)
        np.testing.assert_allclose(heights, law.form.values(points, law.inputs), rtol=2e-3)
    tab.get_by_role("button", name="Back to the recommended").click()
    assert tab.locator(".exports pre:visible").text_content() == several.formula.export("excel")
    tab.locator("[data-chart=candidates] circle").first.click(force=True)
    assert tab.locator("[type=radio]").first.is_checked()


def test_a_copied_formula_keeps_its_roots_and_powers(opened, rich_page, several):
    tab = opened(rich_page, permissions=["clipboard-read", "clipboard-write"])

    def copied(selector):
        tab.locator(selector).first.evaluate("element => getSelection().selectAllChildren(element)")
        tab.keyboard.press("Control+C")
        return tab.evaluate("navigator.clipboard.readText()")

    root, power = (printing.text(each.symbolic) for each in several.formula.candidates[:2])
    assert "sqrt(" in root and "**" in power
    assert copied(".candidates msqrt") == root
    assert root in copied(".candidates") and power in copied(".candidates")


def test_axes_have_units_and_name_the_labels(opened, rich_page):
    words = opened(rich_page).locator("[data-chart=effect] text").all_text_contents()
    assert {"speed (m/s)", "wear (mm)", "metal", "tin", "<b>brass</b>"} <= set(words)


def test_it_reads_without_javascript(opened, explanation):
    text = opened(page(explanation), java_script_enabled=False).locator("body").inner_text()
    assert all(part in text for part in ["predicts new rows", "suspicious", explanation.formula.export("excel")])
    assert "Pick a dot" not in text


@pytest.mark.parametrize("rows", ["held-out", None])
def test_a_report_with_less_to_show_says_why(opened, table, account_of, explanation_of, rows, account):
    X = table.drop(columns="power")
    if rows:
        lesser, why = account_of("a*speed*load + b", X, table.power, rows=rows), "did not train the network"
    else:
        formula = pellucid.taylor(account.model, X, order=2)
        lesser, why = Account(formula, account.model, None, {}, effects(formula, None), ()), "needs measurements"
    tab = opened(page(explanation_of(lesser)))
    assert why in tab.locator("#output1-rows").inner_text()
    assert tab.locator("[data-chart=effect] > svg").count() == 3
