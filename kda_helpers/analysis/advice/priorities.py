"""The recommended action for each driver, with its reason and its prize."""

from numbers import Real

import numpy as np
import pandas as pd

from kda_helpers.analysis.advice.adjustment import compute_step_size
from kda_helpers.analysis.advice.effects import estimate_direct_effects, is_actionable
from kda_helpers.analysis.advice.nonlinearity import find_nonmonotonic_drivers
from kda_helpers.analysis.advice.prediction import get_predictor
from kda_helpers.analysis.advice.ranks import has_perfect_fit, rank_drivers
from kda_helpers.analysis.comparisons.focus import can_publish_score, estimate_base, select_focus_rows
from kda_helpers.analysis.descriptive.standing import estimate_score
from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import Variable
from kda_helpers.errors import InputError

IMPROVE, RAISE, REDUCE, PROTECT = "improve", "raise", "reduce", "protect"
LOOK_INTO, LOWER_PRIORITY, NO_LINK, CONTEXT = "look_into", "lower_priority", "no_link", "context"
CHANGE_ACTIONS = (IMPROVE, RAISE, REDUCE)
RECOMMENDED_ACTIONS = (*CHANGE_ACTIONS, PROTECT)
DEFAULT_MOVERS = 0.2
PERFORMANCE_MIDPOINT = 50.0  # the performance threshold if there are no other ratings to compare with
PRIZE_COLUMNS = ["prize", "prize_low", "prize_high"]
JOINT_PRIZE_COLUMNS = [f"joint_{name}" for name in PRIZE_COLUMNS]
_PRIZE_REASONS = ["own_effect", "follows", "between_groups", "unproven"]  # only these get a prize


def rescale_score(variable: Variable, value: float | np.ndarray) -> float | np.ndarray:
    """Rescale `value` so that the bad end of the variable's scale is 0 and its good end is 100."""
    position = 100 * (value - variable.low) / (variable.high - variable.low)
    return position if variable.good_end > 0 else 100 - position


def assign_actions(
    sample: Sample,
    important: float | None = None,
    rivals: pd.DataFrame | None = None,
    total: Sample | None = None,
) -> pd.DataFrame:
    """Assign an action to each driver, from its share, its direct effect and its performance.

    Parameters
    ----------
    sample : Sample
    important : float, optional
        The share, in percent, from which a driver counts as important. The default is an equal share, or
        the mean share of the actionable drivers if that is less.
    rivals : DataFrame, optional
        `Rivalry.drivers`. If it is given, a driver lags when the focus scores worse on it than its rivals.
    total : Sample, optional
        The sample of which `sample` is a group. Nonmonotonic drivers are detected in it.

    Returns
    -------
    DataFrame
        Indexed by driver, largest share first: the `action`, its `reason`, the column `related` to that
        reason, and the evidence. `move` is the direction in which the stored values should change, or 0.
    """
    columns = ["share", "share_low", "share_high", "tier", "direction", "beats_noise"]
    table = rank_drivers(sample)[columns]
    drivers = [sample.get_driver(name) for name in table.index]
    effects = estimate_direct_effects(sample).reindex(table.index)
    table["has_effect"], table["together"] = effects["has_effect"].eq(True), effects["together"].fillna("")
    focus = sample if rivals is None else select_focus_rows(sample)
    table["respondents"] = [estimate_base(focus, focus.is_asked(driver)) for driver in drivers]
    scored = {d.name for d in drivers if d.is_ordered and (rivals is None or can_publish_score(sample, d))}
    means = np.array([estimate_score(focus, d) if d.name in scored else [np.nan] * 3 for d in drivers])
    scores = np.array(list(map(rescale_score, drivers, means)))
    table["mean"], table["performance"] = means[:, 0], scores[:, 0]
    moves = effects["sign"].fillna(0).to_numpy(int) * sample.outcome.good_end
    share_line, performance_line = _compute_cutoffs(table, drivers, moves)
    share_line = share_line if important is None else important
    table["performance_line"] = performance_line
    near_performance = (scores.min(axis=1) < performance_line) & (performance_line < scores.max(axis=1))
    if rivals is not None:
        table["other_mean"] = rivals["other_value"] / [driver.display_factor for driver in drivers]
        table["performance_line"] = list(map(rescale_score, drivers, table["other_mean"]))
        near_performance = ~rivals["found"]

    # A cluster of collinear drivers is classified as one.
    is_alone = table["together"] == ""
    clusters = table.groupby(table["together"].mask(is_alone, table.index))
    is_high = clusters["share"].transform("sum") >= share_line - 1e-9
    is_lagging = clusters["performance"].transform("mean") < clusters["performance_line"].transform("mean")
    # A share measures linear association, so it misses a nonmonotonic one.
    is_nonmonotonic = table.index.isin(find_nonmonotonic_drivers(total or sample).index)
    is_linked = clusters["beats_noise"].transform("any") | is_nonmonotonic
    evidence = zip(drivers, is_linked, table["has_effect"], moves, effects["owed_to"])
    reasons = pd.Series([_choose_reason(sample, *row) for row in evidence], table.index)
    reasons[is_nonmonotonic & reasons.isin([*_PRIZE_REASONS, "mixed", "against_wording"])] = "turns"
    if rivals is not None:
        reasons[reasons.isin(_PRIZE_REASONS) & rivals["value"].isna()] = "too_few"
    actions = pd.Series(list(map(_choose_action, drivers, reasons, moves, is_high, is_lagging)), table.index)

    is_direct = reasons == "own_effect"
    near_share = is_alone & (table["share_low"] < share_line) & (share_line < table["share_high"])
    is_borderline = is_direct & (near_share | (near_performance & actions.isin([IMPROVE, PROTECT])))
    has_prize = reasons.isin(_PRIZE_REASONS) & ~np.array(list(map(_is_against_wording, drivers, moves)))
    related = effects["owed_to"].where(reasons.isin(["follows", "between_groups"]), "")
    reasons = reasons.mask(is_direct & ~is_alone, "together").mask(is_direct & ~is_high, "small_share")
    table = pd.DataFrame({"action": actions, "reason": reasons, "related": related}).join(table)
    return table.assign(share_line=share_line, borderline=is_borderline, move=moves * has_prize)


