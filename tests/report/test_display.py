"""What a run displays outside a notebook."""

import subprocess
import sys

from tests.support import make_ratings

SCRIPT = """
import sys
import kda_helpers as kda
run = kda.open_run(sys.argv[1])
run.show(kda.sections.data_checks(run.sample))
run.conclude("custom", "A finding.")
"""


def test_plain_script_prints_no_html(tmp_path):
    make_ratings(120).to_csv(path := tmp_path / "survey.csv", index=False)
    process = subprocess.run(
        [sys.executable, "-c", SCRIPT, path], capture_output=True, text=True, timeout=120
    )
    assert (process.returncode, process.stdout) == (0, ""), process.stderr
