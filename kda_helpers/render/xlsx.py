"""Renders report.xlsx: an index, then the planned sheets, with numbers stored as numbers and text as text."""

import base64
import io
import math
import re
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import Any

import xlsxwriter
from xlsxwriter.utility import quote_sheetname

from kda_helpers.report import palette
from kda_helpers.report.blocks import Exhibit, Table
from kda_helpers.report.column_formats import BLANK, FormattedColumn
from kda_helpers.report.document import Report
from kda_helpers.report.exhibits.banner import Crosstab
from kda_helpers.report.localization import t
from kda_helpers.report.sheets import Sheet, build_sheets

MAX_COLUMN_WIDTH, MAX_STACKED_WIDTH, NUMBER_WIDTH, MIN_PARAGRAPH_WIDTH = 60, 36, 14, 100  # in characters
LINE_HEIGHT, MAX_ROW_HEIGHT = 14, 400  # in points
PANEL_COLOUR = "#f3f6f9"
# The xlsxwriter format properties of each kind of cell, which are added to `_BASE_STYLE`.
_BASE_STYLE = {"text_wrap": True, "valign": "vcenter", "indent": 1, "align": "left"}
_CELL = {"bottom": 1, "bottom_color": palette.RULE}
_CENTERED = {"align": "center", "indent": 0}
_BASE_ROW = {"font_color": palette.MUTED, "italic": True, "bg_color": PANEL_COLOUR}

Anchors = list[tuple[int, str]]  # the first row and the caption of each exhibit on a sheet


class _Styles:
    """Creates a workbook's cell formats, each once. Keyword arguments override xlsxwriter properties."""

    def __init__(self, workbook: Any, brand_colour: str) -> None:
        """Derive the colours from `brand_colour`, and define `get_text`, a cached factory of formats."""
        self.brand, self.accent = brand_colour, palette.ensure_contrast(brand_colour, PANEL_COLOUR)
        self.get_text = cache(lambda **properties: workbook.add_format(_BASE_STYLE | properties))

    def get_cell(self, **properties: Any) -> Any:
        """Return the format of wrapped text with a bottom border."""
        return self.get_text(**_CELL | properties)

    def get_number(self, decimals: int, **properties: Any) -> Any:
        """Return the format of a number with `decimals` decimal places."""
        pattern = f"#,##0.{'0' * decimals}" if decimals else "#,##0"
        return self.get_cell(**{"num_format": pattern, "align": "right", "text_wrap": False} | properties)

    def get_header(self, **properties: Any) -> Any:
        """Return the format of a column heading, on the brand colour."""
        colours = {"bg_color": self.brand, "font_color": palette.get_text_colour(self.brand)}
        return self.get_text(**{"bold": True} | colours | properties)

    def get_title(self, font_size: int, text_wrap: bool = False) -> Any:
        """Return the format of a title. Unless it wraps, it overflows into the cells beside it."""
        return self.get_text(bold=True, font_size=font_size, font_color=self.accent, text_wrap=text_wrap)


