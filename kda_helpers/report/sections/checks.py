"""Sections on the data: the rows and columns used, the answer distributions and multicollinearity."""

import pandas as pd

from kda_helpers.analysis.diagnostics import checks, collinearity
from kda_helpers.analysis.diagnostics.collinearity import HIGH_VIF
from kda_helpers.core.sample import Sample
from kda_helpers.report import formatting
from kda_helpers.report.blocks import Block, Histograms, Section, Text
from kda_helpers.report.exhibits.builders import build_notes, build_table
from kda_helpers.report.formatting import choose_form, format_number, format_percent, list_drivers
from kda_helpers.report.narrative import data_summary

HIGH_CONDITION_NUMBER = 30  # the conventional warning level
# A halo is strong if it has this percentage of the variance, and this multiple of one driver's equal part.
MIN_HALO_PERCENT, MIN_HALO_RATIO = 50, 1.5


def data_checks(sample: Sample) -> Section:
    """Build the section on whether the data support the analysis.

    Parameters
    ----------
    sample : Sample
        The prepared data, such as `run.sample`.

    Returns
    -------
    Section
        The sample size, the rows and columns used, the codebook and the preprocessing notes.
    """
    size, minimum = checks.measure_sample_size(sample), checks.MIN_CASES_PER_COEFFICIENT
    sentences = [
        f"There are {'enough' if size['cases_each'] >= minimum else 'few'} cases for "
        f"{formatting.format_count(len(sample.drivers), 'driver')}: {format_number(size['cases_each'], 2)} "
        f"for each coefficient, where {minimum} is the usual minimum.",
        f"The analysis rests on {data_summary.describe_rows_used(sample)} "
        f"The effective sample size is {size['effective']:,.0f}.",
    ]
    sentences += [*data_summary.describe_weighting(sample), *data_summary.describe_imputation(sample)]
    tables = []
    if (shares := checks.compare_complete_cases(sample)) is not None:
        imputed, complete = (list(shares[column].nlargest(3).index) for column in shares)
        is_same = set(imputed) == set(complete)
        change = "are the same" if is_same else f"change, to {list_drivers(sample, complete)}"
        sentences.append(f"With complete rows only, the top drivers {change}.")
        tables.append(build_table(sample, shares, "Shapley shares with and without imputation", "folded"))
    elif sample.missing_masks:
        sentences.append("Too few rows are complete to check the top drivers without imputation.")
    if (straightlining := checks.measure_straightlining(sample)) is not None:
        sentences.append(
            f"{format_percent(straightlining).capitalize()} of rows give the same answer to every question "
            "of the main battery (straight-lining). They are kept."
        )
    used, unused = (checks.select_codebook_rows(sample, used=is_used) for is_used in (True, False))
    summary = used[["column", "role", "kind", "low", "high", "why"]]
    blocks: list[Block] = [
        Text(sentences),
        build_table(sample, summary, "How each column is read"),
        build_table(sample, used, "The codebook in full, with labels and answers", "folded", name="codebook"),
        build_table(sample, unused, "Columns that are not used", "folded", name="not_used"),
        build_table(sample, checks.tabulate_row_counts(sample), "Rows", name="rows"),
        build_notes(sample.log.notes, "What was recoded or set aside"),
    ]
    return Section("data_checks", [*blocks, *tables])


def answers(sample: Sample) -> Section:
    """Build the section on the distribution of the answers to each driver.

    Parameters
    ----------
    sample : Sample
        The prepared data, such as `run.sample`.

    Returns
    -------
    Section
        A histogram for each driver, and a table of wordings, ranges and missing answers.
    """
    histograms = {variable: data_summary.build_histogram(sample, variable) for variable in sample.predictors}
    points = pd.concat([histograms[d].assign(panel=d.name, title=d.label) for d in sample.drivers])
    summary = checks.summarize_predictors(sample)
    for variable, histogram in histograms.items():
        if variable.kind == "number":
            summary.loc[variable.name, "range"] = " to ".join(dict.fromkeys(histogram["label"].iloc[[0, -1]]))
    table = build_table(sample, summary, "Wording, ranges and missing answers", "folded")
    return Section("answers", [Histograms("How people answered each driver", points), table])


def overlap(sample: Sample, duplicate_above: float = 0.85) -> Section:
    """Build the section on multicollinearity among the drivers.

    Parameters
    ----------
    sample : Sample
        The prepared data, such as `run.sample`.
    duplicate_above : float, default 0.85
        Correlation above which two drivers are listed as near-duplicates.

    Returns
    -------
    Section
        The variance inflation factors, the condition number, the halo effect and the near-duplicates.
    """
    vif, pairs = collinearity.compute_vif(sample), collinearity.find_collinear_pairs(sample, duplicate_above)
    sentences = _describe_vif(sample, vif)
    if (condition := collinearity.compute_condition_number(sample)) is not None:
        side = "above" if condition > HIGH_CONDITION_NUMBER else "below"
        level = f"the usual warning level of {HIGH_CONDITION_NUMBER}"
        sentences.append(f"The condition number is {format_number(condition, 2)}, {side} {level}.")
    if (halo := collinearity.measure_halo_effect(sample)) is not None:
        text = f"One general impression accounts for {format_percent(halo)} of the variation in the drivers"
        if halo >= MIN_HALO_PERCENT and halo > 100 * MIN_HALO_RATIO / len(sample.drivers):
            text += ": a strong halo, in which people who like one thing rate everything well"
        sentences.append(f"{text}.")
    descriptions = [
        f"{list_drivers(sample, [row.first])} with {list_drivers(sample, [row.second])} "
        f"({format_number(row.correlation, 2)})"
        for row in pairs.itertuples()
    ]
    if descriptions:
        sentences.append(f"Near-duplicates: {formatting.format_list(descriptions, 3)}.")
    vif = vif.sort_values("vif", ascending=False)
    vif_table = build_table(sample, vif, "Variance inflation", "folded", name="vif")
    pair_table = build_table(sample, pairs, "Near-duplicates", "folded", name="near_duplicates")
    return Section("overlap", [Text(sentences), vif_table, pair_table])


def _describe_vif(sample: Sample, vif: pd.DataFrame) -> list[str]:
    """Describe the linearly dependent drivers, or else those with a high VIF, or else the highest VIF."""
    factors = vif["vif_adjusted"] ** 2
    if len(dependent := vif.index[vif["dependent"]]):
        subject = f"{list_drivers(sample, dependent)} {choose_form(dependent, 'is', 'are')}"
        return [
            f"{subject} perfectly dependent on other columns, at least in part.",
            "Their separate coefficients mean little. Shapley values still divide the credit between them.",
        ]
    if len(high := vif.index[factors >= HIGH_VIF]):
        subject = f"{list_drivers(sample, high)} {choose_form(high, 'overlaps', 'overlap')}"
        advice = "Coefficients are then unstable, so rely on the Shapley shares."
        return [f"{subject} heavily with other drivers (VIF of {HIGH_VIF:.0f} or more).", advice]
    return [f"No driver overlaps heavily with the others: the highest VIF is {factors.max():.1f}."]
