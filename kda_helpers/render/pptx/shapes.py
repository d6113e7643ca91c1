"""Geometry and low-level operations on python-pptx shapes and their XML."""

from collections.abc import Iterable
from typing import Any

from pptx.dml.color import RGBColor

from kda_helpers.report import palette

Box = tuple[float, float, float, float]  # left, top, width and height


def compute_overlap(a: Box, b: Box) -> float:
    """Compute the area that two boxes share."""
    width, height = (min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i]) for i in (0, 1))
    return max(0, width) * max(0, height)


def to_rgb(colour: str) -> Any:
    """Convert a colour from #rrggbb to python-pptx's type."""
    return RGBColor(*palette.parse_rgb(colour))


def set_fill(target: Any, colour: str) -> None:
    """Give a shape, a cell, a background or a chart element's format a solid fill."""
    target.fill.solid()
    target.fill.fore_color.rgb = to_rgb(colour)


def remove_elements(elements: Iterable[Any]) -> None:
    """Remove XML elements from their parents."""
    for element in list(elements):
        element.getparent().remove(element)
