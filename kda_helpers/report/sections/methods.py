"""Sections on correlation, regression, decompositions of R², stepwise selection and chi-square tests."""

import pandas as pd

from kda_helpers.analysis.diagnostics.dominance import tabulate_dominance
from kda_helpers.core.result import Result
from kda_helpers.core.sample import Sample
from kda_helpers.methods import get_result_method
from kda_helpers.report import formatting
from kda_helpers.report.blocks import Bars, Block, Section, Table, Text, Visibility
from kda_helpers.report.column_formats import Format
from kda_helpers.report.exhibits import builders
from kda_helpers.report.exhibits.builders import build_estimates, build_notes, build_table
from kda_helpers.report.formatting import format_count, format_list, format_percent, list_drivers
from kda_helpers.report.narrative.advice import drop_if_unranked
from kda_helpers.stats.significance import SIGNIFICANCE_LEVEL

MAX_UNFOLDED_COEFFICIENTS, MAX_UNFOLDED_DRIVERS = 15, 12
MIN_SUPPRESSOR_SHARE = 2  # percent; a smaller negative Pratt measure is not reported
HIGH_UNIQUE_FRACTION = 0.95  # below this, the text says that the drivers share explained variance
MIN_SURVIVAL_PERCENT = 80  # the text calls this "four resamples out of five"
_CURVE_TEMPLATES = {
    "u_shape": "has a U-shape: both low and high answers go with {higher} than middle ones",
    "inverted_u": "has an inverted U-shape: middle answers go with {higher} than low or high ones",
    "basic": "is a basic: its link with {outcome} is steeper among poor ratings",
    "delighter": "is a delighter: its link with {outcome} is steeper among good ratings",
    "flattens": "follows a curve: its link with {outcome} flattens at high answers",
    "steepens": "follows a curve: its link with {outcome} steepens at high answers",
}


def describe_top_shares(sample: Sample, result: Result) -> str:
    """Return a sentence with the method's title and the three drivers with the largest shares in `result`.

    Only positive shares are listed, as percentages. If there are none, the sentence says so.
    """
    top, title = result.ranked["share"].head(3), get_result_method(result).title
    if not top.any():
        return f"{title}: no driver gets any share."
    items = (f"{list_drivers(sample, [name])} ({format_percent(x)})" for name, x in top[top > 0].items())
    return f"{title}: the largest shares go to {format_list(items)}."


def describe_shapes(sample: Sample, shapes: pd.DataFrame) -> list[str]:
    """Return a description of each nonlinear effect and interaction in `shapes`, the result of `find_shapes`.

    Each gives the extra percentage of variance that it explains. The list is empty if `shapes` is.
    """
    higher, lower = (formatting.format_direction(sample, direction) for direction in ("higher", "lower"))
    outcome, sentences = formatting.format_outcome(sample), []
    for row in shapes.itertuples():
        if row.other:
            predicate = (
                f"and {list_drivers(sample, [row.other])} interact: high answers to both go with "
                f"{higher if row.shape == 'reinforce' else lower} than their separate links add up to"
            )
        else:
            predicate = _CURVE_TEMPLATES[row.shape].format(outcome=outcome, higher=higher)
        gain = f"a further {format_percent(row.extra_explained)}, which straight-line methods miss"
        sentences.append(f"{list_drivers(sample, [row.driver])} {predicate}. This explains {gain}.")
    return sentences


def correlation(sample: Sample, *results: Result) -> Section:
    """Build the section on the drivers' correlations with the outcome.

    Parameters
    ----------
    sample : Sample
        The prepared data, such as `run.sample`.
    *results : Result
        The results of one or more correlation methods.

    Returns
    -------
    Section
        A table for each result, and a chart of the first.
    """
    blocks: list[Block] = [Text([describe_top_shares(sample, result) for result in results])]
    for first in results[:1]:
        caption = f"{get_result_method(first).title} correlation with the outcome"
        blocks.append(builders.bars(first.ranked["estimate"], caption, labels=sample.labels))
    for result in results:
        blocks += build_estimates(sample, result, get_result_method(result).title, "partial")
    return Section("correlation", blocks)


