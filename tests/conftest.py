import re
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from smcca.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and other tools' numbers, which is kept beside the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the public data in ../shared")
    return folder


@pytest.fixture
def smcca_command(monkeypatch, capsys, tmp_path):
    """Run the command in this process, from an empty folder. Returns its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["smcca", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        output, error = capsys.readouterr()
        return ended.value.code, output, re.sub(r".* (so far|left)\n", "", error)  # less any progress

    return run
