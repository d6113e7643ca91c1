"""The unadjusted mean of the outcome at each answer to each driver."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from kda_helpers.analysis.descriptive.distribution import bin_answers
from kda_helpers.analysis.descriptive.standing import estimate_primary_metric
from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import Variable
from kda_helpers.privacy import disclosure

_COLUMNS = ["driver", "answer", "below", "respondents", "measure", "value", "low", "high"]


@cache_in_context
def compute_profile(sample: Sample) -> pd.DataFrame:
    """Return a table of the outcome's NPS, rate or mean, with a row per driver and publishable answer.

    The columns are `_COLUMNS`. `answer` is a number or a level. A bin is the interval [`answer`, `below`).
    """
    drivers = (driver for driver in sample.drivers if sample.is_answered(driver).any())
    return pd.DataFrame([row for driver in drivers for row in _iter_rows(sample, driver)], columns=_COLUMNS)


def _iter_rows(sample: Sample, driver: Variable) -> Iterator[tuple]:
    """Yield a tuple of `_COLUMNS` with the outcome's estimate in each publishable answer bin of `driver`."""
    lows, highs, bin_codes = bin_answers(sample, driver)
    answered, suppressed_code = sample.is_answered(driver), len(lows)
    codes = np.full(len(sample), suppressed_code)
    codes[answered] = bin_codes
    if driver.kind == "binary":
        is_publishable = disclosure.find_publishable_levels(sample, driver)
        codes[~is_publishable[sample.get_column(driver).astype(int)]] = suppressed_code
    if driver.is_ordered and driver.name in sample.group_codes:
        publishable_groups = np.flatnonzero(disclosure.find_publishable_groups(sample)[driver.name])
        codes[~np.isin(sample.group_codes[driver.name], publishable_groups)] = suppressed_code
    bases = disclosure.suppress_answer_counts(sample, codes, suppressed_code)
    for code in np.flatnonzero(bases):
        low, high = lows[code], highs[code]
        answer = low if driver.is_ordered else driver.format_value(low)
        measure, estimate = estimate_primary_metric(sample, codes == code)
        yield driver.name, answer, high if high > low else np.nan, bases[code], measure, *estimate
