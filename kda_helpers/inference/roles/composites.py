"""Columns that are made from others, told by their values: composites, groupings and restatements."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kda_helpers.codebook.entry import CATEGORY, RATING, YES_NO
from kda_helpers.errors import format_names
from kda_helpers.inference.associations import correlations, some_rows, standardised
from kda_helpers.inference.column import Column

SLIPS = 0.05
MOST_POINTS = 30
NEAR_TWIN = 0.7


def is_grouping(coarse: Column, fine: Column, slips: float = SLIPS) -> bool:
    """Whether one column's value can be told from another's, but for a few slips."""
    x, y = some_rows(coarse.values), some_rows(fine.values)
    both = ~np.isnan(x) & ~np.isnan(y)
    (groups, distinct), (points, steps) = pd.factorize(x[both]), pd.factorize(y[both], sort=True)
    rows = len(groups)
    if rows < 10 or not 2 <= len(distinct) <= len(steps):
        return False
    if len(distinct) > MOST_POINTS:
        order = np.diff(x[both][np.argsort(y[both], kind="stable")])
        return fine.entry.is_ordered and min((order < 0).sum(), (order > 0).sum()) <= slips * rows / 5
    sizes = np.bincount(groups)
    if len(steps) <= min(101, rows / 3):
        wrong = (
            rows
            - np.bincount(points * len(sizes) + groups, minlength=len(steps) * len(sizes))
            .reshape(-1, len(sizes))
            .max(axis=1)
            .sum()
        )
    elif fine.entry.is_ordered and len(distinct) <= rows / 4:
        rising = np.argsort(np.bincount(groups, points) / sizes)
        wrong = (groups[np.argsort(points, kind="stable")] != np.repeat(rising, sizes[rising])).sum()
    else:
        return False
    return bool(wrong <= min(slips * rows, rows // 40 if rows < 100 else rows, 0.15 * (rows - sizes.max())))


def composites(candidates: Sequence[Column], others: Sequence[Column]) -> dict[str, str]:
    """The candidates that are a mean, a sum or a recoding of other columns, each with its reason."""
    columns = [column for column in (*candidates, *others) if column.entry.is_ordered][:400]
    if len(columns) < 2 or len(columns[0].values) < 20:
        return {}
    raw = np.array([some_rows(column.values) for column in columns]).T
    table = standardised([column.values for column in columns])
    likeness = table.T @ table / len(table)
    spread = np.array(
        [np.nanstd(column / np.nanmax(np.abs(column))) * np.nanmax(np.abs(column)) for column in raw.T]
    )
    precision = np.linalg.inv(likeness + 1e-4 * np.eye(len(columns)))
    wanted, found = {column.name for column in candidates}, {}
    # The finest come first: a mean has more distinct values than its parts, and a total stands after them.
    for place in sorted(
        range(len(columns)), key=lambda place: (len(columns[place].tally[0]), place), reverse=True
    ):
        column = columns[place]
        if column.name not in wanted or precision[place, place] < 1.6:
            continue
        slopes = -precision[place] / precision[place, place]
        slopes[place] = 0
        parts = _parts(raw, place, slopes, slopes * spread[place] / np.maximum(spread, 1e-300), columns)
        if parts:
            kind = "a recoding" if len(parts) == 1 else "a composite"
            found[column.name] = f"{kind} of {format_names((columns[part].name for part in parts), 4)}"
            precision = precision - np.outer(precision[place], precision[place]) / precision[place, place]
    return found


def _parts(
    raw: np.ndarray, place: int, slopes: np.ndarray, weights: np.ndarray, columns: list[Column]
) -> list[int]:
    """The columns that this one is computed from, if any. `weights` are `slopes` in their own units."""
    column, values = columns[place], raw[:, place]
    nearest = int(np.abs(slopes).argmax())
    closest = columns[nearest]
    is_copy = np.array_equal(values, raw[:, nearest], equal_nan=True)
    if not is_copy and closest.kind != YES_NO and is_grouping(column, closest, slips=0.01):
        is_coarser = len(column.tally[0]) < len(closest.tally[0])
        return [nearest] if is_coarser or is_grouping(column, closest, slips=0) else []
    if column.kind == YES_NO:
        return []
    for signed in (weights * (slopes > 0.02), np.abs(weights) * (np.abs(slopes) > 0.02)):
        parts = np.flatnonzero(signed > 0.45 * signed.max())
        if len(parts) > 1 and _sums_up(values, raw[:, parts], [columns[p] for p in parts], weights[parts]):
            return parts.tolist()
    parts = np.flatnonzero(np.abs(slopes) > 0.03)
    complete = ~np.isnan(raw[:, [place, *parts]]).any(axis=1)
    is_finer = all(len(columns[part].tally[0]) < len(column.tally[0]) / 1.5 for part in parts)
    if len(parts) > 1 and is_finer and complete.sum() > 3 * len(parts) + 10:
        design = standardised(list(raw[complete][:, [*parts, place]].T))
        left = design[:, -1] - design[:, :-1] @ np.linalg.lstsq(design[:, :-1], design[:, -1])[0]
        return parts.tolist() if np.quantile(np.abs(left), 0.97) < 0.1 else []
    return []


def _sums_up(values: np.ndarray, parts: np.ndarray, columns: list[Column], weights: np.ndarray) -> bool:
    """Whether it is their mean, sum, extreme or count of top answers, perhaps rounded.

    Items that are worded in reverse are turned round, and skipped ones left out.
    """
    for index in np.flatnonzero(weights < 0):
        if columns[index].kind != RATING:
            return False
        parts[:, index] = columns[index].entry.low + columns[index].entry.high - parts[:, index]
    given = (~np.isnan(parts)).sum(axis=1)
    rows = ~np.isnan(values) & (given > 0)
    total, values = np.nansum(parts[rows], axis=1), values[rows]
    if len(values) < 20:
        return False
    places = [places for places in range(3) if np.allclose(values, values.round(places), rtol=0, atol=1e-9)]
    step, parts = 10.0 ** -min([*places, 3]), parts[rows]
    if step > values.std() * 1.8:
        return False
    top = np.nanmax(parts)
    made = [total / given[rows], total, np.nanmin(parts, axis=1), np.nanmax(parts, axis=1)]
    made += [(parts >= least).sum(axis=1) for least in (top, top - 1)]
    return any((np.abs(values - figure) <= 0.501 * step).mean() >= 0.98 for figure in made)


def restatement(outcome: Column, ratings: Sequence[Column]) -> tuple[str, bool] | None:
    """The rating that asks the outcome again in other words, if any, and whether its wording agrees.

    Like the outcome, it is what the other ratings lead to: they explain it about as well, better than they
    explain one another, and add little once it is known.
    """
    if len(ratings) < 3 or outcome.kind == CATEGORY or len(outcome.values) < 30:
        return None
    corr = correlations([outcome.values, *(column.values for column in ratings[:150])])
    links = np.abs(corr[0, 1:])
    top = 1 + int(links.argmax())
    column, link = ratings[top - 1], links[top - 1]
    peers = [
        place for place in range(1, len(corr)) if place != top and abs(corr[top, place]) < NEAR_TWIN + 0.1
    ]
    peers = sorted(peers, key=lambda place: -links[place - 1])[:10]
    if len(peers) < 2 or link < 0.4:
        return None

    def explained(target: int, by: list[int]) -> float:
        return float(
            corr[target, by]
            @ np.linalg.solve(corr[np.ix_(by, by)] + 1e-3 * np.eye(len(by)), corr[by, target])
        )

    of_outcome, of_it = explained(0, peers), explained(top, peers)
    among_peers = np.mean([explained(peer, [p for p in peers if p != peer]) for peer in peers])
    added = explained(0, [top, *peers]) - link**2
    if column.reads_like("whole") and of_it >= 0.6 * of_outcome:
        return column.name, True
    is_parallel = 0.6 * of_it <= 0.75 * of_outcome <= 1.25 * of_it and added <= 0.35 * of_outcome
    stands_out = link >= 0.62 and link > links[peers[0] - 1] + 0.08
    is_sink = of_it > among_peers + 0.07
    return (column.name, False) if is_parallel and stands_out and is_sink and column.kind == RATING else None
