import pytest
import torch
from torch.testing import assert_close

from pellucid.numerics import products
from pellucid.numerics.blocks import gram
from pellucid.numerics.cholesky import cholesky
from pellucid.numerics.triangular import solved, whitened


@pytest.mark.parametrize("size", [1, 128, 300])
@pytest.mark.parametrize("least_work", [0, float("inf")], ids=["NumPy", "PyTorch"])
def test_products_and_solves_match_the_plain_calls(rng, monkeypatch, size, least_work):
    monkeypatch.setattr(products, "LEAST_WORK", least_work)
    rows, right = torch.tensor(rng.normal(size=(size, 400))).T, torch.tensor(rng.normal(size=(7, size))).T
    matrix = gram(rows)
    assert_close(matrix, rows.T @ rows)
    assert_close(products.symmetric_times(matrix, right[:, 0]), matrix @ right[:, 0])
    factor = cholesky(matrix, 0.0)
    assert_close(whitened(factor, right), torch.linalg.solve_triangular(factor, right, upper=False))
    assert_close(matrix @ solved(factor, right), right)
