import ast
import doctest
import re
import runpy
from pathlib import Path
from pkgutil import resolve_name

import pytest
import typer
import yaml

import pellucid
from pellucid.cli import app
from pellucid.formulas.request import OFFERED
from pellucid.formulas.standard.catalogue import catalogue

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


def reference():
    """The members that the reference lists, by the path of their owner."""
    entries = re.findall(r"^::: (\S+)\n((?: .*\n)*)", text("reference.md"), re.MULTILINE)
    return {path: yaml.safe_load(options)["options"]["members"] if options else [] for path, options in entries}


@pytest.mark.parametrize("page", [page for page in PAGES if ">>> " in text(page)])
def test_examples_show_real_output(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert not doctest.testfile(str(PAGES[page]), module_relative=False, encoding="utf-8").failed


def test_examples_in_docstrings_show_real_output():
    runner, names = doctest.DocTestRunner(), {name: getattr(pellucid, name) for name in pellucid.__all__}
    for path in reference():
        runner.run(doctest.DocTestParser().get_doctest(resolve_name(path).__doc__ or "", dict(names), path, None, 0))
    assert runner.tries and not runner.failures


def test_the_readme_links_to_every_page_and_to_nothing_missing():
    """Building the site checks the links of the pages themselves."""
    linked = {ROOT / target for target in re.findall(r"\]\((?!https?:)([^)#]+)", text("README.md"))}
    assert [path for path in linked if not path.exists()] == []
    assert {page for page, path in PAGES.items() if path not in linked} == {"README.md", "index.md"}


def test_every_page_is_in_the_navigation():
    sections = yaml.safe_load((ROOT / "mkdocs.yml").read_text(encoding="utf-8"))["nav"]
    listed = {
        page for section in sections for entries in section.values() for entry in entries for page in entry.values()
    }
    assert listed == set(PAGES) - {"README.md"}


def test_the_reference_has_every_public_name():
    assert {f"pellucid.{name}" for name in pellucid.__all__} - set(reference()) == set()


@pytest.mark.parametrize(("path", "members"), reference().items(), ids=list(reference()))
def test_the_reference_lists_only_what_exists(path, members):
    """The site would pass over a missing member in silence."""
    owner = resolve_name(path)
    assert set(members) - {*dir(owner), *getattr(owner, "__dataclass_fields__", ())} == set()


def test_each_section_of_the_papers_has_public_code_and_a_test():
    public = set(reference()) | {
        f"{path.rpartition('.')[2]}.{member}" for path, members in reference().items() for member in members
    }
    rows = [line.split(" | ") for line in text("papers.md").splitlines() if re.match(r"\| \d", line)]
    assert rows
    for _, _, code, test in rows:
        names = re.findall(r"`([^`]+)`", code.partition(" with ")[0])
        assert names and all(name in public or (ROOT / name).is_file() for name in names), code
        file, name = test.strip("`| ").split("::")
        statements = ast.parse((ROOT / "tests" / file).read_text(encoding="utf-8")).body
        assert name in {node.name for node in statements if isinstance(node, ast.FunctionDef)}, test


@pytest.mark.parametrize("page", ["architecture.md", "papers.md", "search.md"])
def test_named_paths_exist(page):
    paths = re.findall(r"`((?:src|docs|tests|examples)/[^`]+)`", text(page))
    assert paths and [path for path in paths if not (ROOT / path).exists()] == []


def test_the_files_that_the_search_page_names_exist():
    folder = ROOT / "src/pellucid/formulas"
    names = re.findall(r"`((?!src/)[\w/]+\.(?:py|toml))`", text("search.md"))
    assert (
        names
        and [name for name in names if not ((folder / name).exists() or (folder / "search" / name).exists())] == []
    )


def test_every_function_and_standard_form_is_listed():
    assert set(re.search(r"The functions are `(.*?)`", text("closed-forms.md"))[1].split()) == set(OFFERED)
    rows = re.findall(r"^\| .* \| (.*) \|$", text("knowledge.md").partition("| Field | Forms |")[2], re.MULTILINE)
    assert ", ".join(rows).split(", ") == list(catalogue())


def test_the_commands_shown_have_the_flags_shown():
    commands = typer.main.get_command(app).commands
    lines = [
        line for page in PAGES for line in re.findall(r"^(?:\$ )?pellucid (\w+) (.*--.*)", text(page), re.MULTILINE)
    ]
    assert lines
    for name, words in lines:
        assert set(re.findall(r" (--[a-z-]+)", f" {words}")) <= {o for each in commands[name].params for o in each.opts}


def test_the_compiled_square_example_shows_the_papers_slopes(capsys):
    runpy.run_path(str(ROOT / "examples" / "li_compiled_square.py"), run_name="__main__")
    assert "[3. 5. 7.]" in capsys.readouterr().out
