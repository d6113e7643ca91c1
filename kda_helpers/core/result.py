"""The results of methods, the findings of notebooks, and their JSON form."""

import math
from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

IMPORTANCE_COLUMNS = [
    *("outcome", "segment", "method", "driver", "estimate", "share", "share_low", "share_high"),
    *("rows_used", "direction", "segment_by"),
]
DrawsFunction = Callable[[], np.ndarray | None]


def get_no_draws() -> None:
    """Return None. This is the `DrawsFunction` of a method without resamples."""


@dataclass(frozen=True, eq=False)
class Result:
    """The importance of each driver, by one method on one sample.

    Attributes
    ----------
    method, outcome : str
        The method's id and the outcome's column name.
    table : DataFrame
        Indexed by driver, with the columns `estimate`, `share`, `share_low`, `share_high` and `direction`,
        followed by any that the method adds. Shares are percentages.
    rows_used : int
        Number of rows behind the estimates.
    stamp : str
        The sample's `stamp`, which identifies its rows and settings.
    options, fit : dict
        The scalar options that were passed to the method, and the statistics of its model.
    notes : list of str
        Remarks for the reader.
    tables : dict of str to DataFrame
        The method's other tables.
    segment_by, segment : str
        The grouping column and its level. Both are empty for the whole sample.
    resample : callable
        Computes `draws`.
    """

    method: str
    outcome: str
    table: pd.DataFrame
    rows_used: int
    stamp: str
    options: dict[str, Any]
    fit: dict[str, Any]
    notes: list[str]
    tables: dict[str, pd.DataFrame]
    segment_by: str = ""
    segment: str = ""
    resample: DrawsFunction = field(default=get_no_draws, repr=False)

    @cached_property
    def draws(self) -> np.ndarray | None:
        """The estimates in each resample, of shape (n_resamples, n_drivers), computed on first access.

        None if the method has no resamples.
        """
        return deepcopy(self.resample())

    def __getstate__(self) -> dict[str, Any]:
        """Return the state to pickle, with `draws` computed, because `resample` may not be picklable."""
        return vars(self) | {"resample": get_no_draws if self.draws is None else self.draws.copy}

    @property
    def ranked(self) -> pd.DataFrame:
        """The table, sorted by descending share."""
        return self.table.sort_values("share", ascending=False, kind="stable")

    def copy(self) -> Result:
        """Return a copy whose tables, dicts and lists can be modified without affecting this result."""
        names = ("table", "options", "fit", "notes", "tables")
        return replace(self, **{name: deepcopy(getattr(self, name)) for name in names})

    def to_json(self) -> dict[str, Any]:
        """Convert the result to JSON types, with `draws` in place of `resample`."""
        names = (item.name.replace("resample", "draws") for item in fields(self))
        return {name: to_jsonable(getattr(self, name)) for name in names}

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> Result:
        """Build a result from the output of `to_json`."""
        state = state | {"table": deserialize_frame(state["table"])}
        state["tables"] = {name: deserialize_frame(table) for name, table in state["tables"].items()}
        draws = state.pop("draws", None)
        return cls(**state, resample=get_no_draws if draws is None else np.array(draws, dtype=float).copy)


@dataclass(frozen=True, eq=False)
class Finding:
    """A notebook's conclusion, as the sentences and tables that results.json holds."""

    name: str
    sentences: list[str]
    tables: dict[str, pd.DataFrame]

    def to_json(self) -> dict[str, Any]:
        """Convert the finding to JSON types."""
        return to_jsonable(vars(self))


def build_importance_table(results: list[Result]) -> pd.DataFrame:
    """Return the table of importance.csv, with `IMPORTANCE_COLUMNS` and one row per result and driver.

    A level name that several groupings share is written in `segment` as "grouping=level".
    """
    # A level that several groupings share is prefixed, so that `segment` alone identifies the group.
    counts = Counter(segment for _, segment in {(result.segment_by, result.segment) for result in results})
    rows = []
    for result in results:
        segment = f"{result.segment_by}={result.segment}" if counts[result.segment] > 1 else result.segment
        table = result.table
        records = zip(table.index.tolist(), *(table[name].tolist() for name in IMPORTANCE_COLUMNS[4:8]))
        rows += [
            (result.outcome, segment, result.method, *record, result.rows_used, direction, result.segment_by)
            for record, direction in zip(records, table["direction"].tolist())
        ]
    return pd.DataFrame(rows, columns=IMPORTANCE_COLUMNS)


def reset_named_index(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with its index as the first column if the index has a name, and otherwise unchanged."""
    return table.reset_index() if table.index.name else table


def to_jsonable(value: Any) -> Any:
    """Recursively convert tables, arrays and containers to JSON types. NaN and infinities become None."""
    if isinstance(value, pd.DataFrame):
        columns = {name: column.tolist() for name, column in reset_named_index(value).items()}
        return {"index": value.index.name, "columns": to_jsonable(columns)}
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        return to_jsonable(value.tolist())
    if isinstance(value, dict):
        return {str(key): to_jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def deserialize_frame(state: dict[str, Any]) -> pd.DataFrame:
    """Build a DataFrame from the output of `to_jsonable`. None becomes NaN."""
    columns = state["columns"].items()
    frame = pd.DataFrame({name: [np.nan if x is None else x for x in values] for name, values in columns})
    return frame.set_index(state["index"]) if state["index"] else frame
