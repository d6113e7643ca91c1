"""The deck, on the default template and on a user's."""

import io
import zipfile
from dataclasses import replace

import pandas as pd
import pytest
from pptx import Presentation
from pptx.dml.color import RGBColor
from pptx.util import Pt

from kda_helpers.config.study import Study
from kda_helpers.errors import InputError
from kda_helpers.pipeline.build import load_branding
from kda_helpers.render.pptx.deck import render_deck
from kda_helpers.report import palette
from kda_helpers.report.blocks import Section, Text
from kda_helpers.report.branding import Branding
from kda_helpers.report.exhibits.builders import bars
from kda_helpers.report.slides import build_slides
from tests.render.support import LONG_LABEL, assert_valid_layout, get_text, open_deck


def test_the_deck_runs_from_a_summary_through_charts_and_actions_to_an_appendix(report, assert_wording):
    slides = open_deck(report)
    cover, *body_slides = slides.slides
    titles = [slide.shapes.title.text for slide in body_slides]
    plans = build_slides(report)
    (actions,) = [index for index, plan in enumerate(plans) if plan.figures and plan.exhibit is None]
    assert cover.shapes.title.text == "Shops" and titles == [plan.title for plan in plans]
    assert "tiles" in [block.style for block in plans[0].figures]
    assert_wording([titles[0], *titles[actions + 1 :]])
    assert len(set(titles)) == len(titles) and 1 <= len(titles[actions + 1 :]) <= 4
    assert (
        all(any(shape.has_chart for shape in slide.shapes) for slide in body_slides[:actions])
        and actions >= 5
    )
    action_labels = list(plans[actions].figures[0].frame["label"])
    assert all(label in get_text(body_slides[actions]) for label in action_labels)
    assert not any(shape.has_chart for shape in body_slides[actions].shapes)
    assert_wording(action_labels)
    for slide, plan in zip(body_slides, plans):
        assert report.base in get_text(slide)
        assert slide.notes_slide.notes_text_frame.text.split("\n") == list(plan.notes)
    assert_wording(report.base)
    method_notes = [next(note for note in plan.notes if note.startswith("Method")) for plan in plans]
    assert_wording(dict.fromkeys(method_notes))
    assert not any("Shapley" in get_text(slide) for slide in body_slides[: actions + 1])
    assert (
        LONG_LABEL
        in next(shape.chart for shape in body_slides[0].shapes if shape.has_chart).plots[0].categories
    )
    assert_valid_layout(slides)


def test_a_truncated_chart_keeps_the_bar_that_its_title_names(report, assert_wording):
    block = bars(
        pd.Series(range(20, 0, -1), [f"Shop {letter}" for letter in "ABCDEFGHIJKLMNOPQRST"]), "Shops"
    )
    slide = open_deck(replace(report, sections=[Section("x", [Text(["Shop T is last."]), block])])).slides[1]
    (chart,) = [shape.chart for shape in slide.shapes if shape.has_chart]
    assert list(chart.plots[0].categories)[-2:] == ["Shop K", "Shop T"] and chart.series[0].values[-1] == 1
    assert len(chart.series[0].values) == 12
    assert_wording(line for line in get_text(slide).splitlines() if "20" in line)


def build_template(size=(720, 540), layouts=range(11), is_dark=False, is_potx=False):
    """Return the content of python-pptx's default presentation, resized, with one confidential slide."""
    presentation, content = Presentation(), io.BytesIO()
    for owner in (presentation.slide_master, *presentation.slide_layouts):
        for offset in owner._element.xpath(".//p:spPr/a:xfrm/*"):
            for name, value in offset.items():
                offset.set(name, str(round(int(value) * (size[0] / 720 if "x" in name else size[1] / 540))))
    presentation.slide_width, presentation.slide_height = map(Pt, size)
    for index, layout in enumerate(list(presentation.slide_layouts)):
        if index not in layouts:
            presentation.slide_layouts.remove(layout)
    if is_dark:
        presentation.slide_master.background.fill.solid()
        presentation.slide_master.background.fill.fore_color.rgb = RGBColor(16, 24, 48)
    old_slide = presentation.slides.add_slide(presentation.slide_layouts[0])
    old_slide.shapes.add_textbox(0, 0, 9, 9).text = old_slide.notes_slide.notes_text_frame.text = (
        "Another client"
    )
    for button in list(presentation.slide_layouts[0].placeholders)[:1]:
        button.click_action.target_slide = old_slide
    presentation.core_properties.author = "Another client"
    presentation.save(content)
    if is_potx:
        with zipfile.ZipFile(content) as source, zipfile.ZipFile(content := io.BytesIO(), "w") as target:
            for name in source.namelist():
                target.writestr(name, source.read(name).replace(b"presentation.main", b"template.main"))
    return content.getvalue()


TEMPLATES = {
    "four by three": {},
    "small and dark": {"size": (720, 405), "is_dark": True},
    "a potx": {"size": (1440, 810), "is_potx": True},
    "portrait, with one layout": {"size": (595, 842), "layouts": [1]},
}


@pytest.mark.parametrize("kind", TEMPLATES)
def test_the_deck_fits_any_template_and_keeps_nothing_of_its_slides(report, kind):
    content = render_deck(replace(report, branding=Branding(template=build_template(**TEMPLATES[kind]))))
    slides = Presentation(io.BytesIO(content))
    assert (slides.slide_width.pt, slides.slide_height.pt) == TEMPLATES[kind].get("size", (720, 540))
    assert slides.slides[0].shapes.title.text == "Shops"
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        assert len(set(archive.namelist())) == len(archive.namelist())
        assert not any(b"Another client" in archive.read(name) for name in archive.namelist())
    chart = next(shape.chart for shape in slides.slides[1].shapes if shape.has_chart)
    assert str(chart.series[0].format.fill.fore_color.rgb) == "4F81BD"  # its theme's first accent
    background = "#101830" if "dark" in kind else palette.WHITE
    for slide in slides.slides:
        colours = slide._element.xpath(".//p:sp//a:r[not(contains(a:t, '■'))]//a:srgbClr/@val")
        assert all(palette.compute_contrast(f"#{colour}", background) >= 4.5 for colour in colours)
    assert_valid_layout(slides)


def test_content_gets_a_panel_where_the_background_is_not_solid(report):
    presentation, content = Presentation(), io.BytesIO()
    presentation.slide_master.background.fill.gradient()
    presentation.save(content)
    for slide in list(open_deck(report, Branding(template=content.getvalue())).slides)[1:]:
        panel, *shapes = [shape for shape in slide.shapes if not shape.is_placeholder]
        assert str(panel.fill.fore_color.rgb) == "FFFFFF"
        assert all(panel.top <= s.top and s.top + s.height <= panel.top + panel.height for s in shapes)


@pytest.mark.parametrize(
    ("key", "content", "message"),
    [
        ("logo", None, "No such file"),
        ("logo", b"<svg/>", "not a PNG"),
        ("template", None, "No such file"),
        ("template", b"", "as .pptx or .potx"),
        ("template", build_template()[:5000], "as .pptx or .potx"),
        ("template", build_template(layouts=[6]), "needs a layout with a title"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_is_rejected(tmp_path, key, content, message):
    if content is not None:
        (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_branding(Study.from_settings({"style": {key: tmp_path / "file"}}))
