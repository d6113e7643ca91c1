"""Draws native, editable PowerPoint charts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pptx.chart.data import CategoryChartData, XyChartData
from pptx.chart.xlsx import CategoryWorkbookWriter
from pptx.enum import chart as enums
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls
from pptx.util import Pt

from kda_helpers.render.label_placement import compute_map_layout, estimate_width, wrap_text
from kda_helpers.render.pptx.shapes import Box, remove_elements, set_fill, to_rgb
from kda_helpers.render.pptx.slide_writer import MIN_FONT_SIZE, SlideWriter
from kda_helpers.render.pptx.text import LINE_SPACING, Paragraph, sanitize_text
from kda_helpers.report import palette
from kda_helpers.report.blocks import Bars, Quadrants, Trend

FONT_SIZE, MAX_BAR_HEIGHT = 13, 100


class _TextSafeWorkbook(CategoryWorkbookWriter):
    """Writes a chart's labels as text. python-pptx would store one such as =1+1 as a formula."""

    def _populate_worksheet(self, workbook: Any, worksheet: Any) -> None:
        """Write the chart's data to `worksheet`, with every string as text and never a formula or a URL."""
        worksheet.strings_to_formulas = worksheet.strings_to_urls = False
        worksheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        super()._populate_worksheet(workbook, worksheet)


class _TextSafeChartData(CategoryChartData):
    """Category data whose embedded workbook has no formulas."""

    @property
    def _workbook_writer(self) -> Any:
        """A `_TextSafeWorkbook` for this data, which python-pptx uses to write the embedded workbook."""
        return _TextSafeWorkbook(self)


def _add_chart(writer: SlideWriter, chart_type: str, box: Box, plot: Box, data: Any, alt_text: str) -> Any:
    """Add a chart without a title, a legend or gridlines, and return it.

    `chart_type` names an `XL_CHART_TYPE`. `plot` is the area inside the axes, relative to `box`.
    """
    frame = writer.slide.shapes.add_chart(enums.XL_CHART_TYPE[chart_type], *writer.to_emu(*box), data)
    frame._element.nvGraphicFramePr.cNvPr.set("descr", sanitize_text(alt_text))
    chart, plot_area = frame.chart, frame.chart._chartSpace.chart.plotArea
    chart.has_title = chart.has_legend = False
    writer.set_font(chart.font, FONT_SIZE)
    for axis in (chart.category_axis, chart.value_axis):
        axis.format.line.color.rgb, axis.has_major_gridlines = to_rgb(writer.rule), False
        axis.major_tick_mark = enums.XL_TICK_MARK.NONE
    remove_elements(plot_area.findall("{*}layout"))
    xml = '<c:layoutTarget val="inner"/><c:xMode val="edge"/><c:yMode val="edge"/>'
    for tag, length, total in zip("xywh", plot, box[2:] * 2):
        xml += f'<c:{tag} val="{length / total:.4f}"/>'
    xml = f"<c:layout {nsdecls('c')}><c:manualLayout>{xml}</c:manualLayout></c:layout>"
    plot_area.insert(0, parse_xml(xml))
    return chart


def _add_labels(writer: SlideWriter, series: Any, labels: Sequence[Paragraph], position: str) -> None:
    """Label the points of `series` with literal text, since a number format would follow the reader's locale.

    `position` names an `XL_LABEL_POSITION`. A point whose text is empty gets no label.
    """
    for index, label in enumerate(labels):
        if label.text:
            target = series.points[index].data_label
            writer.fill_frame(target.text_frame, [label._replace(text=s) for s in label.text.split("\n")])
            target.text_frame.word_wrap, target.position = False, getattr(enums.XL_LABEL_POSITION, position)
    for flag in series._element.xpath("c:dLbls/c:showVal | c:dLbls//c:showSerName"):
        flag.set("val", "0")


def _set_range(axis: Any, low: float, high: float) -> None:
    """Fix the range of `axis`. An empty range gets a length of 1."""
    axis.minimum_scale, axis.maximum_scale = float(low), float(high if high > low else low + 1)


