"""Parses a codebook sheet that an analyst has edited or written."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import combinations
from pathlib import Path
from typing import NoReturn

from kda_helpers.codebook import entry as terms
from kda_helpers.codebook.table import HEADINGS
from kda_helpers.errors import InputError, format_unknown_name
from kda_helpers.io.files import read_cells
from kda_helpers.lexicon.normalization import format_cell, normalize_key, normalize_text

MAX_HEADER_ROWS = 20  # the header is searched for in this many rows
_HEADINGS = {normalize_text(heading): heading for heading in ("column", *HEADINGS)}
_HEADINGS |= dict.fromkeys(("name", "variable", "variable name", "column name", "field"), "column")
_HEADINGS |= dict.fromkeys(("question", "wording", "description", "variable label", "question text"), "label")
_ROLES = {role: role for role in terms.ROLES} | {"text": terms.COMMENTS}
_ROLES |= dict.fromkeys(("unused", "ignore", "none", "exclude", "metadata", "id"), terms.UNUSED)


@dataclass(frozen=True)
class Row:
    """One row of the sheet: its file name and row number, and its non-empty cells by heading."""

    location: str
    cells: Mapping[str, str]

    def raise_error(self, problem: str) -> NoReturn:
        """Raise an InputError that gives this row's location and the `problem`."""
        raise InputError(f"{self.location}: {problem}")

    def parse_choice[T](self, heading: str, text: str, choices: Mapping[str, T]) -> T:
        """Look up `text`, a cell under `heading`, in `choices`. Raise InputError if it is not there."""
        if normalize_text(text) not in choices:
            self.raise_error(format_unknown_name(heading, text, choices))
        return choices[normalize_text(text)]

    @property
    def roles(self) -> tuple[str, ...]:
        """The standard role names that the `role` cell lists, or an empty tuple if it is blank.

        Raise InputError for an unknown role, or for two that one column cannot have.
        """
        roles = [self.parse_choice("role", text, _ROLES) for text in split_list(self.cells.get("role", ""))]
        if not all(terms.can_combine(*pair) for pair in combinations(roles, 2)):
            self.raise_error(f"A column cannot be {' and '.join(roles)}.")
        return tuple(roles)


def read_sheet(path: Path) -> dict[str, Row]:
    """Read the codebook sheet at `path`, and return its rows keyed by the data column that each describes.

    A sheet with no header is read as column names and labels. Raise InputError for a misspelled heading, or a
    row whose column name is missing or repeated.
    """
    grid = [[format_cell(cell).removeprefix("'") for cell in row] for row in read_cells(path)]
    counts = [sum(normalize_text(cell) in _HEADINGS for cell in row) for row in grid[:MAX_HEADER_ROWS]]
    start = next((number for number, count in enumerate(counts, 1) if count >= 2), 0)
    headings: list[str | None] = ["column", "label"]
    if start:
        headings = [_parse_heading(cell, f"{path.name}, row {start}") for cell in grid[start - 1]]
        headings[0] = headings[0] if "column" in headings else "column"
    rows: dict[str, Row] = {}
    for number, line in enumerate(grid[start:], start + 1):
        # Under a repeated heading, the first non-empty cell takes precedence.
        cells = {heading: cell for heading, cell in reversed(list(zip(headings, line))) if heading and cell}
        row = Row(f"{path.name}, row {number}", cells)
        if cells and "column" not in cells:
            row.raise_error("It names no column.")
        if cells and rows.setdefault(cells["column"], row) is not row:
            row.raise_error(f"'{cells['column']}' has a row already.")
    return rows


def _parse_heading(cell: str, location: str) -> str | None:
    """Return the standard heading for `cell`, or None for an unrelated one. A misspelling is an error."""
    if normalize_text(cell) not in _HEADINGS and get_close_matches(normalize_text(cell), HEADINGS, 1, 0.8):
        raise InputError(f"{location}: {format_unknown_name('heading', cell, HEADINGS)}")
    return _HEADINGS.get(normalize_text(cell))


def split_list(text: str) -> list[str]:
    """Split a cell into its non-empty items: at `|` if it has one, or else at `;`, or else at `,`."""
    separator = next((mark for mark in "|;" if mark in text), ",")
    return [item.strip() for item in text.split(separator) if item.strip()]


def match_columns[T](rows: Mapping[str, T], names: Collection[str], must_match: bool) -> dict[str, T]:
    """Re-key `rows` by the exact column `names`. An unmatched row is dropped, or an error if `must_match`."""
    spellings = {normalize_key(name): name for name in names} | {name: name for name in names}
    matches = {}
    for key, row in rows.items():
        if name := spellings.get(key) or spellings.get(normalize_key(key)):
            matches[name] = row
        elif must_match and isinstance(row, Row):
            row.raise_error(format_unknown_name("column", key, names))
    return matches


def check_single_roles(rows: Mapping[str, Row]) -> None:
    """Raise InputError if two `rows` have a role that only one column can have."""
    for role in (terms.WEIGHT, terms.RESPONDENT, terms.WAVE, terms.CLUSTER, terms.STRATA):
        if len(names := [name for name, row in rows.items() if role in row.roles]) > 1:
            rows[names[1]].raise_error(f"'{names[0]}' is the {role} already, and there can be only one.")
