import sys

import pytest

from pellucid.cli import main


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs the command in this process, and returns its exit status, stdout and stderr."""

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["pellucid", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return call
