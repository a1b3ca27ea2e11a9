import ast
import re
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import pellucid

# Lowest first. A part may import those of its own line and of the lines above.
LAYERS = [
    {"attached", "errors", "checks", "display", "files", "progress", "outputs"},
    {"data"},
    {"numerics", "expressions"},
    {"network"},
    {"kernels"},
    {"formulas"},
    {"relu", "exports"},
    {"explanation"},
    {"plots", "report"},
    {"estimators", "cli", "__init__"},
]
ROOT = Path(pellucid.__file__).parent


def imported(statements):
    """The dotted names that these statements import."""
    for node in statements:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def modules():
    return {path: ast.parse(path.read_text(encoding="utf-8")) for path in ROOT.rglob("*.py")}


def dotted(path):
    return ".".join(("pellucid", *path.relative_to(ROOT).with_suffix("").parts)).removesuffix(".__init__")


def test_imports_run_one_way_inside_functions_too():
    height = {part: index for index, layer in enumerate(LAYERS) for part in layer}
    for path, module in modules().items():
        own = height[path.relative_to(ROOT).parts[0].removesuffix(".py")]
        for name in imported(ast.walk(module)):
            if name.startswith("pellucid."):
                assert height.get(name.split(".")[1], height["__init__"]) <= own, f"{path} imports {name}"


def test_no_modules_import_each_other_in_a_circle():
    trees = {dotted(path): module for path, module in modules().items()}
    homes = {
        name: {each if each in trees else each.rpartition(".")[0] for each in imported(ast.walk(module))} & set(trees)
        for name, module in trees.items()
    }
    assert len(list(TopologicalSorter(homes).static_order())) == len(trees)


def test_a_saved_formula_predicts_and_exports_without_pytorch():
    saved = str(Path(__file__).parent / "released/58314a9/searched.json")
    script = (
        f"import sys, pellucid; law = pellucid.load_formula({saved!r});"
        "law.interval([[2, 330, 1]]); str(law); law.sympy();"
        "[law.export(kind) for kind in ('python', 'c', 'matlab', 'excel', 'latex')]; print('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"


def test_the_dependencies_are_exactly_what_is_imported():
    def plain(requirement):
        return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")

    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    names = {name.partition(".")[0] for module in modules().values() for name in imported(ast.walk(module))}
    owners = packages_distributions()
    used = {owners.get(name, [name])[0] for name in names - {"pellucid", *sys.stdlib_module_names}}
    optional = set(map(plain, project["optional-dependencies"]["cluster"]))
    assert set(map(plain, used)) - optional == set(map(plain, project["dependencies"]))


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, pellucid; print(sorted({'numpy', 'torch'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize("name", pellucid.__all__)
def test_every_public_name_resolves_and_is_documented(name):
    assert getattr(pellucid, name).__doc__


def test_the_modules_of_kernels_import_each_other_in_no_cycle():
    """Imports inside functions count, and so do those for type checking."""
    own = {
        f"pellucid.kernels.{path.stem}".removesuffix(".__init__"): module
        for path, module in modules().items()
        if path.parent.name == "kernels"
    }
    sources = {
        name: {node.module for node in ast.walk(module) if isinstance(node, ast.ImportFrom)} & own.keys()
        for name, module in own.items()
    }
    assert set(TopologicalSorter(sources).static_order()) == own.keys()
