"""Primary and complementary suppression.

No statistic may describe fewer than `MIN_PUBLISHED_BASE` respondents, whether it is published or can be
derived from those that are. A statistic's *base* is the number of respondents that it describes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd

from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import POOLED_LEVEL, Variable
from kda_helpers.limits import MIN_PUBLISHED_BASE

TOLERANCE = 1e-6  # a smaller determinant, eigenvalue, coefficient or residual counts as zero


def has_min_base(bases: Sequence[int] | np.ndarray | pd.Series) -> np.ndarray:
    """Return a mask of the respondent counts in `bases` that are at least `MIN_PUBLISHED_BASE`."""
    return np.asarray(bases) >= MIN_PUBLISHED_BASE


def _is_small(counts: np.ndarray) -> np.ndarray:
    """Return a mask of the `counts` that are positive but below `MIN_PUBLISHED_BASE`."""
    return (counts > 0) & (counts < MIN_PUBLISHED_BASE)


def _find_smallest(sizes: np.ndarray, mask: np.ndarray) -> int:
    """Find the index of the first minimum of `sizes` among the entries where `mask` is true."""
    return int(np.flatnonzero(mask)[sizes[mask].argmin()])


def suppress_cells(
    counts: np.ndarray, margins: Sequence[np.ndarray], suppressed: np.ndarray | bool = False
) -> np.ndarray:
    """Suppress a table's small cells, and then further cells, smallest first, until none can be derived.

    Parameters
    ----------
    counts : ndarray of shape (n_cells,)
        Number of respondents in each cell.
    margins : sequence of ndarray of bool of shape (n_cells,)
        The cells that each published total covers.
    suppressed : ndarray of bool of shape (n_cells,), optional
        Cells to suppress whatever their count.

    Returns
    -------
    ndarray of shape (n_cells,)
        `counts`, with 0 in the suppressed cells.
    """
    hidden, margin_matrix = ~has_min_base(counts) | suppressed, np.array(margins, dtype=float)
    while (disclosive := _find_disclosive_cells(counts, margin_matrix, hidden)).any():
        hidden[_find_smallest(counts, disclosive)] = True
    return np.where(hidden, 0, counts)


def _find_disclosive_cells(counts: np.ndarray, margins: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """Return a mask of the published entries of `counts` from which a `hidden` statistic can be derived.

    `margins` (n_margins, n_cells) marks the entries in each published sum. The mask is for the first linear
    combination found that isolates under `MIN_PUBLISHED_BASE` respondents, and is all false if there is none.
    """
    unknown = np.flatnonzero(hidden & (counts > 0))
    if not hidden.all() and not has_min_base(counts[unknown]).all():
        inverse = np.linalg.pinv(margins[:, unknown], rcond=TOLERANCE)
        # A combination of hidden cells follows from the margins exactly when this projection maps it to zero.
        null_projection = np.eye(len(unknown)) - inverse @ margins[:, unknown]
        for subsets in _iter_small_subsets(counts[unknown]):
            blocks = null_projection[subsets[:, :, None], subsets[:, None, :]]
            for index in np.flatnonzero(np.linalg.det(blocks) < TOLERANCE):
                eigenvalues, eigenvectors = np.linalg.eigh(blocks[index])
                coefficients = eigenvectors[:, eigenvalues < TOLERANCE].T @ inverse[subsets[index]] @ margins
                if (disclosive := ~hidden & (np.abs(coefficients) > TOLERANCE).any(axis=0)).any():
                    return disclosive
    return np.zeros_like(hidden)


def _iter_small_subsets(counts: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the index sets of `counts` that sum to less than `MIN_PUBLISHED_BASE`, in increasing size.

    Each array has shape (n_subsets, size) and holds all the sets of one size.
    """
    subsets = np.flatnonzero(~has_min_base(counts))[:, None]
    while len(subsets):
        yield subsets
        stays_small = ~has_min_base(counts[subsets].sum(axis=1)[:, None] + counts)
        rows, added = np.nonzero(stays_small & (np.arange(len(counts)) > subsets[:, -1:]))
        subsets = np.column_stack([subsets[rows], added])


def suppress_answer_counts(sample: Sample, codes: np.ndarray, n_codes: int) -> np.ndarray:
    """Count the respondents who gave each answer to one question, with 0 for a suppressed answer.

    `codes` has shape (n_rows,), and holds `n_codes` for a missing answer. The result has shape (n_codes,).
    """
    counts = count_respondents(sample, codes, n_codes + 1)
    return suppress_cells(counts, [np.ones(n_codes + 1, dtype=bool)])[:-1]


