"""One colour-blind-safe palette for charts and slides. components.css repeats it for the page."""

import math
from functools import cache

from kda_helpers.analysis.advice import priorities

FOREGROUND, MUTED, RULE, WHITE, BLACK = "#1b2733", "#5b6875", "#d9dfe5", "#ffffff", "#000000"
MIN_TEXT_CONTRAST, MIN_MARK_CONTRAST = 4.5, 3.0  # WCAG 2, level AA
BLUE, ORANGE, GREEN, GREY, PURPLE = "#0072b2", "#d55e00", "#00795c", "#97a2ad", "#a8508a"
SERIES = (BLUE, ORANGE, GREEN, PURPLE, "#e69f00", "#56b4e9")
DIRECTION_COLOURS = {1: BLUE, -1: ORANGE, 0: GREY}


def get_action_colour(action: str) -> str:
    """Return the hex colour of an action id: orange to change, blue to protect, purple to look into.

    Any other id is grey.
    """
    if action in priorities.CHANGE_ACTIONS:
        return ORANGE
    return {priorities.PROTECT: BLUE, priorities.LOOK_INTO: PURPLE}.get(action, GREY)


def parse_rgb(colour: str) -> bytes:
    """Parse "#rrggbb" into its red, green and blue channels."""
    return bytes.fromhex(colour[1:])


def interpolate_colour(start: str, end: str, fraction: float) -> str:
    """Interpolate linearly in RGB, from `start` at a `fraction` of 0 to `end` at 1."""
    channels = zip(parse_rgb(start), parse_rgb(end))
    return "#" + bytes(round(first + fraction * (last - first)) for first, last in channels).hex()


def _compute_luminance(colour: str) -> float:
    """Compute the relative luminance of an sRGB colour, as WCAG 2 defines it."""
    channels = [channel / 255 for channel in parse_rgb(colour)]
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def compute_contrast(first: str, second: str) -> float:
    """Compute the WCAG 2 contrast ratio of two colours, from 1 to 21."""
    darker, lighter = sorted(map(_compute_luminance, (first, second)))
    return (lighter + 0.05) / (darker + 0.05)


def get_text_colour(background: str) -> str:
    """Return white or black, whichever contrasts more with `background`. It always meets level AA."""
    return max(WHITE, BLACK, key=lambda colour: compute_contrast(colour, background))


@cache
def ensure_contrast(colour: str, background: str = WHITE, min_contrast: float = MIN_TEXT_CONTRAST) -> str:
    """Darken or lighten `colour` just enough to reach `min_contrast` with `background`."""
    limit = get_text_colour(background)
    shades = (interpolate_colour(colour, limit, step / 50) for step in range(50))
    return next((shade for shade in shades if compute_contrast(shade, background) >= min_contrast), limit)


def compute_tint(colour: str, strength: float) -> str:
    """Return a light shade of `colour` as "#rrggbb", for use as a background.

    It is nearly white at `strength` 0, and at 1 the darkest shade on which dark text is readable.
    """
    darkest = ensure_contrast(interpolate_colour(WHITE, colour, 0.6), FOREGROUND)
    return interpolate_colour(WHITE, darkest, 0.07 + 0.93 * strength)


def get_action_shade(colour: str) -> str:
    """Return a light tint of `colour` for a table cell's background, or "" if `colour` is empty."""
    return colour and compute_tint(colour, 0.1 if colour == GREY else 0.5)


def get_heatmap_colour(value: float, low: float, high: float, hues: list[str] | None = None) -> str:
    """Return a heatmap cell's background, which darkens with the distance of `value` from `low`.

    `hues` holds the colours of positive and negative values. A non-finite `value` gives an empty string.
    """
    if not math.isfinite(value):
        return ""
    positive, negative = hues or (BLUE, ORANGE)
    strength = min(1.0, abs(value - low) / (high - low)) if high > low else 0
    return compute_tint(negative if value < 0 else positive, strength)
