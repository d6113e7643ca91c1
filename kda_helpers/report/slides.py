"""The slides of the deck and their content: the summary, the findings, the actions and the appendix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kda_helpers.report import blocks
from kda_helpers.report.blocks import Bars, Exhibit, KeyFigures, Quadrants, Section, Table
from kda_helpers.report.document import Report
from kda_helpers.report.formatting import format_fixed, format_list, format_pair, quote_label
from kda_helpers.report.localization import t
from kda_helpers.report.registry import PRIORITIES_NOTE, PRIZE_NOTE

MAX_ROWS, MAX_COLUMNS, MAX_SIDE_SENTENCES = 12, 10, 3
MAX_GROUPED_BARS, MAX_BAR_GROUPS = 20, 7  # for a chart with several series


@dataclass(frozen=True)
class Slide:
    """A slide: a title, speaker's notes, and an exhibit with sentences beside it, key figures, or both."""

    title: str
    notes: Sequence[str]
    sentences: Sequence[str] = ()
    exhibit: Exhibit | None = None
    figures: Sequence[KeyFigures] = ()
    base: str = ""  # overrides the report's base line


def build_slides(report: Report) -> list[Slide]:
    """Build every slide after the cover. A duplicate title is replaced by the caption, or else numbered."""
    answers = report.select_sections("answer")
    slides, appendix = list(map(_build_summary_slide, answers)), _build_driver_table_slides(report)
    for section in report.select_sections("advice", "own"):
        slides += _build_section_slides(section)
    for section in answers:
        slides += _build_action_slides(section)
    for section in report.select_sections("appendix"):
        appendix += _build_section_slides(section)
    slides += [replace(slide, title=t("Appendix | {title}", title=slide.title)) for slide in appendix]
    by_title: dict[str, Slide] = {}
    for slide in slides:
        caption = slide.exhibit.caption if slide.exhibit is not None else ""
        numbered = (f"{slide.title} ({number})" for number in range(2, len(slides) + 3))
        candidates = [slide.title, caption or slide.title, *numbered]
        title = next(title for title in candidates if title not in by_title and title != report.title)
        by_title[title] = replace(slide, title=title)
    return list(by_title.values())


def _format_method_note(note: str) -> str:
    """Translate `note` and prefix it with "Method: ", for a slide's speaker notes."""
    return t("Method: {how}", how=t(note))


def _build_summary_slide(answer: Section) -> Slide:
    """Build the opening slide from the answer's headline, bar chart and key figures."""
    headline, *lead = answer.sentences
    chart = next((block for block in answer.exhibits if isinstance(block, Bars)), None)
    figures = [block for block in answer.exhibits if isinstance(block, KeyFigures)]
    facts = [text for block in figures if block.style == "facts" for text in block.frame["detail"]]
    notes = [*answer.sentences, *facts, _format_method_note(answer.entry.method_note)]
    return Slide(t("In short: {headline}", headline=headline.removesuffix(".")), notes, lead, chart, figures)


def _build_action_slides(answer: Section) -> list[Slide]:
    """Return a slide for each block of recommended-action cards in `answer`, or [] if it has none."""
    title = answer.title.removesuffix(".") or t("What to do first")
    notes = [_format_method_note(PRIORITIES_NOTE), t(PRIZE_NOTE)]
    cards = [block for block in answer.exhibits if isinstance(block, KeyFigures) and block.style == "cards"]
    return [Slide(title, notes, figures=[block]) for block in cards]


