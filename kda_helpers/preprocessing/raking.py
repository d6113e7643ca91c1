"""Rakes the weights to the shares of [targets], by iterative proportional fitting."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kda_helpers.codebook.entry import ANSWER_KINDS, RESPONDENT, TRIALS, WEIGHT, Codebook, Entry
from kda_helpers.errors import InputError, format_names
from kda_helpers.inference.column import CellCounts, Column
from kda_helpers.io.table import RawTable
from kda_helpers.lexicon.normalization import format_cell
from kda_helpers.preprocessing.decoding import RowDecoder
from kda_helpers.preprocessing.reshaping import annotate_errors
from kda_helpers.preprocessing.respondents import hash_respondent_ids
from kda_helpers.preprocessing.row_filters import AnswerPredicate, build_answer_predicate

MAX_ITERATIONS = 2000
CONVERGENCE_TOLERANCE = 1e-12
MIN_FACTOR = 1e-12  # a factor this small is tending to zero, so the targets cannot all be met
MAX_ROUNDING_ERROR = 0.011  # the relative amount by which rounded, published shares may miss their total
MISSING_GROUP = -1


@dataclass(frozen=True)
class Margin:
    """One entry of [targets]: a column's groups, and their population shares, which sum to 1."""

    entry: Entry
    groups: Mapping[str, AnswerPredicate]
    shares: np.ndarray

    def assign_groups(self, frame: pd.DataFrame, row_mask: np.ndarray | None = None) -> np.ndarray:
        """Return each row's group index, or `MISSING_GROUP` for a row that is in no group.

        If `row_mask` is given, raise if groups overlap or if one of those rows has an answer with no target.
        """
        membership = np.array([predicate(frame) for predicate in self.groups.values()])
        has_group = membership.any(axis=0)
        if row_mask is not None:
            if membership.sum(axis=0).max() > 1:
                raise InputError("Two of its groups are the same answer. Keep one.")
            values = self.entry.decode(frame[self.entry.source])
            if len(omitted := np.unique(values[row_mask & ~has_group & ~np.isnan(values)])):
                raise InputError(
                    f"There is no share for {format_names(map(self.entry.format_value, omitted))}. Add it, "
                    "combine groups in [derive], or list it under 'missing_codes'."
                )
        return np.where(has_group, membership.argmax(axis=0), MISSING_GROUP)


