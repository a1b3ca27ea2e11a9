"""Networks as their owners train them, given with the training rows, the test rows, the whole table, or a mask.

python benchmarks/owners.py FOLDER    # of CSV files of numbers, with the target last; without it, generated tables
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.neural_network import MLPRegressor
from timing import coverage, generated, rmse, table, timed
from torch import nn

import pellucid

OWNED, MOST_OWNED, MOST_NEW = 0.65, 1500, 1500  # the owner has this share of a table, and the rest judges
COVERAGE = (0.86, 0.95)  # of 90% intervals, in the mean over a folder's tables; the generated ones are too few
KINDS = ("training", "test", "whole", "mask")


def scikit(**settings):
    return lambda x, y, seed: MLPRegressor(random_state=seed, **settings).fit(x, y)


def pytorch(layers, rate, steps, batch=None):
    def train(x, y, seed):
        torch.manual_seed(seed)
        net, points, targets = nn.Sequential(*layers(x.shape[1])), torch.tensor(x).float(), torch.tensor(y).float()
        optimiser = torch.optim.AdamW(net.parameters(), rate)
        for _ in range(steps):
            rows = torch.randint(len(x), (batch,)) if batch else slice(None)
            optimiser.zero_grad()
            (net(points[rows])[:, 0] - targets[rows]).square().mean().backward()
            optimiser.step()
        return net.eval()

    return train


def with_dropout(inputs):
    return [
        nn.Linear(inputs, 80),
        nn.ReLU(),
        nn.Dropout(0.1),
        nn.Linear(80, 40),
        nn.ReLU(),
        nn.Dropout(0.1),
        nn.Linear(40, 1),
    ]


def gelu(inputs):
    return [nn.Linear(inputs, 64), nn.GELU(), nn.Linear(64, 64), nn.GELU(), nn.Linear(64, 1)]


def regularised(x, y, seed):
    """Levenberg-Marquardt with Bayesian regularisation, as MATLAB's `trainbr`, with no record of its training."""
    return pellucid.Model.of(pellucid.fit(x, y, hidden=[10], seed=seed).members[0].network)


RECIPES = {
    "Adam": scikit(),
    "Early stopping": scikit(early_stopping=True, learning_rate_init=0.01),
    "L-BFGS, 15 tanh": scikit(hidden_layer_sizes=(15,), activation="tanh", solver="lbfgs", max_iter=600),
    "L-BFGS, 100 ReLU": scikit(solver="lbfgs", max_iter=400),
    "Dropout": pytorch(with_dropout, 0.005, 600),
    "GELU, batches of 64": pytorch(gelu, 0.003, 1500, 64),
    "Bayesian regularisation": regularised,
}


def tables(folder, rng):
    if folder is None:
        for rows, noise in [(600, 0.05), (600, 0.3), (1200, 0.05), (1200, 0.3)]:
            x, y, _ = generated(rows, 6, noise, int(rng.integers(1000)))
            yield np.column_stack([x + x[:, :1], y])
    for path in sorted(folder.glob("*.csv")) if folder else ():
        yield rng.permutation(pellucid.read_table(path).frame.select_dtypes("number").dropna().to_numpy(float))


def trials(values, train, seed):
    """For each kind of rows: the coverage, the stated error over the true one, and the seconds."""
    owned = min(int(OWNED * len(values)), MOST_OWNED)
    (x, y), (new_x, new_y) = ((part[:, :-1], part[:, -1]) for part in (values[:owned], values[owned:][:MOST_NEW]))
    trained = np.arange(owned) < 0.8 * owned
    x_scale, y_scale = (
        (part[trained].mean(0), np.where(part[trained].std(0), part[trained].std(0), 1)) for part in (x, y)
    )
    net = train((x[trained] - x_scale[0]) / x_scale[1], (y[trained] - y_scale[0]) / y_scale[1], seed)
    model = pellucid.load(net, x_scale=x_scale, y_scale=tuple(map(float, y_scale)))

    def judged(rows, known):
        found = pellucid.smoother(model, x[rows], y[rows], rows=known)
        return coverage(found.interval(new_x), new_y), found.loo.rmse / rmse(model.predict(new_x), new_y)

    given = [(trained, "auto"), (~trained, "auto"), (slice(None), "auto"), (slice(None), trained)]
    for kind, pair in zip(KINDS, given, strict=True):
        seconds, (covers, stated) = timed(lambda pair=pair: judged(*pair))
        yield {"kind": kind, "covers": covers, "stated": stated, "seconds": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    found = pd.DataFrame(
        trial | {"recipe": name}
        for values in tables(options.folder, np.random.default_rng(options.seed))
        for name, train in RECIPES.items()
        for trial in trials(values, train, options.seed)
    )
    if found.empty:
        parser.error(f"{options.folder} has no CSV file")
    cells = found.groupby(["recipe", "kind"]).agg({"covers": "mean", "stated": "median"})
    table(
        ["Covers, and stated error over the true", *KINDS],
        ([name, *("{:.2f}, {:.2f}".format(*cells.loc[name, kind]) for kind in KINDS)] for name in RECIPES),
    )
    table(
        ["Single networks", "Cover under 80%", "Stated error, 5% and 95% points", "Mean seconds"],
        (
            [
                kind,
                f"{(each.covers < 0.8).mean():.0%}",
                "{:.2f} to {:.2f}".format(*each.stated.quantile([0.05, 0.95])),
                each.seconds.mean(),
            ]
            for kind, each in found.groupby("kind", sort=False)
        ),
    )
    if options.folder and not cells.covers.between(*COVERAGE).all():
        sys.exit(f"Some intervals cover less than {COVERAGE[0]:.0%} or more than {COVERAGE[1]:.0%}.")


if __name__ == "__main__":
    main()
