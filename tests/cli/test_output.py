import io

import pytest

from pellucid.cli.output import write


@pytest.mark.parametrize(("terminal", "expected"), [(False, "σ ± 1\n".encode()), (True, b"\\u03c3 \xb1 1\n")])
def test_no_letter_is_lost_to_a_code_page(terminal, expected, monkeypatch):
    class Sink(io.BytesIO):
        def isatty(self):
            return terminal

    stream = io.TextIOWrapper(Sink(), "cp1252", newline="")
    monkeypatch.setattr("sys.stdout", stream)
    write("σ ± 1")
    assert stream.buffer.getvalue() == expected
