"""Parsing of formatted numbers: decimal commas, thousands separators, percent and currency signs."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

DECISIVE_VOTE_MARGIN = 20
MIN_VECTORIZED_CELLS = 200
# Percent and currency signs, spaces or apostrophes between thousands, and spreadsheet quoting.
_FORMATTING = re.compile(r"[%$€£¥]|(?<=\d)[\s'’](?=\d{3}\b)|^'|^=?\"|\"$")
_NUMBER = re.compile(r"[+-]?(\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# These three are keyed by the decimal mark.
_THOUSANDS_MARKS = {".": ",", ",": "."}
_CASTABLE_PATTERNS = {",": r"-?[0-9]+", ".": r"-?[0-9]*\.?[0-9]+([eE][+-]?[0-9]+)?"}
_NUMBER_FORMATS = {
    mark: re.compile(
        rf"[+-]?([1-9]\d{{0,2}}((\{group}\d{{2,3}})*\{group}\d{{3}})|\d*)(\{mark}\d*)?(e[+-]?\d+)?", re.I
    )
    for mark, group in _THOUSANDS_MARKS.items()
}


def _strip_formatting(text: str) -> str:
    """Return the numeric `text` without percent and currency signs, quoting or spaces between thousands.

    The accounting forms "5-" and "(5)" become "-5".
    """
    if not text.removeprefix("-").strip("0123456789.,"):
        return text
    text = _FORMATTING.sub("", unicodedata.normalize("NFKC", text).strip()).strip().replace("−", "-")
    if text.endswith("-"):
        return f"-{text[:-1]}"
    return f"-{text[1:-1].strip()}" if text.startswith("(") and text.endswith(")") else text


def is_numeric_text(text: str) -> bool:
    """Return whether `text` is a formatted number, with either decimal mark."""
    return bool(_NUMBER.fullmatch(_strip_formatting(text)))


def detect_decimal_mark(cells: Iterable[object]) -> tuple[str | None, str | None]:
    """Detect the decimal mark of `cells` by majority vote.

    Returns
    -------
    decimal : str or None
        The mark, "." or ",", with which more cells are valid numbers. None for a tie.
    ambiguous_cell : str or None
        An example, such as "1,234", that is valid with either mark.
    """
    votes, ambiguous_cell = {".": 0, ",": 0}, None
    for cell in cells:
        if not isinstance(cell, str) or ("." not in cell and "," not in cell):
            continue
        if not _NUMBER.fullmatch(text := _strip_formatting(cell)):
            continue
        if _AMBIGUOUS_NUMBER.fullmatch(text):
            ambiguous_cell = cell
        for mark, pattern in _NUMBER_FORMATS.items():
            votes[mark] += bool(pattern.fullmatch(text))
        if abs(votes["."] - votes[","]) >= DECISIVE_VOTE_MARGIN:
            break
    return (None if votes["."] == votes[","] else max(votes, key=votes.__getitem__)), ambiguous_cell


def parse_number(cell: object, decimal: str) -> float:
    """Parse one cell as a number, preferring the decimal mark `decimal`. Return NaN if it is not one."""
    if isinstance(cell, int | float | np.number | np.bool_):
        return float(cell)
    text = _strip_formatting(str(cell))
    if not _NUMBER.fullmatch(text):
        return float(text) if text.lower().lstrip("+-") in ("inf", "infinity") else np.nan
    # A cell that is invalid with the column's mark, such as 3,5 among 4.5s, is unambiguous with the other.
    for mark in (decimal, _THOUSANDS_MARKS[decimal]):
        if _NUMBER_FORMATS[mark].fullmatch(text):
            return float(text.replace(_THOUSANDS_MARKS[mark], "").replace(mark, "."))
    return np.nan


def try_cast_numbers(cells: pd.Series, decimal: str) -> np.ndarray | None:
    """Cast a column to floats in one vectorized step. Return None if any cell is formatted or is text."""
    if cells.dtype.kind in "biuf":
        return np.ascontiguousarray(cells.to_numpy(dtype=float, na_value=np.nan))
    if isinstance(cells.dtype, pd.StringDtype):
        with suppress(ValueError):
            texts = pa.array(cells)
            if decimal == ",":  # "?" makes the cast fail on a point, which may separate thousands
                texts = compute.replace_substring(compute.replace_substring(texts, ".", "?"), ",", ".")
            texts[:MIN_VECTORIZED_CELLS].cast(pa.float64())  # fail early: Arrow rejects long columns slowly
            return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return None


def parse_numbers(cells: np.ndarray, decimal: str) -> np.ndarray:
    """Parse an object array of cells as floats, with NaN where a cell is not a number."""
    if len(cells) < MIN_VECTORIZED_CELLS:
        return np.array([parse_number(cell, decimal) for cell in cells], dtype=float)
    values = np.full(len(cells), np.nan)
    texts = pd.Series(cells, dtype=object).astype("str")
    is_castable = texts.str.fullmatch(_CASTABLE_PATTERNS[decimal]).to_numpy(bool)
    values[is_castable] = texts[is_castable].astype("float64[pyarrow]")
    values[~is_castable] = [parse_number(cell, decimal) for cell in cells[~is_castable]]
    return values


def parse_column(cells: pd.Series, decimal: str) -> np.ndarray:
    """Parse a column as floats, with NaN where a cell is not a number. Each distinct cell is parsed once."""
    if (numbers := try_cast_numbers(cells, decimal)) is not None:
        return numbers
    indices, distinct = pd.factorize(cells)
    return np.append(parse_numbers(distinct.to_numpy(object), decimal), np.nan)[indices]
