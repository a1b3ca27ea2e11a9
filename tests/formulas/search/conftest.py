import numpy as np
import pytest

from pellucid.expressions.parser import parse
from pellucid.expressions.tree import Symbol
from pellucid.formulas.form import Form
from pellucid.formulas.search.reading import from_expression
from pellucid.formulas.search.sample import Sample, inputs_of
from pellucid.formulas.search.writing import to_form


class Bench:
    """Rows of a, b and c, which are positive, and s, which changes sign."""

    names = ("a", "b", "c", "s")

    def __init__(self):
        self.x = np.random.default_rng(1).uniform([1, 1, 1, -1], [3, 3, 3, 1], (120, 4))
        self.inputs = inputs_of(self.x)

    def terms(self, text):
        return from_expression(parse(text), dict(zip(self.names, self.inputs, strict=True)))

    def values(self, text):
        return Form(parse(text), {}).values(self.x, self.names)

    def form(self, terms):
        return to_form(terms, list(map(Symbol, self.names)), self.names)

    def sample(self, text="a", noise=0.0):
        y = self.values(text) + noise * np.random.default_rng(2).normal(size=len(self.x))
        return Sample.of(self.x, y, np.ones(len(y)), self.inputs)


@pytest.fixture(scope="session")
def bench():
    with np.errstate(all="ignore"):
        return Bench()


@pytest.fixture
def quietly():
    """The search tries formulas that overflow or are undefined, and its entry point silences NumPy about them."""
    with np.errstate(all="ignore"):
        yield
