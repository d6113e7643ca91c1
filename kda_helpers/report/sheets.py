"""The sheets of the workbook and their content: the answer first, and the technical sheets last."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from kda_helpers.report.blocks import Exhibit, Section, Table
from kda_helpers.report.column_formats import Format, get_heading
from kda_helpers.report.document import Report
from kda_helpers.report.exhibits.banner import Crosstab, build_crosstab
from kda_helpers.report.exhibits.builders import build_table
from kda_helpers.report.localization import ENGLISH, t, use_locale
from kda_helpers.report.registry import SheetId

# The columns of two wide tables that the client's sheets show. The Evidence sheet has all columns.
_IMPORTANCE = ("share", "share_low", "share_high", "direction", "tier", "chance_first", "chance_top_three")
_PRIORITIES = ("action", "reason", "share", "mean", "performance", "respondents", "borderline")
_CLIENT_COLUMNS = {"importance": _IMPORTANCE, "priorities": _PRIORITIES}


@dataclass(frozen=True)
class Sheet:
    """A worksheet. A single table starts in the first row, and several tables each follow their caption."""

    title: str
    description: str
    blocks: Sequence[Exhibit | Crosstab]
    is_technical: bool = False
    lead: Sequence[str] = ()


def _group_by_sheet(report: Report) -> dict[SheetId, list[Exhibit]]:
    """Map each worksheet id to the named exhibits that the registry assigns to it, in report order.

    The importance and priorities tables are cut to `_CLIENT_COLUMNS`, and go to "evidence" in full.
    """
    exhibits: dict[SheetId, list[Exhibit]] = defaultdict(list)
    # The answer's sentences open the summary sheet, and its tables close it.
    for section in sorted(report.ordered_sections, key=lambda section: section.placement == "answer"):
        for block in (block for block in section.exhibits if block.name):
            sheet = section.entry.table_sheets.get(block.name, section.entry.sheet)
            if section.is_evidence and sheet in ("summary", "more", "custom"):
                sheet = "evidence"
            if sheet in _CLIENT_COLUMNS and isinstance(block, Table):
                exhibits["evidence"].append(block)
                block = block.select_columns(_CLIENT_COLUMNS[sheet])
            exhibits[sheet].append(block)
    return exhibits


def build_sheets(report: Report) -> list[Sheet]:
    """Build the non-empty sheets in workbook order. Together they hold every named table and picture."""
    sample, exhibits = report.sample, _group_by_sheet(report)

    def build_sheet(title: str, block: Exhibit) -> Sheet:
        """Build a sheet that holds only `block`, with the block's caption as its description."""
        return Sheet(title, block.caption, [_add_column_names(report, block)])

    answer = [sentence for section in report.select_sections("answer") for sentence in section.sentences]
    crosstabs = [build_crosstab(sample, block) for block in exhibits["banner"] if isinstance(block, Table)]
    findings = _tabulate_findings(report, report.select_sections("answer", "advice", "own", "appendix"))
    sheets = [
        Sheet(t("Summary"), t("The answer, and what to do first"), exhibits["summary"], lead=answer),
        *(build_sheet(t("Importance"), block) for block in exhibits["importance"]),
        *(build_sheet(t("Priorities"), block) for block in exhibits["priorities"]),
        *(build_sheet(t("Prize"), block) for block in exhibits["prize"]),
        *(Sheet(t("Banner"), crosstab.caption, [crosstab]) for crosstab in crosstabs),
        Sheet(t("Segments"), t("The segments compared"), exhibits["segments"]),
        Sheet(t("Waves"), t("The waves compared"), exhibits["waves"]),
        Sheet(t("More findings"), t("The figures of the other chapters"), exhibits["more"]),
        *(build_sheet(get_heading(block.name), block) for block in exhibits["custom"]),
        *(build_sheet(t("Findings"), block) for block in findings),
    ]
    with use_locale(ENGLISH):
        notes = build_table(sample, pd.DataFrame({"note": report.notes}), "What was recoded or set aside")
        data = [*exhibits["data"], notes] if notes else exhibits["data"]
        importance = report.importance.assign(column=report.importance["driver"])
        methods = build_table(sample, importance, "Every method's estimates and shares")
        evidence = [_add_column_names(report, block) for block in exhibits["evidence"]]
        evidence += _tabulate_findings(report, report.select_sections("evidence"))
    sheets += [
        Sheet("All methods", methods.caption, [methods] if methods else [], is_technical=True),
        Sheet("Evidence", "Each method's tables and findings", evidence, is_technical=True),
        Sheet("Data", "How the file was read", data, is_technical=True),
    ]
    return [sheet for sheet in sheets if sheet.blocks]


def _tabulate_findings(report: Report, sections: Sequence[Section]) -> list[Table]:
    """Return a list of one table, with a `topic` and `finding` row per sentence of `sections`.

    The list is empty if they have no sentences.
    """
    rows = [(get_heading(section.name), sentence) for section in sections for sentence in section.sentences]
    headings = {"topic": t("Topic"), "finding": t("Finding")}
    frame, caption = pd.DataFrame(rows, columns=list(headings)), t("Every finding, in words")
    return [build_table(report.sample, frame, caption, headings=headings)] if rows else []


def _add_column_names(report: Report, block: Exhibit) -> Exhibit:
    """Return a table indexed by driver with an added `column`: each driver's column name in the data file.

    Any other exhibit, or a table in which every name equals its label, is returned unchanged.
    """
    index = block.frame.index
    if not isinstance(block, Table) or index.name != "driver" or "column" in block.frame:
        return block
    if all(report.sample.labels.get(name, name) == name for name in index):
        return block
    formats = [*block.formats, Format(heading=get_heading("column"))]
    return replace(block, frame=block.frame.assign(column=index), formats=formats)