def _hide_value_axis(writer: SlideWriter, chart: Any, font_size: float) -> None:
    """Hide the value axis, and put the category labels at its low end, in `font_size`."""
    writer.set_font(chart.category_axis.tick_labels.font, font_size)
    chart.category_axis.tick_label_position = enums.XL_TICK_LABEL_POSITION.LOW
    chart.value_axis.visible = False


def _add_error_bars(writer: SlideWriter, series: Any, points: pd.DataFrame, direction_xml: str = "") -> None:
    """Add error bars from `low` to `high` of `points` to `series`. python-pptx has no API for them."""
    value, low, high = points.reindex(columns=["value", "low", "high"]).to_numpy(float).T
    xml = f'{direction_xml}<c:errBarType val="both"/><c:errValType val="cust"/><c:noEndCap val="0"/>'
    for tag, lengths in zip(("plus", "minus"), np.nan_to_num([high - value, value - low])):
        items = "".join(f'<c:pt idx="{i}"><c:v>{length:.6g}</c:v></c:pt>' for i, length in enumerate(lengths))
        xml += f'<c:{tag}><c:numLit><c:ptCount val="{len(lengths)}"/>{items}</c:numLit></c:{tag}>'
    fill = f'<a:solidFill><a:srgbClr val="{to_rgb(writer.foreground)}"/></a:solidFill>'
    xml = f'<c:errBars {nsdecls("c", "a")}>{xml}<c:spPr><a:ln w="12700">{fill}</a:ln></c:spPr></c:errBars>'
    series._element.find("{*}cat").addprevious(parse_xml(xml))


def draw_bar_chart(writer: SlideWriter, box: Box, block: Bars) -> None:
    """Draw `block` in `box` as a native horizontal bar chart with value labels, clustered by any `series`.

    Unclustered bars with intervals get error bars. Their labels then belong to an invisible second series
    that ends beyond the error bars.
    """
    is_clustered = "series" in block.frame
    points = block.frame if is_clustered else block.frame.assign(series=block.caption)
    points = points.assign(row=pd.factorize(points["label"])[0] if is_clustered else range(len(points)))
    value, low, high = points.reindex(columns=["value", "low", "high"]).to_numpy(float).T
    has_intervals = not is_clustered and np.isfinite([low, high]).any()
    start, end = min(0, np.nanmin([value, low])), max(0, np.nanmax([value, high]))
    labels, tables, data = list(points.drop_duplicates("row")["label"]), [], _TextSafeChartData()
    data.categories = list(map(sanitize_text, labels))
    for name, rows in points.groupby("series", sort=False):
        tables.append(rows.set_index("row").reindex(range(len(labels))))
        data.add_series(sanitize_text(str(name)), [None if np.isnan(v) else v for v in tables[-1]["value"]])
    if has_intervals:
        gap = 0.025 * (end - start)  # or the interval's line would be read as a minus sign
        label_positions = np.where(value < 0, np.fmin(low, value) - gap, np.fmax(high, value) + gap)
        data.add_series(" ", label_positions.tolist())

    height = min(box[3], MAX_BAR_HEIGHT * len(labels) * len(tables))
    row_height = (height - 8) / len(labels)
    category_size, category_width = _fit_category_labels(labels, 0.5 * box[2], row_height)
    plot = (category_width, 4, box[2] - category_width - 4, height - 8)
    chart = _add_chart(writer, "BAR_CLUSTERED", (*box[:3], height), plot, data, block.alt or block.caption)
    _hide_value_axis(writer, chart, category_size)
    chart.category_axis.reverse_order = True
    chart.plots[0].gap_width, chart.plots[0].overlap = 50, 100 if has_intervals else 0
    # The axis is extended to hold the value labels, on each side that has bars.
    size = min(FONT_SIZE, row_height / len(tables) / 1.3)
    label_fraction = (max(estimate_width(text, size) for text in points["text"]) + 24) / plot[2]
    has_left, has_right = bool((value < 0).any()), bool((value >= 0).any())
    margin = (end - start) * label_fraction / max(0.2, 1 - label_fraction * (has_left + has_right))
    _set_range(chart.value_axis, start - margin * has_left, end + margin * has_right)
    for series, table in zip(chart.series, tables):
        _fill_bars(writer, series, table["colour"].dropna())
        if has_intervals:
            _add_error_bars(writer, series, points)
            series = chart.series[1]
            series.format.fill.background()
            series.invert_if_negative = False
        value_labels = [Paragraph(text, size, bold=True) for text in table["text"].fillna("")]
        _add_labels(writer, series, value_labels, "OUTSIDE_END")


