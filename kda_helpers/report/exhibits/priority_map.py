"""The priority map. It plots only the drivers whose position on it agrees with their action."""

import math
from statistics import fmean
from typing import Any

import pandas as pd

from kda_helpers.analysis.advice import priorities
from kda_helpers.analysis.advice.priorities import IMPROVE, PROTECT, RECOMMENDED_ACTIONS
from kda_helpers.analysis.comparisons.groups import Comparison
from kda_helpers.core.sample import Sample
from kda_helpers.report import palette
from kda_helpers.report.blocks import Quadrants
from kda_helpers.report.column_formats import get_id_labels
from kda_helpers.report.formatting import count_listed_labels, format_list, get_side_labels, list_drivers
from kda_helpers.report.localization import t
from kda_helpers.report.narrative.advice import drop_if_unranked, format_recommendation

MAX_POINTS, DEFAULT_POINTS = 15, 10  # only a larger number of recommendations raises the default
_COLUMNS = ["number", "label", "x", "y", "group", "colour", "unsure"]


def _build_points(sample: Sample, advice: pd.DataFrame) -> list[dict[str, Any]]:
    """Return a dict for each point of the priority map, by descending share (`y`), at most `MAX_POINTS`.

    `x` is the performance or, in a study with rivals, the lead over them. Drivers that are recommended
    together form one point. Only drivers to improve or protect, and those with a small share, are plotted.
    """
    driver_sets: dict[str, list[Any]] = {}
    for row in advice.itertuples():
        driver_sets.setdefault(row.together or row.Index, []).append(row)
    points = []
    for rows in driver_sets.values():
        action, names, share = rows[0].action, [row.Index for row in rows], sum(row.share for row in rows)
        x = fmean(row.performance - (row.performance_line if "other_mean" in advice else 0) for row in rows)
        is_minor = action in (priorities.LOWER_PRIORITY, priorities.NO_LINK) and share < rows[0].share_line
        is_valid = action in (IMPROVE, PROTECT) or (is_minor and sample.get_driver(names[0]).kind != "number")
        if is_valid and math.isfinite(x) and all(row.action == action for row in rows):
            point = {
                "names": names,
                "label": " + ".join(sample.labels[name] for name in names),
                "action": action,
                "colour": palette.get_action_colour(action),
                "unsure": any(row.borderline for row in rows),
                "base": min(row.respondents for row in rows),
            }
            points.append(point | {"x": x, "y": share})
    n_recommended = sum(point["action"] in RECOMMENDED_ACTIONS for point in points)
    return sorted(points, key=lambda point: -point["y"])[: max(DEFAULT_POINTS, n_recommended)][:MAX_POINTS]


def build_priority_map(sample: Sample, advice: pd.DataFrame, caption: str) -> Quadrants:
    """Build a quadrant chart of importance share against performance, for the drivers in `advice`.

    The legend lists the drivers by action, plotted or not. The chart is empty if they cannot be ranked.
    """
    points, action_labels = _build_points(sample, drop_if_unranked(sample, advice)), get_id_labels("action")
    for number, point in enumerate(points, 1):
        point |= {"number": number, "group": action_labels[point["action"]]}
    unplotted = advice["action"].drop([name for point in points for name in point["names"]])
    legend = []
    for action, label in action_labels.items():
        items = [f"{point['number']}\u00a0{point['label']}" for point in points if point["action"] == action]
        others = [sample.labels[name] for name in unplotted.index[unplotted == action]]
        if items or others:
            members = format_list(items + others, len(items) or count_listed_labels(others, 3))
            legend.append((palette.get_action_colour(action), label, members))
    notes = [t("A pale diamond is a close call.")] if any(point["unsure"] for point in points) else []
    if recommended := list(unplotted.index[unplotted.isin(RECOMMENDED_ACTIONS)]):
        notes.append(t("Not on the map: {drivers}.", drivers=list_drivers(sample, recommended)))
    x_title, x_threshold = t("Performance (0–100)"), advice["performance_line"].iloc[0]
    if "other_mean" in advice:
        x_title, x_threshold = t("Lead over {other} (out of 100)", other=get_side_labels(sample)[1]), 0.0
    return Quadrants(
        caption,
        pd.DataFrame(points, columns=_COLUMNS),
        axis_titles=(x_title, t("Importance (share, %)")),
        thresholds=[x_threshold, advice["share_line"].iloc[0]],
        quadrant_labels=((palette.ORANGE, action_labels[IMPROVE]), (palette.BLUE, action_labels[PROTECT])),
        legend=legend,
        bases=[point["base"] for point in points],
        alt=f"{caption}. " + "; ".join(f"{label}: {members}" for _, label, members in legend),
        note=" ".join(notes),
    )


def build_group_map(comparison: Comparison, name: str) -> Quadrants:
    """Build the importance-performance quadrant chart of the segment or wave `name` in `comparison`.

    It is empty if one of the group's driver scores is suppressed, because the mean line would reveal it.
    """
    group, advice = comparison.groups[name], comparison.priorities[name]
    chart = build_priority_map(group, advice, format_recommendation(group, advice))
    return chart.truncate(0) if comparison.scores[name].isna().any() else chart
