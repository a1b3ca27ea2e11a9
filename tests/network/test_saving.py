import numpy as np
import pytest
import torch

import pellucid
from pellucid.network.readers.onnx.record import restore


@pytest.mark.parametrize(("change", "whole"), [(1e-15, True), (1e-6, False)])
def test_a_file_from_a_machine_that_rounds_differently_opens_whole(monkeypatch, change, whole):
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.GELU(), torch.nn.Linear(3, 1))
    model = pellucid.load(module, inputs=["a", "b"])
    points, weights = np.polynomial.legendre.leggauss(32)
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(np.polynomial.legendre, "leggauss", lambda _: (points, weights * (1 + change)))
        saved = model.recorded()
    assert (restore(saved) is not None) == whole
