"""Rankings compared across outcomes, and the ranking of the comments' topics."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kda_helpers.analysis.advice.ranks import rank_drivers
from kda_helpers.core.sample import Sample

_RANK_COLUMNS = ["share", "share_low", "share_high", "direction", "beats_noise"]


def rank_by_outcome(samples: list[Sample]) -> pd.DataFrame:
    """Return the Shapley rankings of all `samples` as one table, with a row per outcome and driver.

    The columns are `outcome` (its label), `driver` and `_RANK_COLUMNS`.
    """
    tables = [rank_drivers(sample).reset_index().assign(outcome=sample.outcome.label) for sample in samples]
    return pd.concat(tables, ignore_index=True)[["outcome", "driver", *_RANK_COLUMNS]]


def find_exclusive_drivers(table: pd.DataFrame, first: str, second: str) -> list[str]:
    """Find the drivers that are significant for the outcome `first` and not for `second`.

    `table` is from `rank_by_outcome`. The intervals of the two shares must not overlap, because passing one
    test and narrowly failing the other is no evidence of a difference.
    """
    ranks, others = (table[table["outcome"] == name].set_index("driver") for name in (first, second))
    others = others.reindex(ranks.index)
    is_larger = ranks["share_low"] > others["share_high"]
    return list(ranks.index[ranks["beats_noise"] & others["beats_noise"].eq(False) & is_larger])


def build_mentions_sample(sample: Sample) -> Sample:
    """Return a copy of `sample` with the comment topics in `mentions` as drivers, or `sample` if none."""
    if not sample.mentions:
        return sample
    names = {variable.name for variable in (sample.outcome, *sample.controls, *sample.mentions)}
    sample = sample.copy_with(drivers=sample.mentions, mentions=())
    values = {name: column for name, column in sample.values.items() if name in names}
    masks = {name: mask for name, mask in sample.missing_masks.items() if name in names}
    return replace(sample, values=values, missing_masks=masks)


def rank_topics(sample: Sample, relative_weights: pd.Series) -> pd.DataFrame:
    """Return the topics of a sample from `build_mentions_sample` as a table, largest Shapley share first.

    The columns are `words` (keywords), `mentioned` (percent of rows), `_RANK_COLUMNS` and `relative_weight`.
    """
    table = rank_drivers(sample)[_RANK_COLUMNS]
    topics = [sample.get_driver(name) for name in table.index]
    rates = [100 * np.average(sample.get_column(topic), weights=sample.weights) for topic in topics]
    table.insert(0, "words", [topic.question for topic in topics])
    table.insert(1, "mentioned", rates)
    return table.assign(relative_weight=relative_weights)
