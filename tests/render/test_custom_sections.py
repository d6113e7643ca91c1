"""An analyst's custom findings, tables, figures and methods in the page, deck and workbook."""

import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from matplotlib import pyplot
from pptx import Presentation

import kda_helpers as kda
from kda_helpers.analysis.diagnostics.method_agreement import compare_methods
from kda_helpers.core.result import Result
from kda_helpers.core.store import RunStore
from kda_helpers.notebook import Run
from kda_helpers.render.data_files import format_results_json
from kda_helpers.render.pptx.deck import render_deck
from kda_helpers.render.xlsx import render_workbook
from kda_helpers.report.blocks import Section
from kda_helpers.report.document import Report
from tests.render.support import get_text
from tests.support import make_ratings, make_sample, render_sections


@pytest.fixture
def run(tmp_path):
    frame = make_ratings(150).assign(plan=["basic", "plus", "top"] * 50)
    sample = make_sample(frame, drivers=["a", "b", "c", "plan"], labels={"a": "Speed"}, resamples=50)
    new_run = Run([sample], RunStore(tmp_path))
    new_run.save(kda.importance(sample, "shapley"))
    return new_run


@pytest.fixture
def render_outputs(run, tmp_path):
    """Return a function that renders the page, the slides after the cover, the workbook and the report."""

    def render_files():
        store = RunStore(tmp_path)
        report = Report(
            run.sample.study, run.samples, store.read_items(Result), store.read_items(Section), {}
        )
        page = BeautifulSoup(render_sections(report), "html.parser")
        slides = list(Presentation(io.BytesIO(render_deck(report))).slides)[1:]
        return page, slides, openpyxl.load_workbook(io.BytesIO(render_workbook(report))), report

    return render_files


def read_html_rows(table):
    return [[cell.get_text() for cell in row.find_all(["th", "td"])] for row in table.find_all("tr")]


def read_slide_rows(slide):
    (table,) = [shape.table for shape in slide.shapes if shape.has_table]
    return [[cell.text for cell in row.cells] for row in table.rows]


def test_one_string_is_one_sentence_and_a_series_is_a_table(run, render_outputs):
    run.conclude("mine", "Speed leads.", gaps=pd.Series({"a": 1.25, "b": -0.5}, name="gap"))
    page, (slide,), workbook, _ = render_outputs()
    assert [p.get_text() for p in page.select(".finding p")] == ["Speed leads."]
    assert slide.shapes.title.text == "Speed leads."
    assert (
        read_html_rows(page.table)
        == read_slide_rows(slide)
        == [["driver", "gap"], ["Speed", "1.25"], ["b", "−0.50"]]
    )
    assert list(workbook["Gaps"].values)[1:] == [("Speed", 1.25, "a"), ("b", -0.5, "b")]
    assert list(workbook["Findings"].values)[1:] == [("Mine", "Speed leads.")]


def test_a_tables_note_is_on_its_slide_and_its_sheet(run, render_outputs):
    run.show(pd.DataFrame({"n": [3]}), "Mine", note="Counted by hand.")
    _, (slide,), workbook, _ = render_outputs()
    assert "Counted by hand." in [shape.text for shape in slide.shapes if shape.has_text_frame]
    assert workbook["Mine"]["A4"].value == "Counted by hand."


EDGE_CASE_TABLES = {
    "unnamed index": (pd.DataFrame({"n": [3, 4]}, ["x", "y"]), [["row", "n"], ["x", "3"], ["y", "4"]]),
    "row numbers": (pd.DataFrame({"n": [3]}), [["n"], ["3"]]),
    "years": (pd.Series([7], pd.Index([2024], name="year")), [["year", "value"], ["2024", "7"]]),
    "two levels each way": (
        pd.DataFrame({"g": ["u"], "h": [1], "v": [2.0]}).groupby(["g", "h"]).agg(["min", "max"]),
        [["g", "h", "v min", "v max"], ["u", "1", "2", "2"]],
    ),
    "index named as a column": (
        pd.DataFrame({"g": [5]}, pd.Index(["u"], name="g")),
        [["g", "g (2)"], ["u", "5"]],
    ),
    "names of built-in columns": (
        pd.DataFrame({"share": [0.25], "direction": [45], "low": ["=1+1"]}),
        [["share", "direction", "low"], ["0.250", "45", "=1+1"]],
    ),
    "dates, intervals and missing values": (
        pd.DataFrame(
            {
                0: pd.to_datetime(["2024-03-01", None]),
                1: pd.cut([1, 3], [0, 2, 4]),
                2: pd.array([1, None], "Int64"),
                3: [np.inf, 2.0],
                4: [True, False],
            }
        ),
        [list("01234"), ["2024-03-01", "(0, 2]", "1", "–", "Yes"], ["–", "(2, 4]", "–", "2", "No"]],
    ),
}


@pytest.mark.parametrize("kind", EDGE_CASE_TABLES)
def test_any_table_keeps_its_index_headings_and_values(run, render_outputs, kind):
    frame, rows = EDGE_CASE_TABLES[kind]
    run.show(frame, "Mine: a/b?")
    page, (slide,), workbook, _ = render_outputs()
    assert read_html_rows(page.table) == read_slide_rows(slide) == rows
    sheet = workbook["Mine  a b"]
    assert list(next(sheet.values)) == rows[0] and sheet.max_row == len(rows)
    assert not any(cell.data_type == "f" for row in sheet.iter_rows() for cell in row)


