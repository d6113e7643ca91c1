"""Helpers that write test files."""


def format_csv(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


def write_file(directory, content, name="survey.csv"):
    """Write `content`, which is text or bytes, and return the file's path."""
    (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return directory / name
