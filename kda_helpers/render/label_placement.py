"""Measures text, and positions a scatter chart's labels so that none covers another label or a point."""

import textwrap
import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from kda_helpers.report.blocks import Quadrants

MAX_NAMED_POINTS, MAX_NUMBERED_POINTS, MAX_LABEL_LINES = 12, 20, 3
MAX_LABEL_DISTANCE, MIN_LEADER_LENGTH, MARKER_SIZE = 30, 10, 12.0  # in points
# The directions in which a label is tried, in order of preference.
_ANGLES = np.radians([0, 180, 90, 270, 45, 135, 315, 225, 20, 160, 340, 200, 70, 110, 250, 290])


@dataclass(frozen=True)
class MapLayout:
    """A priority map's axis ranges, its `points`, and the `texts`, `centers` and `sizes` of their labels.

    The arrays have two columns, x and y, in points from the lower left corner of the plot.
    """

    x_range: tuple[float, float]
    y_range: tuple[float, float]
    points: np.ndarray
    texts: list[str]
    centers: np.ndarray
    sizes: np.ndarray

    @property
    def leader_lines(self) -> list[np.ndarray]:
        """The start and end of a line from a point to its label's edge, for each distant label."""
        points = self.points[: len(self.centers)]
        edges = np.clip(points, self.centers - self.sizes / 2, self.centers + self.sizes / 2)
        return list(np.stack([points, edges], axis=1)[np.hypot(*(edges - points).T) > MIN_LEADER_LENGTH])


def estimate_width(text: str, font_size: float) -> float:
    """Estimate the width of `text` in the unit of `font_size`, on the high side as the font is unknown."""
    return font_size * sum(map(_estimate_character_width, text))


@cache
def _estimate_character_width(character: str) -> float:
    """Estimate the width of `character` in ems."""
    if unicodedata.east_asian_width(character) in "WF" or character in "MWmw…%@":
        return 1.0
    return 0.33 if character in " iljtf.,:'" else 0.72 if character.isupper() else 0.6


def shortened(text: str, length: int) -> str:
    """Truncate `text` to at most `length` characters. If it is truncated, the last one is an ellipsis."""
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def wrap_text(text: str, max_ems: float) -> list[str]:
    """Break `text` into lines at most `max_ems` wide: between words, and within a word that is wider."""
    lines, width = [""], 0.0
    for word in filter(None, text.replace("\n", " ").split(" ")):
        if lines[-1] and width + estimate_width(f" {word}", 1) > max_ems:
            lines, width = [*lines, ""], 0.0
        for character in f" {word}" if lines[-1] else word:
            width += estimate_width(character, 1)
            if width > max_ems and lines[-1]:
                lines, width = [*lines, ""], estimate_width(character, 1)
            lines[-1] += character
    return lines


def compute_map_layout(
    chart: Quadrants, plot_size: tuple[float, float], font_size: float, max_length: int = 30
) -> MapLayout:
    """Return the axis ranges and the point and label positions for the scatter chart `chart`.

    `plot_size` is the width and height in points. As many leading points as fit get their name, wrapped at
    about `max_length` characters. The others, up to `MAX_NUMBERED_POINTS`, get only their number. The x axis
    stays within 0 to 100, or -100 to 100 if the x threshold is 0.
    """
    table, (x_threshold, y_threshold) = chart.frame, chart.thresholds
    x = np.append(table["x"], x_threshold)
    pad = max(3.0, 0.18 * np.ptp(x))
    x_min = 0.0 if x_threshold else -100.0  # a lead over rivals has its threshold at zero
    x_range = (max(x_min, 5 * np.floor((x.min() - pad) / 5)), min(100.0, 5 * np.ceil((x.max() + pad) / 5)))
    y_range = (0.0, 1.18 * max(table["y"].max(), y_threshold))
    points = np.vstack([table[["x", "y"]].to_numpy(float), chart.thresholds])
    points = (points - (x_range[0], 0)) / (np.ptp(x_range), y_range[1]) * plot_size
    rows = list(table.head(MAX_NUMBERED_POINTS).itertuples())
    names = [
        textwrap.wrap(row.label, max_length, initial_indent=f"{row.number} ", break_long_words=False)
        for row in rows
    ]
    n_important = int((table["y"].head(MAX_NAMED_POINTS) >= y_threshold).sum())
    n_all = len(table) if len(table) <= MAX_NAMED_POINTS else 0
    for n_named in sorted({n_all, n_important, min(3, n_important), 0}, reverse=True):
        labels = [
            name if index < n_named and 0 < len(name) <= MAX_LABEL_LINES else [str(row.number)]
            for index, (row, name) in enumerate(zip(rows, names))
        ]
        widths = [max(estimate_width(line, 1) for line in lines) + 0.3 for lines in labels]
        sizes = font_size * np.column_stack([widths, [1.2 * len(lines) + 0.1 for lines in labels]])
        centers, max_distance = position_labels(points[:-1], sizes, plot_size, points[-1])
        if max_distance <= MAX_LABEL_DISTANCE:
            break
    return MapLayout(x_range, y_range, points[:-1], list(map("\n".join, labels)), centers, sizes)


