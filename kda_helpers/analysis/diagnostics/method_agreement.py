"""Agreement between the importance methods. Each family of methods has one vote."""

from dataclasses import dataclass

import pandas as pd

from kda_helpers.core.result import Result
from kda_helpers.methods import get_result_method

BIVARIATE_FAMILY, ADJUSTED_FAMILY = "One at a time", "Others held fixed"
MIN_STABLE_SIGN_Z = 1.28  # standard errors, so that nine resamples in ten would agree
REDUNDANCY_RATIO = 3  # a driver is redundant if its bivariate share exceeds its adjusted share by this factor


@dataclass(frozen=True)
class MethodAgreement:
    """The shares of all methods, and the drivers on which the families disagree.

    Attributes
    ----------
    by_method, by_family : DataFrame
        Shares by driver, with a column for each method's title, and for each voting family's mean.
    top_three_counts : Series
        Number of families that rank each driver in their top three.
    sign_flips : Series
        The bivariate direction of each driver whose sign reverses when the others are held fixed.
    redundant_drivers : list of str
        The drivers that lose most of their share when the others are held fixed.
    chance_level_methods : list of str
        Titles of the methods whose model predicts no better than chance. They do not vote.
    """

    by_method: pd.DataFrame
    by_family: pd.DataFrame
    top_three_counts: pd.Series
    sign_flips: pd.Series
    redundant_drivers: list[str]
    chance_level_methods: list[str]


def compare_methods(results: list[Result], ranks: pd.DataFrame) -> MethodAgreement:
    """Return each method's and method family's shares in `results`, and two kinds of disagreement.

    A driver is flagged if its sign differs between the bivariate and adjusted families, or if its share
    shrinks by `REDUNDANCY_RATIO` once adjusted. `ranks` gives the drivers' order, and only those where its
    `beats_noise` is true can be flagged.
    """
    order, beats_noise, chance_level = ranks.index, ranks["beats_noise"], []
    families: dict[str, list[pd.DataFrame]] = {}
    for result in results:
        method = get_result_method(result)
        if not result.fit.get("has_skill", True):
            chance_level.append(method.title)
        elif method.has_vote and result.table["share"].any():
            families.setdefault(method.family, []).append(result.table)

    def average_by_family(column: str) -> pd.DataFrame:
        """Return the mean of `column` over each family's methods, as a table of drivers by families."""
        values = {name: pd.concat([table[column] for table in families[name]], axis=1) for name in families}
        return pd.DataFrame({name: table.mean(axis=1) for name, table in values.items()}, index=order)

    shares, sign_flips, redundant = average_by_family("share"), pd.Series(dtype=float), []
    if {BIVARIATE_FAMILY, ADJUSTED_FAMILY} <= set(shares):
        directions, adjusted = average_by_family("direction"), shares[ADJUSTED_FAMILY]
        is_flipped = beats_noise & (directions[BIVARIATE_FAMILY] * directions[ADJUSTED_FAMILY] < 0)
        for table in families[ADJUSTED_FAMILY]:
            if "standard_error" in table:  # a coefficient near zero changes sign by chance
                is_stable = table["coefficient"].abs() >= MIN_STABLE_SIGN_Z * table["standard_error"]
                is_flipped &= is_stable[order]
        sign_flips = directions[BIVARIATE_FAMILY][adjusted[is_flipped].sort_values(ascending=False).index]
        is_reduced = adjusted < shares[BIVARIATE_FAMILY] / REDUNDANCY_RATIO
        redundant = list(order[beats_noise & ~is_flipped & is_reduced])
    by_method = pd.DataFrame({get_result_method(result).title: result.table["share"] for result in results})
    top_counts = (shares.rank(ascending=False, method="min") <= 3).sum(axis=1)
    return MethodAgreement(by_method.loc[order], shares, top_counts, sign_flips, redundant, chance_level)
