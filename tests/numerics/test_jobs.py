import os

import pytest
from joblib import parallel_config

from pellucid.numerics.jobs import run_jobs


@pytest.mark.filterwarnings("ignore:.*fork")
def test_closures_go_to_and_from_the_multiprocessing_backend():
    with parallel_config(backend="multiprocessing", n_jobs=2):
        results = run_jobs("", lambda item: (os.getpid(), lambda: 2 * item), range(3), None)
    assert [double() for _, double in results] == [0, 2, 4]
    assert os.getpid() not in dict(results)
