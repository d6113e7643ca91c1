"""Computes the coordinates of the page's SVG charts, in pixels from the top left."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from kda_helpers.render.label_placement import compute_map_layout
from kda_helpers.report.blocks import Quadrants, Trend
from kda_helpers.report.formatting import format_exact

TREND_HEIGHT, FONT_SIZE = 170, 13
DESKTOP_PLOT_SIZE, MOBILE_PLOT_SIZE = (820.0, 340.0), (290.0, 300.0)
MAX_DESKTOP_LABELS, MAX_MOBILE_LABELS = 10, 4  # on a trend
MAX_LABEL_LENGTH = 44  # on a map; a longer label is only in the legend


def compute_trend_layout(block: Trend) -> list[dict[str, Any]]:
    """Return the rows of a trend chart as dicts, with the coordinates at which to draw them.

    `x` is in percent of the width, and `value`, `low` and `high` become pixels from the top.
    `has_desktop_label` and `has_mobile_label` say whether the point is labelled at each screen size.
    """
    points, count = block.frame, len(block.frame)
    values = points[["value", "low", "high"]].apply(lambda column: column.fillna(points["value"]))
    low, high = values.min(axis=None), values.max(axis=None)
    # Labels are counted from the latest point, and those on a phone are a subset of those on a desktop.
    lags, stride = np.arange(count)[::-1], math.ceil(count / MAX_DESKTOP_LABELS)
    return points.assign(
        **(30 + (TREND_HEIGHT - 40) * (high - values) / (high - low or 1)).round(1),
        x=(100 * (np.arange(count) + 0.5) / count).round(2),
        has_desktop_label=lags % stride == 0,
        has_mobile_label=lags % (stride * math.ceil(count / (MAX_MOBILE_LABELS * stride))) == 0,
    ).to_dict("records")


def compute_map_layouts(block: Quadrants) -> list[dict[str, Any]]:
    """Return two SVG layouts of the scatter chart `block`, each a dict from `_compute_svg_map`.

    The first is for a desktop, with named points. The second is for a phone, with only numbered points.
    """
    labels = block.frame["label"].where(block.frame["label"].str.len() <= MAX_LABEL_LENGTH, "")
    return [_compute_svg_map(block, labels, DESKTOP_PLOT_SIZE), _compute_svg_map(block, "", MOBILE_PLOT_SIZE)]


def _compute_svg_map(block: Quadrants, names: Any, plot_size: tuple[float, float]) -> dict[str, Any]:
    """Return the SVG geometry of the scatter chart `block`, with `names` as its points' labels.

    The dict has `size`, `thresholds`, `x_ticks`, `y_ticks`, `markers`, `leader_lines` and `labels`, in pixels
    from the top left, for the `quadrants` macro.
    """
    block = replace(block, frame=block.frame.assign(label=names))
    layout = compute_map_layout(block, plot_size, FONT_SIZE, MAX_LABEL_LENGTH)
    ranges, locator = np.array([layout.x_range, layout.y_range]), MaxNLocator(6, steps=[1, 2, 5, 10])

    def invert_y(points: Any) -> Any:
        """Move the origin of `points` from the bottom left to the top left."""
        return (np.asarray(points) * (1, -1) + (0, plot_size[1])).round(1).tolist()

    def to_pixels(x: float, y: float) -> Any:
        """Convert data coordinates to SVG coordinates."""
        return invert_y((np.array([x, y]) - ranges[:, 0]) / np.ptp(ranges, axis=1) * plot_size)

    x_ticks, y_ticks = (
        [tick for tick in locator.tick_values(low, high) if low <= tick <= high] for low, high in ranges
    )
    labels = []
    for text, (x, _), center, (width, _) in zip(layout.texts, layout.points, layout.centers, layout.sizes):
        # Text is anchored at the end nearest to its marker, since its true width is not known here.
        side = int(np.sign(center[0] - x)) if abs(center[0] - x) > width / 2 else 0
        position = invert_y(center - (side * (width / 2 - 2), 0))
        labels.append((position, {0: "middle", 1: "start", -1: "end"}[side], text.strip().splitlines()))
    return {
        "size": plot_size,
        "thresholds": to_pixels(*block.thresholds),
        "x_ticks": [(to_pixels(x, 0)[0], format_exact(x)) for x in x_ticks],
        "y_ticks": [(to_pixels(0, y)[1], format_exact(y)) for y in y_ticks],
        "markers": list(zip(invert_y(layout.points), block.frame["colour"], block.frame["unsure"])),
        "leader_lines": list(map(invert_y, layout.leader_lines)),
        "labels": labels,
    }