def is_beneficial_rating(driver: Variable, move: int) -> bool:
    """Return whether `driver` is an actionable rating or attribute and `move` is not towards its bad end.

    `move` is the direction of change that improves the outcome: 1, -1, or 0 if unknown.
    """
    return is_actionable(driver) and driver.kind != "number" and move != -driver.good_end


def _compute_cutoffs(table: pd.DataFrame, drivers: list[Variable], moves: np.ndarray) -> tuple[float, float]:
    """Return the default thresholds for a high share and for good performance, both from 0 to 100.

    The first is the lesser of an equal share and the actionable drivers' mean share. The second is the mean
    performance of the drivers that pass `is_beneficial_rating`, or `PERFORMANCE_MIDPOINT` if fewer than two.
    """
    actionable = np.array([is_actionable(driver) for driver in drivers])
    rated = np.array(list(map(is_beneficial_rating, drivers, moves)))
    # A selection rate is no benchmark for a rating, so binary drivers count only with fewer than two scales.
    scaled = rated & [driver.kind == "scale" for driver in drivers]
    rated = scaled if scaled.sum() > 1 else rated
    share = min(100 / len(drivers), table["share"][actionable].mean() if actionable.any() else 100)
    return share, table["performance"][rated].mean() if rated.sum() > 1 else PERFORMANCE_MIDPOINT


def _is_against_wording(driver: Variable, move: int) -> bool:
    """Return whether the direction `move` (1 or -1) is towards the known bad end of the scale of `driver`.

    That end is known if the answers are worded as better or worse, or lower is better; never for a number.
    """
    return move == -driver.good_end and driver.kind != "number" and (driver.worded or driver.good_end < 0)


def _choose_reason(
    sample: Sample, driver: Variable, is_linked: bool, has_effect: bool, move: int, source: str
) -> str:
    """Choose the id of the first reason not to recommend `driver`, or "own_effect" if there is none."""
    if driver.restates:
        return "restates"
    if not is_linked:
        return "no_link"
    if not is_actionable(driver):
        return "not_a_lever" if driver.kind == "number" and not driver.background else "cannot_change"
    if has_perfect_fit(sample):
        return "perfect_fit"
    if not has_effect:
        return "unproven" if not source else "follows" if source in sample.driver_names else "between_groups"
    return "mixed" if not move else "against_wording" if _is_against_wording(driver, move) else "own_effect"


def _choose_action(driver: Variable, reason: str, move: int, is_high: bool, is_lagging: bool) -> str:
    """Return a driver's action id, such as `IMPROVE`, from its `reason` (see `_choose_reason`).

    `move` is the direction that improves the outcome. `is_high` means that its share reaches the threshold,
    and `is_lagging` that its performance is below the benchmark.
    """
    if reason == "no_link":
        return NO_LINK
    if reason in ("restates", "not_a_lever", "cannot_change"):
        return CONTEXT
    if not is_high and reason != "turns":
        return LOWER_PRIORITY
    if reason != "own_effect":
        return LOOK_INTO
    if driver.kind == "number":
        return RAISE if move > 0 else REDUCE
    return REDUCE if move != driver.good_end else IMPROVE if is_lagging else PROTECT


def build_advice(
    sample: Sample, important: float | None, movers: float, rivals: pd.DataFrame | None
) -> pd.DataFrame:
    """Build the table of `assign_actions`, and add each driver's prize.

    The prize is the predicted change in the outcome if the fraction `movers` of the respondents each move one
    `step` on the driver. `change` is the resulting change in the driver's mean. The joint prize moves all the
    drivers that are `together`.
    Raise `InputError` unless 0 < `movers` <= 1.
    """
    if not (isinstance(movers, Real) and 0 < movers <= 1):
        raise InputError(f"'movers' must be a fraction above 0 and at most 1, not {movers!r}.")
    table, model = assign_actions(sample, important, rivals), get_predictor(sample)
    moves = {str(name): int(move) for name, move in table["move"].items() if move}
    steps = {name: move * compute_step_size(sample, sample.get_driver(name)) for name, move in moves.items()}
    changes = {name: movers * model.compute_step_change(name, move) for name, move in moves.items()}
    prizes = {name: model.predict({name: change}) for name, change in changes.items()}
    clusters, joint_prizes = table["together"][list(changes)], {}
    for name, cluster in clusters[clusters != ""].items():
        joint_prizes[name] = model.predict({key: changes[key] for key in clusters.index[clusters == cluster]})
    table["movers"] = 100 * movers
    table["step"], table["change"] = pd.Series(steps, dtype=float), pd.Series(changes, dtype=float)
    for columns, estimates in ((PRIZE_COLUMNS, prizes), (JOINT_PRIZE_COLUMNS, joint_prizes)):
        table[columns] = [estimates.get(name, [np.nan] * 3) for name in table.index]
    return table