class _SheetWriter:
    """Adds a worksheet, under the valid and unused name that is closest to `title`, and writes to it."""

    def __init__(self, workbook: Any, styles: _Styles, title: str, tab_colour: str) -> None:
        """Add a landscape worksheet without gridlines, named `title` made valid and unique."""
        reserved = {"history", *(name.lower() for name in workbook.sheetnames)}
        name = re.sub(r"[][:*?/\\'\x00-\x1f]", " ", title).strip() or "_"
        names = [name[:31], *(f"{name[:26]} ({number})" for number in range(2, len(reserved) + 2))]
        self.sheet = workbook.add_worksheet(next(name for name in names if name.lower() not in reserved))
        self.sheet.hide_gridlines(2)
        self.sheet.set_tab_color(tab_colour)
        self.sheet.set_landscape()
        self.sheet.fit_to_pages(1, 0)
        self.styles = styles

    def set_widths(self, widths: Sequence[float]) -> None:
        """Set the columns' widths, in characters. Call this before writing."""
        self.widths = widths
        for index, width in enumerate(widths):
            self.sheet.set_column(index, index, width)

    def fit_row(self, row: int, n_lines: float) -> None:
        """Set a row's height for `n_lines` of text, since not every program fits a row to wrapped text."""
        self.sheet.set_row(row, min(MAX_ROW_HEIGHT, LINE_HEIGHT * n_lines + 4))

    def write_paragraph(self, row: int, text: str, style: Any = None, font_scale: float = 1) -> None:
        """Write `text` in merged cells across the first columns. Without a `style`, it is a muted note."""
        widths, style = self.widths, style or self.styles.get_text(font_color=palette.MUTED)
        span = next((n for n in range(2, len(widths)) if sum(widths[:n]) >= MIN_PARAGRAPH_WIDTH), len(widths))
        self.sheet.merge_range(row, 0, row, span - 1, "", style)
        self.sheet.write_string(row, 0, text, style)
        self.fit_row(row, font_scale * _count_lines(text, sum(widths[:span]) / font_scale))

    def write_table(self, columns: Sequence[FormattedColumn], top: int) -> int:
        """Write a table with its headings in row `top`, and return the row after its last.

        Prose in the last column is merged across five more columns, if the sheet has them.
        """
        sheet, styles, widths = self.sheet, self.styles, self.widths
        line_counts, last = [1] * (1 + len(columns[0].texts)), len(columns) - 1
        if _has_trailing_prose(columns) and len(widths) > last + 5:
            widths = [*widths[:last], sum(widths[last : last + 6])]
            for row in range(top, top + len(line_counts)):
                style = styles.get_header() if row == top else styles.get_cell()
                sheet.merge_range(row, last, row, last + 5, "", style)
        for index, (column, width) in enumerate(zip(columns, widths)):
            align = "left" if column.decimals is None else "right"
            sheet.write_string(top, index, column.heading, styles.get_header(align=align))
            line_counts[0] = max(line_counts[0], _count_lines(column.heading, width - 2))
            style = styles.get_cell() if column.decimals is None else styles.get_number(column.decimals)
            for offset, (value, text) in enumerate(zip(column.values, column.texts), 1):
                if text == BLANK:
                    sheet.write_blank(top + offset, index, None, style)
                elif column.decimals is None:
                    sheet.write_string(top + offset, index, text, style)
                    line_counts[offset] = max(line_counts[offset], _count_lines(text, width))
                else:
                    sheet.write_number(top + offset, index, value, style)
        for row, n_lines in enumerate(line_counts, top):
            self.fit_row(row, n_lines)
        return top + len(line_counts)


def render_workbook(report: Report) -> bytes:
    """Render `report` as the content of an .xlsx file."""
    buffer, branding, links = io.BytesIO(), report.branding, []
    font = {"font_name": branding.font or "Arial", "font_size": 10, "font_color": palette.FOREGROUND}
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "default_format_properties": font}) as workbook:
        workbook.set_properties({"title": report.title})
        styles = _Styles(workbook, branding.brand_colour)
        index_writer = _SheetWriter(workbook, styles, t("Index"), styles.brand)
        for plan in build_sheets(report):
            tab_colour = palette.GREY if plan.is_technical else styles.brand
            writer = _SheetWriter(workbook, styles, plan.title, tab_colour)
            first, *others = plan.blocks
            anchors: Anchors = []
            if isinstance(first, Crosstab):
                _write_crosstab(writer, first)
            elif isinstance(first, Table) and not others and plan.description == first.caption:
                _write_single_table(writer, first)
            else:
                anchors = _write_stacked_exhibits(writer, plan)
            links.append((writer.sheet.name, plan, anchors if len(anchors) > 1 and not plan.lead else []))
        _write_index(index_writer, report, links)
    return buffer.getvalue()


def _count_lines(text: str, width: float) -> int:
    """Estimate how many lines `text` takes in a column of `width` characters."""
    return math.ceil(1.1 * len(text) / (width - 2)) or 1


def _has_trailing_prose(columns: Sequence[FormattedColumn]) -> bool:
    """Return whether the last column holds text that is longer than `MAX_STACKED_WIDTH`."""
    return columns[-1].decimals is None and max(map(len, columns[-1].texts)) > MAX_STACKED_WIDTH


