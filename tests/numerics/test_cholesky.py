import pytest
import torch

from pellucid.numerics.cholesky import cholesky


@pytest.mark.parametrize("place", [(0, 0), (2, 0), (2, 1)])
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_matrix_that_is_not_finite_has_no_factor_though_the_library_reports_success(place, value, monkeypatch):
    real, matrix = torch.linalg.cholesky_ex, torch.eye(3, dtype=torch.float64)
    monkeypatch.setattr(torch.linalg, "cholesky_ex", lambda *args, **options: real(*args, **options)[1].zero_())
    assert cholesky(matrix, 1.0) is not None
    matrix[place] = matrix[place[::-1]] = value
    assert cholesky(matrix, 1.0) is None
