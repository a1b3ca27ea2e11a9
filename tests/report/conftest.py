"""Explanations that are quick to make: small networks, and given forms in place of a search."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pellucid
from pellucid.data.column_units import with_units
from pellucid.explanation.effects import effects
from pellucid.explanation.results import Account, Explanation
from pellucid.explanation.trials import CrossValidation, Fold, Scoring, left_out, straight_line
from pellucid.formulas.support import formula_of
from pellucid.formulas.task import Finding, Task
from pellucid.report import page

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def make_account(form, X, y, hidden=(4,), rows="training", **options):
    model = pellucid.fit(X, y, hidden=list(hidden), weight_decay=1e-3, **options)
    smoother = pellucid.smoother(model, X, y, rows=rows, **options)
    task = Task(model, smoother.data, y.name, "data")
    formula = formula_of(task, Finding(pellucid.fit_form(form, X, y, **options).form))
    fits = {"formula": formula.smoother(), "network": smoother, "straight line": straight_line(task).smoother()}
    trials = {name: left_out(each) for name, each in fits.items()}
    return Account(formula, model, smoother, trials, effects(formula, smoother), formula.checks)


@pytest.fixture(scope="session")
def account_of():
    return make_account


@pytest.fixture(scope="session")
def explanation_of():
    return lambda account: Explanation(account.formula.task.data, {account.formula.target: account})


@pytest.fixture(scope="session")
def table():
    """Generated rows, labelled as the lines of a file. Line 42 holds a slip."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 3, (150, 3)), range(2, 152), ["speed", "load", "idle"]).round(3)
    frame["power"] = 2 * frame.speed * frame.load - 5 + rng.normal(0, 0.1, 150)
    frame.loc[42, "power"] += 1.5
    return frame


@pytest.fixture(scope="session")
def account(table):
    return make_account("a*speed*load + b", table.drop(columns="power"), table.power)


@pytest.fixture(scope="session")
def explanation(account, explanation_of):
    return explanation_of(account)


@pytest.fixture(scope="session")
def wear():
    """Generated rows with units in the header, labels, a plateau, two inputs that go together and growing noise."""
    rng = np.random.default_rng(0)
    speed, metal = rng.uniform(1, 5, 240), rng.choice(["tin", "stainless steel", "<b>brass</b>"], 240)
    load = 1000 * speed + rng.uniform(0, 1500, 240)
    size = pd.Series(metal).map({"tin": 3, "stainless steel": 1, "<b>brass</b>": 2})
    y = 1e-7 * size * np.minimum(speed, 3) * load**0.5 * np.exp(rng.normal(0, 0.05, 240))
    long = "Relative humidity of the air in the test chamber (%)"
    return pd.DataFrame(
        {"speed (m/s)": speed, "metal": metal, "load (N)": load, long: rng.uniform(30, 60, 240), "wear (mm)": y}
    )


@pytest.fixture(scope="session")
def several(wear):
    """An account with candidates, of which the third is chosen, each tried on the last fifth of the rows."""
    X, y = wear.iloc[:, :-1], wear.iloc[:, -1]
    v, f, h = (f'"{name}"' for name in X.columns.drop("metal"))
    wide = " + ".join(f"p{n}*log({v})**{n}" for n in (1, 2, 3)) + f" + q*log({f}) + r*{h} + s*{h}**2"
    texts = [
        f"a[metal]*sqrt({f}*{v})",
        f"a[metal]*{v}**n/(1 + {v})",
        f"a[metal]*min({v}, v0)*{f}**n",
        f"a[metal]*exp({wide})",
        f"where({v} < 3, a[metal]*{v}*sqrt({f} + 0.001*{h}*{v} + 0.001*{h}**2), "
        f"(b[metal]*{f} + c[metal]*{v})/(3000 + {f}**1.01))",
    ]
    fitted = [pellucid.fit_form(text, X, y) for text in texts]
    forms, account = tuple(law.form for law in fitted), make_account(texts[2], X, y)
    task = replace(
        account.formula.task,
        data=replace(account.formula.task.data, units=with_units(account.smoother.data, None).units),
    )
    finding = replace(fitted[2].evidence.fit.finding, form=forms[2], candidates=forms, rivals=(forms[3],))
    formula, shown, hidden = formula_of(task, finding), *map(task.data.take, np.split(np.arange(240), [192]))
    fold = Fold(shown, hidden, None, formula_of(replace(task, data=shown), finding))
    validation = CrossValidation(task.data, [fold], Scoring.of(formula))
    trials = {"formula": validation.of_formula(formula), "network": left_out(account.smoother, validation.scoring)}
    trials["straight line"] = validation.of_line(6)
    return Account(formula, account.model, account.smoother, trials, effects(formula, account.smoother), (), validation)


@pytest.fixture(scope="session")
def rich_page(several, explanation_of):
    return page(explanation_of(several))


@pytest.fixture(scope="session")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        pytest.skip("Chromium is not on PATH. Install it, or name it in CHROMIUM.")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report from a file, and fails the test on any console message, dialog or other request."""
    faults, contexts, path = [], [], tmp_path / "report.html"

    def open_report(html, width=1200, **options):
        path.write_text(html, encoding="utf-8")
        contexts.append(browser.new_context(viewport={"width": width, "height": 800}, offline=True, **options))
        tab = contexts[-1].new_page()
        tab.set_default_timeout(15_000)
        for event in ("console", "pageerror", "dialog"):
            tab.on(event, lambda fault: faults.append(str(fault)))
        tab.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        tab.goto(path.as_uri())
        return tab

    yield open_report
    for context in contexts:
        context.close()
    assert not faults
