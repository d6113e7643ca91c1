"""The action and the prize of each theme, derived from the advice on its drivers."""

import numpy as np
import pandas as pd

from kda_helpers.analysis.advice import priorities
from kda_helpers.analysis.advice.effects import is_actionable
from kda_helpers.analysis.advice.owen_values import get_theme_shares
from kda_helpers.analysis.advice.prediction import get_predictor
from kda_helpers.analysis.advice.priorities import CHANGE_ACTIONS, CONTEXT, IMPROVE, PRIZE_COLUMNS, PROTECT
from kda_helpers.core.sample import Sample

_PERFORMANCE_COLUMNS = ["performance", "performance_line"]
_COLUMNS = ["action", "share", *_PERFORMANCE_COLUMNS, "respondents", *PRIZE_COLUMNS, "first", "drivers"]
_DIRECT_EFFECT_REASONS = ["own_effect", "together", "small_share"]


def _derive_action(advice: pd.DataFrame, has_actionable_driver: bool) -> str:
    """Return a theme's action id from its drivers' rows of `advice`, or "" if they do not determine it.

    A single driver gives its own action. Otherwise the first that applies is returned: `NO_LINK` (none is
    significant), `CONTEXT` (none is actionable), `IMPROVE` (any is to change), `PROTECT` (any is to protect).
    """
    if len(advice) == 1:
        return str(advice["action"].iloc[0])
    if not advice["beats_noise"].any():
        return priorities.NO_LINK
    if not has_actionable_driver:
        return CONTEXT
    if advice["action"].isin(CHANGE_ACTIONS).any():
        return IMPROVE
    return PROTECT if (advice["action"] == PROTECT).any() else ""


def _choose_first_driver(advice: pd.DataFrame, action: str, good_end: int) -> str:
    """Return the name of the driver in `advice` with a direct effect and the best `prize`, or "" if none.

    Candidates are the drivers to protect if `action` is `PROTECT`, else those to change. If there are none,
    they are those whose performance suits `action`. `good_end` is 1 if a higher outcome is better, else -1.
    """
    direct = advice[advice["reason"].isin(_DIRECT_EFFECT_REASONS)]
    is_strong = direct["performance"] >= direct["performance_line"]
    candidates = direct[direct["action"].isin([PROTECT] if action == PROTECT else CHANGE_ACTIONS)]
    if candidates.empty:
        candidates = direct[is_strong == (action == PROTECT)] if action in (IMPROVE, PROTECT) else direct
    gains = good_end * candidates["prize"].dropna()
    return str(gains.idxmax()) if len(gains) else ""


def build_theme_advice(sample: Sample, advice: pd.DataFrame) -> pd.DataFrame:
    """Aggregate the drivers' `advice` into a table indexed by theme, largest share first, or empty if none.

    It has `_COLUMNS`: the theme's `action`, summed `share`, its ratings' mean `performance`, the predicted
    change in the outcome if its `drivers` move together (`prize`), and the driver to start with (`first`).
    """
    if not sample.study.themes:
        return pd.DataFrame(columns=_COLUMNS).rename_axis("theme")
    model, good_end, rows = get_predictor(sample), sample.outcome.good_end, {}
    for theme, shares in get_theme_shares(sample)[0].groupby("theme", sort=False):
        members, drivers = advice.loc[shares.index], list(map(sample.get_driver, shares.index))
        ratings = members[list(map(priorities.is_beneficial_rating, drivers, members["move"]))]
        changes = members["change"].dropna().to_dict()
        rows[theme] = (
            _derive_action(members, any(map(is_actionable, drivers))),
            shares["share"].sum(),
            *ratings[_PERFORMANCE_COLUMNS].dropna().mean(),
            members["respondents"].max(),
            *(model.predict(changes) if changes else [np.nan] * 3),
            _choose_first_driver(members, "", good_end),
            tuple(members.index),
        )
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="theme"), _COLUMNS)
    actions, is_strong = table["action"], table["performance"] >= table["performance_line"]
    is_high = table["share"] >= np.fmin(100 / len(table), table["share"][actions != CONTEXT].mean()) - 1e-9
    choices = [actions, priorities.LOWER_PRIORITY, priorities.LOOK_INTO, PROTECT]
    table["action"] = np.select([actions != "", ~is_high, table["first"] == "", is_strong], choices, IMPROVE)
    for theme, names, action in zip(table.index, table["drivers"], table["action"]):
        table.loc[theme, "first"] = _choose_first_driver(advice.loc[list(names)], action, good_end)
    return table
