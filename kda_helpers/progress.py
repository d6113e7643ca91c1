"""A status line with the current step and the elapsed time, shown only if stderr is a terminal."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event, Thread
from typing import Any

DELAY_SECONDS, REFRESH_SECONDS = 1.0, 0.25
_active_bar: ContextVar[Any] = ContextVar("active_bar", default=None)


@contextmanager
def show_progress(description: str, delay: float = DELAY_SECONDS) -> Iterator[None]:
    """Show a status line with `description` and the elapsed time on stderr, during the `with` block.

    The line appears after `delay` seconds and is erased on exit. A nested call has no effect, nor has a call
    when stderr is not a terminal.
    """
    if _active_bar.get() is not None or not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    from tqdm import tqdm

    # Without an explicit size, tqdm prints nothing on a terminal that does not report one.
    size = {"ncols": (shutil.get_terminal_size().columns or 80) - 1, "nrows": 24}
    bar = tqdm(desc=description, bar_format="{elapsed}  {desc}", delay=delay, miniters=0, leave=False, **size)
    stopped, token = Event(), _active_bar.set(bar)

    def refresh_until_stopped() -> None:
        """Redraw the status line every `REFRESH_SECONDS` until the `stopped` event is set."""
        while not stopped.wait(REFRESH_SECONDS):
            bar.update(0)

    thread = Thread(target=refresh_until_stopped, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
        bar.close()
        _active_bar.reset(token)


def report_step(description: str) -> None:
    """Set the text of the status line, if one is active."""
    if (bar := _active_bar.get()) is not None:
        bar.set_description_str(
            replace_nonprintable_characters(description).replace("\n", " "), refresh=False
        )


def print_note(message: str) -> None:
    """Print `message` to stderr, above the status line if one is active."""
    if (bar := _active_bar.get()) is None:
        print(replace_nonprintable_characters(message), file=sys.stderr)
        return
    with bar.get_lock():
        bar.clear(nolock=True)
        print(replace_nonprintable_characters(message), file=sys.stderr)


def replace_nonprintable_characters(text: str) -> str:
    """Replace nonprintable characters other than newline with spaces.

    This stops text from a data file from sending escape sequences to the terminal.
    """
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)