def regression(sample: Sample, beta: Result, pratt: Result) -> Section:
    """Build the section on the regression of the outcome on all drivers.

    Parameters
    ----------
    sample : Sample
        The prepared data, such as `run.sample`.
    beta : Result
        The result of the "beta" method.
    pratt : Result
        The result of the "pratt" method.

    Returns
    -------
    Section
        The raw and standardized coefficients, and Pratt's measure.
    """
    coefficients = beta.tables["coefficients"]
    p_values = coefficients["p_value"].iloc[sample.n_control_columns :]
    n_nonzero, is_linear = int((p_values <= SIGNIFICANCE_LEVEL).sum()), "odds_ratio" not in coefficients
    statistic, verb = "an R²" if is_linear else "a McFadden's R²", "differs" if n_nonzero == 1 else "differ"
    fit = (
        f"The model of {formatting.format_outcome(sample)} has {statistic} of {beta.fit['r_squared']:.3f}. "
        f"{n_nonzero} of its {format_count(len(p_values), 'coefficient')} {verb} from zero at "
        f"the 5% level. Standard errors are {beta.fit['errors']}."
    )
    sentences = [describe_top_shares(sample, beta), fit]
    is_suppressor = (pratt.ranked["estimate"] < 0) & (pratt.ranked["share"] >= MIN_SUPPRESSOR_SHARE)
    if is_suppressor.any():
        sentences.append(
            f"Pratt's measure is negative for {list_drivers(sample, pratt.ranked.index[is_suppressor])}, "
            "which points to suppression: the coefficient and the correlation have opposite signs."
        )
    caption = f"Raw coefficients with 95% intervals{'' if is_linear else ', in log-odds and as odds ratios'}"
    visibility: Visibility = "folded" if len(p_values) > MAX_UNFOLDED_COEFFICIENTS else "page"
    chart = builders.bars(beta.ranked["estimate"], "Standardized coefficients", labels=sample.labels)
    table = build_table(sample, coefficients, caption, visibility, name="coefficients")
    estimates = build_estimates(sample, beta, "Standardized coefficient")
    estimates += build_estimates(sample, pratt, "Pratt")
    return Section("regression", [Text(sentences), chart, table, *estimates])


def usefulness(sample: Sample, result: Result) -> Section:
    """Build the section on the variance that only one driver explains.

    Parameters
    ----------
    sample : Sample
        The prepared data, such as `run.sample`.
    result : Result
        The result of the "usefulness" method.

    Returns
    -------
    Section
        The R² lost by dropping each driver from the full model.
    """
    total = result.fit["r_squared"] - result.fit["r_squared_controls"]
    unique = result.table["estimate"].sum() / total if total > 0 else 1.0
    sentences = [describe_top_shares(sample, result)]
    if unique < HIGH_UNIQUE_FRACTION:
        text = f"Only {format_percent(100 * unique)} of what the drivers explain belongs to one driver alone."
        sentences.append(f"{text} They share the rest.")
    chart = _build_share_chart(sample, result, "Share of the variation that only one driver explains")
    return Section("usefulness", [Text(sentences), chart, *build_estimates(sample, result, "R² lost")])


def shapley(sample: Sample, result: Result) -> Section:
    """Build the section on the Shapley decomposition of R².

    Parameters
    ----------
    sample : Sample
        The prepared data, such as `run.sample`.
    result : Result
        The result of the "shapley" method.

    Returns
    -------
    Section
        The shares with their confidence intervals.
    """
    heading = f"Part of {result.fit['r_squared_kind']}"
    estimates = build_estimates(sample, result, heading, "alone", "sampling_error")
    chart = _build_share_chart(sample, result, "Shapley shares")
    return Section("shapley", [Text([describe_top_shares(sample, result)]), chart, *estimates])