@dataclass(frozen=True)
class Raking:
    """The fitted factor of each group of each margin. A margin's last factor is 1, for `MISSING_GROUP`."""

    margins: list[Margin]
    factors: list[np.ndarray]
    notes: list[str]

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the multiplier of each row's weight: the product of its groups' factors."""
        pairs = zip(self.margins, self.factors)
        return np.prod([factors[margin.assign_groups(frame)] for margin, factors in pairs], axis=0)


def fit_raking(table: RawTable, codebook: Codebook) -> Raking:
    """Fit the weight factors that give the columns of [targets] their population shares.

    Parameters
    ----------
    table : RawTable
        The rows that [filter] keeps. They count whether or not they have the outcome.
    codebook : Codebook
        Gives the targets, the starting weight and the respondent id.

    Returns
    -------
    Raking
        A function from any chunk of rows to their weight multipliers, of shape (n_rows,).

    References
    ----------
    Deming and Stephan (1940), "On a least squares adjustment of a sampled frequency table when the
    expected marginal totals are known", Annals of Mathematical Statistics 11(4).
    """
    targets, notes = codebook.study.targets, []
    margins = [_build_margin(table, codebook.entries[name], shares) for name, shares in targets.items()]
    cell_weights = _sum_cell_weights(table, codebook, margins)
    cell_groups = [cell_weights.index.get_level_values(level).to_numpy() for level in range(len(margins))]
    for margin, indices in zip(margins, cell_groups):
        with annotate_errors("targets", margin.entry.name):
            if empty := [name for index, name in enumerate(margin.groups) if index not in indices]:
                raise InputError(
                    f"Nobody is in {format_names(empty)}. Remove it, or combine groups in [derive]."
                )
        if MISSING_GROUP in indices:
            notes.append(f"The targets for '{margin.entry.name}' hold among those who answered it.")
    return Raking(margins, _fit_factors(cell_weights.to_numpy(), cell_groups, margins), notes)


def _build_margin(table: RawTable, entry: Entry, targets: Mapping[str, float]) -> Margin:
    """Return the `Margin` of the column `entry`, with the shares in `targets` normalized to sum to 1.

    Raise InputError for an unsuitable column, an unknown answer, or shares that are not all positive or do
    not sum to about 1 or 100.
    """
    with annotate_errors("targets", entry.name):
        shares = np.array(list(targets.values()))
        if entry.kind not in ANSWER_KINDS:
            raise InputError(f"The column is read as {entry.kind}. List it under 'categorical'.")
        if not (shares > 0).all():
            raise InputError(f"A share must be above zero, not {shares.min():g}. Drop a group with [filter].")
        if not any(abs(shares.sum() / total - 1) <= MAX_ROUNDING_ERROR for total in (1, 100)):
            raise InputError(
                f"The shares add up to {format_cell(round(shares.sum(), 6))}. Make that 1, or 100."
            )
        source = entry.source
        cells = CellCounts.of(
            table.frame[source], entry.decimal, table.value_counts.get(source), table.row_count
        )
        column = Column(entry, cells, labels=table.value_labels.get(entry.name, {}))
        groups = {name: build_answer_predicate(column, name) for name in targets}
        return Margin(entry, groups, shares / shares.sum())


def _sum_cell_weights(table: RawTable, codebook: Codebook, margins: list[Margin]) -> pd.Series:
    """Return the sum of the weights before raking, for each observed combination of the margins' groups.

    The Series has one index level of group indices per margin. A respondent with several rows in a
    combination counts once. Test responses and rows without a positive weight are excluded.
    """
    entries = [entry for role in (WEIGHT, RESPONDENT, TRIALS) for entry in codebook.get_entries(role)]
    entries += [margin.entry for margin in margins]
    sources = list(
        dict.fromkeys(name for entry in entries for name in (entry.source, entry.nested_in) if name)
    )
    weight, chunks, row_offset = codebook.get_entry(WEIGHT), [], 0
    for frame in table.read_chunks(sources) if table.read_chunks else [table.frame]:
        rows = RowDecoder(frame, codebook)
        weights = rows.decode(weight) if weight else np.ones(len(frame))
        row_mask = (weights > 0) & ~rows.flag_test_responses()
        chunk: dict[int | str, np.ndarray] = {}
        for level, margin in enumerate(margins):
            with annotate_errors("targets", margin.entry.name):
                chunk[level] = margin.assign_groups(frame, row_mask).astype(np.int16)
        chunk |= {
            "respondent": hash_respondent_ids(frame, codebook.get_entry(RESPONDENT), row_offset),
            "weight": weights,
        }
        chunks.append(pd.DataFrame(chunk)[row_mask])
        row_offset += len(frame)
    return pd.concat(chunks).drop_duplicates().groupby(list(range(len(margins))))["weight"].sum()


def _fit_factors(weights: np.ndarray, groups: list[np.ndarray], margins: list[Margin]) -> list[np.ndarray]:
    """Scale the cell weights to each margin in turn, until they match all the margins.

    Parameters
    ----------
    weights : ndarray of shape (n_cells,)
        The starting weight of each cell.
    groups : list of ndarray of shape (n_cells,)
        For each margin, the group index of each cell.
    margins : list of Margin

    Returns
    -------
    list of ndarray of shape (n_groups + 1,)
        For each margin, its groups' factors, and then 1 for `MISSING_GROUP`.
    """
    factors = [np.ones(len(margin.shares) + 1) for margin in margins]
    for _ in range(MAX_ITERATIONS):
        errors = []
        for margin, indices, margin_factors in zip(margins, groups, factors):
            totals = np.bincount(indices + 1, weights)[1:]  # bin 0 is MISSING_GROUP
            adjustments = np.append(margin.shares * totals.sum() / totals, 1.0)
            margin_factors *= adjustments
            weights = weights * adjustments[indices]
            errors.append(np.abs(adjustments - 1).max())
        if max(errors) < CONVERGENCE_TOLERANCE:
            return factors
        if not all(margin_factors.min() > MIN_FACTOR for margin_factors in factors):
            break
    unmet = [margin.entry.name for margin, error in zip(margins, errors) if not error < CONVERGENCE_TOLERANCE]
    raise InputError(
        f"In [targets]: raking does not converge, since no weights meet the shares of {format_names(unmet)} "
        "at once. Some groups overlap too closely. Drop one column's targets, or combine groups in [derive]."
    )
