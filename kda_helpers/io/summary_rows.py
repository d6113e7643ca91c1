"""Detection and removal of totals, averages and footnotes among the rows of responses.

A row is a summary if its caption marks it as one, or if its numbers equal a statistic of the other rows.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from kda_helpers.io.numbers import detect_decimal_mark, is_numeric_text, parse_column
from kda_helpers.io.table import ROW_INDEX, RawTable
from kda_helpers.lexicon.keywords import is_answer_keyword, is_non_answer
from kda_helpers.lexicon.normalization import format_cell

EDGE_ROWS = 20  # the rows examined at the top and at the bottom
MIN_SUMMARIZED_ROWS = 5
MAX_SCANNED_COLUMNS, MAX_NUMERIC_COLUMNS = 200, 8
MAX_MAGNITUDE = 1e100  # larger numbers are ignored, so that sums of squares cannot overflow
MIN_MATCHING_SHARE = 0.7  # of a row's numbers
MAX_FRACTIONAL_SHARE = 0.2  # of a column of integers that has subtotals
MAX_SUBTOTAL_CANDIDATES = 500
# The numbers of rows that the approximate checks examine.
SMALL_SAMPLE, MEDIUM_SAMPLE, LARGE_SAMPLE = 200, 500, 2000
NO_MATCH, POSSIBLE, CERTAIN = 0, 1, 2  # the evidence that a row is a summary


def drop_summary_rows(table: RawTable) -> RawTable:
    """Return `table` without its leading and trailing rows of totals, averages or footnotes, with a note.

    Subtotal rows are dropped too if all rows are in memory. For a large file, the chunk reader, row count,
    value counts and extremes are corrected.
    """
    frame = table.frame
    numbers, expansion = _parse_numeric_columns(frame), max(1.0, table.row_count / len(frame))
    if not table.read_chunks and (subtotals := _find_subtotals(numbers)):
        frame = frame.drop(frame.index[subtotals]).reset_index(drop=True)
        numbers = np.delete(numbers, subtotals, axis=0)
        table = replace(table.add_notes(f"{len(subtotals)} row(s) of subtotals were skipped."), frame=frame)
    order = np.arange(len(frame))
    n_bottom = _count_footer_rows(frame, order, numbers, expansion)
    upward = slice(len(frame) - n_bottom - 1, None, -1)
    n_top = _count_footer_rows(frame, order[upward], numbers[upward], expansion)
    if not (n_dropped := n_top + n_bottom):
        return table
    responses = frame.iloc[n_top : len(frame) - n_bottom]
    note = f"{n_dropped} row(s) of totals, averages or footnotes around the data were skipped."
    trimmed = replace(table.add_notes(note), frame=responses.reset_index(drop=True))
    if not (read_source := table.read_chunks):
        return trimmed

    def read_trimmed(names: list[str]) -> Iterator[pd.DataFrame]:
        """Stream the columns `names` without the summary rows."""
        start = 0
        for chunk in read_source(names):
            yield chunk.iloc[max(0, n_top - start) : max(0, table.row_count - n_bottom - start)]
            start += len(chunk)

    dropped = frame.drop(responses.index)
    counts = {
        name: column_counts - dropped[name].value_counts().reindex(column_counts.index, fill_value=0)
        for name, column_counts in table.value_counts.items()
    }
    extremes = {
        name: np.setdiff1d(values, parse_column(dropped[name], detect_decimal_mark(dropped[name])[0] or "."))
        for name, values in table.extremes.items()
    }
    n_rows = table.row_count - n_dropped
    return replace(
        trimmed, read_chunks=read_trimmed, row_count=n_rows, value_counts=counts, extremes=extremes
    )


def _find_subtotals(numbers: np.ndarray) -> list[int]:
    """Return the indices of the rows of `numbers` that summarize the rows since the previous subtotal.

    The list is empty if there are none, or if they all lie in the last `EDGE_ROWS` rows.
    """
    if len(numbers) < 4 * MIN_SUMMARIZED_ROWS or numbers.shape[1] < 2:
        return []
    # Candidates are far outside the interdecile range, or fractional in a column of integers.
    sample = np.sort(numbers[:: max(1, len(numbers) // SMALL_SAMPLE)], axis=0)
    decile_indices = np.isfinite(sample).sum(axis=0) * np.array([[1], [9]]) // 10
    low, high = np.take_along_axis(sample, np.minimum(decile_indices, len(sample) - 1), axis=0)
    is_integer = (sample % 1 > 0).mean(axis=0) < MAX_FRACTIONAL_SHARE
    is_fractional = (numbers != np.floor(numbers)) & np.isfinite(numbers)
    is_outlier = (numbers > high + 3 * (high - low)) | (is_integer & is_fractional)
    candidates = np.flatnonzero(is_outlier.sum(axis=1) >= max(2, numbers.shape[1] / 2))
    subtotals: list[int] = []
    for index in candidates[:MAX_SUBTOTAL_CANDIDATES].tolist():
        block = numbers[subtotals[-1] + 1 if subtotals else 0 : index]
        if len(block) >= MIN_SUMMARIZED_ROWS and _Statistics(block, 1).match_row(numbers[index]) == CERTAIN:
            subtotals.append(index)
    # Matches only near the bottom are grand totals, which the caller handles.
    return subtotals if subtotals and subtotals[0] < len(numbers) - EDGE_ROWS else []


def _parse_numeric_columns(frame: pd.DataFrame) -> np.ndarray:
    """Parse up to `MAX_NUMERIC_COLUMNS` mostly numeric columns, preferring those that the last row fills.

    The result has shape (n_rows, n_columns), with NaN where a cell is not a number.
    """
    row_indices = np.array([*range(0, len(frame), max(1, len(frame) // 12)), -1])
    sample = _get_cells(frame.iloc[:, :MAX_SCANNED_COLUMNS], row_indices)
    columns = []
    for index in sorted(range(sample.shape[1]), key=lambda index: _is_blank(sample[-1, index])):
        cells = [cell for cell in sample[:-1, index] if not _is_blank(cell)]
        if (
            sum(isinstance(cell, int | float) or is_numeric_text(str(cell)) for cell in cells)
            > len(cells) / 2
        ):
            decimal = detect_decimal_mark([*cells, *sample[-1]])[0] or "."
            columns.append(parse_column(frame.iloc[:, index], decimal))
        if len(columns) == MAX_NUMERIC_COLUMNS:
            break
    numbers = np.array(columns).reshape(len(columns), len(frame)).T
    return np.where(np.abs(numbers) < MAX_MAGNITUDE, numbers, np.nan)


def _get_cells(frame: pd.DataFrame, rows: np.ndarray | slice) -> np.ndarray:
    """Return the selected `rows` as an object array, without the column `ROW_INDEX`."""
    return frame.iloc[rows].to_numpy(object)[:, frame.columns != ROW_INDEX]


def _is_blank(cell: object) -> bool:
    """Return whether `cell` is missing or only whitespace."""
    return not cell.strip() if isinstance(cell, str) else bool(pd.isna(cell))


def _format_filled(cells: np.ndarray) -> list[str]:
    """Return the non-blank `cells` as a list of strings."""
    return [format_cell(cell) for cell in cells if not _is_blank(cell)]


def _count_footer_rows(frame: pd.DataFrame, order: np.ndarray, numbers: np.ndarray, expansion: float) -> int:
    """Count the consecutive summary and footnote rows at the end of `order`.

    `order` holds row positions in `frame`; descending positions examine the top of the table. `numbers` holds
    the numeric cells in that order, and `expansion` is the file's row count divided by the frame's.
    """
    n_rows = start = len(order)  # `start` is the index of the first summary row so far
    labels: dict[int, str | None] = {}
    edge = order[: -EDGE_ROWS - 1 : -1]
    edge_rows = _get_cells(frame, slice(edge.min(), edge.max() + 1))[edge - edge.min()]
    for index, row in zip(range(n_rows - 1, 0, -1), edge_rows):
        label = labels[index] = _find_row_label(row, frame, order)
        if index == start - 1 and label and _is_total_or_footnote(row, label):
            start = index
            continue
        if index < MIN_SUMMARIZED_ROWS or not (label or _is_summary_candidate(numbers, index, expansion)):
            break
        statistics = _Statistics(numbers[:index], expansion)
        evidence, *later = (statistics.match_row(numbers[i], bool(labels[i])) for i in range(index, start))
        # A median or a maximum could be a respondent's answers, so it needs corroboration.
        is_corroborated = label and (
            start < n_rows or CERTAIN in later or _is_label_in_id_column(label, row, frame, order)
        )
        is_contiguous = all(match != NO_MATCH or labels[i] for i, match in enumerate(later, index + 1))
        if is_contiguous and (evidence == CERTAIN or (evidence == POSSIBLE and is_corroborated)):
            start = index
    return n_rows - start


def _is_label_in_id_column(label: str, row: np.ndarray, frame: pd.DataFrame, order: np.ndarray) -> bool:
    """Return whether `label`, the first filled cell of `row`, is a word in a column of unique numbers."""
    position = next(index for index, cell in enumerate(row) if not _is_blank(cell))
    others = _format_filled(frame.iloc[:, position].iloc[order[EDGE_ROWS : 3 * EDGE_ROWS]].to_numpy(object))
    return label.isalpha() and len(set(others)) == len(others) > 0 and all(map(is_numeric_text, others))


def _is_summary_candidate(numbers: np.ndarray, index: int, expansion: float) -> bool:
    """Return whether row `index` of `numbers` approximates a statistic of a sample of the interior rows.

    This is a fast filter before the exact test. With too few rows to sample, return whether `index` is among
    the last `EDGE_ROWS / 2` rows.
    """
    sample = numbers[EDGE_ROWS : -EDGE_ROWS : max(1, len(numbers) // MEDIUM_SAMPLE)]
    if len(sample) < SMALL_SAMPLE / 2:
        return len(numbers) - index <= EDGE_ROWS / 2
    return _Statistics(sample, expansion * len(numbers) / len(sample)).match_row(numbers[index]) != NO_MATCH


def _find_row_label(row: np.ndarray, frame: pd.DataFrame, order: np.ndarray) -> str | None:
    """Return the caption of a possible summary `row`, such as "Average", or None if it has none.

    The caption is the first non-blank cell, if that is non-numeric text and unique in its column of `frame`.
    In a mostly distinct text column, it must also be a total or footnote keyword, or the row's only cell.
    """
    position = next((index for index, cell in enumerate(row) if not _is_blank(cell)), 0)
    text = format_cell(row[position]) if isinstance(row[position], str) else ""
    if not text or is_numeric_text(text) or is_non_answer(text):
        return None
    column = frame.iloc[:, position].iloc[order[:LARGE_SAMPLE]]
    is_unique = (column == row[position]).sum() <= (1 if len(order) <= LARGE_SAMPLE else 0)
    sample = column.iloc[:SMALL_SAMPLE].to_numpy(object)
    # In a column of names every row has unique text, so only a known caption counts.
    names = {cell for cell in _format_filled(sample) if not is_numeric_text(cell)}
    is_caption = (
        is_answer_keyword("totals", text)
        or is_answer_keyword("footnotes", text)
        or len(_format_filled(row)) == 1
    )
    return text if is_unique and (is_caption or len(names) <= len(sample) / 2) else None


def _is_total_or_footnote(row: np.ndarray, label: str) -> bool:
    """Return whether the `label` and layout of `row` alone mark it as a total or a footnote."""
    cells = _format_filled(row)
    if is_answer_keyword("totals", label) and sum(map(is_numeric_text, cells[1:])) >= (len(cells) - 1) / 2:
        return True
    has_only_first_cell = len(cells) == 1 and len(row) > 2 and not _is_blank(row[0])
    return has_only_first_cell or (
        (label[0] in "*#©" or is_answer_keyword("footnotes", label)) and len(cells) <= 3
    )


class _Statistics:
    """The column statistics that a summary row could report.

    Parameters
    ----------
    numbers : ndarray of shape (n_rows, n_columns)
        The rows that would be summarized, with NaN for missing cells.
    expansion : float
        The number of rows that each stands for. Above 1, the statistics are estimates from a sample.
    """

    def __init__(self, numbers: np.ndarray, expansion: float) -> None:
        """Compute the range of each column of `numbers`, and its statistics with their tolerances."""
        self.numbers, is_valid = numbers, np.isfinite(numbers)
        count = np.maximum(is_valid.sum(axis=0), 2)
        mean = np.where(is_valid, numbers, 0).sum(axis=0) / count
        std = np.sqrt((np.where(is_valid, numbers - mean, 0) ** 2).sum(axis=0) / (count - 1))
        self.low, self.high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
        self.is_integer = ~(numbers[:MEDIUM_SAMPLE] % 1 > 0).any(axis=0)
        # An estimate from a sample may be off by five standard errors.
        margin = 5 / np.sqrt(count) * (expansion > 1)
        total = mean * count * expansion
        # (value, tolerance) for the mean, sum, count, standard deviation, variance and standard error.
        self.estimates = [
            (mean, margin * std),
            (total, np.minimum(margin * (std + np.abs(mean)) * count * expansion, np.abs(total) / 2)),
            (count * expansion, margin * count * expansion),
            (std, (margin + 1 / count) * std),
            (std**2, 2 * (margin + 1 / count) * std**2),
            (std / np.sqrt(count * expansion), margin * std),
        ]

    def match_row(self, row: np.ndarray, is_labelled: bool = False) -> int:
        """Compare the numbers in `row` with each statistic, allowing for rounding.

        Return CERTAIN if they match one and no respondent could have given them, POSSIBLE if they match but
        could be answers, and otherwise NO_MATCH. A row with a text label (`is_labelled`) needs less evidence.
        """
        if (n_filled := np.isfinite(row).sum()) < 2:
            return NO_MATCH
        decimals = np.array([len(f"{value:.10g}".partition(".")[2]) for value in row])
        rounding = 0.51 * 10.0 ** -np.maximum(decimals, min(int(decimals.max()), 1)) + 1e-9 * np.abs(row)
        span = self.high - self.low
        is_unusual = (self.is_integer & (row % 1 > 0)) | (row > self.high + span) | (row < self.low - span)
        if is_labelled and is_unusual.sum() >= max(3, MIN_MATCHING_SHARE * n_filled):
            return CERTAIN  # another statistic, such as a top-two share: these cannot be answers
        is_unusual |= rounding < 1e-3 * span
        # Not every column must match: the summary may skip an id, or exclude a missing code.
        min_matches = max(2, MIN_MATCHING_SHARE * n_filled)
        for value, tolerance in self.estimates:
            matches = np.abs(row - value) <= rounding + tolerance
            if matches.sum() >= min_matches:
                return CERTAIN if (matches & is_unusual).sum() >= (1 if is_labelled else 2) else POSSIBLE
        attainable = [self.low, self.high]  # statistics that are themselves valid answers
        if is_labelled:
            frame = pd.DataFrame(self.numbers)
            attainable += [*frame.quantile([0.25, 0.5, 0.75]).to_numpy(), frame.mode().iloc[0].to_numpy()]
        has_match = any((np.abs(row - value) <= rounding).sum() >= min_matches for value in attainable)
        return POSSIBLE if has_match else NO_MATCH
