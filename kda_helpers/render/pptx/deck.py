"""Renders report.pptx: lays out the planned slides on a template."""

import copy
import io
from dataclasses import replace
from typing import Any

from pptx.enum.shapes import PP_PLACEHOLDER as KIND
from pptx.shapes.autoshape import Shape
from pptx.util import Pt

from kda_helpers.render.label_placement import estimate_width, shortened
from kda_helpers.render.pptx.exhibits import draw_exhibit
from kda_helpers.render.pptx.shapes import Box, compute_overlap, remove_elements
from kda_helpers.render.pptx.slide_writer import SlideWriter
from kda_helpers.render.pptx.template import (
    BODY_TYPES,
    Placeholder,
    Template,
    find_placeholders,
    open_template,
)
from kda_helpers.render.pptx.text import Paragraph, estimate_height, find_fit_scale, sanitize_text
from kda_helpers.render.pptx.theme import find_background_shapes
from kda_helpers.report import palette
from kda_helpers.report.branding import Branding, Logo, apply_brand_colour
from kda_helpers.report.document import Report
from kda_helpers.report.localization import t
from kda_helpers.report.slides import Slide, build_slides

BASE_LINE_HEIGHT, GUTTER, COVER_BAND_HEIGHT = 26, 28, 110
TRUST_BAND_HEIGHT, CARD_HEIGHT, MIN_SENTENCES_HEIGHT = 90, 110, 60
MIN_CARD_SCALE = 0.9  # of the font size; below it, cards omit their detail


def render_deck(report: Report) -> bytes:
    """Render `report` as the content of a .pptx file."""
    branding, template = report.branding, open_template(report.branding)
    layout, properties = template.content, template.presentation.core_properties
    colours, box = template.get_colours(layout), template.get_content_box(layout)
    if branding.template and not branding.colour:
        branding = replace(branding, colour=colours.accent)
        report = replace(report, sections=[apply_brand_colour(s, colours.accent) for s in report.sections])
    properties.title, properties.last_modified_by = sanitize_text(report.title)[:250], ""
    _add_cover(template, branding, report)
    title, footers = template.read_title(layout), _build_footers(layout, report.title)
    logo = branding.logo and branding.logo.ensure_contrast(colours.background)
    for number, slide in enumerate(build_slides(report), 2):
        new_slide = template.presentation.slides.add_slide(layout)
        writer = SlideWriter(new_slide, template.unit, colours.background, colours.foreground, branding)
        _fill_placeholder(writer, title, [slide.title], 26)
        _remove_empty_placeholders(new_slide)
        if colours.needs_panel:
            writer.add_rectangle((box[0] - 4, box[1] - 4, box[2] + 8, box[3] + 10), writer.background)
        _draw_body(writer, _draw_base_line(writer, box, slide.base or report.base, logo), slide)
        for footer in map(copy.deepcopy, footers):
            footer.nvSpPr.cNvPr.set("id", str(new_slide.shapes._next_shape_id))
            new_slide.shapes._spTree.insert_element_before(footer, "p:extLst")
            for field in footer.xpath(".//a:fld[@type='slidenum']/a:t"):
                field.text = str(number)
        new_slide.notes_slide.notes_text_frame.text = "\n".join(map(sanitize_text, slide.notes))
    buffer = io.BytesIO()
    template.presentation.save(buffer)
    return buffer.getvalue()


def _remove_empty_placeholders(slide: Any) -> None:
    """Remove the placeholders of `slide` that contain no text."""
    remove_elements(shape._element for shape in slide.placeholders if not shape._element.xpath(".//a:t"))


def _fill_placeholder(writer: SlideWriter, target: Placeholder, texts: list[str], max_size: float) -> None:
    """Write `texts` to a placeholder. It keeps its position and style, but its font may shrink to fit."""
    size, gap = min(target.font_size or max_size, max_size), 0.2 if len(texts) > 1 else 0
    content = [Paragraph(s.upper() if target.is_upper else s, size, bold=True, gap=gap) for s in texts]
    size *= find_fit_scale(content, target.box[2] - 15, target.box[3] - 6)
    frame = next(s for s in writer.slide.placeholders if s.placeholder_format.type == target.kind).text_frame
    frame.text = "\n".join(map(sanitize_text, texts))
    for run in (run for paragraph in frame.paragraphs for run in paragraph.runs):
        writer.set_font(run.font, size, target.colour, None, writer.background)


