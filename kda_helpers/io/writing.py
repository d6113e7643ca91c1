"""Creates a file atomically, so that a full disk or a kill never leaves part of one under its name."""

import errno
import os
from pathlib import Path


def write_new_file(path: Path, content: bytes) -> None:
    """Write `content` to `path` atomically, by renaming a temporary file in the same directory.

    Raise FileExistsError if `path` exists.
    """
    partial = path.with_name(f".kda-{os.getpid()}.partial")
    try:
        partial.write_bytes(content)
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
        partial.rename(path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)
