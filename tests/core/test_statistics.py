"""The sufficient statistics of a large file describe every row, are read-only, and survive serialization."""

import pickle

import numpy as np
import pandas as pd
import pytest

from kda_helpers.core.store import RunStore
from tests.reading_support import lower_size_thresholds
from tests.support import make_ratings, make_sample

SURVEY = make_ratings(3000).assign(region=["North", "South", "South"] * 1000, plan=["Free", "Paid"] * 1500)


@pytest.fixture
def sample(request):
    lower_size_thresholds(request, 2000)
    return make_sample(SURVEY, segments=["region", "plan"])


@pytest.mark.parametrize("transport", ["none", "pickle", "store"])
def test_statistics_cover_every_row_and_are_read_only(sample, transport, tmp_path):
    expected_sums = sample.statistics.overall.block_sums
    if transport == "pickle":
        sample = pickle.loads(pickle.dumps(sample, protocol=4))
    elif transport == "store":
        RunStore(tmp_path).write_samples([sample])
        (sample,) = RunStore(tmp_path).read_samples()
    statistics, (first, second) = sample.statistics, sample.segments
    regions, crosstab = statistics.groups["region"], statistics.crosstabs[first.name][second.name]
    assert len(sample) < statistics.overall.row_count == 3000
    assert sorted(region.respondent_count for region in regions) == [1000, 2000]
    assert np.allclose(sum(region.block_sums for region in regions), expected_sums)
    expected_counts = pd.crosstab(SURVEY[first.name], SURVEY[second.name])
    assert np.array_equal(crosstab[:-1, :-1], expected_counts.loc[[*first.levels], [*second.levels]])
    arrays = crosstab, statistics.center, regions[0].block_sums, sample.y, sample.weights
    assert not any(array.flags.writeable for array in arrays)
    with pytest.raises(TypeError):
        statistics.groups["region"] = ()


def test_group_has_its_own_statistics_and_a_row_subset_has_none(sample):
    grouping = sample.segments[0]
    assert sample.select_group(grouping, 1).statistics.overall is sample.statistics.groups[grouping.name][1]
    assert sample.select_rows(slice(100)).statistics is None
