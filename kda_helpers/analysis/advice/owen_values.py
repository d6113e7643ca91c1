"""Owen (1977) values: R² is split among the themes, and then among the drivers of each theme."""

import numpy as np
import pandas as pd

from kda_helpers.analysis.diagnostics.collinearity import correlate_drivers
from kda_helpers.core.context import cache_in_context
from kda_helpers.core.result import Result
from kda_helpers.core.sample import Sample
from kda_helpers.methods import HEADLINE_METHOD, importance
from kda_helpers.models.regression import get_family
from kda_helpers.models.shapley_game import estimate_logit_shapley, get_partial_covariance, get_shapley_values
from kda_helpers.models.taylor_expansion import order_drivers_by_name
from kda_helpers.stats import subsets
from kda_helpers.stats.orderings import compute_ordering_gains, draw_balanced_orderings
from kda_helpers.stats.resampling import compute_shares

MAX_EXACT_PLAYERS = 18
MIN_ORDERINGS, N_LOGIT_ORDERINGS = 2000, 64
MIN_DRIVERS_FOR_THEMES = 8
MIN_THEME_CORRELATION = 0.5


def _group_drivers_by_theme(sample: Sample) -> dict[str, list[int]]:
    """Map the name of each of the study's themes to its drivers' indices in `sample.drivers`.

    Empty themes are omitted. A driver in no theme gets its own, named "<label> (alone)".
    """
    indices = {name: index for index, name in enumerate(sample.driver_names)}
    themes = {key: [indices[n] for n in names if n in indices] for key, names in sample.study.themes.items()}
    assigned = {index for members in themes.values() for index in members}
    singletons = {f"{d.label} (alone)": [i] for i, d in enumerate(sample.drivers) if i not in assigned}
    return {theme: members for theme, members in themes.items() if members} | singletons


def _compute_exact_values(sample: Sample, themes: list[list[int]], all_fits: np.ndarray | None) -> np.ndarray:
    """Return each driver's exact Owen value, of shape (n_drivers,), given the driver indices in `themes`.

    `all_fits` is the R² of every subset of drivers, by bitmask. If it is None, the linear model's is used.
    """
    values, counts = np.zeros(len(sample.drivers)), sample.column_counts
    for position, members in enumerate(themes):
        players = [*themes[:position], *themes[position + 1 :], *([index] for index in members)]
        if all_fits is None:
            order = [index for player in players for index in player]
            cov = subsets.reorder_players(get_partial_covariance(sample), counts, order)
            group_sizes = [sum(counts[index] for index in player) for player in players]
            fits = subsets.compute_subset_fits(cov[None], group_sizes)
        else:
            bitmasks = np.array([sum(1 << index for index in player) for player in players])
            fits = all_fits[subsets.get_subset_masks(len(players)) @ bitmasks]
        # The probability that exactly these other themes come first is the theme's Shapley weight.
        theme_weights = subsets.get_shapley_weights(len(themes))[-1, 2 ** (len(themes) - 1) :]
        member_weights = subsets.get_shapley_weights(len(members))
        values[members] = member_weights @ fits.reshape(2 ** len(members), -1) @ theme_weights
    return values


def _draw_orderings(sample: Sample, themes: list[list[int]]) -> np.ndarray:
    """Draw at least `MIN_ORDERINGS` permutations of the driver indices, of shape (n_orderings, n_drivers).

    The indices of each of `themes` stay contiguous, and each permutation is followed by its reverse.
    """
    rng, rank = sample.make_rng("themes"), np.argsort(order_drivers_by_name(sample))
    themes = sorted((sorted(theme, key=rank.__getitem__) for theme in themes), key=lambda t: rank[t[0]])
    orderings: list[np.ndarray] = []
    while len(orderings) < MIN_ORDERINGS:
        for order in draw_balanced_orderings(np.arange(len(themes)), rng)[::2]:
            forward = np.concatenate([rng.permutation(themes[theme]) for theme in order])
            orderings += [forward, forward[::-1]]
    return np.array(orderings)


def compute_owen_values(sample: Sample, shapley: Result) -> tuple[pd.DataFrame, float | None]:
    """Compute each driver's Owen value, exactly if that is affordable and otherwise from sampled orderings.

    Parameters
    ----------
    sample : Sample
    shapley : Result
        The Shapley values of the same sample.

    Returns
    -------
    table : DataFrame
        Indexed by driver, largest theme first: `theme`, `estimate`, `share`, `plain_share` (the Shapley
        share) and `theme_share`.
    error : float or None
        The largest Monte Carlo standard error, in points of share. None if the values are exact.

    References
    ----------
    Owen (1977), "Values of games with a priori unions".
    """
    named_themes = _group_drivers_by_theme(sample)
    themes, error, is_linear = list(named_themes.values()), None, get_family(sample).is_linear
    all_fits = None if is_linear else get_shapley_values(sample).subset_r_squared
    if all_fits is not None or len(themes) - 1 + max(map(len, themes)) <= MAX_EXACT_PLAYERS:
        values = _compute_exact_values(sample, themes, all_fits)
    else:
        cov, orderings = get_partial_covariance(sample), _draw_orderings(sample, themes)
        gains = compute_ordering_gains(cov[None], sample.column_counts, orderings)[0]
        pair_means = (gains[::2] + gains[1::2]) / 2
        values, error = pair_means.mean(axis=0), pair_means.std(axis=0) / np.sqrt(len(pair_means))
    if not is_linear and all_fits is None:
        sampled = estimate_logit_shapley(sample, _draw_orderings(sample, themes)[:N_LOGIT_ORDERINGS], values)
        values, error = sampled.values, sampled.standard_error
    labels = {index: theme for theme, members in named_themes.items() for index in members}
    table = pd.DataFrame({"theme": [labels[index] for index in range(len(values))]}, shapley.table.index)
    table = table.assign(estimate=values, share=compute_shares(values), plain_share=shapley.table["share"])
    table["theme_share"] = table.groupby("theme")["share"].transform("sum")
    table = table.sort_values(["theme_share", "theme", "share"], ascending=False)
    return table, None if error is None or not values.any() else float(100 * error.max() / values.sum())


@cache_in_context
def get_theme_shares(sample: Sample) -> tuple[pd.DataFrame, float | None]:
    """Return the cached table of Owen shares by driver, and its Monte Carlo error, or None if exact.

    See `compute_owen_values` for the columns.
    """
    return compute_owen_values(sample, importance(sample, HEADLINE_METHOD))


def suggest_themes(sample: Sample) -> list[list[str]]:
    """Return the driver names in each cluster of two or more correlated drivers, largest cluster first.

    The list is empty with fewer than `MIN_DRIVERS_FOR_THEMES` drivers, or if under a third are in a cluster.
    """
    if len(sample.drivers) < MIN_DRIVERS_FOR_THEMES:
        return []
    from scipy.cluster.hierarchy import fcluster, linkage

    distance = 1 - np.abs(correlate_drivers(sample).to_numpy())
    tree = linkage(distance[np.triu_indices(len(distance), 1)], "average")
    # If all drivers are correlated, cutting at a quantile still separates the closest clusters.
    labels = fcluster(tree, min(1 - MIN_THEME_CORRELATION, float(np.quantile(tree[:, 2], 0.75))), "distance")
    clusters = (np.array(sample.driver_names)[labels == label].tolist() for label in np.unique(labels))
    themes = sorted((cluster for cluster in clusters if len(cluster) > 1), key=len, reverse=True)
    return themes if sum(map(len, themes)) >= len(sample.drivers) / 3 else []
