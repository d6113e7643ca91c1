"""Sections on the random forest, its explanations, and the single decision tree."""

import numpy as np
import pandas as pd

from kda_helpers.analysis.advice.nonlinearity import find_shapes
from kda_helpers.analysis.diagnostics.forest_explanations import ShapSummary
from kda_helpers.core.result import Result
from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import Variable
from kda_helpers.models.shap_values import compute_shap_interactions
from kda_helpers.report import formatting, palette
from kda_helpers.report.blocks import Bars, Block, Section, Text, Tree
from kda_helpers.report.exhibits import builders
from kda_helpers.report.formatting import format_mean, format_percent, list_drivers
from kda_helpers.report.sections.methods import describe_shapes, describe_top_shares

MAX_WATERFALL_STEPS, MAX_INTERACTIONS = 7, 5
_TREE_FINDING = "decision_tree"  # the name of the `tree` section in results.json


def forest(sample: Sample, result: Result) -> Section:
    """Build the section on the forest's mean decrease in impurity.

    Parameters
    ----------
    sample : Sample
        The prepared data, such as `run.sample`.
    result : Result
        The result of the "gini" method.

    Returns
    -------
    Section
        The held-out R², and the drivers' shares compared with that of a random noise column.
    """
    skill, estimator = _describe_skill(result), f"The model is scikit-learn's {result.fit['estimator']}."
    if not _has_shares(result):
        caveats = [] if result.table["estimate"].any() else ["It gives no measure of impurity."]
        return Section("forest", [Text([skill, estimator, *caveats])])
    noise = (
        f"A column of random noise, added as a test, comes in at place {result.fit['noise_rank']} of "
        f"{len(sample.drivers) + 1} with {format_percent(result.fit['noise_share'])}."
    )
    chart = builders.build_share_bars(sample, result.ranked, "Share of the decrease in impurity")
    estimates = builders.build_estimates(sample, result, "Decrease in impurity", "beats_noise_column")
    text = Text([describe_top_shares(sample, result), skill, noise, estimator])
    return Section("forest", [text, chart, *estimates])


def permutation(sample: Sample, result: Result) -> Section:
    """Build the section on permutation importance.

    Parameters
    ----------
    sample : Sample
        The prepared data, such as `run.sample`.
    result : Result
        The result of the "permutation" method.

    Returns
    -------
    Section
        The held-out R² lost by permuting each driver, and by permuting a random noise column.
    """
    if not _has_shares(result):
        return Section("permutation", [Text([_describe_skill(result)])])
    table = result.table.sort_values("estimate", ascending=False)
    threshold = max(0, result.fit["noise"] + result.fit["noise_spread"])
    names = table.index[table["estimate"] - table["spread"] > threshold]
    subject = f"{list_drivers(sample, names) or 'No driver'} {'stand' if len(names) > 1 else 'stands'}"
    losses = pd.concat([table["estimate"].head(builders.MAX_BARS - 1), pd.Series({"": result.fit["noise"]})])
    caption = "Points of held-out R² lost when a driver is shuffled"
    chart = builders.bars(100 * losses, caption, labels=sample.labels | {"": "A column of random noise"})
    text = Text([f"{subject} clear of the noise column.", _describe_skill(result)])
    estimates = builders.build_estimates(sample, result, "Held-out R² lost")
    return Section("permutation", [text, chart, *estimates])


def shap(sample: Sample, of_forest: Result, of_regression: Result) -> Section:
    """Build the section on mean absolute SHAP values.

    Parameters
    ----------
    sample : Sample
        The prepared data, such as `run.sample`.
    of_forest : Result
        The forest's SHAP result.
    of_regression : Result
        The regression's SHAP result.

    Returns
    -------
    Section
        The shares of both models. The forest's are omitted if it has no held-out skill.
    """
    results = ({"forest": of_forest} if _has_shares(of_forest) else {}) | {"regression": of_regression}
    sentences = [describe_top_shares(sample, result) for result in results.values()]
    blocks: list[Block] = [Text([*sentences, _describe_skill(of_forest)])]
    for name, result in results.items():
        blocks.append(builders.build_share_bars(sample, result.ranked, f"Share of the {name}'s SHAP values"))
        blocks += builders.build_estimates(sample, result, f"Mean absolute SHAP, {name}")
    return Section("shap", blocks)


