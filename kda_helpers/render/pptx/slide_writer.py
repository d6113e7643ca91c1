"""Adds text and shapes to one slide, in its template's units and colours."""

import io
from typing import Any

from pptx.enum.shapes import MSO_SHAPE
from pptx.enum.text import MSO_ANCHOR, MSO_AUTO_SIZE, PP_ALIGN
from pptx.util import Emu, Pt

from kda_helpers.render.pptx.shapes import Box, set_fill, to_rgb
from kda_helpers.render.pptx.text import Paragraph, estimate_height, find_fit_scale, sanitize_text
from kda_helpers.report import palette
from kda_helpers.report.branding import Branding
from kda_helpers.report.localization import get_locale

MIN_FONT_SIZE, MIN_MARK_CONTRAST = 8, 2.2


class SlideWriter:
    """Draws on `slide`. Lengths are multiples of `unit`, which is in EMU, and colours are #rrggbb.

    Beside `background`, `foreground` and `accent`, its colours are `panel` for the fill behind text, `muted`
    for small print and `rule` for dividing lines. If `branding` has no font, text takes the template's.
    """

    def __init__(self, slide: Any, unit: float, background: str, foreground: str, branding: Branding) -> None:
        """Store the slide and its colours, and derive the `panel`, `rule` and `muted` colours from them."""
        self.slide, self.unit, self.font = slide, unit, branding.font
        self.background, self.foreground, self.accent = background, foreground, branding.brand_colour
        self.panel = palette.interpolate_colour(background, foreground, 0.05)
        self.rule = palette.interpolate_colour(background, foreground, 0.2)
        faded = palette.interpolate_colour(foreground, background, 0.3)
        self.muted = palette.ensure_contrast(faded, self.panel)

    def get_mark_colour(self, colour: str) -> str:
        """Return the colour for a bar or a point, adjusted if it has too little contrast on this slide."""
        return palette.ensure_contrast(colour, self.background, MIN_MARK_CONTRAST)

    def to_emu(self, *lengths: float) -> list[Emu]:
        """Convert `lengths`, in multiples of `self.unit`, to a list in PowerPoint's English Metric Units."""
        return [Emu(round(length * self.unit)) for length in lengths]

    def set_font(
        self, font: Any, size: float, colour: str | None = "", bold: bool | None = False, background: str = ""
    ) -> None:
        """Set the size, weight, language, typeface and colour of a python-pptx `font`.

        The colour is adjusted to be legible on `background`, by default `self.panel`. An empty `colour` is
        the foreground. A `colour` or `bold` of None is inherited from the template.
        """
        font.size, font.bold = Pt(round(2 * size * self.unit / Pt(1)) / 2), bold
        font._rPr.set("lang", "en-GB" if get_locale() == "en" else f"{get_locale()}-{get_locale().upper()}")
        if self.font:
            font.name = self.font
        if colour is not None:
            legible_colour = palette.ensure_contrast(colour or self.foreground, background or self.panel)
            font.color.rgb = to_rgb(legible_colour)

    def fill_frame(
        self, frame: Any, content: list[Paragraph], scale: float = 1, background: str = "", align: Any = None
    ) -> None:
        """Write `content` to an empty text frame, with font sizes multiplied by `scale`."""
        for index, (text, size, colour, bold, gap) in enumerate(content):
            paragraph = frame.add_paragraph() if index else frame.paragraphs[0]
            paragraph.alignment, paragraph.space_after = align, self.to_emu(gap * size * scale)[0]
            run = paragraph.add_run()
            run.text = sanitize_text(text)
            self.set_font(run.font, size * scale, colour, bold, background)

    def add_text(
        self, box: Box, content: list[Paragraph], anchor: str = "TOP", align: str = "LEFT", pad: float = 0
    ) -> Any:
        """Add a text box, with `content` scaled down to fit inside a padding of `pad`, and return its shape.

        `anchor` and `align` are names of members of `MSO_ANCHOR` and `PP_ALIGN`.
        """
        shape = self.slide.shapes.add_textbox(*self.to_emu(*box))
        frame, scale = shape.text_frame, find_fit_scale(content, box[2] - 2 * pad, box[3] - 2 * pad)
        frame.word_wrap, frame.auto_size = True, MSO_AUTO_SIZE.NONE
        frame.vertical_anchor = getattr(MSO_ANCHOR, anchor)
        frame.margin_left = frame.margin_right = frame.margin_top = frame.margin_bottom = self.to_emu(pad)[0]
        self.fill_frame(frame, content, scale, align=getattr(PP_ALIGN, align))
        return shape

    def add_panel(self, box: Box, content: list[Paragraph], pad: float) -> None:
        """Add a filled text box, with `content` centered vertically inside a padding of `pad`."""
        set_fill(self.add_text(box, content, "MIDDLE", pad=pad), self.panel)

    def add_fitted_panel(self, box: Box, content: list[Paragraph], pad: float) -> None:
        """Add a panel at the top of `box` that is only as high as `content` needs."""
        content = [*content[:-1], content[-1]._replace(gap=0)]
        height = min(box[3], estimate_height(content, box[2] - 2 * pad) + 2 * pad)
        self.add_panel((*box[:3], height), content, pad)

    def add_rectangle(self, box: Box, colour: str) -> None:
        """Add a filled rectangle."""
        shape = self.slide.shapes.add_shape(MSO_SHAPE.RECTANGLE, *self.to_emu(*box))
        shape._element.remove(shape._element.find("{*}style"))  # or it would take the theme's shadow
        set_fill(shape, colour)

    def add_picture(self, png: bytes, box: Box, alt_text: str) -> None:
        """Add a PNG image with its alternative text."""
        shape = self.slide.shapes.add_picture(io.BytesIO(png), *self.to_emu(*box))
        shape._element.nvPicPr.cNvPr.set("descr", sanitize_text(alt_text))
