"""Unadjusted means of the outcome by binary drivers, as a check on the model."""

import numpy as np
import pandas as pd

from kda_helpers.analysis.descriptive.standing import estimate_subset_mean
from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import Variable
from kda_helpers.limits import MIN_PUBLISHED_BASE
from kda_helpers.privacy.disclosure import count_respondents, find_publishable_levels, suppress_cells
from kda_helpers.stats.means import Estimate

MAX_RARE_PERCENT = 10.0


def find_binary_drivers(sample: Sample) -> list[Variable]:
    """Find the binary drivers that are not background variables and whose levels are both publishable."""
    attributes = (driver for driver in sample.drivers if driver.kind == "binary" and not driver.background)
    return [driver for driver in attributes if find_publishable_levels(sample, driver).all()]


def _sort_binary_drivers(sample: Sample, ranks: pd.DataFrame) -> list[Variable]:
    """Return the drivers from `find_binary_drivers` that are in the index of `ranks`, in that order."""
    binary_drivers = find_binary_drivers(sample)
    return [driver for driver in map(sample.get_driver, ranks.index) if driver in binary_drivers]


def _count_base(sample: Sample, rows: np.ndarray) -> int:
    """Count the distinct respondents in the mask `rows`."""
    return len(np.unique(sample.respondents[rows]))


def _estimate_outcome(sample: Sample, rows: np.ndarray) -> Estimate | None:
    """Estimate the mean outcome in the mask `rows`. Return None if its base is too small to publish."""
    if _count_base(sample, rows) < MIN_PUBLISHED_BASE:
        return None
    return estimate_subset_mean(sample, sample.outcome, rows).scale_by(sample.outcome.display_factor)


def compare_yes_and_no(sample: Sample, ranks: pd.DataFrame, count: int) -> pd.DataFrame:
    """Tabulate the mean outcome `with` and `without` each of the top `count` binary drivers in `ranks`.

    It is indexed by driver, and also has `rows_with`, `rows_without`, `difference` and the smaller side's
    `respondents`. A driver with fewer than `MIN_PUBLISHED_BASE` respondents on either side is omitted.
    """
    columns, rows = ["driver", "with", "rows_with", "without", "rows_without", "difference"], []
    for driver in _sort_binary_drivers(sample, ranks)[:count]:
        yes, no = (sample.is_answered(driver) & (sample.get_column(driver) == answer) for answer in (1, 0))
        if (mean_yes := _estimate_outcome(sample, yes)) and (mean_no := _estimate_outcome(sample, no)):
            sides = mean_yes.value, int(yes.sum()), mean_no.value, int(no.sum())
            base = min(_count_base(sample, yes), _count_base(sample, no))
            rows.append((driver.name, *sides, mean_yes.value - mean_no.value, base))
    return pd.DataFrame(rows, columns=[*columns, "respondents"]).set_index("driver")


def tabulate_combinations(sample: Sample, ranks: pd.DataFrame, count: int) -> pd.DataFrame:
    """Tabulate the mean outcome for each publishable combination of the top `count` binary drivers.

    Only drivers significant in `ranks` count, and the table is empty with fewer than two. Rows are best
    first. `has` and `lacks` name the drivers, `value` is the mean, and `strong_and_rare` flags a top-third
    combination that is significantly better than average and covers under `MAX_RARE_PERCENT` percent.
    """
    drivers = _sort_binary_drivers(sample, ranks[ranks["beats_noise"]])[:count]
    columns = ["has", "lacks", "value", "low", "high", "rows", "percent", "respondents"]
    if len(drivers) < 2:
        return pd.DataFrame(columns=columns).assign(strong_and_rare=np.zeros(0, dtype=bool))
    answered = np.all([sample.is_answered(driver) for driver in drivers], axis=0)
    bitmasks = sum(sample.get_column(driver) * 2**bit for bit, driver in enumerate(drivers))
    row_codes, codes, rows = np.where(answered, bitmasks, -1).astype(int), np.arange(2 ** len(drivers)), []
    # The overall mean is published, and so are the means with and without each driver.
    margins = [codes >= 0, *(codes >> bit & 1 == answer for bit in range(len(drivers)) for answer in (0, 1))]
    for code in np.flatnonzero(suppress_cells(count_respondents(sample, row_codes, len(codes)), margins)):
        if mean := _estimate_outcome(sample, mask := row_codes == code):
            has = tuple(driver.name for bit, driver in enumerate(drivers) if code >> bit & 1)
            lacks = tuple(driver.name for driver in drivers if driver.name not in has)
            percent = 100 * sample.weights[mask].sum() / sample.weights[answered].sum()
            rows.append((has, lacks, *mean, int(mask.sum()), percent, _count_base(sample, mask)))
    table, lower_is_better = pd.DataFrame(rows, columns=columns), sample.outcome.good_end < 0
    table = table.sort_values("value", ascending=lower_is_better, kind="stable", ignore_index=True)
    overall = mean.value if (mean := _estimate_outcome(sample, answered)) else 0.0
    is_better = table["high"] < overall if lower_is_better else table["low"] > overall
    is_top_third = table.index < max(1, len(table) // 3)
    return table.assign(strong_and_rare=is_better & is_top_third & (table["percent"] < MAX_RARE_PERCENT))
