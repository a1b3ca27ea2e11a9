"""Formulas for tables with no short law, beside Operon, an Explainable Boosting Machine and boosted trees.

python benchmarks/real_tables.py FOLDER    # of CSV files of numbers, with the target last; or else a generated table
"""

import argparse
import math
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import peers
import sympy
from laws import nodes
from sklearn.ensemble import HistGradientBoostingRegressor
from timing import generated, rmse, table, timed

import pellucid

SHOWN, MOST_ROWS = 0.75, 3000
METHODS = ("pellucid", "Operon", "EBM", "Trees")


def operon(x, y, new, measured, seconds, size):
    """Its best formula of at most `size` nodes. A weighted variable is one node to it, and three to SymPy."""
    rows = {"x": x, "y": y, "test_x": new, "test_y": measured}
    result = peers.call("operon", "front", **rows, seconds=math.ceil(seconds), length=max(5, 2 * size // 3))
    sized = [(member, nodes(sympy.parse_expr(member["formula"].replace("^", "**")))) for member in result["front"]]
    allowed = max(size, min(count for _, count in sized))
    best, count = min((pair for pair in sized if pair[1] <= allowed), key=lambda pair: pair[0]["training"])
    return best["test"] ** 0.5, count, result["seconds"]


def compared(name, values, seed):
    """For each method the test R², the size and the seconds; then the R² of the network's own formula against it."""
    values, cut = np.random.default_rng(seed).permutation(values), int(SHOWN * len(values))
    shown, hidden = values[: min(cut, MOST_ROWS)], values[cut:]
    varying = np.flatnonzero(np.ptp(shown[:, :-1], axis=0))
    x, y, new, measured = shown[:, varying], shown[:, -1], hidden[:, varying], hidden[:, -1]
    fitting, net = timed(partial(pellucid.fit, x, y))
    searching, law = timed(partial(pellucid.formula, net, x, y))
    size, trees = nodes(law.sympy()), HistGradientBoostingRegressor(max_iter=300, random_state=0)
    boosting, ebm = timed(partial(trees.fit, x, y))[0], peers.call("ebm", "predictions", x=x, y=y, new=new)
    found = [
        (rmse(law.predict(new), measured), size, fitting + searching),
        operon(x, y, new, measured, fitting + searching, size),
        (rmse(ebm["predicted"], measured), ebm["size"], ebm["seconds"]),
        (rmse(trees.predict(new), measured), sum(len(tree.nodes) for (tree,) in trees._predictors), boosting),
    ]
    record = {"table": name}
    for method, (error, size, seconds) in zip(METHODS, found, strict=True):
        r2 = np.nan_to_num(1 - (error / measured.std()) ** 2, nan=-np.inf)
        record |= {f"{method} R²": r2, f"{method} size": size, f"{method} s": seconds}
    taught = net.predict(new)
    return record | {"Alone": 1 - (rmse(pellucid.formula(net, x).predict(new), taught) / taught.std()) ** 2}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.folder:
        tables = {path.stem: pd.read_csv(path).to_numpy(float) for path in sorted(options.folder.glob("*.csv"))}
    else:
        tables = {"generated": np.column_stack(generated(1000, 8, 0.1, options.seed)[:2])}
    if not tables:
        parser.error(f"{options.folder} has no CSV file")
    warnings.simplefilter("ignore", pellucid.RangeWarning)
    pellucid.formula(None, x := np.linspace(1, 2, 50), x**1.3 + 1)  # loads the compiled loops
    found = pd.DataFrame(compared(name, values, options.seed) for name, values in tables.items())
    table(found.columns, found.itertuples(index=False))
    scores, ours = found[[f"{method} R²" for method in METHODS]], found["pellucid R²"]
    table(
        ["Method", "Mean test R², each at least 0", "Median size", "Mean seconds", "Tables where pellucid is ahead"],
        (
            [name, own.clip(lower=0).mean(), found[f"{name} size"].median(), found[f"{name} s"].mean(), sum(ours > own)]
            for name, (_, own) in zip(METHODS, scores.items(), strict=True)
        ),
    )
    print(f"\nFrom the network alone, the median R² against it is {found['Alone'].median():.3f}.")


if __name__ == "__main__":
    main()
