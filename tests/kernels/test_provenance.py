import numpy as np
import pytest
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import pellucid
from pellucid.kernels.provenance import made_the_scaler

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def barely_trained(scaler, x):
    return pellucid.load(make_pipeline(scaler, MLPRegressor(max_iter=3, random_state=0)).fit(x, np.sin(x[:, 0])))


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler(), MinMaxScaler((-1, 1))])
def test_the_scaler_knows_its_rows_however_little_the_network_was_trained(scaler, rng):
    x, new = rng.uniform(3, 9, (2, 200, 3))
    model = barely_trained(scaler, x)
    assert made_the_scaler(model.members[0].network, x[::-1].astype(np.float32).astype(float))
    assert not made_the_scaler(model.members[0].network, new)
    found = pellucid.smoother(model, x, np.sin(x[:, 0]))
    assert (found.rows, found.rests_on_rows) == ("unknown", True)  # the scaler may have seen a whole table


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler()])
def test_the_levels_of_a_design_tell_nothing(scaler, rng):
    x = rng.permuted(np.tile([[2.0], [4.0]], (50, 3)), axis=0)
    assert not made_the_scaler(barely_trained(scaler, x).members[0].network, x)