def _add_cover(template: Template, branding: Branding, report: Report) -> None:
    """Add the title slide, with the report's title, subtitle and sample description, and any logo.

    Without a user's template, it has the brand colour and a white band along the bottom.
    """
    layout, (slide_width, slide_height) = template.cover, template.size
    slide, colours = template.presentation.slides.add_slide(layout), template.get_colours(layout)
    writer = SlideWriter(slide, template.unit, colours.background, colours.foreground, branding)
    subtitles = find_placeholders(layout, KIND.SUBTITLE) or find_placeholders(layout, *BODY_TYPES)
    placeholders = [template.read_title(layout)]
    placeholders += [template.read_placeholder(layout, shape) for shape in subtitles[:1]]
    if not branding.template:
        placeholders = [placeholder._replace(colour=writer.foreground) for placeholder in placeholders]
    title, *subtitle = placeholders
    texts = [t("Key driver analysis"), report.subtitle, report.base]
    _fill_placeholder(writer, title, [report.title], 44)
    if subtitle:
        _fill_placeholder(writer, subtitle[0], texts, 18)
    else:
        left, top, width, height = title.box
        subtitle_box = (left + 7, min(top + height, slide_height - 90), width - 14, 80)
        writer.add_text(subtitle_box, [Paragraph(text, 16) for text in texts])
    _remove_empty_placeholders(slide)
    if not branding.template:
        band = (0, slide_height - COVER_BAND_HEIGHT, slide_width, COVER_BAND_HEIGHT)
        writer.add_rectangle(band, palette.WHITE)
    if branding.logo:
        logo = branding.logo.ensure_contrast(writer.background if branding.template else palette.WHITE)
        writer.add_picture(logo.png, _choose_logo_box(template, logo, placeholders), t("Logo"))


def _choose_logo_box(template: Template, logo: Logo, placeholders: list[Placeholder]) -> Box:
    """Return the box for `logo` in the cover's corner that overlaps `placeholders` least, then artwork."""
    (slide_width, slide_height), (width, height) = template.size, logo.fit_size(220, 56)
    lefts, tops = (55, slide_width - 55 - width), (slide_height - 55 - height / 2, 24)
    corners = [(left, top, width, height) for top in tops for left in lefts]
    artwork = [template.get_box(shape) for shape in find_background_shapes(template.cover)]
    layers = [placeholder.box for placeholder in placeholders], artwork
    return min(corners, key=lambda c: [round(sum(compute_overlap(c, b) for b in boxes)) for boxes in layers])


def _build_footers(layout: Any, text: str) -> list[Any]:
    """Return XML copies of the footer and slide number placeholders of `layout`, to insert in slides.

    A footer that the template leaves blank gets `text`. One with a link or an image is omitted.
    """
    footers = []
    for model in find_placeholders(layout, KIND.FOOTER, KIND.SLIDE_NUMBER):
        shape = Shape(copy.deepcopy(model._element), layout.shapes)
        # LibreOffice misplaces a footer that only inherits its position.
        shape.left, shape.top, shape.width, shape.height = model.left, model.top, model.width, model.height
        if model.placeholder_format.type == KIND.FOOTER and shape.text.strip("<>").lower() in ("", "footer"):
            shape.text = sanitize_text(shortened(text, 70)) or " "
            shape.text_frame.paragraphs[0].runs[0].font.size = Pt(9)
        if not shape._element.xpath(".//@r:id | .//@r:embed"):  # a copied link would have no target
            footers.append(shape._element)
    return footers


def _draw_base_line(writer: SlideWriter, box: Box, base: str, logo: Logo | None) -> Box:
    """Draw `base`, the sample's description, and any logo at the bottom of `box`. Return the box above."""
    left, top, width, height = box[0] + 7, box[1], box[2] - 14, box[3] - BASE_LINE_HEIGHT
    logo_width, logo_height = logo.fit_size(110, BASE_LINE_HEIGHT - 2) if logo else (0, 0)
    text_box = (left, top + height, width - logo_width - 8, BASE_LINE_HEIGHT)
    writer.add_text(text_box, [Paragraph(base, 11, writer.muted)], "BOTTOM")
    if logo:
        logo_box = (left + width - logo_width, top + box[3] - logo_height, logo_width, logo_height)
        writer.add_picture(logo.png, logo_box, t("Logo"))
    return left, top, width, height


def _draw_body(writer: SlideWriter, box: Box, slide: Slide) -> None:
    """Draw a slide's content in `box`: actions, a summary, an exhibit, or only sentences."""
    if [block.style for block in slide.figures] == ["cards"] and slide.exhibit is None:
        _draw_actions(writer, box, slide.figures[0].frame.to_dict("records"))
    elif slide.figures:
        _draw_summary(writer, box, slide)
    elif slide.exhibit is not None:
        draw_exhibit(writer, box, slide.exhibit, slide.sentences, slide.title)
    elif slide.sentences:
        writer.add_fitted_panel(box, [Paragraph(sentence, 18, gap=1.0) for sentence in slide.sentences], 24)