def _fill_bars(writer: SlideWriter, series: Any, colours: pd.Series) -> None:
    """Fill the bars of `series`, negative ones too, with `colours`, which are indexed by point."""
    set_fill(series.format, writer.get_mark_colour(colours.iloc[0]))
    series.invert_if_negative = False
    for index, colour in colours[colours != colours.iloc[0]].items():
        set_fill(series.points[index].format, writer.get_mark_colour(colour))
    for point in series._element.findall("{*}dPt"):
        point.insert(1, parse_xml(f'<c:invertIfNegative {nsdecls("c")} val="0"/>'))


def _fit_category_labels(labels: Sequence[str], max_width: float, row_height: float) -> tuple[float, float]:
    """Return the largest font size at which all wrapped `labels` fit `row_height`, and their column width.

    The width is at most `max_width`. If no size fits, the size is `MIN_FONT_SIZE`.
    """
    for size in range(FONT_SIZE + 1, MIN_FONT_SIZE - 1, -1):
        width = min(max_width, max(estimate_width(label, size) for label in labels) + 20)
        if LINE_SPACING * size * max(len(wrap_text(s, (width - 19) / size)) for s in labels) <= row_height:
            break
    return size, width


def _set_marker(series: Any, style: str, size: int, outline: str, fill: str) -> None:
    """Style the markers of `series`. `style` names an `XL_MARKER_STYLE`."""
    series.marker.style, series.marker.size = enums.XL_MARKER_STYLE[style], size
    series.marker.format.line.color.rgb = to_rgb(outline)
    set_fill(series.marker.format, fill)


def draw_line_chart(writer: SlideWriter, box: Box, block: Trend) -> None:
    """Draw a trend as a line with labelled markers and error bars."""
    points, data = block.frame, _TextSafeChartData()
    data.categories = ["\n".join(map(sanitize_text, label.split("\n"))) for label in points["label"]]
    data.add_series(sanitize_text(block.caption), points["value"].tolist())
    chart = _add_chart(writer, "LINE_MARKERS", box, (4, 8, box[2] - 8, box[3] - 62), data, block.alt)
    size = FONT_SIZE if len(points) <= 7 else 9
    _hide_value_axis(writer, chart, size)
    for axis in (chart.value_axis, chart.category_axis):
        axis._element.find("{*}crosses").set("val", "min")
    series, colour = chart.series[0], writer.get_mark_colour(points["colour"].iloc[0])
    series.smooth, series.format.line.color.rgb, series.format.line.width = False, to_rgb(colour), Pt(2.25)
    _set_marker(series, "CIRCLE", 9, colour, colour)
    low, high = points[["value", "low"]].min(axis=None), points[["value", "high"]].max(axis=None)
    _set_range(chart.value_axis, low - 0.15 * (high - low), high + 0.15 * (high - low))
    # A label is to the right of its point: below the line where that rises, and otherwise above it.
    slopes = np.diff(points["value"], append=-np.inf)
    texts = [f" \n{text}" if slope > 0 else f"{text}\n " for text, slope in zip(points["text"], slopes)]
    _add_labels(writer, series, [Paragraph(text, size + 1, bold=True) for text in texts], "RIGHT")
    _add_error_bars(writer, series, points, '<c:errDir val="y"/>')


