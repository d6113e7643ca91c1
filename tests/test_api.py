"""The Python API: copying an `Analysis`, the input's index, discoverability and custom forests."""

import copy
import pickle
import pydoc
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor

import kda_helpers as kda
from kda_helpers.config.study import Study
from kda_helpers.notebook import Run
from tests.reading_support import lower_size_thresholds
from tests.support import make_ratings, make_sample, run_analysis


def build_survey(row_count=400):
    """Build a survey with a `region` column and an index of unsorted strings."""
    survey = make_ratings(row_count).assign(region=["North", "South"] * (row_count // 2))
    return survey.set_axis(pd.Index([f"r{number}" for number in range(row_count, 0, -1)], name="key"))


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
@pytest.mark.parametrize("settings", [{"segments": ["region"]}, {"each": "region", "group": "North"}])
def test_analysis_can_be_copied_and_pickled(clone, settings):
    analysis = run_analysis(build_survey(), resamples=50, **settings)
    expected_advice = analysis.advice
    cloned = clone(analysis)
    assert cloned.study == analysis.study
    assert cloned.advice.equals(expected_advice)
    assert cloned.importance.equals(analysis.importance)
    assert cloned.codebook.equals(analysis.codebook)
    assert cloned.sample.data.equals(analysis.sample.data)
    assert np.array_equal(cloned.result().draws, analysis.result().draws)
    assert not cloned.sample.y.flags.writeable


def test_modifying_a_comparison_does_not_change_the_analysis():
    analysis = run_analysis(build_survey(), segments=["region"])
    comparison = analysis.comparisons[0]
    expected_shares = comparison.shares.copy()
    comparison.shares.iloc[:] = 0.0
    del comparison.priorities["North"]["action"]
    comparison.groups.clear()
    unmodified = analysis.comparisons[0]
    assert unmodified.shares.equals(expected_shares)
    assert list(unmodified.actions) == list(unmodified.groups) == ["North", "South"]


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize(
    "settings", [{}, {"filter": {"region": ["South"]}}, {"each": "region", "group": "South"}]
)
def test_data_keeps_the_index_of_the_input_frame(settings, is_large, request):
    if is_large:
        lower_size_thresholds(request, 1000)
    survey = build_survey(3000)
    survey["satisfaction"] = survey["satisfaction"].mask(np.arange(3000) % 7 == 0)
    survey["serial_no"] = range(3000)
    data = run_analysis(survey, drivers=["a", "b", "c"], **settings).sample.data
    eligible = (survey[survey["region"] == "South"] if settings else survey).dropna()
    assert data.index.name == "key"
    assert list(survey.loc[data.index, "serial_no"]) == list(data["serial_no"].astype(int))
    assert len(data) < len(eligible) if is_large else data.index.equals(eligible.index)


@pytest.mark.parametrize("extra_column_count", [300, 1100])
def test_data_keeps_the_index_of_a_wide_frame(extra_column_count):
    survey = build_survey()
    extra = pd.DataFrame(1, survey.index, [f"extra{number}" for number in range(extra_column_count)])
    sample = make_sample(survey.join(extra), drivers=["a", "b", "c"], filter={"region": ["South"]})
    assert sample.data.index.equals(survey.index[1::2])


def test_stacked_rows_repeat_the_index_of_the_input_frame():
    brands = [make_ratings(100, seed).add_suffix(f", {brand}") for seed, brand in enumerate(["One", "Two"])]
    survey = pd.concat(brands, axis=1).set_axis(range(500, 600))
    assert list(make_sample(survey, stack="{question}, {brand}").data.index) == 2 * list(survey.index)


def test_help_describes_every_setting():
    lines = pydoc.render_doc(kda.analyze, renderer=pydoc.plaintext).splitlines()
    assert {field.name for field in fields(Study)} <= set(map(str.strip, lines))


def test_notes_count_the_excluded_rows():
    survey = make_ratings()
    survey["satisfaction"] = survey["satisfaction"].mask(survey.index < 17)
    assert any(note.startswith("17 row(s)") for note in run_analysis(survey).notes)


def test_result_suggests_the_nearest_method_id():
    with pytest.raises(kda.InputError, match="Did you mean 'shapley'"):
        run_analysis(make_ratings()).result("shaply")


def test_dir_lists_the_public_names():
    assert {"analyze", *kda.__all__} <= set(dir(kda))


@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(10, monotonic_cst=[1, 1, 0], random_state=0),
        RandomForestRegressor(10, monotonic_cst=np.ones(3), random_state=0),
        HistGradientBoostingRegressor(max_iter=20, monotonic_cst=(1, 1, 0), categorical_features=[False] * 3),
        HistGradientBoostingRegressor(max_iter=20, interaction_cst=[[0], [1], [2]]),
    ],
)
def test_forest_accepts_per_feature_parameters(model):
    run = Run([make_sample(make_ratings())], None)
    data, expected_parameters = run.tree_data, repr(model)
    run.use_forest(model.fit(data.X, data.y, sample_weight=data.weights))
    assert kda.importance(run.sample, "permutation", forest=run.forest).ranked.index[0] == "a"
    assert repr(model) == expected_parameters
