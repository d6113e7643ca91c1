"""A client's colour, font and logo, from the [style] table to the deck and the workbook."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from PIL import Image

from kda_helpers.config.study import Study
from kda_helpers.config.study_file import load_study
from kda_helpers.errors import InputError
from kda_helpers.pipeline.paths import make_paths_relative
from kda_helpers.render.data_files import format_study_toml
from kda_helpers.report import palette
from kda_helpers.report.branding import Branding, apply_brand_colour, build_colour_map
from tests.render.support import assert_valid_layout, open_deck, open_workbook
from tests.support import make_ratings, run_kda

FONT = 'A"b</style><&=1'


def test_contrast_matches_the_wcag_ratio():
    assert palette.compute_contrast("#000000", "#ffffff") == pytest.approx(21)
    assert palette.compute_contrast("#767676", "#ffffff") == pytest.approx(4.54, abs=0.005)


def test_text_is_legible_and_action_colours_are_distinct_for_any_brand_colour():
    for channels in np.random.default_rng(0).integers(0, 256, (300, 3)).tolist() + [[0] * 3, [255] * 3]:
        colour = "#" + bytes(channels).hex()
        assert palette.compute_contrast(palette.get_text_colour(colour), colour) >= 4.5
        assert palette.compute_contrast(palette.ensure_contrast(colour), palette.WHITE) >= 4.5
        assert palette.compute_contrast(palette.compute_tint(colour, 1), palette.FOREGROUND) >= 4.5
        mapped = [
            build_colour_map(colour).get(key, key) for key in (palette.BLUE, palette.ORANGE, palette.GREY)
        ]
        for first, second in combinations(mapped, 2):
            assert np.linalg.norm(np.subtract(*(list(palette.parse_rgb(c)) for c in (first, second)))) > 40


@pytest.mark.parametrize("colour", ["#c8102e", "#ff0000", "#800000", "#ff6600", "#ffd500"])
def test_a_warm_colour_never_replaces_the_positive_colour(colour):
    assert build_colour_map(colour) == {} and Branding(colour).css_variables["--brand"] == palette.BLUE


def write_logo(directory):
    Image.new("RGB", (300, 100), "#aa0044").save(directory / "logo.jpg")
    return directory / "logo.jpg"


def test_the_deck_and_the_workbook_take_the_logo_the_colour_and_the_font(report, tmp_path):
    branding = Branding.from_style(
        Study.from_settings({"style": {"colour": "#A04", "font": FONT, "logo": write_logo(tmp_path)}}).style
    )
    branded = replace(
        report, sections=[apply_brand_colour(section, branding.colour) for section in report.sections]
    )
    slides, workbook = open_deck(branded, branding), open_workbook(branded, branding)
    for slide in slides.slides:
        assert slide.shapes.title.text_frame.paragraphs[0].runs[0].font.name == FONT
        (picture,) = [shape for shape in slide.shapes if hasattr(shape, "image")]
        assert picture.width / picture.height == pytest.approx(3, rel=0.01)
    chart = next(shape.chart for shape in slides.slides[1].shapes if shape.has_chart)
    assert str(chart.series[0].format.fill.fore_color.rgb) == "AA0044"
    header = workbook["Importance"]["A1"]
    assert (header.fill.fgColor.rgb, header.font.color.rgb) == ("FFAA0044", "FFFFFFFF")
    assert header.font.name == FONT
    assert len(workbook["Index"]._images) == 1 and not set('<>";') & set(
        branding.css_variables["--font"][1:-1]
    )
    assert_valid_layout(slides)


def test_a_white_logo_gets_a_backdrop_on_white_and_none_on_black(tmp_path):
    image = Image.new("RGBA", (80, 40), (0, 0, 0, 0))
    image.paste("white", (20, 10, 60, 30))
    image.save(tmp_path / "white.png")
    logo = Branding.from_style({"logo": tmp_path / "white.png"}).logo
    assert logo.ensure_contrast(palette.BLACK) is logo
    assert logo.ensure_contrast(palette.WHITE).image.getpixel((0, 0)) == (0, 0, 0, 255)


@pytest.mark.parametrize("style", [{"colour": "blue"}, {"color": "#123456"}, {"font": "a\nb"}, {"logo": 1}])
def test_an_invalid_style_is_rejected(style):
    with pytest.raises(InputError, match="colour|font|logo"):
        Study.from_settings({"style": style})


def test_a_missing_logo_stops_the_report_before_any_notebook(tmp_path):
    make_ratings(60).to_csv(tmp_path / "s.csv", index=False)
    (tmp_path / "s.toml").write_text('[style]\nlogo = "gone.png"')
    process = run_kda("report", "s.csv", cwd=tmp_path)
    assert (
        process.returncode == 2
        and "gone.png" in process.stderr
        and "Notebooks" not in process.stdout + process.stderr
    )
    assert not (tmp_path / "reports").exists()


def test_style_paths_are_read_and_written_relative_to_the_study_file(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "s.toml").write_text('data = "s.csv"\n[style]\nlogo = "art/l.png"\ntemplate = "t.potx"')
    text = format_study_toml(make_paths_relative(tmp_path / "out", load_study(tmp_path / "s.toml")), "")
    (tmp_path / "out/study.toml").write_text(text)
    paths = [path.resolve() for path in load_study(tmp_path / "out/study.toml").style.values()]
    assert paths == [tmp_path / "art/l.png", tmp_path / "t.potx"] and str(tmp_path) not in text
