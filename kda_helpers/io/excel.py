"""Reads Excel and OpenDocument workbooks."""

from pathlib import Path
from typing import Any

from kda_helpers.errors import InputError, format_unknown_name
from kda_helpers.io.header import parse_grid
from kda_helpers.io.sheet_size import check_archive_size, check_xlsx_size
from kda_helpers.io.table import RawTable
from kda_helpers.lexicon.normalization import normalize_key
from kda_helpers.limits import MAX_CELLS_IN_MEMORY, check_limit

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")


def read_workbook(path: Path, requested: str | int | None) -> RawTable:
    """Read the `requested` sheet, given by name or 1-based number, or else the largest visible sheet."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    check_archive_size(path)
    with CalamineWorkbook.from_path(path) as book:
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        if requested is not None:
            choices = {str(number): name for number, name in enumerate(book.sheet_names, 1)}
            choices |= {normalize_key(name): name for name in book.sheet_names}
            if normalize_key(requested) not in choices:
                raise InputError(format_unknown_name("sheet", str(requested), book.sheet_names))
            names = [choices[normalize_key(requested)]]
        check_xlsx_size(path, names)
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        check_limit(sheet.height * sheet.width, MAX_CELLS_IN_MEMORY, "cells", "Save the sheet as CSV.")
        table, note = parse_grid(sheet.to_python()), f"The largest visible sheet, '{sheet.name}', was read."
    return table.add_notes(note) if len(names) > 1 else table


def read_first_sheet(path: Path) -> list[list[Any]]:
    """Read the raw cells of a small workbook's first sheet, without detecting a header."""
    from python_calamine import CalamineWorkbook

    check_archive_size(path)
    with CalamineWorkbook.from_path(path) as book:
        check_xlsx_size(path, book.sheet_names[:1])
        return book.get_sheet_by_index(0, load_merged_cells=False).to_python(skip_empty_area=False)
