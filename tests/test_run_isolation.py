"""The tables and arrays that a notebook's `run` returns are aligned, and are copies or read-only."""

import numpy as np
import pytest

import kda_helpers as kda
from kda_helpers.notebook import Run
from tests.support import make_ratings, make_sample


def test_the_data_and_the_models_inputs_share_their_rows():
    frame = make_ratings(100).assign(w=np.arange(100) % 3 + 1.0, note="x")
    frame.loc[[0, 7], "satisfaction"] = np.nan
    run = Run([make_sample(frame, weight="w")], None)
    used = frame.dropna()
    assert list(run.data) == list(frame) and list(run.data.index) == list(used.index)
    assert run.X.equals(used[["a", "b", "c"]].astype(float)) and run.y.equals(used["satisfaction"])
    assert np.allclose(run.weights / run.data["w"], 1 / used["w"].mean())
    data_copy = run.data
    data_copy["a"] = 0
    assert list(run.data["a"]) == list(used["a"])
    for array in (run.sample.y, run.sample.weights, run.sample.values["a"]):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_mutating_a_returned_table_does_not_change_the_run():
    sample = make_sample(make_ratings(150), resamples=50)
    run = Run([sample], None)
    run.save(kda.importance(sample, "shapley"))

    def get_tables():
        return [run.X, run.y, run.weights, run.result().table, kda.importance(run.sample, "pearson").table]

    originals = [table.copy() for table in get_tables()]
    for table in get_tables():
        table.iloc[:] = 0
    assert all(actual.equals(expected) for actual, expected in zip(get_tables(), originals))
