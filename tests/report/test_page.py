"""The HTML report's length, vocabulary, group selector and priority map, on desktop, mobile and print."""

import itertools
import json
import re

import numpy as np
import pandas as pd
import pytest

import kda_helpers as kda
from kda_helpers.core.result import deserialize_frame
from kda_helpers.notebook import Run
from kda_helpers.preprocessing.labels import build_short_labels
from kda_helpers.report.blocks import Quadrants
from kda_helpers.report.column_formats import ID_LABELS
from tests.browser import open_page
from tests.support import make_ratings, make_sample, run_kda

JARGON_PATTERN = (
    r"\b(rows?\b|noise|resampl|interval|R²|log-odds|imput|significan|coefficient|tier|Shapley|cause)"
)
HAS_OVERFLOW_SCRIPT = """[...document.querySelectorAll("html, main *")]
    .filter((element) => element.matches("html, .scroll") || getComputedStyle(element).overflowX === "auto")
    .some((element) => element.scrollWidth > element.clientWidth + 1)"""


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("page")
    process = run_kda("report", "--methods", "shapley", "--out", "out", cwd=directory)
    assert process.returncode == 0, process.stderr
    return directory / "out"


@pytest.fixture(scope="module")
def browser(output_directory):
    with open_page(output_directory / "index.html") as browser_page:
        yield browser_page


@pytest.fixture
def page(browser, output_directory):
    browser.set_viewport_size({"width": 1280, "height": 800})
    browser.emulate_media(media="screen")
    browser.goto((output_directory / "index.html").as_uri())
    return browser


def test_summary_fits_in_the_first_viewport(page):
    for part in (".headline", ".tiles", ".bars", ".cards", ".facts"):
        box = page.locator(f"#answer {part}").bounding_box()
        assert box["y"] + box["height"] <= 800
    assert page.locator("#answer .cards > div").count() == 3


def test_folded_page_is_short_and_has_no_jargon(page):
    assert page.evaluate("document.documentElement.scrollHeight") <= 10_000
    assert len(page.locator("body").inner_text().split()) <= 1_500
    chapters = page.locator("main > section:not(.evidence)")
    assert not re.search(JARGON_PATTERN, " ".join(chapters.all_inner_texts()), re.IGNORECASE)
    assert all(chapter.locator("h2").first.inner_text().endswith(".") for chapter in chapters.all())


def test_rounding_note_is_shown_when_nps_components_do_not_add_up(page, output_directory, assert_wording):
    findings = json.loads((output_directory / "results.json").read_text("utf-8"))["findings"]
    [standing] = [finding for finding in findings if finding["name"] == "standing"]
    values = deserialize_frame(standing["tables"]["standing"])["value"].round()
    assert values["promoters"] - values["detractors"] != values["nps"]
    assert_wording(page.locator("#standing .lead").first.inner_text())


def test_axe_reports_no_serious_violation(page):
    from axe_playwright_python.sync_playwright import Axe

    page.locator("#priorities .more > summary").click()
    violations = Axe().run(page, options={"preload": False}).response["violations"]
    assert [item["id"] for item in violations if item["impact"] in ("serious", "critical")] == []


def test_keyboard_selection_switches_both_charts_to_the_group(page, output_directory, assert_wording):
    select = page.locator("#importance select")
    select.press("ArrowDown")
    group = select.locator("option:checked").inner_text()
    shares = pd.read_csv(output_directory / "importance.csv").query(
        "method == 'shapley' and segment == @group"
    )["share"]
    bar_texts = page.locator("#importance .bar-value:visible").all_inner_texts()
    assert [int(text.partition("%")[0]) for text in bar_texts] == sorted(shares.round(), reverse=True)
    assert page.locator("#priorities figcaption:visible").inner_text().startswith(group)
    assert_wording(page.locator("#importance .title").get_attribute("data-whose"))