def _draw_summary(writer: SlideWriter, box: Box, slide: Slide) -> None:
    """Draw a summary slide in `box`, from whichever of these parts `slide` has.

    The score tile and the exhibit go on the left, the action cards and the sentences on the right, and the
    first "facts" item in a panel below. Sentences that do not fit on the right go in that panel.
    """
    left, top, width, height = box
    items = {block.style: block.frame.to_dict("records") for block in slide.figures}
    # Sentences that do not fit under the cards go in the panel, since they may warn of a driver in the chart.
    is_crowded = height - TRUST_BAND_HEIGHT - CARD_HEIGHT * len(items.get("cards", [])) < MIN_SENTENCES_HEIGHT
    for fact in items.get("facts", [])[:1]:
        text = " ".join(filter(None, [fact["value"], fact["detail"]]))
        content = [Paragraph(fact["label"], 12, bold=True), Paragraph(text, 12)]
        if is_crowded and slide.sentences:
            content.insert(0, Paragraph(" ".join(slide.sentences), 12, gap=0.3))
        panel_height = min(TRUST_BAND_HEIGHT + 30 * is_crowded, estimate_height(content, width - 16) + 18)
        height -= panel_height + 8
        writer.add_panel((left, top + height + 8, width, panel_height), content, 8)
    chart_width = (0.4 if slide.exhibit is None else 0.58) * width
    sidebar = (left + chart_width + GUTTER, top, width - chart_width - GUTTER, height)
    cards_height = _draw_cards(writer, sidebar, items["cards"]) if "cards" in items else 0
    if slide.sentences and not is_crowded:
        content = [Paragraph(sentence, 13 if cards_height else 15, gap=0.6) for sentence in slide.sentences]
        writer.add_text((sidebar[0], top + cards_height, sidebar[2], height - cards_height), content)
    for tile in items.get("tiles", [])[:1]:
        score = Paragraph(tile["value"], 44, writer.accent, True)
        score_width = min(chart_width / 2, estimate_width(score.text, 56) + 12)
        writer.add_text((left, top, score_width, 64), [score], "MIDDLE")
        content = [Paragraph(tile["label"], 14, bold=True), Paragraph(tile["detail"], 12, writer.muted)]
        writer.add_text((left + score_width, top, chart_width - score_width, 64), content, "MIDDLE")
        top, height = top + 76, height - 76
    if slide.exhibit is not None:
        draw_exhibit(writer, (left, top, chart_width, height), slide.exhibit)


def _build_card_heading(card: dict[Any, Any], label_size: float, value_size: float) -> list[Paragraph]:
    """Build the paragraphs for a card's coloured label and its value, in the given font sizes."""
    label = Paragraph(card["label"], label_size, card["colour"], True)
    return [label, Paragraph(card["value"], value_size, bold=True)]


def _draw_cards(writer: SlideWriter, box: Box, cards: list[dict[Any, Any]]) -> float:
    """Draw `cards` one below another in `box`, all at one font scale, and return their total height.

    Each has a colour stripe, its `label` and `value`, and its `detail` if all details fit.
    """
    left, top, width, height = box
    step = min(CARD_HEIGHT, height / len(cards))
    contents = [[*_build_card_heading(card, 12, 17), Paragraph(card["detail"], 12)] for card in cards]
    if min(find_fit_scale(content, width - 34, step - 14) for content in contents) < MIN_CARD_SCALE:
        contents = [content[:2] for content in contents]  # the slide of actions gives the details
    scale = min(find_fit_scale(content, width - 34, step - 14) for content in contents)
    for index, (card, content) in enumerate(zip(cards, contents)):
        writer.add_rectangle((left, top + index * step, 4, step - 10), card["colour"])
        scaled = [paragraph._replace(size=paragraph.size * scale) for paragraph in content]
        writer.add_text((left + 14, top + index * step, width - 14, step - 10), scaled, "MIDDLE")
    return step * len(cards)


def _draw_actions(writer: SlideWriter, box: Box, cards: list[dict[Any, Any]]) -> None:
    """Draw a row in `box` for each of `cards`: `label` and `value` on the left, `detail` on the right."""
    left, top, width, height = box
    step, split = min(120, height / len(cards)), 0.38 * width
    for index, card in enumerate(cards):
        y, row_height = top + index * step + 4, step - 12
        writer.add_rectangle((left, y, 6, row_height), card["colour"])
        writer.add_panel((left + 6, y, split - 6, row_height), _build_card_heading(card, 14, 20), 12)
        writer.add_panel((left + split, y, width - split, row_height), [Paragraph(card["detail"], 16)], 12)