def profiles(sample: Sample, pushes: ShapSummary) -> Section:
    """Build SHAP waterfall charts for the respondents with the lowest, middle and highest predictions.

    Parameters
    ----------
    sample : Sample
        The prepared data, such as `run.sample`.
    pushes : ShapSummary
        The forest's SHAP values.

    Returns
    -------
    Section
        Three charts, each of which averages a group of respondents.
    """
    blocks: list[Block] = []
    for name, (means, baseline, size) in zip(("lowest", "middle", "highest"), pushes.compute_profiles()):
        top = means.loc[means["push"].iloc[:-1].abs().nlargest(MAX_WATERFALL_STEPS).index]
        labels = [_format_mean_answer(sample.get_driver(key), mean) for key, mean in top["answer"].items()]
        offsets = [0, *top["push"].cumsum()]
        if len(sample.predictors) > len(top):
            labels, offsets = [*labels, "Everything else"], [*offsets, means["push"].sum()]
        path = sample.outcome.display_factor * (baseline + np.array(offsets))
        steps, start, end = np.diff(path), format_mean(sample, path[0]), format_mean(sample, path[-1])
        decimals = formatting.count_decimals(np.abs(steps).max(), 2)
        points = pd.DataFrame({"label": labels, "start": path[:-1], "value": path[1:]})
        points["text"] = [formatting.format_fixed(step, decimals, signed=True) for step in steps]
        points["colour"] = np.where(steps < 0, palette.ORANGE, palette.BLUE)
        caption = f"The {name} predictions: from {start} for everyone to {end}"
        note = f"The average answers and pushes of {size} respondents."
        blocks.append(Bars(caption, points, note=note, bases=[size] * len(labels)))
    return Section("profiles", blocks)


def pairs(sample: Sample, pushes: ShapSummary) -> Section:
    """Build the section on the strongest SHAP interactions.

    Parameters
    ----------
    sample : Sample
        The prepared data, such as `run.sample`.
    pushes : ShapSummary
        The forest's SHAP values.

    Returns
    -------
    Section
        A table of pairs of drivers, with whether a separate test confirms each interaction.
    """
    table = compute_shap_interactions(pushes.forest, pushes.explainer).head(MAX_INTERACTIONS)
    confirmed = [set(pair) for pair in find_shapes(sample)[["driver", "other"]].to_numpy()]
    table["confirmed"] = [set(pair) in confirmed for pair in zip(table["first"], table["second"])]
    note = "From a seeded 60 rows and, of a forest, 15 trees."
    return Section("pairs", [builders.build_table(sample, table, "The strongest interactions", note=note)])


def dependence(sample: Sample, curves: list[pd.DataFrame]) -> Section:
    """Build the section on partial dependence.

    Parameters
    ----------
    sample : Sample
        The prepared data, such as `run.sample`.
    curves : list of DataFrame
        One curve for each driver, with its name on the index and the predictions in `average`.

    Returns
    -------
    Section
        The confirmed curves and interactions, and the range of the widest of `curves`.
    """
    shapes = find_shapes(sample)
    sentences = describe_shapes(sample, shapes) or ["No curve or interaction is confirmed."]
    text = "The model has too little skill, or too few respondents, for its curves to be drawn."
    if curves:
        widest = max((curve["average"] for curve in curves), key=np.ptp)
        label = list_drivers(sample, [str(widest.index.name)])
        low, high = format_mean(sample, widest.min()), format_mean(sample, widest.max())
        text = f"Across the answers to {label}, the model's average prediction runs from {low} to {high}."
    table = builders.build_table(sample, shapes, "Curves and interactions", "workbook", name="shapes")
    return Section("dependence", [Text([*sentences, text]), table])


