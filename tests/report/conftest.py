"""Explanations that are quick to make: small networks, and given forms in place of a search."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest

import pellucid
from pellucid.explanation.effects import effects
from pellucid.explanation.results import Account, Explanation
from pellucid.explanation.trials import left_out, straight_line
from pellucid.formulas.support import formula_of
from pellucid.formulas.task import Finding, Task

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
        for event in ("console", "pageerror", "dialog"):
            tab.on(event, lambda fault: faults.append(str(fault)))
        tab.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        tab.goto(path.as_uri())
        return tab

    yield open_report
    for context in contexts:
        context.close()
    assert not faults
