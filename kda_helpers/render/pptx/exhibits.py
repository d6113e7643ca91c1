"""Draws a chart, a table or a picture on a slide, with its caption, its key and a sidebar of sentences."""

import base64
import math
from collections.abc import Sequence
from typing import Any

from pptx.enum.text import MSO_ANCHOR, PP_ALIGN

from kda_helpers.render.label_placement import estimate_width, shortened
from kda_helpers.render.pptx import charts
from kda_helpers.render.pptx.shapes import Box, set_fill, to_rgb
from kda_helpers.render.pptx.slide_writer import MIN_FONT_SIZE, SlideWriter
from kda_helpers.render.pptx.text import Paragraph, estimate_height, find_fit_scale, sanitize_text
from kda_helpers.report import palette
from kda_helpers.report.blocks import Bars, Exhibit, Picture, Quadrants, Table, Trend

SIDEBAR_RATIO, WIDE_SIDEBAR_RATIO, PADDING = 0.29, 0.42, 14
MIN_LEGEND_SCALE, MIN_SIDEBAR_SCALE = 0.9, 0.84  # of the font size


def draw_exhibit(
    writer: SlideWriter, box: Box, block: Exhibit, sentences: Sequence[str] = (), title: str = ""
) -> None:
    """Draw the chart, table or picture `block` in `box`, with its caption, key, footnote and a sidebar.

    The sidebar has a quadrant chart's legend, or else as many `sentences` as fit; the rest are omitted. A
    caption that equals the slide's `title` is not repeated.
    """
    left, top, width, height = box
    legend = []
    for colour, name, members in block.legend if isinstance(block, Quadrants) else ():
        legend += [Paragraph(name, 14, colour, True), Paragraph(members, 13, gap=0.7)]
    legend_scale = find_fit_scale(legend, SIDEBAR_RATIO * width - 2 * PADDING, height - 2 * PADDING)
    ratio = SIDEBAR_RATIO if legend_scale > MIN_LEGEND_SCALE else WIDE_SIDEBAR_RATIO
    sidebar = (left + (1 - ratio) * width, top, ratio * width, height)
    if sentences or isinstance(block, Quadrants):
        width -= sidebar[2] + 20
    if block.caption.removesuffix(".") not in ("", title):
        caption = [Paragraph(block.caption, 13, writer.muted, True)]
        caption_height = min(34, estimate_height(caption, 0.92 * width))
        writer.add_text((left, top, width, caption_height + 1), caption)
        top, height = top + caption_height + 6, height - caption_height - 6
    height -= _draw_key(writer, (left, top, width, height), block)
    point_names = _DRAW_FUNCTIONS[type(block)](writer, (left, top, width, height), block)
    names = [Paragraph(text, 12, writer.muted, gap=0.25) for text in point_names or ()]
    prose = [Paragraph(sentence, 15, gap=0.8) for sentence in sentences]
    inner_size, min_count = (sidebar[2] - 2 * PADDING, sidebar[3] - 2 * PADDING), 0 if names else 1
    while len(prose) > min_count and find_fit_scale(prose + names, *inner_size) < MIN_SIDEBAR_SCALE:
        prose.pop()
    if content := legend or prose + names:
        writer.add_fitted_panel(sidebar, content, PADDING)


def _draw_key(writer: SlideWriter, box: Box, block: Exhibit) -> float:
    """Write a bar chart's colour key and any footnote at the bottom of `box`. Return their height, or 0."""
    left, top, width, height = box
    runs = []
    for colour, text in block.legend if isinstance(block, Bars) else ():
        runs += [("■\xa0" if colour else "", colour), (f"{text}    ", writer.muted)]
    if not (runs := [(text, colour) for text, colour in (*runs, (block.footnote, writer.muted)) if text]):
        return 0
    # Wrapping collapses spaces, so the separators are measured as letters.
    proxy = [Paragraph("".join(text for text, _ in runs).replace("    ", " mm "), 11)]
    key_height = min(42, estimate_height(proxy, width)) + 4
    shape = writer.add_text((left, top + height - key_height, width, key_height), [], "BOTTOM")
    for text, colour in runs:
        run = shape.text_frame.paragraphs[0].add_run()
        run.text = sanitize_text(text)
        writer.set_font(run.font, 11 * find_fit_scale(proxy, width, key_height))
        run.font.color.rgb = to_rgb(writer.get_mark_colour(colour))
    return key_height


def _draw_pictures(writer: SlideWriter, box: Box, block: Picture) -> None:
    """Draw the images of `block` in a grid that is about square."""
    n_columns = math.ceil(math.sqrt(len(block.frame)))
    width, height = box[2] / n_columns, box[3] / math.ceil(len(block.frame) / n_columns)
    for index, image in enumerate(block.frame.itertuples()):
        scale, (row, column) = min(width / image.width, height / image.height), divmod(index, n_columns)
        left = box[0] + (column + 0.5) * width - scale * image.width / 2
        image_box = (left, box[1] + row * height, scale * image.width, scale * image.height)
        writer.add_picture(base64.b64decode(image.png), image_box, block.alt or block.caption)


def _draw_table(writer: SlideWriter, box: Box, block: Table) -> None:
    """Draw a native table with banded rows, at a font size that fits `box`."""
    columns = block.format_columns()
    texts = [[shortened(text, 80) for text in (column.heading, *column.texts)] for column in columns]
    column_ems, n_rows = [max(estimate_width(text, 1) for text in c) + 1.5 for c in texts], len(texts[0])
    row_height, max_em_size = min(30, box[3] / n_rows), box[2] / sum(column_ems)
    size = min(14, row_height / 1.6, max(MIN_FONT_SIZE, max_em_size))
    em_size, margins = min(max_em_size, 2 * size), writer.to_emu(size / 2, size / 2, 1, 1)
    bounds = writer.to_emu(box[0], box[1], em_size * sum(column_ems), row_height * n_rows)
    table = writer.slide.shapes.add_table(n_rows, len(columns), *bounds).table
    for index, column in enumerate(columns):
        table.columns[index].width = writer.to_emu(em_size * column_ems[index])[0]
        align = PP_ALIGN.LEFT if column.decimals is None else PP_ALIGN.RIGHT
        shades = [writer.accent, *(column.shades or [""] * len(column.texts))]
        for row, (text, shade) in enumerate(zip(texts[index], shades)):
            cell, fill = table.cell(row, index), shade or (writer.background if row % 2 else writer.panel)
            set_fill(cell, fill)
            cell.vertical_anchor = MSO_ANCHOR.MIDDLE
            cell.margin_left, cell.margin_right, cell.margin_top, cell.margin_bottom = margins
            paragraph = Paragraph(text, size, "" if row else palette.get_text_colour(fill), bold=row == 0)
            writer.fill_frame(cell.text_frame, [paragraph], background=fill, align=align)


_DRAW_FUNCTIONS: dict[type, Any] = {
    Trend: charts.draw_line_chart,
    Bars: charts.draw_bar_chart,
    Quadrants: charts.draw_quadrant_chart,
    Picture: _draw_pictures,
    Table: _draw_table,
}
