import os
import time

import pytest

from pellucid.numerics import background
from pellucid.numerics.background import in_background


@pytest.fixture
def forking(monkeypatch):
    monkeypatch.setattr(background, "_may_fork", lambda n_jobs: True)


def test_one_worker_does_the_job_itself_and_only_if_asked():
    done = []
    with in_background(lambda: done.append(os.getpid()), 1) as result:
        assert not done
        result(), result()
    assert done == [os.getpid()]


def test_the_job_runs_in_another_process_which_is_then_gone(forking):
    with in_background(os.getpid, 2) as result:
        child = result()
    assert child != os.getpid()
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


def test_an_error_is_raised_here_and_an_unwanted_job_is_not_waited_for(forking):
    with in_background(lambda: 1 / 0, 2) as result, pytest.raises(ZeroDivisionError):
        result()
    start = time.monotonic()
    with in_background(lambda: time.sleep(60), 2):
        pass
    assert time.monotonic() - start < 30
