"""A run's temporary directories. A run that is killed cannot remove them, so the next run does."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_PREFIX = "kda-run-"


@contextmanager
def create_temporary_directory(parent: str | None = None) -> Iterator[Path]:
    """Yield a new private directory in `parent`, by default the system's, and remove it on exit.

    First remove those that killed processes left there. A file lock marks a directory as in use, and the
    operating system releases it however the process ends.
    """
    for directory in Path(parent or tempfile.gettempdir()).glob(f"{_PREFIX}*/held"):
        with suppress(OSError):  # includes the Timeout from a live run's lock
            with FileLock(directory.with_name("lock"), blocking=False):
                pass
            shutil.rmtree(directory.parent)
    with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent) as root, FileLock(Path(root, "lock")):
        # Created under the lock, so that a run that is starting is never mistaken for a dead one.
        directory = Path(root, "held")
        directory.mkdir()
        yield directory
