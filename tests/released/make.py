"""Saves models and formulas from generated data, with what they answer: `python make.py FOLDER`.

Run it once for each release that changes a format, with that release installed. Never write over an older folder.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import pellucid

NEW_ROWS = pd.DataFrame(
    {"flow rate": [1.5, 2.25, 3.5], "T": [310.0, 355.0, 380.0], "kind": ["steel", "brass", "steel"]}
)


def answers(thing):
    """All that a user can ask of an opened file, as plain data."""
    if isinstance(thing, pellucid.Model):
        return model_answers(thing)
    if isinstance(thing, pellucid.Formula):
        return formula_answers(thing) | {"candidates": [formula_answers(other) for other in thing.candidates]}
    return {"outputs": {name: answers(each) for name, each in thing.items()}, "checks": marked(thing.checks)}


def model_answers(model):
    return {
        "inputs": list(model.inputs),
        "outputs": list(model.outputs),
        "ranges": {name: list(bounds) for name, bounds in model.ranges.items()},
        "predictions": model.predict(NEW_ROWS).tolist(),
        "checks": marked(model.checks),
    }


def formula_answers(law):
    return {
        "target": law.target,
        "source": law.source,
        "approximate": law.approximate,
        "ranges": {name: list(bounds) for name, bounds in law.ranges.items()},
        "printed": str(law),
        "rmse": float(law.score.rmse),
        "constants": law.constants.to_dict("index"),
        "predictions": law.predict(NEW_ROWS).tolist(),
        "intervals": [np.array(law.interval(NEW_ROWS, kind=kind)).tolist() for kind in ("measurement", "mean")],
        "checks": marked(law.checks),
    }


def marked(checks):
    return [[type(check).__name__, str(check)] for check in checks]


def generated():
    rng = np.random.default_rng(0)
    flow, heat, kind = rng.uniform(1, 4, 80), rng.uniform(300, 400, 80), rng.choice(["steel", "brass"], 80)
    loss = 0.02 * flow**2 * heat + 3 * (kind == "brass") + rng.normal(0, 0.3, 80)
    rate = 900 * flow * np.exp(-1500 / heat) + rng.normal(0, 0.3, 80)
    return pd.DataFrame({"flow rate": flow, "T": heat, "kind": kind, "loss": loss, "rate": rate}).round(4)


def made(table):
    from sklearn.neural_network import MLPRegressor

    X, numbers, targets = table[["flow rate", "T", "kind"]], table[["flow rate", "T"]], table[["loss", "rate"]]
    scale = (numbers.mean().to_numpy(), numbers.std().to_numpy())
    mlp = MLPRegressor(hidden_layer_sizes=[4], activation="tanh", solver="lbfgs", random_state=0)
    mlp.fit((numbers - scale[0]) / scale[1], np.log(table["rate"]))
    committee, pair = pellucid.fit(X, table["loss"]), pellucid.fit(X, targets, hidden=[3])
    return {
        "committee.onnx": committee,
        "two_outputs.onnx": pair,
        "log_link.onnx": pellucid.load(mlp, x_scale=scale, y_log="log", outputs=["rate"]),
        "compiled.onnx": pellucid.compile_relu('"flow rate"*T', {"flow rate": (1, 4), "T": (300, 400)}, 1.0),
        "searched.json": pellucid.formula(committee, X, table["loss"]),
        "polynomial.json": pellucid.taylor(committee, X, table["loss"]),
        "two_outputs.json": pellucid.formula(pair, X, targets),
        "by_label.json": pellucid.fit_form(
            'k[kind]*"flow rate"**n', X, table["loss"], bounds={"n": (0, 4)}, units={"flow rate": "l/s", "loss": "kPa"}
        ),
    }


def opened(path):
    return pellucid.load(path) if path.suffix == ".onnx" else pellucid.load_formula(path)


def smoother_answers(model, table):
    found = pellucid.smoother(model, table[["flow rate", "T", "kind"]], table["loss"])
    return {"rows": found.rows, "dof": found.dof, "interval": np.array(found.interval(NEW_ROWS)).tolist()}


def main(folder):
    table, expected = generated(), {}
    table.to_csv(folder / "table.csv", index=False)
    for name, thing in made(table).items():
        thing.save(folder / name)
        expected[name] = answers(opened(folder / name))
    expected["smoother"] = smoother_answers(opened(folder / "committee.onnx"), table)
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
