"""Distinguishes respondents by hashes, so that their ids need not be retained."""

import numpy as np
import pandas as pd
from pandas.util import hash_array

from kda_helpers.codebook.entry import Entry


def hash_respondent_ids(frame: pd.DataFrame, respondent: Entry | None, first_row: int = 0) -> np.ndarray:
    """Hash each row's id in the column `respondent`. An id has the same hash in every chunk of a file.

    A row with no real id is a separate respondent: its key is the hash of its position, from `first_row`.
    """
    row_keys = hash_array(np.arange(first_row, first_row + len(frame)) + 0.5)
    if respondent is None:
        return row_keys
    keys, is_blank = _hash_cells(cells := frame[respondent.source])
    if respondent.nested_in:
        keys = keys ^ (_hash_cells(frame[respondent.nested_in])[0] >> np.uint64(1))
    if respondent.non_answers:
        is_blank |= respondent.match_answers(cells, respondent.non_answers)
    return np.where(is_blank, row_keys, keys)


def _hash_cells(cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return the hash of each cell, and a mask of the blank ones. The numbers 7 and 7.0 hash alike."""
    if pd.api.types.is_integer_dtype(cells.dtype) and not cells.hasnans:
        return hash_array(cells.to_numpy(np.int64)), np.zeros(len(cells), dtype=bool)
    codes, distinct = pd.factorize(cells)
    if pd.api.types.is_numeric_dtype(cells.dtype):
        numbers = np.asarray(distinct, dtype=float)
        hashes = np.where(numbers % 1, hash_array(numbers), hash_array(numbers.astype(np.int64)))
    else:
        texts = pd.Series(distinct).astype("str").str.strip().str.removesuffix(".0")
        hashes = hash_array(texts.to_numpy(object), categorize=False)
        codes = np.where(np.append(texts == "", True)[codes], -1, codes)
    return np.append(hashes, np.uint64(0))[codes], codes < 0
