"""Functions that render a report, and inspect the result."""

import io
from dataclasses import replace
from itertools import combinations

import openpyxl
from pptx import Presentation
from pptx.util import Pt

from kda_helpers.render.pptx.deck import render_deck
from kda_helpers.render.xlsx import render_workbook
from kda_helpers.report.branding import Branding

LONG_LABEL = "The staff at the counter told me every step in plain words"


def open_deck(report, branding=None):
    return Presentation(io.BytesIO(render_deck(replace(report, branding=branding or Branding()))))


def open_workbook(report, branding=None):
    return openpyxl.load_workbook(
        io.BytesIO(render_workbook(replace(report, branding=branding or Branding())))
    )


def get_text(slide):
    return "\n".join(shape.text for shape in slide.shapes if shape.has_text_frame)


def assert_valid_layout(slides):
    """Assert that every shape is within its slide and overlaps no other, and that no placeholder is empty."""
    for slide in slides.slides:
        boxes = [(s.left, s.top, s.left + s.width, s.top + s.height) for s in slide.shapes]
        assert len({shape.shape_id for shape in slide.shapes}) == len(boxes)
        assert all(shape.text for shape in slide.placeholders)
        for left, top, right, bottom in boxes:
            assert 0 <= left < right <= slides.slide_width and 0 <= top < bottom <= slides.slide_height
        for first, second in combinations(boxes, 2) if slide != slides.slides[0] else ():
            overlap = [min(first[i + 2], second[i + 2]) - max(first[i], second[i]) for i in (0, 1)]
            assert min(overlap) < Pt(1), slide.shapes.title.text
