"""Publishing is all or nothing, survives a kill, and never replaces the user's files."""

import errno
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

from kda_helpers.errors import InputError
from kda_helpers.pipeline.publish import (
    MANIFEST,
    build_manifest,
    check_destination,
    make_slug,
    publish_report,
)
from tests.support import read_directory

OLD = {"index.html": b"old", "chapters/one.html": b"old one", "extra/two.html": b"old two"}
NEW = {"index.html": b"new", "chapters/one.html": b"new one", "chapters/three.html": b"new three"}
DATA = (Path("survey.csv"),)
# For each n, forks a publisher that is killed at its nth file system call, until one finishes.
KILL_SCRIPT = f"""
import itertools, os, shutil, signal, sys
from pathlib import Path
from kda_helpers.pipeline.publish import publish_report

for call_index in itertools.count():
    directory = Path(shutil.copytree(sys.argv[1], f"killed/{{call_index}}"))
    if not os.fork():
        calls = itertools.count()
        events = ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir")
        kill = lambda: os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(lambda event, _: event in events and next(calls) == call_index and kill())
        publish_report({NEW}, (Path("survey.csv"),), directory)
        os._exit(0)
    if (status := os.waitstatus_to_exitcode(os.wait()[1])) != -signal.SIGKILL:
        sys.exit(status)
"""


def read_report(directory):
    return {
        name: content
        for name, content in read_directory(directory).items()
        if not name.startswith((".kda-s", ".kda-l"))
    }


def add_manifest(files):
    return files | {MANIFEST: build_manifest(files, DATA)}


@pytest.fixture
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return publish_report(OLD, DATA, None).resolve()


def test_next_run_repairs_a_kill_at_every_file_system_call(directory, tmp_path):
    (directory / "chapters/mine.txt").write_text("mine")
    (directory / "extra/two.html").write_text("my edits")
    old_report = read_report(directory)
    subprocess.run([sys.executable, "-c", KILL_SCRIPT, directory], check=True, capture_output=True)
    outcomes = set()
    for killed in (tmp_path / "killed").iterdir():
        republished = shutil.copytree(killed, tmp_path / "republished" / killed.name)
        publish_report(NEW, DATA, republished)
        expected = add_manifest(NEW) | {"chapters/mine.txt": b"mine"}
        (edited,) = republished.glob("extra/two.edited-*.html")
        expected[f"extra/{edited.name}"] = b"my edits"
        assert read_report(republished) == expected and not list(republished.glob(".kda-staging*"))
        was_whole = read_report(killed) in (old_report, expected)
        check_destination(killed, NEW)
        assert read_report(killed) in (old_report, expected)
        outcomes.add((was_whole, read_report(killed) == expected))
    assert outcomes == {(True, False), (False, True), (True, True)}


@pytest.mark.parametrize("operation", ["write_bytes", "rename", "replace", "mkdir"])
@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_exception_at_any_step_restores_the_earlier_report(directory, monkeypatch, operation, fault):
    expected, original = read_directory(directory), getattr(Path, operation)
    for failing_call in count():
        calls = count()

        def raise_once(*arguments, calls=calls, failing_call=failing_call, **options):
            if next(calls) == failing_call:
                raise fault
            return original(*arguments, **options)

        monkeypatch.setattr(Path, operation, raise_once)
        try:
            publish_report(NEW, DATA, None)
            break
        except type(fault):
            assert read_directory(directory) == expected
    assert failing_call > len(NEW) and read_report(directory) == add_manifest(NEW)
    assert not (directory / "extra").exists()


def test_files_never_pass_through_a_private_directory(directory, monkeypatch):
    """On Windows a moved file keeps the permissions that it inherited from the directory it was made in."""
    modes, original = set(), Path.write_bytes

    def record_modes(path, content):
        parents = [parent for parent in path.resolve().parents if parent.is_relative_to(directory)]
        modes.update(stat.S_IMODE(parent.stat().st_mode) for parent in parents)
        return original(path, content)

    monkeypatch.setattr(Path, "write_bytes", record_modes)
    publish_report(NEW, DATA, None)
    assert modes == {stat.S_IMODE(directory.stat().st_mode)}


@pytest.mark.parametrize(
    ("group", "expected"),
    [
        ("Con", "con_"),
        ("NUL", "nul_"),
        ("com1", "com1_"),
        ("Aux.", "aux_"),
        ("Contact", "contact"),
        ("?", "group"),
    ],
)
def test_slug_avoids_reserved_windows_names(group, expected):
    assert make_slug(group) == expected


def test_read_only_directory_is_refused(directory, monkeypatch):
    def raise_permission_error(**_):  # root, which CI is, ignores permission bits
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr("tempfile.TemporaryFile", raise_permission_error)
    with pytest.raises(InputError, match="Cannot write in .* Permission denied"):
        publish_report(NEW, DATA, None)


def test_user_files_are_never_replaced(directory, tmp_path, capsys):
    (directory / "index.html").write_text("my edits")
    publish_report(NEW, DATA, None)
    (edited,) = directory.glob("index.edited-*.html")
    assert edited.read_text() == "my edits" and edited.name in capsys.readouterr().err
    (tmp_path / "index.html").write_text("my site")
    with pytest.raises(InputError, match="overwrite your own 'index.html'"):
        publish_report(NEW, DATA, tmp_path)
    assert (tmp_path / "index.html").read_text() == "my site"


def test_two_files_with_one_stem_keep_separate_reports(directory):
    other_data = (Path("elsewhere/survey.csv"),)
    other_directory = publish_report(NEW, other_data, None)
    assert other_directory.resolve() != directory and (directory / "index.html").read_bytes() == b"old"
    assert publish_report(NEW, other_data, None) == other_directory


def test_concurrent_runs_do_not_mix(directory):
    reports = [{f"file{index}": bytes([run]) for index in range(20)} for run in range(16)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda files: publish_report(files, DATA, directory), reports))
    assert read_report(directory) in map(add_manifest, reports)
