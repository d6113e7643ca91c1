"""The client's logo, colour and font, from the study's [style]."""

import base64
import colorsys
import io
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kda_helpers.errors import InputError
from kda_helpers.report import palette
from kda_helpers.report.blocks import Block, Exhibit, Section, Table

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_LOGO_PIXELS = (1200, 400)
MAX_SIMILAR_DISTANCE = 90  # Euclidean distance in RGB, below which two colours look similar
SUBSTITUTE_BLUE = "#2a66b0"  # replaces a palette colour that is similar to the brand colour
MAX_LOW_CONTRAST_FRACTION = 0.4  # of a logo's opaque pixels


@dataclass(frozen=True)
class Logo:
    """A logo as an RGBA image."""

    image: Image

    @classmethod
    def from_file(cls, path: Path) -> Logo:
        """Load the image at `path`, scaled down to `MAX_LOGO_PIXELS` and without its metadata.

        Raise `InputError` if the file is unreadable or is not a PNG, JPEG, GIF, WebP or BMP image.
        """
        from PIL import Image, ImageOps

        try:
            with Image.open(path, formats=("PNG", "JPEG", "GIF", "WEBP", "BMP")) as source:
                image = ImageOps.exif_transpose(source).convert("RGBA")
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            reason = getattr(error, "strerror", None) or "it is not a PNG, JPEG, GIF, WebP or BMP picture"
            raise InputError(f"Cannot use the logo {path}: {reason}.") from None
        image.thumbnail(MAX_LOGO_PIXELS)
        image.info = {}
        return cls(image)

    @cached_property
    def png(self) -> bytes:
        """The image, encoded as PNG."""
        buffer = io.BytesIO()
        self.image.save(buffer, "PNG")
        return buffer.getvalue()

    def fit_size(self, width: float, height: float) -> tuple[float, float]:
        """Compute the largest size within `width` by `height` that keeps the aspect ratio."""
        scale = min(width / self.image.width, height / self.image.height)
        return scale * self.image.width, scale * self.image.height

    def ensure_contrast(self, background: str) -> Logo:
        """Put the logo on a white or black rectangle if too much of it has low contrast with `background`.

        A fully opaque logo already has a background, and is returned unchanged.
        """
        from PIL import Image, ImageOps

        pixels = np.asarray(self.image.resize((24, 24), Image.Resampling.NEAREST)).reshape(-1, 4)
        opaque = ["#" + bytes(pixel[:3]).hex() for pixel in pixels if pixel[3] > 127]
        min_contrast = 1.2 if background == palette.WHITE else 2.5  # most logos are designed for white
        n_low_contrast = sum(palette.compute_contrast(colour, background) < min_contrast for colour in opaque)
        if len(opaque) == len(pixels) or n_low_contrast <= MAX_LOW_CONTRAST_FRACTION * len(opaque):
            return self
        padded = ImageOps.expand(self.image, self.image.height // 8, (0, 0, 0, 0))
        backdrop = Image.new("RGBA", padded.size, palette.get_text_colour(background))
        return Logo(Image.alpha_composite(backdrop, padded))


@dataclass(frozen=True)
class Branding:
    """The study's [style]. An unset field is empty or None. `template` is a PowerPoint file's content."""

    colour: str = ""
    font: str = ""
    logo: Logo | None = None
    template: bytes | None = None

    @classmethod
    def from_style(cls, style: Mapping[str, Any]) -> Branding:
        """Build a `Branding` from the `colour`, `font`, `logo` and `template` keys of `style`, all optional.

        The logo and template files are read. Raise `InputError` if one is unreadable.
        """
        try:
            template = style["template"].read_bytes() if "template" in style else None
        except OSError as error:
            raise InputError(f"Cannot use the template {style['template']}: {error.strerror}.") from None
        logo = Logo.from_file(style["logo"]) if "logo" in style else None
        return cls(style.get("colour", ""), style.get("font", ""), logo, template)

    @property
    def brand_colour(self) -> str:
        """The configured `colour`, or the palette's blue if it is unset, with no adjustment for contrast."""
        return self.colour or palette.BLUE

    @property
    def logo_uri(self) -> str:
        """The logo as a data URI for the page, or an empty string if there is no logo."""
        png = self.logo.ensure_contrast(palette.WHITE).png if self.logo else b""
        return f"data:image/png;base64,{base64.b64encode(png).decode()}" if png else ""

    @property
    def css_variables(self) -> dict[str, str]:
        """The CSS variables `--brand` and `--brand-text` if `colour` is set, and `--font` if `font` is.

        Non-alphanumeric characters in the font's name are escaped.
        """
        font = "".join(char if char.isalnum() else f"\\{ord(char):06x}" for char in self.font)
        colours = {
            "--brand": build_colour_map(self.brand_colour).get(palette.BLUE, palette.BLUE),
            "--brand-text": palette.ensure_contrast(self.brand_colour, "#eeeeee"),
        }
        return (colours if self.colour else {}) | ({"--font": f'"{font}"'} if font else {})


def build_colour_map(colour: str) -> dict[str, str]:
    """Map palette colours to their replacements for the brand colour `colour`.

    The brand colour replaces blue, and `SUBSTITUTE_BLUE` replaces a palette colour that is similar to it.
    Return {} if `colour` is empty, or is red or orange: that would read as "bad", and blue means "good".
    """
    if not colour:
        return {}
    mark_colour = palette.ensure_contrast(colour, min_contrast=palette.MIN_MARK_CONTRAST)

    def compute_distance(other: str) -> float:
        """Compute the Euclidean RGB distance from `mark_colour` to the colour `other`."""
        return math.dist(palette.parse_rgb(mark_colour), palette.parse_rgb(other))

    if compute_distance(palette.GREY) < MAX_SIMILAR_DISTANCE / 2:  # grey means "no finding", so darken it
        return {palette.BLUE: palette.ensure_contrast(colour, min_contrast=7)}
    nearest = min(palette.ORANGE, palette.GREEN, palette.PURPLE, key=compute_distance)
    max_distance = MAX_SIMILAR_DISTANCE * (1.4 if nearest == palette.ORANGE else 1)
    is_similar = compute_distance(nearest) < min(max_distance, compute_distance(SUBSTITUTE_BLUE))
    hue, saturation, _ = colorsys.rgb_to_hsv(*palette.parse_rgb(mark_colour))
    if (is_similar and nearest == palette.ORANGE) or (saturation > 0.4 and not 40 < 360 * hue < 340):
        return {}
    return {palette.BLUE: mark_colour} | ({nearest: SUBSTITUTE_BLUE} if is_similar else {})


def apply_brand_colour(section: Section, colour: str) -> Section:
    """Return `section` with its charts and shaded table cells recoloured by `build_colour_map(colour)`."""
    if not (colour_map := build_colour_map(colour)):
        return section

    def replace_colours(value: Any) -> Any:
        """Apply `colour_map` to a string or a frame's `colour` column, recursing into containers."""
        if isinstance(value, pd.DataFrame):
            return value.replace({"colour": colour_map})
        if isinstance(value, Mapping):
            return {key: replace_colours(entry) for key, entry in value.items()}
        if isinstance(value, list | tuple):
            return list(map(replace_colours, value))
        return colour_map.get(value, value) if isinstance(value, str) else value

    def convert_block(block: Block) -> Block:
        """Return a recoloured copy of a table or other exhibit, and any other block unchanged."""
        if isinstance(block, Table):
            hues = replace_colours([palette.BLUE, palette.ORANGE])
            return replace(block, formats=[replace_colours(spec) | {"hues": hues} for spec in block.formats])
        return replace(block, **replace_colours(vars(block))) if isinstance(block, Exhibit) else block

    return replace(section, blocks=list(map(convert_block, section.blocks)))
