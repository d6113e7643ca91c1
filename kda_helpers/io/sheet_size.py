"""Measures a zipped workbook's sheets before they are loaded.

calamine loads a sheet as a dense rectangle, so a small file can take gigabytes. These checks stream the
archive in constant memory. An .xls sheet needs none, as its format ends below the limit.
"""

import re
import struct
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO
from xml.etree import ElementTree
from zipfile import ZipFile, ZipInfo

from kda_helpers import limits
from kda_helpers.errors import InputError

MAX_SPARSE_CELLS = 3_000_000  # a rectangle of this size loads quickly, however empty it is
HEAD_BYTES, CHUNK_BYTES = 4096, 2**22
_XLSB_DIMENSION = re.compile(rb"\x94\x01\x10(.{16})", re.DOTALL)  # the BrtWsDim record of [MS-XLSB]


def check_xlsx_size(path: Path, sheet_names: list[str], max_cells: int = limits.MAX_CELLS_IN_MEMORY) -> None:
    """Raise InputError if a sheet in `sheet_names` spans over `max_cells` cells, or has a far stray cell.

    A file that is not .xlsx or .xlsm is not checked.
    """
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return
    with ZipFile(path) as archive:
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {
            link.get("Id"): link.get("Target", "").removeprefix("/").removeprefix("xl/") for link in links
        }
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
            target = targets[next(value for name, value in sheet.items() if name.endswith("}id"))]
            if (name := sheet.get("name", "")) in sheet_names and target:
                _check_xlsx_sheet(archive, archive.getinfo(f"xl/{target}"), name, max_cells)


def check_archive_size(path: Path, max_cells: int = limits.MAX_CELLS_IN_MEMORY) -> None:
    """Raise InputError if a sheet of an .ods or .xlsb file spans over `max_cells` cells.

    A file of any other format is not checked.
    """
    if path.suffix.lower() not in (".ods", ".xlsb"):
        return
    with ZipFile(path) as archive:
        for part in archive.infolist():
            with archive.open(part) as file:
                if part.filename == "content.xml":
                    for cell_count in _iter_ods_areas(file):
                        _check_cell_count(cell_count, max_cells)
                elif re.fullmatch(r"xl/worksheets/\w+\.bin", part.filename):
                    for record in _XLSB_DIMENSION.findall(file.read(HEAD_BYTES))[:1]:
                        _, last_row, _, last_column = struct.unpack("<4I", record)
                        _check_stated_area((last_row + 1) * (last_column + 1), part, max_cells)


def _check_cell_count(cell_count: int, max_cells: int) -> None:
    """Raise InputError if a sheet's `cell_count` exceeds `max_cells`."""
    limits.check_limit(cell_count, max_cells, "cells", "Save the sheet as CSV.")


def _check_stated_area(cell_count: int, part: ZipInfo, max_cells: int) -> None:
    """Raise InputError if the `cell_count` that a sheet declares exceeds `max_cells`.

    A count above the size of `part` in bytes is ignored, since such a range is mostly formatting.
    """
    if cell_count <= part.file_size:
        _check_cell_count(cell_count, max_cells)


def _check_xlsx_sheet(archive: ZipFile, part: ZipInfo, name: str, max_cells: int) -> None:
    """Raise InputError if the sheet `name`, stored in `part`, spans over `max_cells` cells.

    Also raise if a cell far outside the table makes the sheet's range both large and mostly empty.
    """
    # A filled cell takes many bytes, so a rectangle with more cells than bytes is mostly empty.
    max_area = max(MAX_SPARSE_CELLS, part.file_size)
    with archive.open(part) as file:
        head = file.read(HEAD_BYTES)
        if stated := re.search(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"', head):
            area = _parse_column(stated[1]) * int(stated[2])
            _check_stated_area(area, part, max_cells)
            if area <= max_area and part.file_size <= max_cells:
                return
        prefix = b"".join(re.findall(rb"<(\w+:)worksheet", head))
        height = width = 0
        furthest = (0, "")
        for row, column, address in _iter_xlsx_row_ends(
            _split_stream(file, b"</%brow>" % prefix, head), prefix
        ):
            height, width = max(height, row), max(width, column)
            furthest = max(furthest, (row * column, address))
            if height * width > max_area:
                raise InputError(
                    f"The sheet '{name}' has a cell far outside its table, at {furthest[1]}. "
                    "Delete that cell and save the file again."
                )
            _check_cell_count(height * width, max_cells)


def _iter_xlsx_row_ends(rows: Iterator[bytes], prefix: bytes) -> Iterator[tuple[int, int, str]]:
    """Yield the row number, column number and address of the last filled cell in each row."""
    cell_tags = (b"<%bc " % prefix, b"<%bc>" % prefix)
    for row_number, row in enumerate(rows, 1):
        if (end := row.rfind(b"</%bc>" % prefix)) < 0:
            continue
        cell = row[max(row.rfind(tag, 0, end) for tag in cell_tags) : end]
        if address := re.match(rb'[^>]*? r="(([A-Z]+)(\d+))"', cell):
            yield int(address[3]), _parse_column(address[2]), address[1].decode()
        else:  # addresses are optional
            yield row_number, sum(row.count(tag, 0, end) for tag in cell_tags), f"row {row_number}"


def _iter_ods_areas(file: IO[bytes]) -> Iterator[int]:
    """Yield rows × columns of the current sheet so far, after each non-empty row in an .ods content.xml."""
    height = width = 0
    for row in _split_stream(file, b"</table:table-row>"):
        if (start := row.rfind(b"<table:table ")) >= 0:
            row, height, width = row[start:], 0, 0
        height += _count_ods_elements(row, b"<table:table-row", b"rows")
        if (last_value := row.rfind(b"office:value-type")) >= 0:
            filled = row[: row.index(b">", last_value)]
            width = max(width, _count_ods_elements(filled, b"<table:table-cell", b"columns"))
            yield height * width


def _count_ods_elements(xml: bytes, tag: bytes, unit: bytes) -> int:
    """Count the occurrences of `tag`, each as often as its `number-<unit>-repeated` attribute says."""
    return xml.count(tag) + sum(int(count) - 1 for count in re.findall(rb'%b-repeated="(\d+)"' % unit, xml))


def _split_stream(file: IO[bytes], separator: bytes, head: bytes = b"") -> Iterator[bytes]:
    """Yield the pieces of `head` and the rest of `file` that end in `separator`, without it."""
    remainder = b""
    for chunk in chain([head], iter(lambda: file.read(CHUNK_BYTES), b"")):
        *pieces, remainder = (remainder + chunk).split(separator)
        yield from pieces


def _parse_column(letters: bytes) -> int:
    """Convert a column's letters to its number: A is 1, and AA is 27."""
    return sum(26**power * (letter - ord("A") + 1) for power, letter in enumerate(reversed(letters)))
