"""An input DataFrame keeps its index at any size, and tracking it changes no result."""

import numpy as np
import pandas as pd
import pytest

from kda_helpers.config.study import Study
from kda_helpers.errors import InputError
from kda_helpers.io.files import open_table
from kda_helpers.io.subsampling import subsample_table
from kda_helpers.io.table import ROW_INDEX, RawTable
from kda_helpers.limits import MAX_COLUMNS, use_thresholds
from kda_helpers.preprocessing.frame_index import add_row_numbers
from tests.support import make_ratings, make_sample

DRIVERS = ["a", "b", "c"]


def pad_columns(frame, count):
    """Add a serial number and `count` constant columns to `frame`, and give it a string index."""
    padding = pd.DataFrame(1, frame.index, [f"extra{number}" for number in range(count)])
    padded = frame.assign(serial_no=frame.index).join(padding)
    return padded.set_axis([f"row {number}" for number in frame.index])


@pytest.mark.parametrize("large_rows", [250_000, 450])
@pytest.mark.parametrize("wide_columns", [1000, 100])
def test_index_survives_column_selection_and_subsampling(wide_columns, large_rows):
    frame = pad_columns(make_ratings(600), 210)
    with use_thresholds(wide_columns=wide_columns, large_rows=large_rows, subsample_rows=300):
        sample = make_sample(frame, drivers=DRIVERS, filter={"a": {"from": 2}})
    assert bool(sample.statistics) == (large_rows == 450)
    assert list(sample.data.index) == [f"row {int(number)}" for number in sample.data["serial_no"]]
    assert list(sample.data) == list(sample.codebook.index) == list(frame)


def test_index_survives_stacking_and_column_selection():
    brands = [make_ratings(100, seed).add_suffix(f", {brand}") for seed, brand in enumerate(["One", "Two"])]
    frame = pad_columns(pd.concat(brands, axis=1), 80)
    with use_thresholds(wide_columns=50, related_columns=4):
        sample = make_sample(frame, drivers=DRIVERS, stack="{question}, {brand}")
    assert list(sample.data.index) == 2 * list(frame.index)


@pytest.mark.parametrize("column_count", [0, 210])
def test_row_numbers_do_not_change_the_subsample(column_count):
    frame = pad_columns(make_ratings(900), column_count)
    with use_thresholds(large_rows=600, subsample_rows=300, chunk_rows=200):
        plain, numbered = (subsample_table(RawTable(data), 0) for data in (frame, add_row_numbers(frame)))
    assert len(plain.frame) < len(frame)
    pd.testing.assert_frame_equal(numbered.frame.drop(columns=ROW_INDEX), plain.frame)


def test_row_numbers_do_not_count_toward_the_column_limit():
    frame = pd.DataFrame(np.ones((2, MAX_COLUMNS + 1)))
    assert len(open_table(Study(), add_row_numbers(frame.iloc[:, 1:])).names) == MAX_COLUMNS
    with pytest.raises(InputError, match="Too many columns: 10,001"):
        open_table(Study(), add_row_numbers(frame))
