"""The style and the encoding that all matplotlib charts share. Their text stays text in SVG."""

import base64
import io
import warnings
from collections.abc import Mapping
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogFormatter

from kda_helpers.report import palette
from kda_helpers.report.branding import build_colour_map

FONT_SIZE = 9.5


def use_style(style: Mapping[str, Any]) -> None:
    """Reset matplotlib to the report's style, with the colour and the font of the study's [style] table."""
    colour_map, font = build_colour_map(style.get("colour", "")), [style["font"]] if "font" in style else []
    parameters: Any = {
        "font.size": FONT_SIZE,
        "font.sans-serif": [*font, "Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
        "figure.figsize": (6.0, 3.4),
        "axes.titlesize": FONT_SIZE,
        "axes.titley": 1.0,  # a fixed position saves measuring the axes for each title
        "text.parse_math": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "kda",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": palette.GREY,
        "axes.formatter.useoffset": False,
        "axes.prop_cycle": cycler(color=[colour_map.get(colour, colour) for colour in palette.SERIES]),
        "text.color": palette.FOREGROUND,
        **dict.fromkeys(("axes.labelcolor", "xtick.color", "ytick.color"), palette.MUTED),
    }
    mpl.rcdefaults()
    mpl.rcParams.update(parameters)


def _encode_figure(figure: Figure, file_format: str, bbox: Any) -> str:
    """Encode the area `bbox` of `figure` as an `svg` or a `png` in base 64, without a date or metadata."""
    buffer = io.BytesIO()
    metadata = dict.fromkeys(("Date", "Creator", "Format", "Type") if file_format == "svg" else ("Software",))
    figure.savefig(buffer, format=file_format, dpi=160, metadata=metadata, bbox_inches=bbox)
    return base64.b64encode(buffer.getvalue()).decode()


def _format_log_axes(figure: Figure) -> None:
    """Label log axes with plain numbers. Their default is mathtext, which the style does not parse."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if isinstance(axis.get_major_formatter(), LogFormatter):
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(LogFormatter())


def render_figures(figures: list[Figure], include_png: bool) -> pd.DataFrame:
    """Return a DataFrame with a row per figure: base64 `svg` and `png`, and `width` and `height` in points.

    `png` is "" unless `include_png`. Each figure gets plain numbers on its log axes, and is then closed so
    that a notebook does not show it again.
    """
    from matplotlib import pyplot

    rows = []
    for figure in figures:
        _format_log_axes(figure)
        # A glyph that matplotlib's font lacks does not matter in the page: the browser draws the text.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            bbox = figure.get_tightbbox().padded(0.05)
            png = _encode_figure(figure, "png", bbox) if include_png else ""
            rows.append((_encode_figure(figure, "svg", bbox), png, 72 * bbox.width, 72 * bbox.height))
        pyplot.close(figure)
    return pd.DataFrame(rows, columns=["svg", "png", "width", "height"])
