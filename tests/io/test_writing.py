"""A failed write leaves nothing that blocks the retry."""

import resource
import subprocess

import pytest

from kda_helpers.io.writing import write_new_file
from tests.support import KDA_COMMAND, make_ratings, run_kda


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["codebook", "--out", "book.xlsx"], "book.xlsx"),
        (["codebook", "--out", "book.csv"], "book.csv"),
        (["init"], "study.toml"),
    ],
)
def test_retry_succeeds_after_a_full_disk(tmp_path, arguments, name):
    make_ratings().to_csv(tmp_path / "survey.csv", index=False)
    failed = subprocess.run(
        [
            KDA_COMMAND[0],
            "-B",
            *KDA_COMMAND[1:],
            *arguments,
            "survey.csv",
        ],  # -B, or the limit would truncate bytecode files
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert (failed.returncode, failed.stderr) == (1, f"kda: File too large ({name}).\n")
    assert [path.name for path in tmp_path.iterdir()] == ["survey.csv"]
    assert run_kda(*arguments, "survey.csv", cwd=tmp_path).returncode == 0
    assert (tmp_path / name).stat().st_size > 100


def test_existing_file_is_kept(tmp_path):
    (tmp_path / "book.csv").write_text("mine")
    with pytest.raises(FileExistsError):
        write_new_file(tmp_path / "book.csv", b"new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
