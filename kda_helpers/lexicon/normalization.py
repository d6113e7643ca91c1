"""Normalization of cell text and column names for display, comparison and sorting."""

import operator
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

# The start of text that opens with a formula character, unless the text is a signed number.
_FORMULA_START = re.compile(r"^(?=[=+@\t\r-])(?![+-]?\d+(\.\d+)?$)")
_COMBINING_ACCENT = re.compile("[\u0300-\u036f]")
# A camelCase boundary, or one between a letter and a digit.
_WORD_BOUNDARY = re.compile(
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[^\W\d])(?=\d)|(?<=\d)(?=[^\W\d])"
)


def format_cell(cell: object) -> str:
    """Format a cell for display: collapse whitespace, and write 3.0 as "3"."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return " ".join(str(cell).split())


def normalize_key(cell: object) -> str:
    """Return a comparison key that ignores case, spacing, Unicode variants and a trailing full stop."""
    text = unicodedata.normalize("NFKC", format_cell(cell)).casefold()
    return text.removesuffix(".") or text


def strip_accents(text: str) -> str:
    """Remove the accents from Latin letters, and replace "ß" with "ss"."""
    decomposed = unicodedata.normalize("NFKD", text.replace("ß", "ss"))
    return unicodedata.normalize("NFC", _COMBINING_ACCENT.sub("", decomposed))


@lru_cache(maxsize=2**14)
def normalize_text(text: str) -> str:
    """Reduce `text` to lower-case words without accents, apostrophes or punctuation other than "#"."""
    folded = re.sub("['’‘`´]", "", text.casefold())
    return " ".join(re.sub(r"[^\w#]|_", " ", strip_accents(folded)).split())


@lru_cache(maxsize=2**15)
def normalize_name(name: str) -> str:
    """Split an identifier such as `Q20Age` or `startDate` into words, then apply `normalize_text`."""
    return normalize_text(_WORD_BOUNDARY.sub(" ", name))


def escape_formula(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    return _FORMULA_START.sub("'", text)


def get_natural_sort_key(text: str) -> list[str | float]:
    """Return a case-insensitive sort key that compares digits numerically, so that 2 precedes 10."""
    parts = re.split(r"(\d+)", text.casefold())
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def count_common_prefix(first: Sequence[str], second: Sequence[str]) -> int:
    """Count the leading characters, or items, that `first` and `second` share."""
    return len(list(takewhile(bool, map(operator.eq, first, second))))