def find_publishable_rows(counts: np.ndarray) -> np.ndarray:
    """Find the rows of a table that can be published whole, given that its column totals are published.

    Parameters
    ----------
    counts : ndarray of shape (n_rows + 1, n_columns)
        Number of respondents in each cell. The last row has those in no other row, and is never published.

    Returns
    -------
    ndarray of bool of shape (n_rows,)
    """
    hidden = _is_small(counts).any(axis=-1)
    hidden[-1] = True
    while not hidden.all() and _is_small(counts[hidden].sum(axis=0)).any():
        hidden[_find_smallest(counts.sum(axis=1), ~hidden)] = True
    return ~hidden[:-1]


def count_respondents(sample: Sample, codes: np.ndarray, n_codes: int) -> np.ndarray:
    """Count the distinct respondents with each code in `range(n_codes)`, ignoring negative `codes`."""
    is_valid = codes >= 0
    codes = codes[is_valid]
    if sample.is_clustered:
        codes = np.unique(sample.respondents[is_valid] * n_codes + codes) % n_codes
    return np.bincount(codes, minlength=n_codes)


@dataclass(eq=False)
class _Partition:
    """A partition of the rows by one variable. Its last part has the missing values, and is never published.

    Attributes
    ----------
    name : str
        The variable's name, or "" for the partition whose only part is the total.
    codes : ndarray of shape (n_rows,)
        Each row's part, or -1 for an excluded row.
    sizes : ndarray of shape (n_parts,)
        Number of respondents in each part.
    publishable : ndarray of bool of shape (n_parts,)
        The parts that are not suppressed so far.
    protected : ndarray of bool of shape (n_parts,)
        The parts below the minimum size, whose statistics must not be derivable.
    """

    name: str
    codes: np.ndarray
    sizes: np.ndarray
    publishable: np.ndarray
    protected: np.ndarray

    @classmethod
    def from_sizes(cls, name: str, codes: np.ndarray, sizes: np.ndarray, min_size: float) -> _Partition:
        """Build a partition in which the parts smaller than `min_size` are suppressed and protected."""
        is_level, is_large = np.arange(len(sizes)) < len(sizes) - 1, sizes >= min_size
        return cls(name, codes, sizes, is_level & is_large, is_level & ~is_large & (sizes > 0))

    @classmethod
    def from_mask(cls, mask: np.ndarray) -> _Partition:
        """Build an unnamed partition with the rows in `mask` as one publishable part, and no other rows."""
        return cls.from_sizes("", np.where(mask, 0, -1), np.array([mask.sum(), 0]), 0)


def find_publishable_groups(sample: Sample, driver: Variable | None = None) -> dict[str, np.ndarray]:
    """Find the segments and waves whose statistics can be published.

    A group needs the study's `min_base` respondents. It is also suppressed if, combined with the total or
    with another column's groups, it would disclose a smaller group or too few respondents.

    Parameters
    ----------
    sample : Sample
    driver : Variable, optional
        Count only the rows that answered this driver, to decide where its score can be published.

    Returns
    -------
    dict of str to ndarray of bool of shape (n_levels,)
        A mask of the publishable levels, by the name of the grouping.
    """
    if driver and not driver.asked and driver.name not in sample.missing_masks:
        driver = None
    return {partition.name: partition.publishable[:-1] for partition in _partition_groupings(sample, driver)}


@cache_in_context
def _partition_groupings(sample: Sample, driver: Variable | None) -> list[_Partition]:
    """Return a `_Partition` per segment and wave variable, with small and disclosive groups suppressed.

    Only the rows that answered `driver` are counted, or all rows if it is None.
    """
    mask = sample.is_answered(driver) if driver else np.ones(len(sample), dtype=bool)
    min_size: float = max(MIN_PUBLISHED_BASE, sample.study.min_base)
    if driver:  # answers are counted in the subsample of a large file
        min_size = min_size * len(sample) / sample.log.rows_used
    partitions = []
    for index, grouping in enumerate(sample.groupings):
        name, n_levels = grouping.name, len(grouping.levels)
        codes = np.where(mask, np.nan_to_num(sample.group_codes[name], nan=n_levels), -1).astype(int)
        if not driver and sample.statistics and (groups := sample.statistics.groups.get(name)):
            n_missing = sample.log.rows_used - sum(group.row_count for group in groups)
            sizes = np.array([*(group.respondent_count for group in groups), n_missing])
        else:
            sizes = count_respondents(sample, codes, n_levels + 1)
        partitions.append(_Partition.from_sizes(name, codes, sizes, min_size))
        if driver:
            partitions[-1].publishable &= _partition_groupings(sample, None)[index].publishable
    _suppress_complements(sample, [_Partition.from_mask(mask)], partitions, use_all_rows=not driver)
    return partitions


