"""Gap analysis: scores against expectations, and stated against derived importance."""

import numpy as np
import pandas as pd

from kda_helpers.analysis.advice.priorities import rescale_score
from kda_helpers.analysis.advice.ranks import rank_drivers
from kda_helpers.analysis.comparisons.focus import can_publish_score, select_focus_rows
from kda_helpers.analysis.descriptive.standing import estimate_score
from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import Variable
from kda_helpers.privacy.disclosure import has_min_base

UNDERSTATED, OVERSTATED = "understated", "overstated"
_GAP_COLUMNS = ["expectation", "respondents", "expected", "score", "gap", "low", "high", "size", "stated"]


@cache_in_context
def compare_expectations(sample: Sample) -> pd.DataFrame:
    """Return a table by driver of its mean `score` against the `expected` rating, largest shortfall first.

    A negative `gap` is a shortfall, and `size` and `stated` are the gap and expectation in percent of the
    scale. `verdict` is "understated" or "overstated" where `stated_rank` and the Shapley `derived_rank`
    disagree, else "". Only drivers with a publishable expectation question have a row.
    """
    expectations = {variable.name: variable for variable in sample.expectations}
    rows = {
        name: row
        for name, paired_name in (sample.study.expectations or {}).items()
        if name in sample.driver_names and can_publish_score(sample, driver := sample.get_driver(name))
        if (row := _measure_gap(select_focus_rows(sample), driver, expectations[paired_name]))
    }
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="driver"), _GAP_COLUMNS)
    ranks = rank_drivers(sample).loc[table.index]
    table["share"] = shares = ranks["share"]
    stated, derived = (x.rank(ascending=False, method="min").astype(int) for x in (table["stated"], shares))
    # A verdict needs ranks on opposite sides of the median that differ by at least a third of the list.
    median, has_signal = (len(table) + 1) / 2, rank_drivers(sample)["beats_noise"].any()
    is_distant = ((stated - derived).abs() >= max(2, len(table) / 3)) & has_signal
    is_high = (derived < median) & ranks["beats_noise"] & (ranks["share_low"].fillna(shares) > shares.mean())
    is_low = (derived >= median) & (ranks["share_high"].fillna(shares) < shares.mean())
    conditions = [is_distant & is_high & (stated >= median), is_distant & is_low & (stated < median)]
    table = table.assign(stated_rank=stated, derived_rank=derived)
    table["verdict"] = np.select(conditions, [UNDERSTATED, OVERSTATED], "")
    return table.sort_values("size", kind="stable")


def _measure_gap(sample: Sample, driver: Variable, expectation: Variable) -> tuple | None:
    """Return a tuple of `_GAP_COLUMNS` comparing the means of `driver` and `expectation`, on one scale.

    Only respondents who answered both count. Return None if they are too few to publish.
    """
    pairs = sample.select_rows(sample.is_answered(driver) & ~np.isnan(sample.get_column(expectation)))
    base, span = pairs.log.respondents, driver.high - driver.low
    if not has_min_base([base]) or (sample.is_group and base < sample.study.min_base):
        return None
    scores, targets = pairs.get_column(driver), pairs.get_column(expectation)
    if driver.kind == expectation.kind == "scale":
        offsets = np.asarray(rescale_score(expectation, targets)) / 100 * span
        targets = driver.low + offsets if driver.good_end > 0 else driver.high - offsets
    variable = Variable("(gap)", "", "number")
    gap = estimate_score(pairs.copy_with({variable.name: driver.good_end * (scores - targets)}), variable)
    target, score = (float(np.average(values, weights=pairs.weights)) for values in (targets, scores))
    return expectation.name, base, target, score, *gap, 100 * gap.value / span, rescale_score(driver, target)
