"""One timed call, in a process of its own. Usage: python -m benchmarks.timed NAME ARGUMENT...

Prints its seconds and any values as JSON. Libraries are loaded and data is made before the clock starts.
"""

import json
import os
import runpy
import sys
import time
from collections.abc import Callable
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.surveys import SurveySpec
from kda_helpers.api import analyze

SHARED_DIRECTORY = Path(os.environ.get("KDA_SHARED", Path(__file__).parents[2] / "shared"))
Call = Callable[[], object]


def make_wide_survey(n_drivers: str) -> tuple[SurveySpec, pd.DataFrame]:
    spec = SurveySpec(
        5000, int(n_drivers), effects=tuple(np.random.default_rng(0).exponential(0.08, int(n_drivers)))
    )
    return spec, spec.generate(1)


def prepare_shapley(n_drivers: str, exact_up_to: str = "25") -> Call:
    spec, survey = make_wide_survey(n_drivers)
    return lambda: analyze(
        survey, **spec.get_settings(), resamples=0, exact_up_to=int(exact_up_to)
    ).importance["estimate"]


def prepare_subset_solves(n_drivers: str) -> Call:
    spec, survey = make_wide_survey(n_drivers)
    baseline = runpy.run_path(str(SHARED_DIRECTORY / "baselines/subset_solves.py"))["shapley"]
    return lambda: baseline(survey[[*spec.names, "y"]].corr().to_numpy())


def prepare_ls_spa(n_drivers: str) -> Call:
    from ls_spa import ls_spa

    spec, survey = make_wide_survey(n_drivers)
    centered = survey - survey.mean()
    x, y = centered[spec.names].to_numpy(), centered["y"].to_numpy()
    return lambda: ls_spa(x, x, y, y).attribution


def prepare_many_orderings(n_drivers: str) -> Call:
    """Prepare the reference for sampling error: 500 balanced sets of orderings, separately seeded."""
    from kda_helpers.stats.orderings import compute_ordering_gains, draw_balanced_orderings

    spec, survey = make_wide_survey(n_drivers)
    corr, rng, count = survey[[*spec.names, "y"]].corr().to_numpy(), np.random.default_rng(99), int(n_drivers)
    squares = (draw_balanced_orderings(np.arange(count), rng) for _ in range(500))
    return lambda: np.mean(
        [compute_ordering_gains(corr[None], [1] * count, square)[0].mean(axis=0) for square in squares],
        axis=0,
    )


def make_logistic_survey() -> tuple[SurveySpec, pd.DataFrame]:
    spec = SurveySpec(40_000, 10, binary=True)
    return spec, spec.generate(1)


def prepare_logistic() -> Call:
    spec, survey = make_logistic_survey()
    return lambda: analyze(survey, **spec.get_settings(), resamples=0).importance["estimate"]


def prepare_statsmodels_subsets() -> Call:
    import statsmodels.api as sm

    spec, survey = make_logistic_survey()
    x, y = sm.add_constant(survey[spec.names].to_numpy()), survey["y"].to_numpy()
    subsets = [subset for size in range(11) for subset in combinations(range(1, 11), size)]
    return lambda: [sm.Logit(y, x[:, [0, *subset]]).fit(disp=0).llf for subset in subsets]


def prepare_from_file(study: str, methods: str = "") -> Call:
    return lambda: analyze(config=study, methods=methods.split() or None).importance["estimate"]


def prepare_advice(study: str) -> Call:
    def compute_advice() -> object:
        analysis = analyze(config=study, methods=["shapley"])
        return len(analysis.advice), len(analysis.trust), len(analysis.differences)

    return compute_advice


if __name__ == "__main__":
    call = globals()[f"prepare_{sys.argv[1]}"](*sys.argv[2:])
    start = time.perf_counter()
    values = call()
    print(json.dumps({"seconds": time.perf_counter() - start, "values": np.asarray(values).tolist()}))