def position_labels(
    points: np.ndarray, sizes: np.ndarray, plot_size: tuple[float, float], thresholds: np.ndarray
) -> tuple[np.ndarray, float]:
    """Position labels greedily, each at the candidate around its point that has the lowest cost.

    A candidate costs less if it is near its point, clear of the threshold lines and in the point's quadrant.

    Parameters
    ----------
    points : ndarray of shape (n_points, 2)
        Positions in the plot. The first `n_labels` get a label.
    sizes : ndarray of shape (n_labels, 2)
        Width and height of each label.
    plot_size : tuple of float
        Width and height of the plot.
    thresholds : ndarray of shape (2,)
        Where the two threshold lines cross.

    Returns
    -------
    centers : ndarray of shape (n_labels, 2)
        Center of each label.
    max_distance : float
        The largest offset of a label from its point. It is infinite if a label collides or would mislead.
    """
    directions = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
    directions /= np.abs(directions).max(axis=1, keepdims=True)
    steps = 5.0 * np.arange(24)
    distances, fractions = np.repeat(steps, len(directions)), np.linspace(0.2, 0.9, 4)[:, None, None]
    # What a label may not cover: the points, the labels so far, and samples along their leader lines.
    obstacles, obstacle_radii = points, np.full(points.shape, MARKER_SIZE / 2)
    centers, max_distance = np.empty((0, 2)), 0.0
    for point, radii in zip(points, sizes / 2):
        offsets = (radii + MARKER_SIZE / 2 + 1 + steps[:, None, None]) * directions
        candidates = point + offsets.reshape(-1, 2)
        leaders = point + fractions * (np.clip(point, candidates - radii, candidates + radii) - point)
        is_outside = ((candidates < radii) | (candidates > np.array(plot_size) - radii)).any(axis=1)
        collides = is_outside | _is_in_any_box(candidates, obstacles, radii + obstacle_radii)
        crosses_label = _is_in_any_box(leaders, centers, sizes[: len(centers)] / 2).any(axis=0)
        covers_line = np.abs(candidates - thresholds) < radii
        changes_side = (candidates > thresholds) != (point > thresholds)
        # A label that touches another point would be read as that one's.
        is_ambiguous = _is_in_any_box(candidates, points[(points != point).any(axis=1)], radii + MARKER_SIZE)
        cost = distances + covers_line @ (22, 30) + changes_side @ (12, 12) + 20 * is_ambiguous
        best = np.argmin(cost + 200 * crosses_label + 1e3 * collides + 1e4 * is_outside)
        # A displaced label across the horizontal line would put its point in the wrong quadrant.
        has_failed = collides[best] or crosses_label[best] or (changes_side[best, 1] and distances[best] > 0)
        max_distance = max(max_distance, np.inf if has_failed else distances[best])
        centers = np.vstack([centers, candidates[best]])
        obstacles = np.vstack([obstacles, candidates[best], leaders[:, best]])
        obstacle_radii = np.vstack([obstacle_radii, radii, np.zeros((len(fractions), 2))])
    return centers, max_distance


def _is_in_any_box(points: np.ndarray, centers: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Return a boolean array of which `points`, of shape (..., 2), lie strictly inside any box.

    Each box is a row of `centers`, with its half-width and half-height in `radii`.
    """
    offsets: list[Any] = [points[..., axis, None] - centers[:, axis] for axis in (0, 1)]
    in_x, in_y = (abs(offsets[axis]) < radii[..., axis] for axis in (0, 1))
    return np.asarray((in_x & in_y).any(axis=-1))
