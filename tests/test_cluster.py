"""Jobs on a real Dask cluster of two worker processes on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from numpy.testing import assert_array_equal
from sklearn.svm import SVR

import pellucid
from pellucid.numerics import jobs


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 2, (80, 2))
    return x, np.column_stack([x[:, 0] * x[:, 1], x[:, 0] / x[:, 1]]) + 0.01 * rng.normal(size=(80, 2))


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize(
    "job",
    [
        lambda net, x, y: pellucid.fit(x[:30], y[:30]).predict(x),
        lambda net, x, y: pellucid.smoother(net, x, y, method="perturb").matrix(),
        lambda net, x, y: pellucid.smoother(net, x, y, method="hessian").leverage,
        lambda net, x, y: pellucid.smoother(net, x, y, method="linearised").leverage,
        lambda net, x, y: pellucid.smoother(SVR().fit(x, y), x, y).loo_residuals,
        lambda net, x, y: pellucid.decay_sweep(net, x, y, [0.1, 1.0]),
    ],
    ids=["committee", "retraining", "exact row blocks", "row blocks", "cross-validation", "sweep"],
)
def test_the_numbers_are_those_of_one_process(client, table, job, monkeypatch, request):
    x, y = table[0], table[1][:, 0]
    net = pellucid.fit(x, y, hidden=[2], weight_decay=0.1)
    if "row blocks" in request.node.name:
        monkeypatch.setattr(jobs, "SHARE_WORK", 1)
    alone, before = job(net, x, y), tasks_run(client)
    with parallel_config(backend="dask"):
        assert_array_equal(job(net, x, y), alone)
    assert tasks_run(client) > before


def test_data_goes_to_each_worker_once(client, tmp_path):
    log = tmp_path / "arrivals"

    def arrive(values):
        with log.open("a") as lines:
            print(os.getpid(), file=lines)
        return Watched(values)

    class Watched:
        def __init__(self, values):
            self.values = values

        def __reduce__(self):
            return arrive, (self.values,)

    def work(data, index):
        time.sleep(0.1)
        return data.values[index], os.getpid()

    with parallel_config(backend="dask"):
        found = jobs.run_jobs("Looking up", partial(work, Watched(np.arange(100_000))), range(20), None)
    assert [value for value, _ in found] == list(range(20))
    assert sorted(map(int, log.read_text().split())) == sorted({pid for _, pid in found})


def command(*words):
    program = [sys.executable, "-c", "from pellucid.cli import main; main()", *map(str, words)]
    return subprocess.run(program, capture_output=True, text=True)


def test_the_command_spreads_its_outputs_over_the_cluster(client, table, tmp_path):
    x, y = pd.DataFrame(table[0], columns=["a", "b"]), pd.DataFrame(table[1], columns=["u", "v"])
    x.join(y).to_csv(tmp_path / "table.csv", index=False)
    pellucid.fit(x, y, hidden=[3]).save(tmp_path / "net.onnx")
    words = ["explain", tmp_path / "table.csv", "--target", "u", "v", "--model", tmp_path / "net.onnx", "--json"]
    words += ["--effort", "0.05"]
    before, done = tasks_run(client), command(*words, "--scheduler", client.scheduler.address)
    assert (done.returncode, done.stderr) == (0, "")
    assert tasks_run(client) > before
    assert json.loads(done.stdout) == json.loads(command(*words).stdout)


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    from pellucid.cli import compute

    monkeypatch.setattr(compute, "PATIENCE", 0.2)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        options = compute.ComputeOptions(scheduler=f"tcp://127.0.0.1:{unheard.getsockname()[1]}")
        with pytest.raises(pellucid.PellucidError, match="No Dask cluster"), options.around():
            pass


def test_a_worker_killed_midway_loses_nothing(client, tmp_path):
    """The only worker that holds the data dies, in the middle of a job."""
    client.cluster.scale(1)
    while len(client.nthreads()) > 1:
        time.sleep(0.05)

    def work(data, index):
        if index == 3 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os._exit(1)
        return data[index]

    with parallel_config(backend="dask"):
        assert jobs.run_jobs("Looking up", partial(work, np.arange(100_000)), range(8), None) == list(range(8))
    assert (tmp_path / "killed").exists()


def test_jobs_started_by_every_thread_of_the_cluster_still_find_a_thread(client):
    def nested(start):
        with parallel_config(backend="dask"):
            return jobs.run_jobs("", abs, [-start, -5], None)

    assert [future.result(timeout=60) for future in client.map(nested, [1, 2, 3])] == [[1, 5], [2, 5], [3, 5]]