def draw_quadrant_chart(writer: SlideWriter, box: Box, block: Quadrants) -> list[str]:
    """Draw `block` in `box` as a native scatter chart with two threshold lines and labelled points.

    Return "<number>  <name>" for each point that is labelled only by number. Each label is attached to an
    invisible point at its computed center.
    """
    left, top, width, height = box
    plot_size, size = (width - 58, height - 68), FONT_SIZE - 1
    for index, ((colour, text), align) in enumerate(zip(block.quadrant_labels, ("LEFT", "RIGHT"))):
        label_box = (left + 50 + index * plot_size[0] / 2, top, plot_size[0] / 2, 18)
        writer.add_text(label_box, [Paragraph(text, FONT_SIZE, colour, True)], align=align)
    layout, data = compute_map_layout(block, plot_size, size, max_length=22), XyChartData()
    (x_min, x_max), y_max, (x_threshold, y_threshold) = layout.x_range, layout.y_range[1], block.thresholds

    def to_data_coordinates(positions: np.ndarray) -> np.ndarray:
        """Convert (x, y) `positions`, in points from the plot's lower left corner, to axis values."""
        return positions / plot_size * (x_max - x_min, y_max) + (x_min, 0)

    lines = [[(x_threshold, 0), (x_threshold, y_max)], [(x_min, y_threshold), (x_max, y_threshold)]]
    groups = block.frame.groupby(["group", "colour", "unsure"], sort=False)
    named_points: list[tuple[str, Any]] = [
        # LibreOffice drops points unless the first series is the longest, so this one repeats them all.
        ("", to_data_coordinates(np.vstack([layout.centers, layout.points]))),
        *((sanitize_text(group), rows[["x", "y"]].to_numpy()) for (group, _, _), rows in groups),
        *(("", line) for line in (*lines, *map(to_data_coordinates, layout.leader_lines))),
    ]
    for name, points in named_points:
        series = data.add_series(name)
        for x, y in points:
            series.add_data_point(float(x), float(y))
    chart_box = (left, top + 18, width, height - 18)
    chart = _add_chart(writer, "XY_SCATTER_LINES", chart_box, (50, 6, *plot_size), data, block.alt)
    label_series, *other_series = chart.series
    label_series.marker.style = enums.XL_MARKER_STYLE.NONE
    label_series.format.line.fill.background()
    _add_labels(writer, label_series, [Paragraph(text, size) for text in layout.texts], "CENTER")
    for series, ((_, colour, is_unsure), _) in zip(other_series, groups):
        series.format.line.fill.background()
        outline = writer.get_mark_colour(colour)
        style, fill = ("DIAMOND", palette.compute_tint(colour, 1)) if is_unsure else ("CIRCLE", outline)
        _set_marker(series, style, round(11 * writer.unit / Pt(1)), outline, fill)
    for series in other_series[groups.ngroups :]:
        series.format.line.width, series.marker.style = Pt(0.75), enums.XL_MARKER_STYLE.NONE
        series.format.line.color.rgb = to_rgb(writer.get_mark_colour(palette.GREY))
    axes = (chart.category_axis, chart.value_axis)
    for axis, (low, high), title in zip(axes, (layout.x_range, layout.y_range), block.axis_titles):
        _set_range(axis, low, high)
        axis.major_unit = next(unit for unit in (1, 2, 5, 10, 20, 50) if 8 * unit >= high - low)
        axis.tick_labels.number_format, axis.tick_labels.number_format_is_linked = "0", False
        axis._element.find("{*}crosses").set("val", "min")
        writer.set_font(axis.tick_labels.font, size - 1, writer.muted)
        writer.fill_frame(axis.axis_title.text_frame, [Paragraph(title, size, writer.muted)])
    rows = zip(block.frame.itertuples(), layout.texts)
    return [f"{row.number}  {row.label}" for row, text in rows if text == str(row.number)]
