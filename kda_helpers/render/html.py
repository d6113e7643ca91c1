"""Renders blocks as HTML, through the macros of assets/blocks.html, which escape all text."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from kda_helpers.core.result import reset_named_index
from kda_helpers.render import svg_layout
from kda_helpers.render.label_placement import estimate_width
from kda_helpers.report import blocks, palette
from kda_helpers.report.blocks import Block, Exhibit, Section, Text
from kda_helpers.report.localization import ENGLISH, t, use_locale

ASSETS = Path(__file__).with_name("assets")
MAX_LEAD_SENTENCES = 3
MAX_BAR_LABEL_EMS = 19


class Fragment(NamedTuple):
    """The HTML of one block, and whether the page folds it under the details of its chapter."""

    html: str
    is_folded: bool


@cache
def _load_macros() -> Any:
    """Compile assets/blocks.html, and return a module with its macros as attributes."""
    jinja = Environment(loader=FileSystemLoader(ASSETS), autoescape=True, undefined=StrictUndefined)
    jinja.trim_blocks = jinja.lstrip_blocks = True
    jinja.filters["colour"] = lambda colour: "var(--brand)" if colour == palette.BLUE else colour
    return jinja.get_template("blocks.html", globals={"t": t}).module


def display_block(block: Block) -> None:
    """Show a block in a notebook. It is not saved, so it is not published."""
    _display_output({"text/html": _wrap_html(render_block(block))})


def display_section(section: Section) -> None:
    """Show a section in a notebook that runs outside a report."""
    _display_output({"text/html": "".join(fragment.html for fragment in render_section(section))})


def display_stylesheet() -> None:
    """Load the blocks' styles into a notebook."""
    _display_output({"text/html": _wrap_html(_load_macros().stylesheet())})


def _display_output(mime_bundle: dict[str, str]) -> None:
    """Send a cell output to IPython. Without a shell, do nothing: IPython would print the dict."""
    from IPython.core.getipython import get_ipython
    from IPython.display import display

    if get_ipython():
        display(mime_bundle, metadata={"kda": {}}, raw=True)


def _wrap_html(html: str) -> str:
    """Wrap `html` in the element that the stylesheet applies to."""
    # The two classes stop JupyterLab from reading "$5 or $10" as maths.
    return f'<div class="kda tex2jax_ignore mathjax_ignore">{html}</div>'


def render_section(section: Section) -> list[Fragment]:
    """Return an HTML `Fragment` for each block of `section`, in order, except workbook-only exhibits.

    If its placement is "advice", the first finding becomes a title and lead sentences, with any rest folded.
    If it is "answer" or "advice", the blocks that satisfy `_is_detail` are marked as folded.
    """
    is_chapter, needs_title = section.placement in ("answer", "advice"), section.placement == "advice"
    fragments = []
    for block in section.blocks:
        if isinstance(block, Exhibit) and block.visibility == "workbook":
            continue
        if needs_title and isinstance(block, Text) and block.style == "finding":
            needs_title, (title, *sentences) = False, block.sentences
            opening = _load_macros().opening(title, sentences[:MAX_LEAD_SENTENCES])
            fragments.append(Fragment(_wrap_html(opening), False))
            if not (block := Text(sentences[MAX_LEAD_SENTENCES:], "folded")):
                continue
        with use_locale(getattr(block, "language", ENGLISH)):
            fragments.append(Fragment(_wrap_html(render_block(block)), is_chapter and _is_detail(block)))
    return fragments


def _is_detail(block: Block) -> bool:
    """Return whether `block` belongs in collapsed details: a folded text or exhibit, or untitled notes."""
    if isinstance(block, Text):
        return block.style == "folded" or (block.style == "notes" and not block.title)
    return isinstance(block, Exhibit) and block.visibility == "folded"


def render_block(block: Block) -> str:
    """Return the HTML of `block`, from the Jinja macro named after its type, without a wrapping element."""
    macro = getattr(_load_macros(), type(block).__name__.lower())
    return str(macro(block, _build_layout(block)) if isinstance(block, Exhibit) else macro(block))


def _build_layout(block: Exhibit) -> Any:
    """Return the data that the Jinja macro for `block` needs to draw it, which depends on its type.

    That is a table's nonblank formatted columns, a chart's coordinates, a histogram's rows by panel or a
    tree's root node. For any other type, it is the rows of `block.frame` as dicts.
    """
    match block:
        case blocks.Table():
            is_blank = reset_named_index(block.frame).isna().all()
            return [column for column, blank in zip(block.format_columns(), is_blank) if not blank]
        case blocks.Trend():
            return svg_layout.compute_trend_layout(block)
        case blocks.Bars():
            return _compute_bar_layout(block)
        case blocks.Quadrants():
            return svg_layout.compute_map_layouts(block)
        case blocks.Histograms():
            return [rows.to_dict("records") for _, rows in block.frame.groupby("panel", sort=False)]
        case blocks.Tree():
            return _build_tree(block)
    return block.frame.to_dict("records")


def _compute_bar_layout(block: blocks.Bars) -> tuple[list[dict[Any, Any]], float | None, float]:
    """Return a bar chart's rows as dicts, the zero line's position, and the label column's width in ems.

    Each row gains `fill`, the bar's two ends, and `range`, its interval's ends or None. Positions are in
    percent of the axis. The zero line is None if `block.frame` has a `start` column.
    """
    points = block.frame.reindex(columns=["start", "value", "low", "high"])
    values = points.fillna({"start": 0}).to_numpy(float)
    minimum, span = np.nanmin(values), np.nanmax(values) - np.nanmin(values) or 1.0
    bounds = np.sort(100 * (values - minimum).reshape(-1, 2, 2) / span).round(2).tolist()
    defaults = {"colour": palette.BLUE, "heading": "", "series": ""}
    rows = [
        defaults | row | {"fill": fill, "range": interval if np.isfinite(interval).all() else None}
        for row, (fill, interval) in zip(block.frame.to_dict("records"), bounds)
    ]
    label_width = min(MAX_BAR_LABEL_EMS, max(estimate_width(row["label"], 1) for row in rows) + 0.5)
    return rows, None if "start" in block.frame else round(-100 * minimum / span, 2), round(label_width, 1)


def _build_tree(block: blocks.Tree) -> dict[str, Any]:
    """Nest the nodes, which are in preorder, under their parents' `children`, and return the root."""
    path: list[dict[str, Any]] = []  # from the root to the latest node
    for row in block.frame.to_dict("records"):
        path[row["depth"] :] = [row | {"children": []}]
        if row["depth"]:
            path[-2]["children"].append(path[-1])
    return path[0]