def find_publishable_levels(sample: Sample, variable: Variable) -> np.ndarray:
    """Find a mask of the levels of a categorical or binary variable that can be published separately."""
    return _partition_levels(sample, variable).publishable[:-1]


@cache_in_context
def _partition_levels(sample: Sample, variable: Variable) -> _Partition:
    """Return the `_Partition` by a categorical or binary `variable`, with unpublishable levels suppressed.

    The levels are checked against the whole sample, the groupings and, for a category, earlier categories.
    """
    n_levels, is_binary = variable.n_columns + 1, variable.is_ordered
    codes = np.where(sample.is_answered(variable), sample.get_column(variable), n_levels).astype(int)
    sizes = count_respondents(sample, codes, n_levels + 1)
    min_size = MIN_PUBLISHED_BASE if is_binary else max(MIN_PUBLISHED_BASE, sample.study.min_level)
    partition = _Partition.from_sizes(variable.name, codes, sizes, min_size)
    publishable = partition.publishable
    publishable[list(variable.unnamed)] = False
    # A category's pooled level is published, so it may hold a single rare level if it has the minimum base.
    partition.protected &= is_binary
    earlier = sample.predictors[: sample.predictors.index(variable)] if variable in sample.predictors else ()
    fixed = [_Partition.from_mask(np.ones(len(sample), dtype=bool)), *_partition_groupings(sample, None)]
    fixed += [_partition_levels(sample, other) for other in earlier if not (other.is_ordered or is_binary)]
    _suppress_complements(sample, fixed, [partition])
    while not is_binary and publishable.any() and _is_small(sizes[:-1][~publishable[:-1]].sum()):
        publishable[_find_smallest(sizes, publishable)] = False
    return partition


