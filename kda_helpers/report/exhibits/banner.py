"""The banner table: in long format for redaction and results.json, and as a crosstab for the workbook."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from kda_helpers.analysis.comparisons.banner import build_banner
from kda_helpers.core.sample import Sample
from kda_helpers.report.blocks import Table
from kda_helpers.report.column_formats import get_id_labels
from kda_helpers.report.exhibits.builders import ARROWS, build_table
from kda_helpers.report.formatting import count_decimals, format_answer
from kda_helpers.report.localization import t


@dataclass(frozen=True)
class CrosstabRow:
    """A value and its significance marks for each column. A question's last row holds its bases."""

    question: str
    measure: str
    values: Sequence[float]
    marks: Sequence[str]
    decimals: int
    is_base: bool = False


@dataclass(frozen=True)
class Crosstab:
    """Questions by groups. Each entry of `columns` is (grouping, group, letter)."""

    caption: str
    stub_headings: Sequence[str]
    columns: Sequence[tuple[str, str, str]]
    rows: Sequence[CrosstabRow]
    notes: Sequence[str]


def _format_column_letter(index: int) -> str:
    """Convert a zero-based index to a spreadsheet column name: A to Z, then AA."""
    quotient, remainder = divmod(index, 26)
    return (_format_column_letter(quotient - 1) if quotient else "") + chr(ord("A") + remainder)


def build_banner_table(sample: Sample) -> Table:
    """Build the crosstab of each question by each segment and wave, in long format: one row per figure.

    `letter` identifies the row's group, and `above` lists the letters of the significantly lower groups.
    """
    cells = build_banner(sample)
    keys = list(zip(cells["by"], cells["group"]))
    present = set(keys)
    groups = [(by.name, name) for by in sample.groupings for name in by.levels if (by.name, name) in present]
    letters = {group: _format_column_letter(index) for index, group in enumerate(groups)}
    above = [" ".join(sorted(letters[row.by, name] for name in row.above)) for row in cells.itertuples()]
    cells = cells.assign(letter=[letters.get(key, "") for key in keys], above=above)
    return build_table(sample, cells, t("Each question by each group"), "workbook", name="banner")


def build_crosstab(sample: Sample, table: Table) -> Crosstab:
    """Pivot the output of `build_banner_table` to one row per question and measure, one column per group."""
    variables = {variable.name: variable for variable in (*sample.drivers, sample.outcome)}
    cells, grouping_labels = table.frame, {grouping.name: grouping.label for grouping in sample.groupings}
    keys = sorted(set(zip(cells["letter"], cells["by"], cells["group"])), key=lambda key: (len(key[0]), key))
    letters, measure_labels, rows = [letter for letter, _, _ in keys], get_id_labels("measure"), []
    for name, question_cells in cells.groupby("question", sort=False):
        variable = variables[str(name)]
        label = variable.question if variable is sample.outcome and variable.question else variable.label
        for (measure, answer), row_cells in question_cells.groupby(["measure", "answer"], sort=False):
            by_letter = {cell.letter: cell for cell in row_cells.itertuples()}
            ordered = [by_letter.get(letter) for letter in letters]
            values = [cell.value if cell else float("nan") for cell in ordered]
            marks = [f"{ARROWS[cell.against_rest]} {cell.above}".strip() if cell else "" for cell in ordered]
            title = f"{format_answer(str(answer))} (%)" if measure == "answer" else measure_labels[measure]
            decimals = count_decimals(row_cells["value"].abs().max()) if measure == "mean" else 1
            rows.append(CrosstabRow(label, title, values, marks, decimals))
        bases = question_cells.groupby("letter")["respondents"].max().reindex(letters).tolist()
        rows.append(CrosstabRow(label, t("Base (unweighted)"), bases, [""] * len(letters), 0, is_base=True))
    columns = [(grouping_labels.get(by, ""), group or t("Everyone"), letter) for letter, by, group in keys]
    test_note = t(
        "A letter marks a figure that is significantly higher than the one in that letter's column. "
        "▲ and ▼ mark one that is higher or lower than all other groups together. These are the report's own "
        "tests, at the 5% level and allowing for their number. Waves are tested against the wave before, "
        "and the last against the first. Averages, rates and the NPS are tested, but not percentages of "
        "answers or facts about who people are."
    )
    notes = [test_note] if len(letters) > 1 else []
    if any(pd.isna(row.values).any() for row in rows):
        notes.append(t("A blank cell would stand for too few people, or would give away one that does."))
    return Crosstab(table.caption, (t("Question"), t("Measure")), columns, rows, notes)