def two_way(sample: Sample, found: pd.DataFrame) -> Section:
    """Build the section on the joint partial dependence on two drivers.

    Parameters
    ----------
    sample : Sample
        The prepared data, such as `run.sample`.
    found : DataFrame
        Mean predictions, with each axis named after a driver and labelled with its answers.

    Returns
    -------
    Section
        A heatmap of `found`.
    """
    row_label, column_label = (list_drivers(sample, [str(axis.name)]) for axis in found.axes)
    frame = found.dropna(how="all").rename_axis(index="answer", columns=None)
    caption = f"Average prediction by {row_label} (down) and {column_label} (across)"
    note = "A pair of answers that fewer than five people gave is blank."
    decimals = formatting.count_decimals(found.abs().max(axis=None))
    heatmap = builders.build_heatmap(sample, frame, caption, decimals=decimals, note=note)
    return Section("two_way", [heatmap], name=caption)


def tree(sample: Sample, result: Result) -> Section:
    """Build the section on the single decision tree.

    Parameters
    ----------
    sample : Sample
        The prepared data, such as `run.sample`.
    result : Result
        The result of the "tree" method.

    Returns
    -------
    Section
        The tree's nodes, its highest and lowest leaves, and its decrease in impurity.
    """
    nodes, skill = result.tables["branches"], _describe_skill(result)
    if not _has_shares(result) or len(nodes) == 1:
        reason = "No split leaves enough respondents on both sides." if _has_shares(result) else skill
        return Section("tree", [Text([reason])], name=_TREE_FINDING)
    texts = [format_mean(sample, sample.outcome.display_factor * mean) for mean in nodes["mean"]]
    leaves, sentences = nodes.assign(text=texts)[nodes["is_leaf"]].sort_values("mean"), []
    for extreme, leaf in (("highest", leaves.iloc[-1]), ("lowest", leaves.iloc[0])):
        size = format_percent(leaf.percent)
        sentences.append(f"The {extreme} group, at {leaf.text}, is the {size} with “{leaf.route}”.")
    sentences.append(skill)
    if (column := "information_gain_share") in result.table:
        gini, gain = (list_drivers(sample, [result.table[name].idxmax()]) for name in ("share", column))
        clause = "so does information gain" if gini == gain else f"information gain {gain}"
        sentences.append(f"Gini puts {gini} first, and {clause}.")
    scaled_means = (nodes["mean"] - nodes["mean"].min()) / (np.ptp(nodes["mean"]) or 1.0)
    frame = nodes[["depth"]].assign(label=nodes["rule"], size=nodes["percent"].map(format_percent))
    frame = frame.assign(text=texts, shade=[palette.compute_tint(palette.BLUE, x) for x in scaled_means])
    caption = f"Groups by their answers, with {'' if sample.outcome.kind == 'binary' else 'their average '}"
    chart = Tree(caption + formatting.format_outcome(sample), frame, bases=nodes["respondents"].tolist())
    estimates = builders.build_estimates(sample, result, "Decrease in impurity", column)
    return Section("tree", [Text(sentences), chart, *estimates], name=_TREE_FINDING)


def _describe_skill(result: Result) -> str:
    """Return text with the model's held-out R² as a percentage, or saying that it is no better than chance.

    The linear model's held-out R² is appended if `result.fit` has it.
    """
    model, linear = result.fit["held_out_r_squared"], result.fit.get("held_out_r_squared_linear")
    text = f"Among new respondents, this model explains {format_percent(100 * model)} of the variation."
    if not result.fit["has_skill"]:
        text = "This model predicts new respondents no better than chance, so it gives no shares."
    if linear is not None:
        text += f" A straight-line model explains {format_percent(100 * max(linear, 0))}."
    return text


def _has_shares(result: Result) -> bool:
    """Return whether any driver has a non-missing `share` in `result.table`."""
    return bool(result.table["share"].notna().any())


def _format_mean_answer(driver: Variable, mean: float) -> str:
    """Format "<driver label>: <mean>", in percent if `driver` is binary, or only the label if unordered."""
    if driver.kind == "binary":
        return f"{driver.label}: {format_percent(100 * mean)} {driver.format_value(1)}"
    digits = 2 if driver.is_short_scale else 3
    return f"{driver.label}: {formatting.format_number(mean, digits)}" if driver.is_ordered else driver.label