def pool_rare_levels(sample: Sample, variable: Variable, values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Merge a category's unpublishable levels into `POOLED_LEVEL`. Return the recoded `values` and labels."""
    publishable = find_publishable_levels(sample, variable)
    labels = [level for level, keep in zip(variable.levels, publishable) if keep and level != POOLED_LEVEL]
    codes = np.array([labels.index(level) if level in labels else len(labels) for level in variable.levels])
    return codes[values.astype(int)], [*labels, POOLED_LEVEL] if len(labels) < len(codes) else labels


def count_term_bases(sample: Sample) -> dict[str, int]:
    """Map the label of each design column of the controls and drivers to its number of respondents.

    For an indicator, it is the smaller count of its level and the reference level, or 0 if either is a
    suppressed category. For any other column, it is the number of respondents in the sample.
    """
    bases: dict[str, int] = {}
    for variable in sample.predictors:
        if variable.kind in ("category", "binary"):
            partition = _partition_levels(sample, variable)
            sizes = partition.sizes[:-1] * (partition.publishable[:-1] | variable.is_ordered)
            bases |= dict(zip(variable.terms, np.minimum(sizes[1:], sizes[0]).tolist()))
        else:
            bases[variable.terms[0]] = sample.log.respondents
    return bases


def _suppress_complements(
    sample: Sample, fixed: list[_Partition], mutable: list[_Partition], use_all_rows: bool = False
) -> None:
    """Clear `publishable` flags of the `mutable` partitions until no suppressed statistic can be derived.

    Each is checked against every `fixed` and every other `mutable` partition. `use_all_rows` selects a large
    file's full counts in place of its subsample's.
    """
    pairs = [*product(fixed, mutable), *combinations(mutable, 2)]
    tables = [_count_overlaps(sample, first, second, use_all_rows) for first, second in pairs]
    # Each suppression can affect any pair, so the scan restarts after it.
    while any(_suppress_one_part(*pair, table, mutable) for pair, table in zip(pairs, tables)):
        pass


def _count_overlaps(sample: Sample, first: _Partition, second: _Partition, use_all_rows: bool) -> np.ndarray:
    """Cross-tabulate respondents by two partitions. `use_all_rows` selects a large file's full counts."""
    if use_all_rows and not first.name:
        return np.vstack([second.sizes, np.zeros_like(second.sizes)])
    if use_all_rows and sample.statistics and second.name in sample.statistics.crosstabs.get(first.name, {}):
        return sample.statistics.crosstabs[first.name][second.name]
    shape = len(first.sizes), len(second.sizes)
    codes = np.where((first.codes >= 0) & (second.codes >= 0), first.codes * shape[1] + second.codes, -1)
    return count_respondents(sample, codes, shape[0] * shape[1]).reshape(shape)


def _suppress_one_part(
    first: _Partition, second: _Partition, table: np.ndarray, mutable: list[_Partition]
) -> bool:
    """Clear `publishable` for the smallest part in a set from `_iter_disclosive_sets`, preferring `second`.

    Only a partition in `mutable` is modified. Return whether a part was suppressed.
    """
    for parts in _iter_disclosive_sets(first, second, table):
        for partition, mask in ((second, parts[len(table) :]), (first, parts[: len(table)])):
            if partition in mutable and (candidates := mask & partition.publishable).any():
                partition.publishable[_find_smallest(partition.sizes, candidates)] = False
                return True
    return False


def _iter_disclosive_sets(first: _Partition, second: _Partition, table: np.ndarray) -> Iterator[np.ndarray]:
    """Yield masks of parts whose sums and differences isolate too few respondents or a protected part.

    A mask covers the parts of `first` and then of `second`, whose overlaps are `table`. The parts are the
    nodes of a graph with the overlaps as edge weights, so a difference of two unions of parts is a cut.
    Each partition's suppressed parts form one node, because the total gives their sum.
    """
    publishable = np.append(first.publishable, second.publishable)
    protected = np.append(first.protected, second.protected)
    if not protected.any() and not _is_small(table).any():
        return
    weights = np.block([[np.zeros((len(table),) * 2), table], [table.T, np.zeros((table.shape[1],) * 2)]])
    parts = np.arange(len(weights))
    is_first, unknown = parts < len(table), ~publishable & weights.any(axis=1)
    is_merged = np.outer(unknown, unknown) & (is_first[:, None] == is_first)
    # No small cut can cross an edge that has the minimum base, so those edges are contracted.
    labels = _label_components(has_min_base(weights) | is_merged)
    membership = (labels[:, None] == np.unique(labels)).astype(float)
    contracted = membership.T @ weights @ membership * (1 - np.eye(membership.shape[1]))
    components = _label_components(contracted > 0)
    for component in np.unique(components):
        nodes = np.flatnonzero(components == component)
        if (cut := _find_small_cut(subgraph := contracted[np.ix_(nodes, nodes)])) is not None:
            crossing = subgraph * (cut[:, None] != cut)
            yield membership[:, nodes[crossing.any(axis=1)]].any(axis=1)
    for target in np.flatnonzero(protected).tolist():
        if _is_derivable(weights, is_first, publishable, target):
            others = {part: publishable & (parts != part) for part in parts[publishable]}
            required = [part for part in others if not _is_derivable(weights, is_first, others[part], target)]
            yield np.isin(parts, required)
            yield publishable


def _is_derivable(weights: np.ndarray, is_first: np.ndarray, publishable: np.ndarray, target: int) -> bool:
    """Return whether the part `target` is a linear combination of all rows and the `publishable` parts.

    `weights` is the symmetric matrix of overlap counts between the parts of two partitions, and `is_first`
    marks the parts of the first. An empty `target` gives False.
    """
    gram = weights + np.diag(weights.sum(axis=1))
    known = np.vstack([is_first, np.eye(len(is_first))[publishable]])
    overlaps = known @ gram[target]
    residual = gram[target, target] - overlaps @ np.linalg.lstsq(known @ gram @ known.T, overlaps)[0]
    return bool(gram[target, target] and residual < TOLERANCE)


def _label_components(adjacency: np.ndarray) -> np.ndarray:
    """Label each node of a graph with the lowest index in its connected component."""
    labels = np.arange(len(adjacency))
    while ((lowest := np.where(adjacency, labels, len(labels)).min(axis=1)) < labels).any():
        labels = np.minimum(labels, lowest)
    return labels


def _find_small_cut(weights: np.ndarray) -> np.ndarray | None:
    """Find a cut of a connected graph whose weight is below the minimum base (Stoer and Wagner 1997).

    `weights` has shape (n_nodes, n_nodes). Return a mask of the nodes on one side of the cut, or None.
    """
    weights, labels = weights.copy(), np.arange(len(weights))
    while len(active := np.unique(labels)) > 1:
        unvisited, last = np.isin(np.arange(len(labels)), active[1:]), active[0]
        connectivity = weights[last].copy()
        while unvisited.any():
            previous, last = last, np.where(unvisited, connectivity, -1).argmax()
            unvisited[last], cut_weight = False, connectivity[last]
            connectivity += weights[last]
        if cut_weight < MIN_PUBLISHED_BASE:
            return labels == last
        weights[previous] += weights[last]
        weights[:, previous] += weights[:, last]
        labels[labels == last] = previous
    return None