def _compute_widths(tables: Sequence[Sequence[FormattedColumn]], max_width: float) -> list[float]:
    """Compute the widths, up to `max_width`, of at least two sheet columns that all `tables` share."""
    widths = [float(NUMBER_WIDTH)] * max([2, *map(len, tables)])
    for columns in tables:
        for index, column in enumerate(columns):
            max_length = max(map(len, [*column.heading.split(), *column.texts]))
            widths[index] = max(widths[index], min(max_width, 1.1 * max_length + 4))
    return widths


def _write_index(writer: _SheetWriter, report: Report, links: list[tuple[str, Sheet, Anchors]]) -> None:
    """Write the report's title and logo, and a link to each sheet in `links` and to each of its anchors."""
    sheet, styles = writer.sheet, writer.styles
    writer.set_widths((26, 84))
    writer.write_paragraph(0, report.title, styles.get_title(18, text_wrap=True), 1.8)
    writer.write_paragraph(1, report.subtitle)
    writer.write_paragraph(2, report.base)
    if logo := report.branding.logo and report.branding.logo.ensure_contrast(palette.WHITE):
        scale = logo.fit_size(200, 70)[0] / logo.image.width
        image = {"image_data": io.BytesIO(logo.png), "description": t("Logo"), "x_offset": 12, "y_offset": 6}
        sheet.insert_image(0, 2, "logo.png", image | {"x_scale": scale, "y_scale": scale})
    sheet.write_row(3, 0, (t("Sheet"), t("What it holds")), styles.get_header())
    sheet.set_row(3, 22)
    sheet.freeze_panes(4, 0)
    row = 4
    for name, plan, anchors in links:
        fill = {"bg_color": PANEL_COLOUR} if plan.is_technical else {}
        link = {"font_color": styles.accent, "underline": 1} | fill
        url = f"internal:{quote_sheetname(name)}!A"
        text = t("Technical: {about}", about=plan.description) if plan.is_technical else plan.description
        sheet.write_url(row, 0, f"{url}1", styles.get_cell(bold=True, **link), name)
        sheet.write_string(row, 1, text, styles.get_cell(**fill))
        writer.fit_row(row, _count_lines(text, writer.widths[1]))
        for anchor_row, (top, caption) in enumerate(anchors, row + 1):
            sheet.write_blank(anchor_row, 0, None, styles.get_text(**fill))
            sheet.write_url(anchor_row, 1, f"{url}{top + 1}", styles.get_text(indent=3, **link), caption)
            writer.fit_row(anchor_row, _count_lines(caption, writer.widths[1] - 4))
        row += 1 + len(anchors)


def _write_single_table(writer: _SheetWriter, table: Table) -> None:
    """Fill a sheet with one table, with frozen headings and an autofilter."""
    columns = table.format_columns()
    writer.set_widths(_compute_widths([columns], MAX_COLUMN_WIDTH * (2 if len(columns) < 3 else 1)))
    next_row = writer.write_table(columns, 0)
    if table.footnote:
        writer.write_paragraph(next_row + 1, table.footnote)
    writer.sheet.freeze_panes(1, 1)
    writer.sheet.repeat_rows(0)
    writer.sheet.autofilter(0, 0, len(table.frame), len(columns) - 1)


def _write_stacked_exhibits(writer: _SheetWriter, plan: Sheet) -> Anchors:
    """Write the title and lead sentences of `plan`, then its tables and pictures one below another.

    Return the zero-based first row and the caption of each table or picture.
    """
    sheet, styles = writer.sheet, writer.styles
    exhibits = [block for block in plan.blocks if isinstance(block, Exhibit)]
    tables = {block: block.format_columns() for block in exhibits if isinstance(block, Table)}
    # Trailing prose sets no width: it is merged across the spare columns.
    unmerged = [columns[:-1] if _has_trailing_prose(columns) else columns for columns in tables.values()]
    writer.set_widths(_compute_widths(unmerged, MAX_STACKED_WIDTH) + [NUMBER_WIDTH] * 6)
    sheet.write_string(0, 0, plan.description, styles.get_title(14))
    sheet.set_row(0, 28)
    sheet.freeze_panes(1, 0)
    for row, sentence in enumerate(plan.lead, 1):
        writer.write_paragraph(row, sentence, styles.get_text(bold=row == 1, font_size=12), 1.2)
    row, anchors = 2 + len(plan.lead), []
    for block in exhibits:
        anchors.append((row, block.caption))
        sheet.write_string(row, 0, block.caption, styles.get_title(11))
        sheet.set_row(row, 22)
        if isinstance(block, Table):
            row = writer.write_table(tables[block], row + 1)
        else:
            row = _write_pictures(sheet, block, row + 1)
        if block.footnote:
            writer.write_paragraph(row, block.footnote)
        row += 2 if block.footnote else 1
    return anchors


