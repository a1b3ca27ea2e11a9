"""The share of known laws that `pellucid.formula` recovers, with and without the network.

python benchmarks/laws.py --noise 0.01 --ablate
python benchmarks/laws.py --laws mine.json     # a list of {"name", "formula", "ranges", "log_uniform"}
"""

import argparse
import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import sympy
from laws_cases import HANDBOOK, TEXTBOOK, Law, random_laws
from timing import timed

import pellucid
from pellucid.data.dataset import dataset
from pellucid.formulas.constants import Problem, refit
from pellucid.formulas.pipeline import find
from pellucid.formulas.request import Request
from pellucid.formulas.task import Task

ROWS = 1000
EXACT = 1e-8  # of the target's spread


def nodes(expression: sympy.Expr) -> int:
    return sum(1 for _ in sympy.preorder_traversal(expression))


def points(law: Law, names: list[str], random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, sympy.Expr]:
    symbols = sympy.symbols(names)
    truth = sympy.parse_expr(law.formula, dict(zip(names, symbols, strict=True)))
    low, high = np.array([law.ranges[name] for name in names], dtype=float).T
    shares = random.random((ROWS, len(names)))
    x = low + shares * (high - low)
    for column in map(names.index, law.log_uniform):
        x[:, column] = low[column] * (high[column] / low[column]) ** shares[:, column]
    return x, sympy.lambdify(symbols, truth)(*x.T), truth


@dataclass(frozen=True)
class Trial:
    x: np.ndarray
    y: np.ndarray
    fresh_x: np.ndarray
    fresh_y: np.ndarray  # without noise
    truth: sympy.Expr


def trial(law: Law, noise: float, seed: int) -> Trial:
    """With the columns shuffled."""
    random = np.random.default_rng(seed)
    names = random.permutation(list(law.ranges)).tolist()
    (x, clean, truth), (fresh_x, fresh_y, _) = points(law, names, random), points(law, names, random)
    return Trial(x, clean + noise * clean.std() * random.normal(size=ROWS), fresh_x, fresh_y, truth)


def is_recovered(found: pellucid.Formula, tried: Trial, noise: float) -> bool:
    """On fresh clean rows it is within half the noise, and exact once refitted, with no constant to spare.

    It may have twice the law's nodes, and five more.
    """
    x, clean, truth = tried.fresh_x, tried.fresh_y, tried.truth
    rows = Problem(x, found.inputs, clean, np.ones(len(x)))
    unit = clean.std() / np.sqrt(np.mean(clean**2))
    if rows.error(found.form) > unit * max(noise / 2, 1e-6) or nodes(found.sympy()) > 2 * nodes(truth) + 5:
        return False
    form = refit(found.form, rows)
    without_each = (form.with_values([name], np.zeros(1)) for name in form.constants)
    return rows.error(form) < unit * EXACT < min(map(rows.error, without_each), default=np.inf)


def attempts(law: Law, noise: float, seed: int, effort: float, ablate: bool) -> dict[str, tuple[bool, float]]:
    """For each way of searching, whether it recovered the law, and its CPU seconds."""
    rows = trial(law, noise, seed)
    ways = {"network and search": partial(pellucid.formula, None, rows.x, rows.y, effort=effort)}
    if ablate:
        ways["search alone"] = partial(find, Task(None, dataset(rows.x, rows.y), "y", "data"), Request(effort=effort))
    results = {way: timed(search) for way, search in ways.items()}
    return {way: (is_recovered(found, rows, noise), used) for way, (used, found) in results.items()}


def law_options(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--laws", type=Path, help="a JSON file of laws, in place of the built-in ones")
    parser.add_argument("--only", choices=["textbook", "handbook", "random"], help="one of the built-in sets")
    parser.add_argument("--noise", type=float, default=0.0, help="as a share of the target's spread")
    parser.add_argument("--every", type=int, default=1, help="take every k-th law")
    parser.add_argument("--seed", type=int, default=0, help="of the rows and of the random laws")
    return parser


def law_sets(options: argparse.Namespace) -> dict[str, list[Law]]:
    sets = {"textbook": TEXTBOOK, "handbook": HANDBOOK, "random": random_laws(30, options.seed)}
    if options.laws:
        keys = ("name", "formula", "ranges", "log_uniform")
        entries = json.loads(options.laws.read_text())
        sets = {options.laws.stem: [Law(**{key: entry[key] for key in keys if key in entry}) for entry in entries]}
    return {title: laws[:: options.every] for title, laws in sets.items() if options.only in (None, title)}


def main() -> None:
    parser = law_options(__doc__)
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--ablate", action="store_true", help="also search without the network")
    options = parser.parse_args()
    attempts(replace(TEXTBOOK[0], formula="s"), 0.0, 0, 1.0, False)  # loads the compiled loops
    print("| Laws | Method | Recovered | Mean CPU seconds | Missed |\n|---|---|---:|---:|---|")
    for title, laws in law_sets(options).items():
        results = [
            attempts(law, options.noise, options.seed + index, options.effort, options.ablate)
            for index, law in enumerate(laws)
        ]
        for way in results[0]:
            missed = [law.name for law, result in zip(laws, results, strict=True) if not result[way][0]]
            seconds = np.mean([result[way][1] for result in results])
            recovered = f"{len(laws) - len(missed)} of {len(laws)}"
            print(f"| {title} | {way} | {recovered} | {seconds:.1f} | {', '.join(missed)} |", flush=True)


if __name__ == "__main__":
    main()
