"""Text for the measures of the outcome (`nps`, `rate` and `mean`) and for a driver's score."""

from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import Variable
from kda_helpers.report.formatting import format_number, format_outcome, format_percent
from kda_helpers.report.localization import t


def format_measure_name(sample: Sample, measure: str) -> str:
    """Return the noun phrase for `measure`: "the average of <outcome>" for "mean", "the NPS" for "nps".

    Any other measure gives `format_outcome(sample)`.
    """
    if measure == "mean":
        return t("the average of {outcome}", outcome=format_outcome(sample))
    return t("the NPS") if measure == "nps" else format_outcome(sample)


def format_score(driver: Variable, value: float) -> str:
    """Format a driver's mean score, which is already in percent if the driver is binary."""
    return format_percent(value) if driver.kind == "binary" else format_number(value)
