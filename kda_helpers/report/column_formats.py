"""Headings and cell formats of table columns, shared by the page, the deck and the workbook."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

import numpy as np
import pandas as pd

from kda_helpers.report import palette
from kda_helpers.report.formatting import MAX_FIXED_POINT, count_decimals, format_fixed, format_number
from kda_helpers.report.localization import localize_number, message, t

BLANK = "–"
DRIVER_COLUMNS = ("driver", "first", "second", "other", "related", "together")
ID_LABELS = {
    "action": {
        "improve": message("Improve"),
        "raise": message("Raise"),
        "reduce": message("Reduce"),
        "protect": message("Protect"),
        "look_into": message("Look into"),
        "lower_priority": message("Lower priority"),
        "context": message("Context"),
        "no_link": message("No clear link"),
    },
    "reason": {
        "own_effect": message("Has a link of its own"),
        "together": message("Has a link together with others"),
        "small_share": message("A small share"),
        "follows": message("Follows another driver"),
        "between_groups": message("Differs only between groups"),
        "unproven": message("No clear link of its own"),
        "mixed": message("Its direction is mixed"),
        "against_wording": message("Runs against its wording"),
        "turns": message("Changes direction along its scale"),
        "restates": message("Restates the outcome"),
        "cannot_change": message("Cannot be changed"),
        "not_a_lever": message("Not named as a lever"),
        "too_few": message("Too few answers to compare"),
        "perfect_fit": message("The match is perfect"),
        "no_link": message("No clear link"),
    },
    "measure": {
        "rate": message("Rate (%)"),
        "promoters": message("Promoters (%)"),
        "passives": message("Passives (%)"),
        "detractors": message("Detractors (%)"),
        "mean": message("Average"),
        "nps": message("NPS"),
        "top_two": message("Top two answers (%)"),
    },
    "kind": {"outcome": message("Outcome"), "score": message("Score"), "effect": message("Effect")},
    "shape": {"basic": message("Basic"), "delighter": message("Delighter")},
    "against": {"(rest)": message("The rest")},
}
_HEADINGS = {
    "accounts_for": "Accounts for",
    "aic": "AIC",
    "alone": "R² alone",
    "beats_noise_column": "Above the noise column",
    "both_from_full": "Both ways, from full",
    "both": "Both ways",
    "by": "Compared by",
    "chi_square_yates": "With Yates",
    "cramers_v": "Cramér's V",
    "dependent": "Perfectly dependent",
    "df": "Degrees of freedom",
    "change": "Change in its average",
    "high": "To",
    "knot": "Split at",
    "low": "From",
    "min_expected": "Smallest expected",
    "non_answers": "Non-answers",
    "odds_high": "Odds to",
    "odds_low": "Odds from",
    "other_mean": "Rivals' mean",
    "other_value": "Compared with",
    "p_corrected": "Corrected p",
    "p_noise": "p against noise",
    "p_value": "p",
    "p_value_yates": "p with Yates",
    "partial": "With controls fixed",
    "penalty": "Penalty per step",
    "performance": "Performance (0–100)",
    "prize_high": "To",
    "prize_low": "From",
    "reward": "Reward per step",
    "spread": "± spread",
    "vif": "VIF",
    "vif_adjusted": "Adjusted VIF",
}
_PERCENT_HEADINGS = {
    "chance_first": "Chance of first",
    "chance_top_three": "Chance of top three",
    "complete_rows": "Complete rows only",
    "extra_explained": "Extra variation explained",
    "imputed": "With imputation",
    "information_gain_share": "By information gain",
    "mentioned": "Mentioned by",
    "missing": "Missing",
    "movers": "People who move",
    "percent": "Of all",
    "plain_share": "Without themes",
    "relative_weight": "Relative weight",
    "sampling_error": "Sampling error of the share",
    "share": "Share",
    "share_high": "To",
    "share_line": "High share starts at",
    "share_low": "From",
    "survival": "Kept in resamples",
    "theme_share": "Theme's share",
}
_COUNT_COLUMNS = {"rows", "rows_used", "rows_with", "rows_without", "respondents", "df"}
_INTEGER_COLUMNS = _COUNT_COLUMNS | {"tier", "depth", "performance", "performance_line"}
_P_VALUE_COLUMNS = {"p_value", "p_corrected", "p_noise", "p_value_yates"}
DIRECTION_LABELS = {1: message("Higher"), -1: message("Lower"), 0: message("Mixed or none")}


class Format(TypedDict):
    """The display format of a column. It is numeric if `decimals` is present, and text otherwise."""

    heading: str
    decimals: NotRequired[int]
    floor: NotRequired[float]  # a smaller value is written as "<floor"
    exact: NotRequired[bool]  # a value that would round to zero gets two significant digits
    names: NotRequired[dict[str, str]]  # display label by id
    heat: NotRequired[tuple[float, float]]  # the values that get the lightest and the darkest shade
    hues: NotRequired[list[str]]  # heatmap colours of positive and negative values
    shades: NotRequired[dict[str, str]]  # colour by id


@dataclass(frozen=True)
class FormattedColumn:
    """A column ready for display. `decimals` is None for text, and `shades` is empty if it is unshaded."""

    heading: str
    values: list[Any]
    texts: list[str]
    decimals: int | None
    shades: list[str]


def get_heading(column: str) -> str:
    """Return the translated heading of a built-in column. The default is its capitalized name."""
    if column in _PERCENT_HEADINGS:
        return f"{t(_PERCENT_HEADINGS[column])} (%)"
    return t(_HEADINGS.get(column) or column[:1].upper() + column[1:].replace("_", " "))


def get_id_labels(column: str) -> dict[str, str]:
    """Return the translated label of each id that the built-in column `column` can hold."""
    return {key: t(label) for key, label in ID_LABELS[column].items()}


def infer_format(heading: str, cells: pd.Series) -> Format:
    """Return a `Format` with `heading` and, if `cells` is numeric, the decimals that suit its magnitude."""
    if cells.dtype.kind not in "iuf":
        return {"heading": heading}
    finite = cells[np.isfinite(cells)]
    decimals = 0 if (finite % 1 == 0).all() else count_decimals(float(finite.abs().quantile(0.75)) or 1.0)
    return {"heading": heading, "decimals": decimals}


def get_column_format(column: str, cells: pd.Series, labels: Mapping[str, str], heading: str = "") -> Format:
    """Return the display `Format` of the built-in column named `column`, whose values are `cells`.

    `labels` maps driver names to display labels, and a non-empty `heading` replaces the default heading. For
    a name with no predefined format, the decimals are inferred from `cells`.
    """
    heading = heading or get_heading(column)
    if column in DRIVER_COLUMNS:
        return {"heading": heading, "names": {name: labels[name] for name in cells if name in labels}}
    if column == "search":
        return {"heading": heading, "names": {name: get_heading(name) for name in cells}}
    if column in ID_LABELS:
        return {"heading": heading, "names": get_id_labels(column)}
    if column == "direction":
        return {"heading": heading, "names": {str(sign): t(word) for sign, word in DIRECTION_LABELS.items()}}
    if column in _P_VALUE_COLUMNS:
        return {"heading": heading, "decimals": 3, "floor": 0.001}
    if column in _INTEGER_COLUMNS or column in _PERCENT_HEADINGS or column == "aic":
        return {"heading": heading, "decimals": 0 if column in _INTEGER_COLUMNS else 1}
    return {**infer_format(heading, cells), "exact": column == "coefficient"}


def format_column(cells: pd.Series, spec: Format) -> FormattedColumn:
    """Compute the text and the background colour of each cell, according to `spec`."""
    values, decimals, shades = cells.tolist(), spec.get("decimals"), []
    if decimals is None:
        texts = [_format_text_cell(value, spec.get("names", {})) for value in values]
        if "shades" in spec:
            shades = [palette.get_action_shade(spec["shades"].get(value, "")) for value in values]
    else:
        texts = [_format_number_cell(value, decimals, spec) for value in values]
        if "heat" in spec:
            shades = [palette.get_heatmap_colour(value, *spec["heat"], spec.get("hues")) for value in values]
    return FormattedColumn(spec["heading"], values, texts, decimals, shades)


def _format_number_cell(value: float, decimals: int, spec: Format) -> str:
    """Format `value` to `decimals` places, as `BLANK` if it is not finite, or as "<floor" below the floor.

    A value from `MAX_FIXED_POINT` up gets two significant digits, as does a tiny one if `spec` is `exact`.
    """
    if not np.isfinite(value):
        return BLANK
    if value < spec.get("floor", -np.inf):
        return localize_number(f"<{spec['floor']}")
    if abs(value) >= MAX_FIXED_POINT or (spec.get("exact") and 0 < abs(value) < 10.0**-decimals):
        return format_number(value, 2)
    return format_fixed(value, decimals)


def _format_text_cell(value: Any, labels: Mapping[str, str]) -> str:
    """Format a boolean as Yes or No, a missing or empty `value` as `BLANK`, and others by `labels`."""
    if isinstance(value, bool):
        return t("Yes") if value else t("No")
    return BLANK if pd.isna(value) or value == "" else labels.get(str(value), str(value))