@pytest.mark.parametrize("width", [1280, 390])
def test_map_labels_are_not_truncated_and_do_not_overlap(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    select = page.locator("#priorities select")
    for index in range(select.locator("option").count()):
        select.select_option(index=index)
        names = page.locator("#priorities .name:visible")
        boxes = names.evaluate_all(
            "(elements) => elements.map((element) => element.getBoundingClientRect().toJSON())"
        )
        assert len(boxes) > 4 and "…" not in "".join(names.all_text_contents())
        for first, second in itertools.combinations(boxes, 2):
            overlap_width = min(first["right"], second["right"]) - max(first["left"], second["left"])
            assert (
                overlap_width < 1
                or min(first["bottom"], second["bottom"]) - max(first["top"], second["top"]) < 3
            )


@pytest.mark.parametrize(("media", "width"), [("screen", 390), ("print", 700)])
def test_unfolded_page_has_no_horizontal_overflow(page, media, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.locator("#the-evidence button").click()
    page.emulate_media(media=media)
    page.wait_for_function(f"() => !{HAS_OVERFLOW_SCRIPT}", timeout=10_000)
    assert page.locator("table:visible").count() > 30


def test_simulator_readout_matches_slider_after_back_navigation(page, output_directory):
    page.locator(".simulator input").first.press("End")
    page.goto((output_directory / "chapters/23_prize.html").as_uri())
    page.go_back()
    slider = page.locator(".simulator label").first
    assert float(slider.locator("output").inner_text()) == pytest.approx(
        float(slider.locator("input").input_value()), abs=0.01
    )


def get_quadrant_charts(section):
    return [block for block in section.blocks if isinstance(block, Quadrants)]


@pytest.mark.parametrize("seed", range(4))
def test_quadrant_of_each_point_matches_its_action(seed):
    rng = np.random.default_rng(seed)
    frame = make_ratings(700, seed, effects=rng.choice([-0.3, 0, 0.2, 0.5], 6))
    frame = frame.assign(
        twin=frame["a"].where(rng.random(700) < 0.98, 3), age=30 + 5 * frame["b"] + rng.integers(0, 20, 700)
    )
    [chart] = get_quadrant_charts(kda.sections.priorities(Run([make_sample(frame, resamples=50)], None)))
    x_threshold, y_threshold = chart.thresholds
    quadrant_actions = [ID_LABELS["action"][action] for action in ("improve", "protect")]
    for point in chart.frame.itertuples():
        quadrant = chart.quadrant_labels[int(point.x >= x_threshold)][1] if point.y >= y_threshold else ""
        assert quadrant == (point.group if point.group in quadrant_actions else "")


def test_selector_omits_suppressed_groups():
    frame = make_ratings(500).assign(region=["North"] * 250 + ["South"] * 200 + ["East"] * 47 + ["Isle"] * 3)
    total, *views = get_quadrant_charts(
        kda.sections.priorities(Run([make_sample(frame, resamples=50, segments="region")], None))
    )
    assert [label for *_, label in total.views] == ["North", "South"] and len(views) == 2


def test_every_actionable_driver_has_a_slider():
    frame = make_ratings(300, effects=[0.2] * 12).join(
        make_ratings(300, seed=1, effects=[0] * 4).iloc[:, :4].add_suffix("x")
    )
    assert len(kda.sections.simulator(Run([make_sample(frame, resamples=0)], None)).blocks[0].frame) == 16


def test_short_labels_drop_the_common_prefix_of_a_battery():
    suffixes = (
        "offers a very wide choice of things to eat and drink on board",
        "is on time, whatever the weather",
    )
    questions = {f"q{n}": f"Northern Lights Air {text}" for n, text in enumerate(suffixes)}
    questions |= {
        "q2": "Northern Lights Air’s seats are wide and comfortable",
        "JobLevel": "JobLevel",
        "Q7_a": "Q7_a",
    }
    assert list(build_short_labels(questions, {}).values())[1:] == [
        "Is on time, whatever the weather",
        "Seats are wide and comfortable",
        "Job level",
        "Q7_a",
    ]
