"""Hard limits on the size of the input, minimum bases for publication, and size thresholds.

docs/preparing-data.md lists the input limits for users.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from kda_helpers.errors import InputError

MAX_FILE_BYTES = 20 * 10**9
MAX_COLUMNS = 10_000
MAX_CELLS_IN_MEMORY = 100_000_000  # in a table that cannot be streamed
MAX_DRIVERS = 200
MAX_MODEL_COLUMNS = 400  # columns of the design matrix, counting each level
MAX_LEVELS = 500  # of one categorical driver
MAX_GROUPS = 100  # of one segment or wave column
MAX_CLASSES = 12  # of an unordered outcome
MAX_ORDINAL_POINTS = 20  # of an ordinal outcome
MAX_RESAMPLES = 20_000
MAX_EXACT_DRIVERS = 32  # for exact Shapley values
MIN_PUBLISHED_BASE = 5  # respondents behind any published average
MIN_NAMED_BASE = 10  # respondents who must share a category's level for its name to be published


class Thresholds(NamedTuple):
    """The sizes at which large inputs are subsampled, streamed or read selectively."""

    large_rows: int = 250_000  # a table with more rows is subsampled
    subsample_rows: int = 100_000
    chunk_rows: int = 100_000
    csv_head_bytes: int = 24 * 2**20  # read to detect the encoding
    csv_block_characters: int = 8 * 2**20
    wide_columns: int = 1000  # of a table with more columns, only those relevant to the study are read
    leading_columns: int = 20  # always read from a wide table: ids and the captions of totals are there
    related_columns: int = 100  # read from a wide table as neighbors of the study's columns, and per battery
    encoded_clauses: int = 3000  # the most clauses that the text model embeds


_thresholds: ContextVar[Thresholds] = ContextVar("thresholds")


def get_thresholds() -> Thresholds:
    """Return the `Thresholds` set by an enclosing `use_thresholds`, or else the defaults."""
    return _thresholds.get(Thresholds())


@contextmanager
def use_thresholds(**overrides: int) -> Iterator[None]:
    """Override fields of `Thresholds` in the current context, so that small data takes a large-data path."""
    with _thresholds.set(get_thresholds()._replace(**overrides)):
        yield


def check_limit(count: int, limit: int, noun: str, remedy: str) -> None:
    """Raise InputError if `count` exceeds `limit`. The message names the plural `noun` and the `remedy`."""
    if count > limit:
        raise InputError(f"Too many {noun}: {count:,}, and the limit is {limit:,}. {remedy}")
