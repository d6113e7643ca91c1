"""Reads delimited text files, in blocks of lines."""

import csv
import gzip
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain, compress
from pathlib import Path
from threading import RLock
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from charset_normalizer import from_bytes
from pyarrow import compute
from pyarrow import csv as arrow_csv

from kda_helpers.errors import InputError
from kda_helpers.io.header import Header, RowNormalizer, find_header, iter_head_rows
from kda_helpers.io.numbers import is_numeric_text
from kda_helpers.io.subsampling import group_chunks
from kda_helpers.io.table import ColumnCells, RawTable, create_empty_frame, to_chunk_indices
from kda_helpers.limits import get_thresholds

MAX_CELL_LENGTH = 2**20
SEPARATORS = ",;\t|"
_FIELD_LIMIT_LOCK = RLock()


@contextmanager
def _raise_field_limit() -> Iterator[None]:
    """Let the csv module read fields as long as a block. Its limit is global, so it is restored on exit."""
    with _FIELD_LIMIT_LOCK:
        previous_limit = csv.field_size_limit(4 * get_thresholds().csv_block_characters)
        try:
            yield
        finally:
            csv.field_size_limit(previous_limit)


@_raise_field_limit()
def read_delimited(path: Path, encoding: str | None) -> RawTable:
    """Read the header of a delimited file, and return a table that reads the rows on demand."""
    lines, separator, encoding = _read_head(path, encoding)
    parser = _make_parser(lines, separator)
    head = [(row, parser.line_num) for row in iter_head_rows(parser)]
    header = find_header([row for row, _ in head])
    body = _BodyReader(path, encoding, separator, header, head[header.end_index - 1][1])
    table = header.build_table(create_empty_frame(header.names))
    table = replace(table, separator=separator, get_deferred_notes=lambda: body.normalizer.get_notes())
    return replace(table, read_chunks=body.read_chunks, read_cells=body.read_cells)


@_raise_field_limit()
def read_grid(path: Path) -> list[list[str]]:
    """Return the rows at the head of a delimited file as lists of strings, without detecting a header.

    Only the first block is read, so the file must be small.
    """
    lines, separator, _ = _read_head(path, None)
    return list(_make_parser(lines, separator))


def _read_head(path: Path, encoding: str | None) -> tuple[list[str], str, str]:
    """Return the first lines of a file, its separator, and its encoding, which is detected if None."""
    thresholds = get_thresholds()
    with _open_binary(path) as file:
        content = file.read(thresholds.csv_head_bytes)
    # A truncated head must end after an ASCII byte and at an even length, so that no character is split.
    end = len(content)
    while len(content) == thresholds.csv_head_bytes and end > 2 and content[end - 1] > 0x7F:
        end -= 2
    text, encoding = _decode_bytes(content[:end], encoding)
    text = text[: thresholds.csv_block_characters].replace("\0", "")
    lines, candidates = _split_lines(text), [mark for mark in SEPARATORS if mark in text or mark == ","]
    return lines, max(candidates, key=lambda candidate: _score_separator(lines, candidate)), encoding


def _open_binary(path: Path) -> IO[bytes]:
    """Open `path` for reading, and decompress it if its suffix is .gz."""
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")  # type: ignore[return-value]


def _decode_bytes(content: bytes, encoding: str | None) -> tuple[str, str]:
    """Return `content` as text, and its encoding, which is detected if `encoding` is None."""
    if encoding:
        try:
            return content.decode(encoding).removeprefix("\ufeff"), encoding
        except LookupError, UnicodeError:
            raise InputError(f"The file is not {encoding} text. Correct or remove 'encoding'.") from None
    if b"\0" not in content:
        with suppress(UnicodeError):
            return content.decode("utf_8_sig"), "utf_8"
    match = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if match is None or str(match).count("\0") > len(content) / 100:
        remedy = "Save it as CSV UTF-8, or set 'encoding' (for Japanese, to \"cp932\")."
        raise InputError(f"The file is not UTF-8, UTF-16 or Windows-1252 text. {remedy}")
    return str(match), match.encoding


def _split_lines(text: str) -> list[str]:
    """Split `text` at CR, LF and CRLF only, keeping the line endings."""
    return io.StringIO(text, newline="").readlines()


def _make_parser(lines: Iterable[str], separator: str, quoting: bool = True) -> Any:
    """Make a `csv.reader` of `lines`. Without `quoting`, a quotation mark is an ordinary character."""
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, quotechar='"' if quoting else None)