def dominance(sample: Sample, result: Result) -> Section:
    """Build the section on dominance analysis.

    Parameters
    ----------
    sample : Sample
        The prepared data, such as `run.sample`.
    result : Result
        The result of the "shapley" method, whose subset models are reused.

    Returns
    -------
    Section
        Complete and conditional dominance, where the subset models allow them.
    """
    blocks: list[Block] = []
    if (matrix := tabulate_dominance(sample)) is None:
        reason = "Complete dominance is not shown: it needs every possible model, and there are too many."
        blocks.append(build_notes([reason]))
    elif (n_drivers := len(matrix)) > 1:
        wins, pairs = matrix.sum(axis=1), format_count(n_drivers * (n_drivers - 1) // 2, "pair")
        text = f"In {wins.sum()} of {pairs} of drivers, one adds more than the other in every possible model."
        leader = "No driver does so against all the others."
        if wins.max() == n_drivers - 1:
            leader = f"{list_drivers(sample, [wins.idxmax()])} does so against every other driver."
        dominated = matrix.apply(lambda row: ", ".join(sample.labels[key] for key in row.index[row]), axis=1)
        table = build_table(sample, dominated.to_frame("dominates"), "Complete dominance", "folded")
        blocks += [Text([text, leader]), table]
    if "conditional_dominance" in result.tables:
        by_size = 100 * result.tables["conditional_dominance"].loc[result.ranked.index]
        caption = "Points of R² that a driver adds, by how many others are already in"
        visibility: Visibility = "folded" if len(by_size) > MAX_UNFOLDED_DRIVERS else "page"
        blocks.append(builders.build_heatmap(sample, by_size, caption, visibility, decimals=1))
    return Section("dominance", blocks)


def relative_weights(sample: Sample, johnson: Result, headline: Result) -> Section:
    """Build the section on Johnson's relative weights.

    Parameters
    ----------
    sample : Sample
        The prepared data, such as `run.sample`.
    johnson : Result
        The result of the "johnson" method.
    headline : Result
        The result of the "shapley" method.

    Returns
    -------
    Section
        The relative weights, and their largest difference from the Shapley shares.
    """
    difference = (johnson.table["share"] - headline.table["share"]).abs().max()
    agreement = f"No share differs from its Shapley share by more than {difference:.1f} points."
    chart = _build_share_chart(sample, johnson, "Johnson's relative weights")
    text = Text([describe_top_shares(sample, johnson), agreement])
    return Section("relative_weights", [text, chart, *build_estimates(sample, johnson, "Relative weight")])


def stepwise(sample: Sample, result: Result) -> Section:
    """Build the section on stepwise selection.

    Parameters
    ----------
    sample : Sample
        The prepared data, such as `run.sample`.
    result : Result
        The result of the "stepwise" method.

    Returns
    -------
    Section
        The drivers that each search selects, their stability across resamples, and each search's path.
    """
    frame = result.ranked.filter(["forward", "backward", "both", "both_from_full", "survival"])
    selected = frame.drop(columns="survival", errors="ignore")
    in_all, in_any = selected.all(axis=1), selected.any(axis=1)
    sentences = [f"Every search keeps {list_drivers(sample, frame.index[in_all]) or 'no driver'}."]
    if disputed := list_drivers(sample, frame.index[in_any & ~in_all]):
        sentences.append(f"The searches disagree about {disputed}.")
    else:
        sentences.append("The searches end with the same model.")
    if "survival" in frame:
        stable = list_drivers(sample, frame.index[frame["survival"] >= MIN_SURVIVAL_PERCENT]) or "no driver"
        sentences.append(f"In at least four resamples out of five, the both-ways search keeps {stable}.")
        if len(unstable := frame.index[frame["both"] & (frame["survival"] < MIN_SURVIVAL_PERCENT)]):
            sentences.append(f"It kept {list_drivers(sample, unstable)} here, but often does not.")
    table, caption = build_table(sample, frame, "Which searches keep each driver"), "The path of each search"
    paths = build_table(sample, result.tables["paths"], caption, "folded", name="stepwise_paths")
    return Section("stepwise", [Text(sentences), table, paths, build_notes(result.notes)])


def chi_square(sample: Sample, result: Result, most_tables: int = 5) -> Section:
    """Build the section on chi-square tests of independence between each driver and the outcome.

    Parameters
    ----------
    sample : Sample
        The prepared data, such as `run.sample`.
    result : Result
        The result of the "chi_square" method.
    most_tables : int, default 5
        Maximum number of contingency tables, in descending order of Cramér's V.

    Returns
    -------
    Section
        Each driver's test, and the contingency tables.
    """
    tests = result.table.sort_values("cramers_v", ascending=False).drop(columns="direction")
    top = (f"{list_drivers(sample, [name])} ({v:.2f})" for name, v in tests["cramers_v"][:3].items())
    n_linked = int((tests["p_corrected"] <= SIGNIFICANCE_LEVEL).sum())
    subject = f"{n_linked} of {format_count(len(tests), 'driver')} {'is' if n_linked == 1 else 'are'}"
    outcome = formatting.quote_label(sample.outcome.label)
    summary = f"{subject} linked with {outcome}, after correcting for the number of tests."
    caption, headings, cells = "Tests of independence", {"estimate": "Chi-square"}, result.tables["cells"]
    columns = ["estimate", "chi_square_yates", "df", "p_value", "p_corrected", "cramers_v"]
    names = tests.index[tests.index.isin(cells["driver"])]
    blocks: list[Block] = [
        Text([summary, f"By Cramér's V, the links are strongest for {format_list(top)}."]),
        build_table(sample, tests[columns], caption, headings=headings),
        build_table(sample, tests, caption, "workbook", headings=headings, name="chi_square"),
        build_notes(result.notes),
        *(_build_contingency_table(sample, cells, name, name != names[0]) for name in names[:most_tables]),
    ]
    return Section("chi_square", blocks)


def _build_share_chart(sample: Sample, result: Result, caption: str) -> Bars:
    """Build a bar for each share of `result`. The chart is empty if the sample supports no ranking."""
    return builders.build_share_bars(sample, drop_if_unranked(sample, result.ranked), caption)


def _build_contingency_table(sample: Sample, cells: pd.DataFrame, name: str, is_folded: bool) -> Table:
    """Build the table of "observed (expected)" counts of the driver `name`'s answers by the outcome's.

    `cells` has one row per driver, answer and outcome answer. With `is_folded`, the page collapses the table.
    """
    cells = cells[cells["driver"] == name]
    columns = cells["outcome_answer"].unique()
    texts = pd.Series([f"{row.observed:,.0f} ({row.expected:,.0f})" for row in cells.itertuples()])
    index = pd.Index(cells["answer"][:: len(columns)], name="answer")
    return Table(
        f"{sample.labels[name]} against {sample.outcome.label}: observed rows, with the expected in brackets",
        pd.DataFrame(texts.to_numpy().reshape(len(index), -1), index, columns),
        [Format(heading=heading) for heading in ("Answer", *columns)],
        cell_bases=cells["respondents"].to_numpy().reshape(len(index), -1).tolist(),
        visibility="folded" if is_folded else "page",
    )
