"""Exceptions that the user sees as a short message, and functions that format such messages."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

MAX_NAME_LENGTH = 80
MIN_SUGGESTION_SIMILARITY = 0.5  # difflib's ratio, from 0 to 1


class InputError(ValueError):
    """The data or the settings are invalid. The command exits with status 2."""


class RunError(RuntimeError):
    """The run failed for a reason other than invalid input. The command exits with status 1."""


def format_names(names: Iterable[object], max_count: int = 8) -> str:
    """Format `names` as a quoted list, ending in "and N more" if there are over `max_count`."""
    items = [f"'{str(name)[:MAX_NAME_LENGTH]}'" for name in names]
    suffix = f" and {len(items) - max_count} more" if len(items) > max_count else ""
    return ", ".join(items[:max_count]) + suffix


def format_misplaced_key(name: str) -> str:
    """Format the hint for a top-level study key that TOML parsed as part of the table above it."""
    return f"To set the study's '{name}', move that line above the first [table]."


def format_unknown_name(noun: str, name: str, choices: Iterable[str]) -> str:
    """Format "Unknown <noun> '<name>'", followed by the closest of `choices` or else a list of them."""
    spellings = {choice.casefold(): choice for choice in choices}
    if matches := get_close_matches(name.casefold(), spellings, n=1, cutoff=MIN_SUGGESTION_SIMILARITY):
        return f"Unknown {noun} '{name}'. Did you mean '{spellings[matches[0]]}'?"
    return f"Unknown {noun} '{name}'. Choose from {format_names(spellings.values())}."


def check_file_exists(path: Path) -> None:
    """Raise InputError unless `path` is a file. The message suggests the nearest name in its directory."""
    if not path.is_file():
        siblings = [file.name for file in path.parent.glob("*") if file.is_file()]
        hint = format_unknown_name("file", path.name, siblings).partition("'. ")[2] if siblings else ""
        raise InputError(f"There is no file {path}. {hint if hint.startswith('Did') else 'Check the path.'}")
