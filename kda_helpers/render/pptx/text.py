"""Paragraphs for slides, and estimates of the space that they take."""

from collections.abc import Sequence
from typing import NamedTuple

from kda_helpers.render.label_placement import wrap_text

LINE_SPACING, MIN_FONT_SCALE = 1.2, 0.4


class Paragraph(NamedTuple):
    """Text with one font `size` and style. `gap` is the space after it, as a fraction of `size`."""

    text: str
    size: float
    colour: str = ""
    bold: bool = False
    gap: float = 0.0


def sanitize_text(text: str) -> str:
    """Replace newlines with spaces, and remove the control characters that XML cannot hold."""
    return "".join(char for char in text.replace("\n", " ") if char >= " " and char not in "\ufffe\uffff")


def estimate_height(paragraphs: Sequence[Paragraph], width: float, scale: float = 1.0) -> float:
    """Estimate the height of `paragraphs` wrapped to `width`, with font sizes multiplied by `scale`."""
    height = 0.0
    for text, size, _, is_bold, gap in paragraphs:
        n_lines = len(wrap_text(text, width / (size * scale) / (1.04 if is_bold else 0.96)))
        height += size * scale * (LINE_SPACING * n_lines + gap)
    return height


def find_fit_scale(paragraphs: Sequence[Paragraph], width: float, height: float) -> float:
    """Return the largest font scale, up to 1, at which `paragraphs` fit `width` and `height`.

    Return `MIN_FONT_SCALE` if they fit at no larger scale.
    """
    scales = (step / 25 for step in range(25, 10, -1))
    return next((s for s in scales if estimate_height(paragraphs, width, s) <= height), MIN_FONT_SCALE)
