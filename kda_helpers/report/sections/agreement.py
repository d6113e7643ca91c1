"""The section that compares the methods' rankings."""

import pandas as pd

from kda_helpers.analysis.diagnostics.method_agreement import MethodAgreement, compare_methods
from kda_helpers.analysis.findings import Findings
from kda_helpers.core.result import Result
from kda_helpers.core.sample import Sample
from kda_helpers.methods import get_method, get_result_method, select_methods
from kda_helpers.report import formatting
from kda_helpers.report.blocks import Block, Section, Text
from kda_helpers.report.exhibits.builders import build_grouped_bars, build_heatmap, build_notes
from kda_helpers.report.localization import ENGLISH
from kda_helpers.report.narrative.advice import drop_if_unranked
from kda_helpers.report.sections.methods import describe_shapes

MAX_CHART_DRIVERS = 5


def comparison(run: Findings, results: list[Result]) -> Section:
    """Build the section on whether the families of methods agree on the top drivers.

    Parameters
    ----------
    run : Findings
        A notebook's `run`, or the `Analysis` that `analyze` returns.
    results : list of Result
        The results to compare, such as `run.results()`.

    Returns
    -------
    Section
        The shares by family and by method. It is not translated, so it has a slide only in English.
    """
    sample, agreement = run.sample, compare_methods(results, run.ranks)
    families: dict[str, list[str]] = {}
    for method in map(get_result_method, results):
        family = method.family if method.has_vote else "Shown, but with no vote"
        families.setdefault(family, []).append(method.title)
    top = drop_if_unranked(sample, agreement.by_family).head(MAX_CHART_DRIVERS).rename(index=sample.labels)
    sentences = _describe_consensus(sample, agreement, run.ranks) + _describe_conflicts(sample, agreement)
    sentences += describe_shapes(sample, run.shapes)
    if excluded := formatting.format_list(map(formatting.quote_label, agreement.chance_level_methods)):
        sentences.append(f"No say goes to {excluded}, for lack of skill on held-out respondents.")
    skipped = select_methods(sample)[1]
    blocks: list[Block] = [
        Text(sentences),
        build_grouped_bars(top, "The leading drivers' shares (%), by family of methods", 0),
        build_heatmap(sample, agreement.by_family, "Share (%) by family of methods", name="families"),
        build_heatmap(sample, agreement.by_method, "Share (%) by method", name="shares_by_method"),
        build_notes([f"{name}: {'; '.join(titles)}." for name, titles in families.items()], "The families"),
        build_notes([f"{get_method(name).title}: {reason}" for name, reason in skipped.items()], "Not run"),
    ]
    return Section("comparison", blocks, is_evidence=sample.study.language != ENGLISH)


def _describe_consensus(sample: Sample, agreement: MethodAgreement, ranks: pd.DataFrame) -> list[str]:
    """Return sentences on how many method families put each top-three Shapley driver in their top three.

    If no driver in `ranks` beats noise, the only sentence is a warning.
    """
    if not ranks["beats_noise"].any():
        return ["No driver beats noise, so whatever the methods agree on may be chance."]
    n_families, top, counts = agreement.by_family.shape[1], ranks.index[:3], agreement.top_three_counts
    if n_families < 2 or len(ranks) <= 3:
        verb = formatting.choose_form(top, "share goes", "shares go")
        sentences = [f"The largest Shapley {verb} to {formatting.list_drivers(sample, top)}."]
    elif unanimous := formatting.list_drivers(sample, [name for name in top if counts[name] == n_families]):
        sentences = [f"All {n_families} families of methods put {unanimous} in their top three."]
    else:
        sentences = [f"The {n_families} families of methods disagree about the top three."]
    for name in top:
        if n_families > 1 and counts[name] != n_families:
            label = formatting.list_drivers(sample, [name])
            sentences.append(f"{label} is in the top three of {counts[name]} of the {n_families} families.")
    return sentences


def _describe_conflicts(sample: Sample, agreement: MethodAgreement) -> list[str]:
    """Return sentences on the drivers whose association with the outcome changes with the others held fixed.

    They name up to three whose sign flips, and those that are strong alone but redundant. The list is empty
    if there are none.
    """
    higher, lower = (formatting.format_direction(sample, direction) for direction in ("higher", "lower"))
    sentences = []
    for name, correlation in agreement.sign_flips.head(3).items():
        marginal, partial = (higher, lower) if correlation > 0 else (lower, higher)
        sentences.append(
            f"The sign of {formatting.list_drivers(sample, [str(name)])} flips: alone it goes with "
            f"{marginal}, but with {partial} once the other drivers are held fixed."
        )
    if names := agreement.redundant_drivers:
        looks, adds, its = ("looks", "adds", "its") if len(names) == 1 else ("look", "add", "their")
        sentences.append(
            f"{formatting.list_drivers(sample, names)} {looks} strong alone but {adds} little of {its} "
            "own: the effect is shared with other drivers."
        )
    return sentences
