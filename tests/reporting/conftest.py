import sys

import pytest

from smcca.cli import main


@pytest.fixture
def smcca_command(monkeypatch, capsys, tmp_path):
    """Run the command in this process, from an empty folder. Returns its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["smcca", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run
