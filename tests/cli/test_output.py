import io

import pytest

from pellucid.cli.output import OutputOptions, write
from pellucid.progress import preview


@pytest.mark.parametrize(("terminal", "expected"), [(False, "σ ± 1\n".encode()), (True, b"\\u03c3 \xb1 1\n")])
def test_no_letter_is_lost_to_a_code_page(terminal, expected, monkeypatch):
    class Sink(io.BytesIO):
        def isatty(self):
            return terminal

    stream = io.TextIOWrapper(Sink(), "cp1252", newline="")
    monkeypatch.setattr("sys.stdout", stream)
    write("σ ± 1")
    assert stream.buffer.getvalue() == expected


@pytest.mark.parametrize(("terminal", "quiet"), [(True, False), (True, True), (False, False)])
def test_an_early_result_is_shown_only_to_someone_watching(terminal, quiet, monkeypatch, capsys):
    monkeypatch.setattr("rich.console.Console.is_terminal", terminal)
    with OutputOptions(quiet=quiet).progress():
        preview("y = V[red]*x\n  a table")
    out, err = capsys.readouterr()
    assert (out, "So far: y = V[red]*x" in err, "a table" in err) == ("", terminal and not quiet, False)
