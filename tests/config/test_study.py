"""Validation, conversion and copying of study settings."""

import copy
import json
import pickle
import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from kda_helpers.config.study import Study, describe_settings
from kda_helpers.config.study_file import load_study
from kda_helpers.errors import InputError
from tests.support import ROOT


@pytest.mark.parametrize(
    "make_iterable", [pd.Index, pd.Series, np.array, iter, set, lambda names: dict.fromkeys(names).keys()]
)
def test_any_iterable_is_accepted_as_a_list(make_iterable):
    names = ["a", "b", "c"]
    study = load_study(drivers=make_iterable(names), filter={"region": make_iterable(names)})
    assert study == Study(drivers=tuple(names), filter={"region": names})


def test_numpy_scalars_become_builtin_types():
    settings = {"seed": np.int64(7), "title": np.str_("a"), "weight": np.False_, "event": np.float32(0.5)}
    expected = Study(seed=7, title="a", weight=False, event=0.5)
    assert repr(Study.from_settings(settings)) == repr(expected)


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("drivers", ["b", "a", "b"], ["b", "a"]),
        ("segments", False, []),
        ("missing_codes", {1: [9, 8.0, "7"]}, {"1": [9, 8.0, "7"]}),
        ("style", {"colour": "A04"}, {"colour": "#aa0044"}),
        ("filter", {"member": True, "age": range(2)}, {"member": True, "age": [0, 1]}),
        ("filter", tomllib.loads("day.to = 2025-01-31"), {"day": {"to": "2025-01-31"}}),
    ],
)
def test_values_are_normalized(key, value, expected):
    assert json.dumps(Study.from_settings({key: value}).to_settings()[key]) == json.dumps(expected)


@pytest.mark.parametrize(
    ("toml", "expected"),
    [
        ("resample = 5\nseed = -1", "'seed' must be a whole number .*not -1.*Did you mean 'resamples'"),
        ("seed = true", "'seed' must be a whole number"),
        ("model = 'logit'", "'model' must be one of 'auto'.*not 'logit'"),
        ("weight = 0", "'weight' must be a column or false, not 0"),
        ("themes = ['a']", "'themes' must be a table"),
        ("targets.sex.F = '0.5'", r"\[targets\], 'sex': 'F' must be a number, not '0.5'"),
        ("style.color = '#fff'", r"\[style\].*Did you mean 'colour'"),
        ("style.language = 'de'", "above the first"),
        ("filter.region = []", r"\[filter\]: 'region' must be an answer"),
        ("filter.age = { form = 3 }", r"\[filter\], 'age'.*Did you mean 'from'"),
        ("filter.age = { from = 3, not = 4 }", "from = 18"),
        ("filter.age = {}", "from = 18"),
        ("derive.seed = 5", "one of top.*above the first"),
        ("derive.x = { column = 'q', tops = 2 }", r"\[derive\], 'x'.*Did you mean 'top'"),
        ("derive.x = { column = 'q', top = 2, bottom = 2 }", "one of top"),
        ("derive.x = { column = 'q', top = '2' }", "'top' must be a whole number"),
        ("derive.x = { column = 'q', reverse = 1 }", "'reverse' must be true"),
        ("derive.x = { column = 'q', bands = [18, 35] }", "two or more ranges"),
        ("derive.x = { column = 'q', groups = { a = [1] } }", "two or more lists"),
        ("derive.x = { mean = [] }", "a list of columns"),
    ],
)
def test_invalid_setting_raises_a_short_error(toml, expected):
    with pytest.raises(InputError, match=expected) as raised:
        Study.from_settings(tomllib.loads(toml))
    assert len(str(raised.value)) < 250


def test_studies_share_no_table():
    study = Study.from_settings({})
    others = [Study(), Study.from_settings({}), replace(study, seed=1)]
    study.labels["q1"] = "Price"
    assert all(other.labels == {} for other in others)


def test_study_survives_pickle_and_deepcopy():
    study = load_study(ROOT / "tests/formats/study-1.toml", derive={"x": {"mean": "q*"}}, style={"font": "A"})
    assert pickle.loads(pickle.dumps(study)) == copy.deepcopy(study) == study


def test_every_setting_has_a_description():
    assert [key for key, description in describe_settings().items() if description] == list(vars(Study()))
