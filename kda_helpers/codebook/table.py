"""The codebook as a table with one row per column of the data. Rare answers are not disclosed."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kda_helpers.codebook.entry import CATEGORY, RATING, RESPONDENT, TRIALS, YES_NO, Codebook, Entry
from kda_helpers.errors import InputError
from kda_helpers.io.writing import write_new_file
from kda_helpers.lexicon.normalization import escape_formula, format_cell

DECODING_HEADINGS = ("kind", "low", "high", "answers", "non_answers")
HEADINGS = ("label", "role", "kind", "low", "high", "good_end", "answers", "non_answers", "why")
COLUMN_WIDTHS = (28, 40, 12, 10, 7, 7, 10, 45, 20, 90)  # in characters: the name, and then HEADINGS
MAX_LISTED_LEVELS = 30


def format_decoding_cells(entry: Entry) -> dict[str, str]:
    """Return the kind, low, high, answers and non_answers of `entry` as strings, keyed by those headings.

    These are the texts of its row in a written codebook sheet, with "" for a blank.
    """
    return {key: "" if pd.isna(cell) else format_cell(cell) for key, cell in _build_cells(entry).items()}


def _build_cells(entry: Entry) -> dict[str, Any]:
    """Return the kind, low, high, answers and non_answers of `entry`, keyed by those headings.

    The bounds are numbers, or NaN if it is unordered. The lists are joined by " | ", without rare levels.
    """
    pairs = entry.answers.items()
    if entry.kind == CATEGORY:
        answers = [text for value, text in pairs if value in entry.common_levels][:MAX_LISTED_LEVELS]
    else:
        answers = [f"{format_cell(value)} = {text}" for value, text in pairs if text != format_cell(value)]
    missing = [] if entry.has_role(RESPONDENT) else list(map(format_cell, entry.non_answers))
    missing += [format_cell(a) if a == b else f"{a:g} to {b:g}" for a, b in entry.missing_ranges]
    non_answers = "" if entry.has_role(TRIALS) else " | ".join(dict.fromkeys(missing))
    bounds = (entry.low, entry.high) if entry.is_ordered else (np.nan, np.nan)
    return dict(zip(DECODING_HEADINGS, (entry.kind, *bounds, " | ".join(answers), non_answers)))


def build_codebook_table(codebook: Codebook) -> pd.DataFrame:
    """Return a DataFrame with a row per entry of `codebook`, indexed by name, and the columns `HEADINGS`.

    For an entry with an unresolved `question`, the decoding cells are blank and `why` states the question.
    """
    rows = []
    for entry in codebook.entries.values():
        reasons = dict.fromkeys([*(reason for _, reason in entry.roles), *entry.why])
        sentences = [f"{text[:1].upper()}{text[1:]}." for text in reasons] + list(entry.notes)
        good_end = "low" if entry.good_end < 0 else "high" if entry.kind in (RATING, YES_NO) else ""
        row, role = _build_cells(entry) | {"good_end": good_end}, ", ".join(role for role, _ in entry.roles)
        if entry.question:
            row = dict.fromkeys(row, "") | {"low": np.nan, "high": np.nan}
            sentences.insert(0, f"Question: {entry.question.text}")
            role = "" if entry.question.suggested_settings.keys() & {"weight", "outcome"} else role
        rows.append({"label": entry.label, "role": role, "why": " ".join(sentences)} | row)
    return pd.DataFrame(rows, pd.Index(list(codebook.entries), name="column"), list(HEADINGS))


def write_codebook(table: pd.DataFrame, path: Path) -> None:
    """Write the codebook `table` to `path`, as an .xlsx or .csv sheet that the user can edit.

    Raise InputError for any other suffix, or if `path` exists, since it may hold the user's corrections.
    """
    if (suffix := path.suffix.lower()) not in (".xlsx", ".csv"):
        raise InputError(f"A codebook is written as .xlsx or .csv, not as {path.name}.")
    if path.exists():
        raise InputError(f"{path} is already there. Choose another name, or delete it first.")
    render = _render_csv if suffix == ".csv" else _render_workbook
    write_new_file(path, render(table.reset_index()))


def _render_csv(table: pd.DataFrame) -> bytes:
    """Render `table` as CSV with formulas escaped, and with the byte order mark that Excel needs."""
    texts = table.map(lambda cell: "" if pd.isna(cell) else escape_formula(format_cell(cell)))
    return texts.to_csv(index=False).encode("utf-8-sig")


def _render_workbook(table: pd.DataFrame) -> bytes:
    """Render `table` as an .xlsx workbook, with every column but the bounds formatted as text."""
    options = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with pd.ExcelWriter(content := io.BytesIO(), "xlsxwriter", engine_kwargs={"options": options}) as writer:
        table.to_excel(writer, sheet_name="Codebook", index=False, freeze_panes=(1, 1))
        sheet, text_format = writer.sheets["Codebook"], writer.book.add_format({"num_format": "@"})
        sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
        for index, (heading, width) in enumerate(zip(table.columns, COLUMN_WIDTHS)):
            sheet.set_column(index, index, width, None if heading in ("low", "high") else text_format)
    return content.getvalue()