def _score_separator(lines: list[str], separator: str) -> tuple[int, int]:
    """Return how many leading rows `separator` splits into the most common cell count, and that count.

    Rows of one cell are ignored. The result is (0, 0) if `separator` splits no row.
    """
    widths = Counter(len(row) for row in iter_head_rows(_make_parser(lines, separator)) if len(row) > 1)
    return max(((row_count, width) for width, row_count in widths.items()), default=(0, 0))


class _BodyReader:
    """Reads the rows below the header.

    A block is regular if each of its lines is one complete data row. Arrow parses regular blocks, and the
    slower csv module parses the others row by row.
    """

    def __init__(self, path: Path, encoding: str, separator: str, header: Header, header_lines: int) -> None:
        """Store the file's format. `header_lines` is the number of lines before the first data row."""
        self.path, self.encoding, self.separator = path, encoding, separator
        self.header, self.header_lines, self.normalizer = header, header_lines, RowNormalizer(header)
        self.regular_blocks: set[int] = set()  # as established by earlier passes

    def read_chunks(self, names: list[str]) -> Iterator[pd.DataFrame]:
        """Stream the columns `names` of all rows."""
        # A frame has a fixed cost per column, so blocks of a few long rows are combined.
        groups = group_chunks(filter(len, self._iter_tables(names)), len(names) / 4)
        return (pa.concat_tables(tables).to_pandas() for tables in groups)

    def read_cells(self, row_indices: np.ndarray) -> ColumnCells:
        """Read the rows at the ascending `row_indices`, and return an iterator of (column name, cells)."""
        table = pa.concat_tables(list(self._iter_tables(self.header.names, row_indices)))
        return zip(self.header.names, (cells.to_numpy() for cells in table.itercolumns()))

    def _iter_tables(self, names: list[str], indices: np.ndarray | None = None) -> Iterator[pa.Table]:
        """Yield the columns `names`, block by block, for the rows at `indices` or else for all rows."""
        self.normalizer, n_lines, n_rows = RowNormalizer(self.header), self.header_lines, 0
        remainder = ""  # the lines of a row whose quoted cell continues in the next block
        selected: list[str] = []  # lines from regular blocks, which are parsed together
        try:
            for number, block in enumerate(chain(self._iter_blocks(), [""])):
                is_last, block, remainder = not block, remainder + block, ""
                if not block or (indices is not None and n_rows > indices[-1]):
                    break
                if indices is not None and number in self.regular_blocks:
                    lines = block.split("\n")[:-1]
                    selected += [f"{lines[i]}\n" for i in to_chunk_indices(indices, n_rows, len(lines))]
                    n_lines, n_rows = n_lines + len(lines), n_rows + len(lines)
                    continue
                if selected:
                    yield self._parse_with_arrow("".join(selected).encode(), names)
                    selected = []
                if (table := self._try_parse_regular(block, names)) is not None:
                    self.regular_blocks.add(number)
                    n_lines += len(table)
                else:
                    rows, n_parsed = self._parse_rows(lines := _split_lines(block), n_lines, is_last)
                    n_lines, remainder = n_lines + n_parsed, "".join(lines[n_parsed:])
                    table = self._build_table(self.normalizer.normalize_rows(rows), names)
                if len(remainder) > MAX_CELL_LENGTH:
                    break
                yield table if indices is None else table.take(to_chunk_indices(indices, n_rows, len(table)))
                n_rows += len(table)
            if selected:
                yield self._parse_with_arrow("".join(selected).encode(), names)
            if remainder and indices is None:
                raise InputError(
                    f"A quotation mark in line {n_lines + 1} is never closed. Close or remove it."
                )
        except InputError as error:
            raise InputError(f"{self.path.name}: {error}") from None
        except UnicodeError:
            problem = f"{self.path.name} is not {self.encoding} text after line {n_lines:,}"
            raise InputError(f"{problem}. Set 'encoding'.") from None
        except (EOFError, gzip.BadGzipFile) as error:
            raise InputError(f"Cannot read {self.path}: {error}. Check that it opens.") from None

    def _iter_blocks(self) -> Iterator[str]:
        """Yield the text below the header in blocks of whole lines."""
        with io.TextIOWrapper(_open_binary(self.path), self.encoding, newline="") as file:
            for _ in range(self.header_lines):
                file.readline()
            while block := file.read(get_thresholds().csv_block_characters) + file.readline():
                # Fixed-width exports are padded with NUL characters.
                yield block.replace("\0", "") + ("" if block[-1] in "\r\n" else "\n")

    def _parse_with_arrow(self, content: bytes, names: list[str]) -> pa.Table:
        """Parse the columns `names` of the UTF-8 `content` as strings, with null for an empty cell."""
        read = arrow_csv.ReadOptions(use_threads=False, block_size=len(content) + 1)
        parse = arrow_csv.ParseOptions(delimiter=self.separator, newlines_in_values=b'"' in content)
        convert = arrow_csv.ConvertOptions(null_values=[""], strings_can_be_null=True, check_utf8=False)
        read.column_names, convert.include_columns = self.header.names, names
        convert.column_types = dict.fromkeys(names, pa.large_string())
        return arrow_csv.read_csv(pa.py_buffer(content), read, parse, convert)

    @_raise_field_limit()
    def _try_parse_regular(self, block: str, names: list[str]) -> pa.Table | None:
        """Parse the columns `names` of `block` with Arrow. Return None if the block is not regular."""
        leading_names, last_line = self.header.names[:4], block[block.rfind("\n", 0, -1) + 1 :]
        has_irregular_quotes = '"' in block and (last_line.count('"') % 2 or f'{self.separator} "' in block)
        if has_irregular_quotes or self.normalizer.width > self.header.cell_count:
            return None
        content = block.encode()
        try:
            table = self._parse_with_arrow(content, list(dict.fromkeys(leading_names + names)))
        except pa.ArrowInvalid:
            return None
        if len(table) != content.count(b"\n"):
            return None
        # A row can be empty or a repeated header only if its leading cells are blank or match the header's.
        is_suspect = np.ones(len(table), dtype=bool)
        for column in range(len(leading_names)):
            cells = [None, "", " ", *(row[column] for row in self.header.raw_rows if len(row) > column)]
            is_suspect &= compute.is_in(table[column], pa.array(cells, pa.large_string())).to_numpy()
            if not is_suspect.any():
                return table.select(names)
        rows = _make_parser(compress(block.split("\n"), is_suspect), self.separator)
        return None if any(map(self.normalizer.is_filler, rows)) else table.select(names)

    @_raise_field_limit()
    def _parse_rows(self, lines: list[str], offset: int, is_last: bool) -> tuple[list[tuple[int, list]], int]:
        """Parse `lines`, which follow `offset` lines of the file, up to the last complete row.

        Return the (line number, cells) of each row, and the number of lines consumed. Unless the block
        `is_last`, a quoted cell may continue in the next one.
        """
        rows, start = [], 0
        while start < len(lines):
            # The extra line is consumed only if a quotation mark is still open.
            rest = chain(map(lines.__getitem__, range(start, len(lines))), ["\n"])
            parser = _make_parser(rest, self.separator)
            row, end = next(parser), start + parser.line_num
            consumed = lines[start : min(end, start + 30)]
            is_suspect = len(consumed) > 1 or (end > len(lines) and is_last)
            if is_suspect and (repaired := self._repair_stray_quote(consumed)):
                row, end = repaired, start + 1
                self.normalizer.stray_quote_count += 1
            if end > len(lines):
                break
            rows.append((offset + start + 1, row))
            start = end
        return rows, start

    def _repair_stray_quote(self, lines: list[str]) -> list[str] | None:
        """Return the cells of `lines[0]` as a row of its own if its unclosed quote is a typo, or else None.

        The quote is a typo if most of the other `lines`, which it would enclose, look like rows: they have
        the table's width, and mostly numbers or blanks where the first line has numbers.
        """
        width = self.normalizer.named_width

        def parse_line(line: str) -> list[str] | None:
            """Split `line` with quoting, or else without, into a row of the table's width, or return None."""
            parsers = (_make_parser([line.rstrip("\r\n")], self.separator, q) for q in (True, False))
            return next((row for row in chain(*parsers) if len(row) in (width, self.normalizer.width)), None)

        first, others = parse_line(lines[0]), [parse_line(line) for line in lines[1:] if line.strip()]
        if first is None or (len(lines) > 1 and not any(others)):
            return None
        numeric = [index for index, cell in enumerate(first[:width]) if is_numeric_text(cell)]
        matches = [sum(is_numeric_text(row[i]) or not row[i] for i in numeric) for row in others if row]
        return first if sum(count >= 0.6 * len(numeric) for count in matches) >= 0.7 * len(others) else None

    def _build_table(self, rows: list[list[str]], names: list[str]) -> pa.Table:
        """Build an Arrow table of the columns `names` of `rows`, with null for an empty cell."""
        indices = {name: index for index, name in enumerate(self.header.names)}
        columns = ([row[index] or None for row in rows] for index in map(indices.__getitem__, names))
        return pa.table([pa.array(column, pa.large_string()) for column in columns], names=names)