def test_two_tables_of_one_name_are_both_kept_and_indexed(run, render_outputs):
    for name, value in (("first", 1), ("second", 2), ("second", 3)):
        run.conclude(name, ["Said."], index=pd.DataFrame({"n": [value]}))
    _, slides, workbook, report = render_outputs()
    links = [cell.hyperlink.location[:-3].strip("'") for cell in workbook["Index"]["A"] if cell.hyperlink]
    assert links == workbook.sheetnames[1:] and len({slide.shapes.title.text for slide in slides}) == 3
    assert [workbook[name]["A2"].value for name in links[:3]] == [1, 2, 3]
    saved = json.loads(format_results_json(report))["findings"]
    assert [finding["tables"]["index"]["columns"]["n"] for finding in saved] == [[1], [2], [3]]


def test_a_figure_and_bars_reach_every_output_and_evidence_gets_no_slide(run, render_outputs):
    axes = pd.Series([1, 2], ["$5 - $10", "more"]).plot.bar()
    run.show(axes, "My chart")
    assert not pyplot.get_fignums()
    run.show(kda.bars(pd.Series({"a": 0.5, "b": -0.25}), "My bars", labels=run.labels))
    run.show(pd.Series([1, 2]).plot(), "A check", evidence=True)
    page, (picture, bars), workbook, _ = render_outputs()
    assert [image["alt"] for image in page.find_all("img")] == ["My chart", "A check"]
    assert [shape.image.ext for shape in picture.shapes if hasattr(shape, "image")] == ["png"]
    assert len(workbook["My chart"]._images) == 1
    (chart,) = [shape.chart for shape in bars.shapes if shape.has_chart]
    assert chart.series[0].values == (0.5, -0.25)
    assert [value.get_text() for value in page.select(".bar-value")] == ["+0.50", "−0.25"]
    assert list(workbook["My bars"].values)[1:] == [("Speed", 0.5), ("b", -0.25)]


def test_a_truncated_table_or_chart_has_a_footnote(run, render_outputs, assert_wording):
    run.conclude("long", "Said.", figures=pd.Series(range(50)), chart=kda.bars(pd.Series(range(50)), "Long"))
    page, slides, workbook, _ = render_outputs()
    assert (
        len(read_html_rows(page.table)) == workbook["Figures"].max_row == 51
        and len(read_slide_rows(slides[0])) == 13
    )
    assert len(page.select(".bar")) == 30 and len(slides) == 2
    assert_wording(key.get_text() for key in page.select(".key"))
    for slide in slides:
        assert_wording(line for line in get_text(slide).splitlines() if " 50 " in line)


def test_a_wide_table_is_truncated_only_on_its_slide(run, render_outputs, assert_wording):
    run.show(pd.DataFrame([range(15)]), "Wide")
    page, (slide,), workbook, _ = render_outputs()
    assert len(read_html_rows(page.table)[1]) == workbook["Wide"].max_column == 15
    assert read_slide_rows(slide)[1] == list("0123456789")
    assert_wording(line for line in get_text(slide).splitlines() if " 15 " in line)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pd.Series([1, 2], ["x", "x"]), (1, 2)),
        (pd.Series([0.0, 0.0]), (0, 0)),
        (pd.Series([np.nan, -3.0, np.inf], pd.MultiIndex.from_product([["u"], [1, 2, 3]])), (-3,)),
        (pd.Series([], dtype=float), None),
    ],
)
def test_bars_take_any_series(run, render_outputs, values, expected):
    run.show(kda.bars(values, "Odd"))
    page, slides, *_ = render_outputs()
    charts = [shape.chart.series[0].values for slide in slides for shape in slide.shapes if shape.has_chart]
    assert charts == ([expected] if expected else []) and len(page.select(".bar")) == len(expected or ())


def test_a_custom_method_joins_the_comparison_and_the_files(run, render_outputs):
    assert list(run.X) == ["a", "b", "c", "plan=plus", "plan=top"]
    run.add_method("net", pd.Series([4.0, -2.0, 0.0, 1.0, -1.0], run.X.columns), title="Elastic net")
    comparison = compare_methods(run.results(), run.result().ranked.assign(beats_noise=True))
    assert comparison.by_method["Elastic net"].to_dict() == {"a": 50, "b": 25, "c": 0, "plan": 25}
    assert comparison.by_family.shape[1] == 1
    *_, workbook, report = render_outputs()
    assert list(report.importance.query("method == 'net'")["direction"]) == [1, -1, 0, 0]
    assert sum("net" in row for row in workbook["All methods"].values) == 4
    run.add_method("net", pd.Series({"b": 1.0}), family="Penalized")
    comparison = compare_methods(run.results(), run.result().ranked.assign(beats_noise=True))
    assert comparison.by_family["Penalized"]["b"] == 100


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run: run.add_method("shapley", pd.Series({"a": 1})), "built-in"),
        (lambda run: run.add_method("net", pd.Series({"plann": 1})), "Did you mean 'plan'"),
        (lambda run: run.add_method("net", pd.Series({"a": np.nan})), "no number for 'a'"),
        (lambda run: run.show(pd.Series([1])), "caption"),
        (lambda run: run.conclude("mine", "Said.", extra={"a": 1}), "of type dict"),
    ],
)
def test_an_invalid_argument_raises_an_input_error(run, call, message):
    with pytest.raises(kda.InputError, match=message):
        call(run)
