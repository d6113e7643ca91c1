"""Apply the disclosure rule to each section and result before it is saved."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kda_helpers.core.result import Result
from kda_helpers.privacy.disclosure import has_min_base
from kda_helpers.report.blocks import Block, Exhibit, Section, Table
from kda_helpers.report.localization import message, t, use_locale

SUPPRESSION_NOTE = message(
    "Figures for fewer than five people are left out, with any that would give them away."
)


def redact_section(section: Section) -> Section:
    """Return a copy of `section` without the rows, points and cells that describe too few respondents.

    `has_min_base` decides which to suppress. Each affected exhibit gets `SUPPRESSION_NOTE`.
    """
    return replace(section, blocks=list(map(_redact_block, section.blocks)))


def _redact_block(block: Block) -> Block:
    """Return `block` with cells blanked, or rows dropped, where the respondent count fails `has_min_base`.

    `SUPPRESSION_NOTE` is appended to its note. A block with nothing to suppress is returned unchanged.
    """
    if not isinstance(block, Exhibit):
        return block
    with use_locale(block.language):
        frame, bases, note = block.frame, block.bases, f"{block.note} {t(SUPPRESSION_NOTE)}".strip()
    if isinstance(block, Table) and block.cell_bases is not None and frame.size:
        cell_bases = np.array(block.cell_bases)
        if not (publishable := has_min_base(cell_bases).reshape(frame.shape)).all():
            frame = frame.where(publishable) if publishable.any() else frame[:0]
            return replace(block, frame=frame, cell_bases=(cell_bases * publishable).tolist(), note=note)
    if bases is None or (publishable := has_min_base(bases)).all():
        return block
    return replace(block, frame=frame[publishable], bases=np.array(bases)[publishable].tolist(), note=note)


def redact_result(result: Result) -> Result:
    """Blank the numbers in each table row whose `respondents` is below the disclosure minimum."""
    return replace(result, tables={name: _redact_table(table) for name, table in result.tables.items()})


def _redact_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with NaN for the numbers in each row whose `respondents` fails `has_min_base`.

    A table with no `respondents` column is returned unchanged.
    """
    if "respondents" not in table or (publishable := has_min_base(table["respondents"])).all():
        return table
    return table.assign(**{name: table[name].where(publishable) for name in table.select_dtypes("number")})
