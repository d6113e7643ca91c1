"""Format samples, codebooks and results as plain text for the terminal."""

import textwrap

import pandas as pd

from kda_helpers.core.result import Result
from kda_helpers.core.sample import Sample
from kda_helpers.models.regression import get_family
from kda_helpers.report.formatting import format_count
from kda_helpers.report.narrative import data_summary

MAX_NOTES = 5
MAX_LINE_LENGTH, MAX_NAME_LENGTH, MAX_CELL_LENGTH = 110, 30, 36


def summarize_sample(sample: Sample, notes: list[str]) -> list[str]:
    """Summarize the columns' roles, the model and the leading `notes`, as lines of text."""
    names_by_role: dict[str, list[str]] = {}
    for name, role, _ in sample.log.roles:
        names_by_role.setdefault(role, []).append(_truncate_middle(name, MAX_NAME_LENGTH))
    role_order, lines = {"outcome": 0, "driver": 1, "not used": 3}, []
    for role, names in sorted(names_by_role.items(), key=lambda item: role_order.get(item[0], 2)):
        count = f" ({len(names)})" if len(names) > 1 else ""
        line = f"{role.capitalize()}{count}: {', '.join(names)}"
        is_too_long = len(line) > MAX_LINE_LENGTH
        lines.append(textwrap.shorten(line, MAX_LINE_LENGTH, placeholder=" …") if is_too_long else line)
    lines.append(f"Model: {get_family(sample).title}, on {data_summary.describe_rows_used(sample)}")
    lines += data_summary.describe_weighting(sample) + data_summary.describe_imputation(sample)
    # Recodings come last and may be omitted, because the codebook also lists them.
    notes = [note for note in notes if note not in sample.log.exclusion_notes]  # the model's line has these
    notes = sorted(notes, key=lambda note: note in sample.log.recodings)
    n_notes = max(MAX_NOTES, len(notes) - len(sample.log.recodings))
    omitted = f"{format_count(len(notes) - n_notes, 'more note')}. " if len(notes) > n_notes else ""
    return [*lines, *notes[:n_notes], f"{omitted}`kda codebook` shows how each column is read, and why."]


def format_codebook(table: pd.DataFrame) -> str:
    """Format the codebook as aligned text, with one line per data column."""
    ranges = ["" if pd.isna(row.low) else f"{row.low:g} to {row.high:g}" for row in table.itertuples()]
    header = ["column", "role", "kind", "range", "good_end", "non_answers", "why"]
    rows = [header]
    for *cells, reason in table.assign(range=ranges).reset_index()[header].to_numpy().tolist():
        rows.append([*(_truncate_middle(cell, MAX_CELL_LENGTH) for cell in cells), reason])
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)


def _truncate_middle(text: str, max_length: int) -> str:
    """Replace the middle of `text` with an ellipsis if it is longer than `max_length`."""
    return text if len(text) <= max_length else f"{text[: max_length // 2]}…{text[1 - max_length // 2 :]}"


def format_importance(results: list[Result]) -> str:
    """Format each result as a fixed-width table of estimates, shares, intervals and directions."""
    return "\n".join(map(_format_result, results))


def _format_result(result: Result) -> str:
    """Format `result` as a title line and a fixed-width table, with one newline-terminated line per driver.

    The columns are the driver, its estimate, its share, the share's 95% interval and the direction.
    """
    table, fit = result.ranked, result.fit
    group = f", {result.segment_by} = {result.segment}" if result.segment else ""
    r_squared = f", {fit.get('r_squared_kind', 'R²')} {fit['r_squared']:.4f}" if "r_squared" in fit else ""
    width = max(len("driver"), *map(len, table.index))
    lines = [
        f"{result.outcome}{group}: {result.method} ({result.rows_used:,} rows{r_squared})",
        f"{'driver':<{width}}  {'estimate':>10}  {'share':>6}  {'95% interval':>14}  direction",
    ]
    for name, row in table.iterrows():
        interval = f"{row['share_low']:.1f} to {row['share_high']:4.1f}" if row["share_low"] >= 0 else ""
        sign = {0: "", 1: "higher", -1: "lower"}[int(row["direction"])]
        figures = f"{row['estimate']:>10.4g}  {row['share']:>5.1f}%  {interval:>14}"
        lines.append(f"{name:<{width}}  {figures}  {sign}")
    return "".join(line.rstrip() + "\n" for line in lines)
