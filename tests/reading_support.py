"""Helpers for tests of reading: a synthetic survey, brute-force Shapley values and size thresholds."""

import tomllib
from contextlib import ExitStack
from itertools import combinations
from math import factorial

import numpy as np
import pandas as pd
import pytest

from kda_helpers.errors import InputError
from kda_helpers.limits import use_thresholds
from tests.support import run_analysis

ITEMS = ["delivery", "range", "advice", "returns"]


def make_clean_survey(seed=0, n_rows=320, outcome="csat"):
    """Build a survey with four ratings from 1 to 5, and an outcome from 0 to 10."""
    rng = np.random.default_rng(seed)
    latent = 0.5 * rng.normal(size=(n_rows, 1)) + rng.normal(size=(n_rows, 4))
    x = pd.DataFrame((3.1 + latent).round().clip(1, 5).astype(int), columns=ITEMS)
    y = 5.5 + (x - 3.1) @ [1.0, 0.6, 0.3, 0.1] + rng.normal(0, 1.4, n_rows)
    return x.assign(**{outcome: y.round().clip(0, 10).astype(int)})


def compute_shapley(frame, outcome, weights=None):
    """Compute each other column's Shapley value, with a least-squares fit per subset on the complete rows."""
    frame = frame.dropna().astype(float)
    names = [name for name in frame if name != outcome]
    cov = pd.DataFrame(np.cov(frame.T, aweights=weights), frame.columns, frame.columns)

    def compute_r2(subset):
        cross = cov.loc[subset, outcome]
        return cross @ np.linalg.solve(cov.loc[subset, subset], cross) / cov.loc[outcome, outcome]

    count = len(names)
    fits = {
        frozenset(s): compute_r2(list(s)) for size in range(1, count + 1) for s in combinations(names, size)
    }
    fits[frozenset()] = 0.0
    return {
        name: sum(
            factorial(len(others)) * factorial(count - len(others) - 1) * (fits[others | {name}] - fit)
            for others, fit in fits.items()
            if name not in others
        )
        / factorial(count)
        for name in names
    }


def parse_suggested_settings(error):
    """Parse the indented TOML lines that the message of `error` suggests."""
    return tomllib.loads("\n".join(line for line in str(error).splitlines() if line.startswith("    ")))


def analyze_with_retry(data, **settings):
    """Analyze `data`, retrying with any suggested settings. Return the analysis and the error message."""
    try:
        return run_analysis(data, **settings), ""
    except InputError as error:
        if not parse_suggested_settings(error):
            raise
        return run_analysis(data, **settings | parse_suggested_settings(error)), str(error)


def assert_values(analysis, expected):
    assert analysis.result().table["estimate"].to_dict() == pytest.approx(expected, abs=1e-7)


def lower_size_thresholds(request, n_rows=2000):
    """Treat a file of more than `n_rows` rows as large, until the test of the `request` fixture ends."""
    stack = ExitStack()
    request.addfinalizer(stack.close)
    stack.enter_context(use_thresholds(large_rows=n_rows, subsample_rows=n_rows // 2, chunk_rows=n_rows // 3))
    stack.enter_context(use_thresholds(csv_head_bytes=20 * n_rows, csv_block_characters=15 * n_rows))
