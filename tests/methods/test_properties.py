"""Degenerate tables give a valid result or raise InputError."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from statsmodels.tools.sm_exceptions import ModelWarning

import kda_helpers as kda
from kda_helpers.errors import InputError
from kda_helpers.methods import list_methods
from tests.support import TREE_METHODS, make_ratings, make_report

DETERMINISTIC = settings(
    derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
COLUMN_GENERATORS = {
    "normal": lambda rng, y: y + rng.normal(size=len(y)),
    "rating": lambda rng, y: rng.integers(1, 6, len(y)),
    "yes/no": lambda rng, y: rng.random(len(y)) < 0.5,
    "rare": lambda rng, y: np.arange(len(y)) == 0,
    "copy": lambda rng, y: y,
    "constant": lambda rng, y: np.full(len(y), 0.1),
    "blank": lambda rng, y: np.full(len(y), np.nan),
    "missing": lambda rng, y: np.where(rng.random(len(y)) < 0.3, np.nan, rng.integers(1, 6, len(y))),
    "infinite": lambda rng, y: np.where(rng.random(len(y)) < 0.1, np.inf, rng.normal(size=len(y))),
    "huge": lambda rng, y: 1e100 * rng.normal(size=len(y)),
    "tiny": lambda rng, y: 1e-100 * rng.normal(size=len(y)),
    "offset": lambda rng, y: 1e9 + rng.normal(size=len(y)),
    "category": lambda rng, y: rng.choice(["p", "q", "r", None], len(y)),
}


@st.composite
def draw_study(draw):
    """Draw a small table with degenerate columns, and the settings to analyze it with."""
    rng, n_rows = (
        np.random.default_rng(draw(st.integers(0, 999))),
        draw(st.sampled_from([2, 4, 6, 9, 25, 80])),
    )
    y = rng.integers(0, draw(st.sampled_from([2, 5, 1000])), n_rows)
    y = y * draw(st.sampled_from([1.0, 1.0, 1e-60, 1e60]))
    kinds = draw(st.lists(st.sampled_from(list(COLUMN_GENERATORS)), min_size=1, max_size=4))
    frame = pd.DataFrame({f"x{i}": COLUMN_GENERATORS[kind](rng, y) for i, kind in enumerate(kinds)})
    study = {"outcome": "y", "drivers": list(frame), "weight": False, "respondent": False, "min_base": 3}
    study["resamples"] = draw(st.sampled_from([0, 1, 20]))
    frame = frame.assign(
        y=y,
        w=rng.choice([0, 1, 50.0], n_rows),
        respondent=rng.integers(0, n_rows, n_rows),
        g=rng.choice(["u", "v"], n_rows),
        k=rng.normal(size=n_rows),
    )
    optional_settings = {
        "weight": "w",
        "respondent": "respondent",
        "segments": ["g"],
        "controls": ["k"],
        "model": "ordinal",
        "themes": {"t": ["x0"]},
    }
    keys = draw(st.lists(st.sampled_from(list(optional_settings)), max_size=3))
    return frame, study | {key: optional_settings[key] for key in keys}


def assert_valid_importance(table):
    totals = table.groupby(["outcome", "segment", "method"])["share"].sum()
    # Only a tree method may give no shares, when it has no held-out skill.
    shares = table["share"].mask(table["method"].isin(TREE_METHODS) & table["share"].isna(), 0)
    assert np.isfinite(table["estimate"]).all() and shares.between(0, 100 + 1e-9).all()
    assert (np.isclose(totals, 100) | (totals == 0)).all()


def assert_no_nan_text(html):
    text = re.sub(r"base64,[^\"]*|<script>.*?</script>", "", html, flags=re.DOTALL)
    assert not re.search(r".{0,80}\b(nan|NaN|inf|None(?! of))\b.{0,20}", text)


@settings(DETERMINISTIC, max_examples=150)
@given(draw_study())
def test_degenerate_tables_are_analyzed_or_rejected(study):
    with suppress(InputError):
        methods = [name for name in list_methods() if name not in (*TREE_METHODS, "shap_linear")]
        assert_valid_importance(kda.analyze(study[0], **study[1], methods=methods).importance)


# The regression notebook's statsmodels demonstration warns on the "huge" and "tiny" columns.
@pytest.mark.filterwarnings(
    "ignore::RuntimeWarning:numpy.linalg._linalg", f"ignore::{ModelWarning.__module__}.ModelWarning"
)
@settings(DETERMINISTIC, max_examples=16, phases=[Phase.generate])
@given(draw_study())
def test_degenerate_tables_leave_no_nan_in_the_page(study):
    with suppress(InputError):
        report, html = make_report(study[0], **study[1])
        assert_valid_importance(report.importance)
        assert_no_nan_text(html)


@pytest.mark.parametrize(
    "frame",
    [
        make_ratings(60)[["a", "satisfaction"]],
        make_ratings(60).assign(satisfaction=lambda f: f["a"] + 2 * f["b"], duplicate=lambda f: f["a"]),
        make_ratings(300).assign(
            satisfaction=lambda f: 1 * (f["satisfaction"] > 3), duplicate=lambda f: 6 - f["a"]
        ),
    ],
    ids=["one driver", "a perfect fit with a duplicate", "a yes/no outcome with a duplicate"],
)
def test_edge_cases_give_a_complete_report(frame):
    report, html = make_report(frame, resamples=50)
    assert_valid_importance(report.importance)
    assert_no_nan_text(html)
