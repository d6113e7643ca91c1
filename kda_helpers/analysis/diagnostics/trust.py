"""The cautions that apply to an analysis, and the trust level that follows from them."""

import numpy as np
import pandas as pd

from kda_helpers.analysis.advice.priorities import RECOMMENDED_ACTIONS
from kda_helpers.analysis.advice.ranks import has_perfect_fit
from kda_helpers.analysis.diagnostics import checks
from kda_helpers.core.sample import Sample
from kda_helpers.models.logistic import get_logit_models
from kda_helpers.models.regression import NEAR_PERFECT_R_SQUARED, get_family

FATAL_CAUTIONS = ("no_signal", "perfect_fit")
SEVERE_CAUTIONS = ("overfitted", "near_perfect_fit", "separation")
MAX_CHANCE_FRACTION = 1 / 3  # of the drivers' R², that columns of noise would also give
MIN_CLUSTER_DOF = 20  # clusters minus strata
MAX_IMPUTED_FRACTION = 0.3


def find_cautions(sample: Sample, actions: pd.DataFrame) -> pd.DataFrame:
    """Find the reasons to treat an analysis with caution.

    Parameters
    ----------
    sample : Sample
    actions : DataFrame
        The advice for each driver, in order of importance.

    Returns
    -------
    DataFrame
        One row per caution, most serious first, with its `kind` and the `column` that it concerns. The
        column is empty for a caution about the whole model.
    """
    family, design = get_family(sample), sample.survey_design
    fit, is_perfect = family.get_fit_stats(sample), has_perfect_fit(sample)
    driver_r_squared = fit["r_squared"] - fit["r_squared_controls"]
    has_clusters = bool(sample.study.cluster) and design.is_specified
    model_cautions = {
        "no_signal": not actions["beats_noise"].any(),
        "perfect_fit": is_perfect,
        "near_perfect_fit": fit["r_squared"] > NEAR_PERFECT_R_SQUARED and not is_perfect,
        "overfitted": family.estimate_chance_r_squared(sample) > MAX_CHANCE_FRACTION * driver_r_squared,
        "separation": not family.is_linear and not is_perfect and get_logit_models(sample)[0].is_separated,
        "small_sample": checks.measure_sample_size(sample)["cases_each"] < checks.MIN_CASES_PER_COEFFICIENT,
        "few_clusters": has_clusters and design.degrees_of_freedom < MIN_CLUSTER_DOF,
        "weak_fit": driver_r_squared < family.weak_fit_threshold,
        "no_intervals": sample.study.resamples < 2,
    }
    significant = actions[actions["beats_noise"] & (actions["reason"] != "restates")]
    advised = actions[actions["action"].isin(RECOMMENDED_ACTIONS)]
    driver_cautions = {
        "leader_without_effect": [name for name in significant.index[:1] if not actions["has_effect"][name]],
        "restatement": actions.index[actions["reason"] == "restates"],
        "overlap": advised.index[advised["together"] != ""],
        "much_imputed": [name for name in advised.index if _is_heavily_imputed(sample, name)],
    }
    cautions = [(kind, "") for kind, applies in model_cautions.items() if applies]
    cautions += [(kind, name) for kind, names in driver_cautions.items() for name in names]
    cautions += [(kind, column) for kind, column in sample.log.doubts]
    return pd.DataFrame(list(dict.fromkeys(cautions)), columns=["kind", "column"], dtype=str)


def _is_heavily_imputed(sample: Sample, name: str) -> bool:
    """Return whether over `MAX_IMPUTED_FRACTION` of the rows that were asked a driver are imputed."""
    driver = sample.get_driver(name)
    return 1 - float(np.mean(sample.is_answered(driver)[sample.is_asked(driver)])) > MAX_IMPUTED_FRACTION


def classify_trust(cautions: pd.DataFrame) -> str:
    """Classify the table from `find_cautions` as a trust level.

    The level is "none" with a fatal caution, "care" with a severe one or several kinds, "fair" with one
    other kind, and "solid" with no caution.
    """
    kinds = set(cautions["kind"])
    if kinds.intersection(FATAL_CAUTIONS):
        return "none"
    return "care" if len(kinds) > 1 or kinds.intersection(SEVERE_CAUTIONS) else "fair" if kinds else "solid"
