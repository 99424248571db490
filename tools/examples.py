"""Rebuild reports/examples/, one page per notebook: python -m tools.examples [NAME...]"""

import shutil
import sys
import tempfile
from pathlib import Path

from smcca.runner.batch import make_reports
from smcca.runner.folder import REPORT_FILE
from smcca.runner.run import Workplace
from smcca.runner.signals import signals_raise
from smcca.settings.files import notebook_names

EXAMPLES = Path(__file__).resolve().parents[1] / "reports" / "examples"

if __name__ == "__main__":
    EXAMPLES.mkdir(parents=True, exist_ok=True)
    with signals_raise(), tempfile.TemporaryDirectory() as out:
        for notebook in sys.argv[1:] or notebook_names():
            params = "nhanes" if notebook == "cohort" else notebook
            if status := make_reports([params], [], [], Workplace(Path(out))):
                sys.exit(status)
            shutil.copyfile(Path(out, params, REPORT_FILE), EXAMPLES / f"{notebook}.html")