def _write_pictures(sheet: Any, block: Exhibit, row: int) -> int:
    """Insert a `Picture`'s images one below another from `row`, and return the next free row."""
    for image in block.frame.itertuples():
        png = io.BytesIO(base64.b64decode(image.png))
        sheet.insert_image(row, 0, "figure.png", {"image_data": png, "description": block.caption})
        row += 2 + math.ceil(image.height / 15)
    return row


def _write_crosstab_header(writer: _SheetWriter, table: Crosstab) -> list[dict[str, Any]]:
    """Write a crosstab's three header rows: grouping variables, group names and column letters.

    Return the xlsxwriter format properties (alignment and border) of each data column.
    """
    sheet, styles = writer.sheet, writer.styles
    for index, heading in enumerate(table.stub_headings):
        for row, text in enumerate(("", heading, "")):
            sheet.write_string(row, index, text, styles.get_header())
    column_styles: list[dict[str, Any]] = []
    for by, columns in groupby(table.columns, key=lambda column: column[0]):
        start, span = 2 + len(column_styles), len(list(columns))
        bordered = _CENTERED | {"left": 1, "left_color": palette.GREY}
        column_styles += [bordered, *[_CENTERED] * (span - 1)]
        if span > 1:
            sheet.merge_range(0, start, 0, start + span - 1, "", styles.get_header(**bordered))
        sheet.write_string(0, start, by, styles.get_header(**bordered))
    for index, ((_, group, letter), properties) in enumerate(zip(table.columns, column_styles), 2):
        sheet.write_string(1, index, group, styles.get_header(**properties))
        sheet.write_string(2, index, letter, styles.get_header(**properties, bold=False))
    writer.fit_row(0, max(_count_lines(by, 2 * NUMBER_WIDTH) for by, _, _ in table.columns))
    writer.fit_row(1, max(_count_lines(group, NUMBER_WIDTH) for _, group, _ in table.columns))
    return column_styles


def _write_crosstab(writer: _SheetWriter, table: Crosstab) -> None:
    """Fill a sheet with the crosstab `table`: frozen header rows, the values, and the notes.

    Significance marks get a row below their values, so that the values stay numbers.
    """
    sheet, styles, widths = writer.sheet, writer.styles, [40, 26, *[NUMBER_WIDTH] * len(table.columns)]
    writer.set_widths(widths)
    column_styles, row, starts_question = _write_crosstab_header(writer, table), 3, True
    for record in table.rows:
        row_style = _BASE_ROW if record.is_base else {"bottom": 0}
        question = record.question if starts_question else ""
        sheet.write_string(row, 0, question, styles.get_cell(bold=True, **row_style))
        sheet.write_string(row, 1, record.measure, styles.get_cell(**row_style))
        writer.fit_row(row, max(map(_count_lines, (question, record.measure), widths)))
        for index, (value, mark, properties) in enumerate(zip(record.values, record.marks, column_styles), 2):
            style = styles.get_number(record.decimals, **row_style, **properties, bold=bool(mark))
            sheet.write(row, index, value if math.isfinite(value) else None, style)
            if any(record.marks):
                style = styles.get_text(**properties, bold=True, font_size=9, font_color=styles.accent)
                sheet.write_string(row + 1, index, mark, style)
        row, starts_question = row + (2 if any(record.marks) else 1), record.is_base
    for note_row, note in enumerate(table.notes, row + 1):
        writer.write_paragraph(note_row, note)
    sheet.freeze_panes(3, 2)
    sheet.repeat_rows(0, 2)