def _build_section_slides(section: Section) -> list[Slide]:
    """Build a slide with the section's sentences and first exhibit, and one for each further exhibit.

    Only bar charts, quadrant charts, pictures and tables with the visibility "slide" count, truncated to fit.
    An "advice" section with none of them gives [].
    """
    exhibits = [
        _truncate_exhibit(block, " ".join(section.sentences[:1]))
        for block in section.exhibits
        if block.visibility == "slide" and isinstance(block, Bars | Quadrants | blocks.Picture | Table)
    ]
    method_notes = [_format_method_note(section.entry.method_note)] if section.entry.method_note else []
    notes, slides = section.sentences + method_notes, []
    if section.sentences and (exhibits or section.placement != "advice"):
        unfolded = [b for b in section.blocks if not (isinstance(b, blocks.Text) and b.style == "folded")]
        sentences = replace(section, blocks=unfolded).sentences or section.sentences
        title, *body = dict.fromkeys(filter(None, [section.title, *sentences]))
        title = title if section.placement == "own" else title.removesuffix(".")
        exhibit = exhibits.pop(0) if exhibits else None
        if exhibit is not None:
            body = [] if section.placement == "appendix" else body[:MAX_SIDE_SENTENCES]
        if isinstance(exhibit, Quadrants) and section.id == "priorities" and not section.title:
            title = _format_map_title(exhibit)
        slides.append(Slide(title, notes, body, exhibit, base=section.base))
    return slides + [Slide(block.caption, notes, exhibit=block, base=section.base) for block in exhibits]


def _format_map_title(chart: Quadrants) -> str:
    """Format a slide title that lists the drivers with high importance and low performance in `chart`.

    These are the points in its upper left quadrant. If there are none, the title says so.
    """
    points, (x_threshold, y_threshold) = chart.frame, chart.thresholds
    lagging = points.loc[(points["y"] >= y_threshold) & (points["x"] < x_threshold), "label"]
    if lagging.empty:
        return t("No driver on the map is both important and lagging")
    return t("Important, but lagging: {drivers}", drivers=format_list(map(quote_label, lagging), 2))


def _truncate_exhibit(block: Exhibit, title: str = "") -> Exhibit:
    """Return a table or bar chart cut to the rows and columns that fit a slide, and other blocks unchanged.

    A single-series bar chart keeps the bars whose label is in `title`. If its bars have different respondent
    counts, each label gets the suffix "(n = ...)".
    """
    if isinstance(block, Table):
        return block.truncate(MAX_ROWS).limit_columns(MAX_COLUMNS)
    if not isinstance(block, Bars):
        return block
    frame, is_trend = block.frame, isinstance(block, blocks.Trend)
    is_unmentioned = [label.casefold() not in title.casefold() for label in frame["label"]]
    if block.needs_headings:
        frame = frame.assign(label=list(map(format_pair, frame["heading"], frame["label"])))
    if "series" in frame:
        n_groups = min(MAX_BAR_GROUPS, max(2, MAX_GROUPED_BARS // frame["series"].nunique()))
        n_bars = frame["label"].isin(frame["label"].unique()[:n_groups]).sum()
        return replace(block, frame=frame).truncate(int(n_bars))
    if block.bases is not None and len(set(block.bases)) > 1:
        separator = "\n" if is_trend else " "
        suffixes = [f"{separator}(n\xa0=\xa0{format_fixed(base, 0)})" for base in block.bases]
        frame = frame.assign(label=[f"{label}{suffix}" for label, suffix in zip(frame["label"], suffixes)])
    chart = replace(block, frame=frame).truncate(MAX_ROWS)
    row_indices = np.sort(np.argsort(is_unmentioned, kind="stable")[:MAX_ROWS])
    return chart if is_trend else replace(chart, frame=frame.iloc[row_indices], bases=None)


def _build_driver_table_slides(report: Report) -> list[Slide]:
    """Return the appendix slide that tabulates the leading drivers' action, reason, share and performance.

    The list is empty if the `importance` section has no bar chart or the report has no "actions" table.
    """
    sections = [section for section in report.sections if section.id == "importance"]
    if not any(isinstance(block, Bars) for section in sections for block in section.exhibits):
        return []
    title, notes = t("Each driver's figures"), [_format_method_note(PRIORITIES_NOTE)]
    columns = ["action", "reason", "share", "performance"]
    tables = [replace(table.select_columns(columns), caption="") for table in report.find_tables("actions")]
    return [Slide(title, notes, exhibit=_truncate_exhibit(table)) for table in tables]
