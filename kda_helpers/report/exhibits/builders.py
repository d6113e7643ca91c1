"""Build the tables and bar charts that several sections use."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kda_helpers.core.result import Result, reset_named_index
from kda_helpers.core.sample import Sample
from kda_helpers.report import formatting as fmt
from kda_helpers.report import palette
from kda_helpers.report.blocks import Bars, Block, Table, Text, Visibility
from kda_helpers.report.column_formats import Format, get_column_format
from kda_helpers.report.localization import message, t

MAX_BARS = 30
ARROWS = {1: "▲", -1: "▼", 0: ""}
INTERVAL_NOTE = message("Lines show the likely range (95%).")
ROUNDING_NOTE = message("Figures are rounded.")


def build_notes(notes: Sequence[str], title: str = "") -> Text:
    """Build a block of small-print notes, without duplicates."""
    return Text(list(dict.fromkeys(notes)), "notes", title)


def build_table(
    sample: Sample,
    frame: pd.DataFrame,
    caption: str,
    visibility: Visibility = "page",
    *,
    headings: Mapping[str, str] | None = None,
    **fields: Any,
) -> Table:
    """Build a table from a built-in frame, with each column's format chosen by its name.

    `headings` maps column names to headings that replace the defaults. `fields` are those of `Table`, among
    which `bases` defaults to the column `respondents`.
    """
    if "respondents" in frame:
        fields.setdefault("bases", frame["respondents"].tolist())
    if "term" in frame:  # a coefficient's base is the smaller of the two groups that it compares
        frame = frame.drop(columns="respondents", errors="ignore")
    formats = [
        get_column_format(str(name), cells, sample.labels, (headings or {}).get(str(name), ""))
        for name, cells in reset_named_index(frame).items()
    ]
    return Table(caption, frame, formats, visibility=visibility, **fields)


def build_heatmap(
    sample: Sample,
    frame: pd.DataFrame,
    caption: str,
    visibility: Visibility = "page",
    decimals: int = 0,
    shaded: bool = True,
    **fields: Any,
) -> Table:
    """Build a table whose cells are shaded by value. The index of `frame` must have a name.

    The darkest shade starts at the 98th percentile of the absolute values. `fields` are those of `Table`.
    """
    values = frame.to_numpy(float)
    finite = values[np.isfinite(values)]
    heat = (max(0.0, finite.min()), np.quantile(abs(finite), 0.98)) if shaded and finite.size else (0.0, 0.0)
    formats = [get_column_format(str(frame.index.name), frame.index.to_series(), sample.labels)]
    formats += [Format(heading=str(name), decimals=decimals, heat=heat) for name in frame]
    return Table(caption, frame.rename(columns=str), formats, visibility=visibility, **fields)


def bars(
    values: pd.Series,
    caption: str,
    *,
    low: pd.Series | None = None,
    high: pd.Series | None = None,
    labels: Mapping[str, str] | None = None,
    note: str = "",
    signed: bool = False,
) -> Bars:
    """Build a horizontal bar chart, which is an editable chart on a slide and wrapping text in the page.

    Parameters
    ----------
    values : Series
        The length of each bar, in display order. Non-finite values are dropped, and the first 30 of the
        rest are drawn. Negative bars are orange.
    caption : str
        The chart's caption.
    low, high : Series, optional
        The bounds of each bar's interval, aligned with `values` by index.
    labels : mapping of str to str, optional
        Display labels for the index of `values`. An entry that is not in the mapping is its own label.
    note : str, default ""
        A footnote.
    signed : bool, default False
        Whether positive values get a plus sign even if no value is negative.

    Returns
    -------
    Bars
        The chart, to pass to `run.show` or `run.conclude`.
    """
    points = pd.DataFrame({"value": values, "low": low, "high": high}, values.index, dtype=float)
    points = points[np.isfinite(points["value"])]
    decimals, is_negative = fmt.count_decimals(points["value"].abs().max(), 2), points["value"] < 0
    points = points.assign(
        label=[str((labels or {}).get(name, name)) for name in points.index],
        text=[fmt.format_fixed(value, decimals, signed or is_negative.any()) for value in points["value"]],
        colour=np.where(is_negative, palette.ORANGE, palette.BLUE),
    )
    return Bars(caption, points.reset_index(drop=True), note=note).truncate(MAX_BARS)


def build_grouped_bars(
    table: pd.DataFrame, caption: str, decimals: int, colours: Sequence[str] = palette.SERIES
) -> Bars:
    """Build a chart with one group of bars per row of `table`, and one series per column."""
    legend = list(zip(colours, table.columns))
    points = [
        (label, series, value, fmt.format_fixed(value, decimals), colour)
        for label, row in zip(table.index, table.to_numpy(float))
        for (colour, series), value in zip(legend, row)
        if np.isfinite(value)
    ]
    return Bars(caption, pd.DataFrame(points, columns=["label", "series", "value", "text", "colour"]), legend)


def build_share_bars(
    sample: Sample, ranks: pd.DataFrame, caption: str, headings: Sequence[str] | None = None
) -> Bars:
    """Build a chart of each driver's `share`, with its interval and `direction` if `ranks` has them."""
    table = ranks.reindex(columns=["share", "share_low", "share_high", "direction"])
    signs = table["direction"].fillna(0).astype(int)
    meanings = {
        1: t("Goes with {change}", change=fmt.format_direction(sample, "higher")),
        -1: t("Goes with {change}", change=fmt.format_direction(sample, "lower")),
        0: t("No single direction"),
    }
    arrows = ARROWS if (signs < 0).any() else dict.fromkeys(ARROWS, "")
    colours = {sign: palette.DIRECTION_COLOURS[sign * sample.outcome.good_end] for sign in meanings}
    percents = [fmt.format_percent(round(share)) for share in table["share"]]
    points = {
        "label": [sample.labels.get(name, name) for name in table.index],
        "value": table["share"],
        "text": [f"{percent} {arrows[sign]}".strip() for percent, sign in zip(percents, signs)],
        "low": table["share_low"],
        "high": table["share_high"],
        "colour": signs.map(colours) if signs.any() else palette.BLUE,
        "heading": headings or "",
    }
    used_signs = [sign for sign in meanings if signs.any() and (signs == sign).any()]
    legend = [(colours[sign], f"{arrows[sign]} {meanings[sign]}".strip()) for sign in used_signs]
    note = f"{t(INTERVAL_NOTE) if table['share_low'].notna().any() else ''} {t(ROUNDING_NOTE)}".strip()
    return Bars(caption, pd.DataFrame(points).reset_index(drop=True), legend, note=note).truncate(MAX_BARS)


def build_mean_bars(sample: Sample, means: pd.DataFrame, caption: str) -> Bars:
    """Build a bar chart of the outcome's mean, with one bar per row of `means`, labelled by its index.

    `means` has the columns `value`, `low` and `high` (the interval), and `respondents`.
    """
    points = means[["value", "low", "high"]].reset_index(drop=True)
    texts = [fmt.format_mean(sample, value) for value in means["value"]]
    points = points.assign(label=list(means.index), text=texts, colour=palette.BLUE)
    note = t(INTERVAL_NOTE) if points["low"].notna().any() else ""
    return Bars(caption, points, note=note, bases=means["respondents"].tolist())


def build_estimates(sample: Sample, result: Result, heading: str, *extra_columns: str) -> list[Block]:
    """Return a collapsed table of each driver's estimate and share in `result`, and a block of its notes.

    `heading` names the estimate column. Those of `extra_columns` that `result.table` has are included.
    """
    extras = [column for column in extra_columns if column in result.table]
    frame = result.ranked[["estimate", *extras, "share", "share_low", "share_high"]]
    table = build_table(sample, frame, f"{heading}: the figures", "folded", headings={"estimate": heading})
    return [table, build_notes(result.notes)]
