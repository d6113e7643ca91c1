"""Set-up chooses the right interpreter, the bounds match the pins, and importing changes no global state."""

import csv
import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support import ROOT, make_ratings, make_sample

# Reports its version as Python would, and logs every other call. Its pip exits with $PIP_STATUS.
FAKE_PYTHON = """#!/bin/sh
case "$*" in
  -c*) [ {minor} -ge 14 ] && echo "$0" ;;
  -V) echo "Python 3.{minor}.0" ;;
  "-m venv"*) echo "3.{minor} $*" >>"$CALL_LOG"; mkdir -p .venv/bin; cp "$0" .venv/bin/python ;;
  "-m pip install"*) echo "3.{minor} $*" >>"$CALL_LOG"; exit "$PIP_STATUS" ;;
esac
"""


def run_setup(directory, interpreters, pip_status=0):
    """Run scripts/setup with only fake interpreters, given as minor versions by path."""
    shutil.copytree(ROOT / "scripts", directory / "scripts")
    shutil.copy(ROOT / ".python-version", directory)
    (directory / "bin").mkdir()
    for tool in ("cat", "cp", "dirname", "mkdir"):
        (directory / "bin" / tool).symlink_to(shutil.which(tool))
    for name, minor in interpreters.items():
        (path := directory / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(FAKE_PYTHON.format(minor=minor))
        path.chmod(0o755)
    (log := directory / "calls").touch()
    environment = {"PATH": str(directory / "bin"), "CALL_LOG": str(log), "PIP_STATUS": str(pip_status)}
    process = subprocess.run([directory / "scripts/setup"], env=environment, capture_output=True, text=True)
    return process, log.read_text().splitlines()


@pytest.mark.parametrize(
    ("interpreters", "expected"),
    [
        ({"bin/python3": 15, "bin/python3.14": 14}, "3.14"),
        ({"bin/python3": 15}, "3.15"),
        ({"bin/python3": 15, ".venv/bin/python": 12}, "3.15"),
    ],
)
def test_setup_prefers_the_pinned_python_and_installs_only_wheels(tmp_path, interpreters, expected):
    process, (creation, installation) = run_setup(tmp_path, interpreters)
    assert process.returncode == 0 and creation == f"{expected} -m venv --clear .venv"
    assert installation.startswith(f"{expected} -m pip install --only-binary :all: --constraint")


def test_setup_stops_with_the_fix_when_python_is_too_old(tmp_path):
    process, calls = run_setup(tmp_path, {"bin/python3": 13})
    assert (process.returncode, calls) == (1, []) and "make PYTHON=" in process.stderr


def test_setup_stops_with_the_fix_when_a_wheel_is_missing(tmp_path):
    process, _ = run_setup(tmp_path, {"bin/python3": 15}, pip_status=1)
    assert process.returncode == 1 and "make PYTHON=python3.14" in process.stderr


def test_lower_bounds_stay_close_to_the_tested_pins():
    lines = (ROOT / "constraints.txt").read_text().splitlines()[1:]
    pins = {pin.name: Version(next(iter(pin.specifier)).version) for pin in map(Requirement, lines)}
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    for requirement in map(Requirement, dependencies):
        bound, pin = (
            Version(next(iter(requirement.specifier)).version),
            pins[canonicalize_name(requirement.name)],
        )
        assert bound <= pin and bound.major == pin.major and pin.minor - bound.minor <= 1, requirement


def test_importing_every_module_changes_no_global_state():
    script = """
import csv, importlib, logging, pkgutil, kda_helpers
loggers = [logging.getLogger(name) for name in ("asyncio", "papermill")]
read_state = lambda: (csv.field_size_limit(), [(logger.disabled, logger.level) for logger in loggers])
expected = read_state()
for module in pkgutil.walk_packages(kda_helpers.__path__, "kda_helpers."):
    module.name.endswith("__main__") or importlib.import_module(module.name)
assert read_state() == expected
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


def test_a_long_csv_cell_is_read_and_the_field_limit_is_restored(tmp_path):
    limit = csv.field_size_limit()
    comments = ["a\n" + "b" * 2 * limit if row in (0, 399) else f"text {row}" for row in range(400)]
    make_ratings().assign(comment=comments).to_csv(tmp_path / "survey.csv", index=False)
    assert len(make_sample(tmp_path / "survey.csv")) == 400 and csv.field_size_limit() == limit
