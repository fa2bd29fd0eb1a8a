import shlex
import sys
from subprocess import CompletedProcess

import pytest

from pace_core.cli import main


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    """Return a function that runs a `pace` command line in this process, in `tmp_path`."""
    monkeypatch.chdir(tmp_path)

    def run_command(command_line):
        monkeypatch.setattr(sys, "argv", ["pace", *shlex.split(command_line)])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # Typer replaces it
        with pytest.raises(SystemExit) as exit_info:
            main()
        return CompletedProcess(command_line, exit_info.value.code, *capsys.readouterr())

    return run_command
