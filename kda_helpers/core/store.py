"""The directory through which one run's samples and results pass between processes. Nothing is pickled."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from kda_helpers.config.study import Study
from kda_helpers.core.immutable import Immutable
from kda_helpers.core.preprocessing_log import PreprocessingLog
from kda_helpers.core.result import Result, to_jsonable
from kda_helpers.core.sample import Sample, SourceTables
from kda_helpers.core.statistics import GroupStatistics, SufficientStatistics
from kda_helpers.core.survey_design import SurveyDesign
from kda_helpers.core.variable import Variable
from kda_helpers.errors import RunError

_ARRAY_KEY = "\0array"  # in samples.json, marks a reference to an array in samples.npz
_TABLE_NAMES = ("data", "codebook")
_VARIABLE_FIELDS = ("drivers", "controls", "mentions", "segments", "expectations")
# The last `Sample.total` that was read, by stamp, so that a set of group reports shares its cached results.
_TOTAL_CACHE: dict[str, Sample] = {}


class Serializable(Protocol):
    """An item that `RunStore` can write and read."""

    def to_json(self) -> dict[str, Any]:
        """Convert the item to JSON types."""

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> Self:
        """Build an item from the output of `to_json`."""


class RunStore:
    """The samples, results and sections of one run, stored in a private directory."""

    def __init__(self, directory: Path) -> None:
        """Use `directory` for the store's files, without creating or reading it."""
        self.directory = directory

    def has_samples(self) -> bool:
        """Return whether `write_samples` has completed in this directory."""
        return (self.directory / "samples.json").is_file()

    def write_samples(self, samples: list[Sample]) -> None:
        """Write `samples` to samples.json and samples.npz, and the first one's source tables as Parquet.

        If the first has a `total` (the sample of all groups), that is written to the subdirectory "total".
        """
        arrays: list[np.ndarray] = []
        states = [
            sample.__getstate__() | {"study": sample.study.to_settings(), "source": None, "total": None}
            for sample in samples
        ]
        text = json.dumps(states, default=partial(_encode_value, arrays))
        np.savez(self.directory / "samples.npz", *arrays)
        if total := samples[0].total:
            (self.directory / "total").mkdir()
            RunStore(self.directory / "total").write_samples([replace(total, source=SourceTables())])
        for name in _TABLE_NAMES:
            table = getattr(samples[0].source, name)()
            table.to_parquet(self.directory / f"{name}.parquet", compression=None)
        (self.directory / "samples.json").write_text(text)

    def read_samples(self) -> list[Sample]:
        """Read the samples that `write_samples` wrote. Their source tables are loaded lazily."""
        paths = [self.directory / f"{name}.parquet" for name in _TABLE_NAMES]
        source = SourceTables(*(cache(partial(pd.read_parquet, path)) for path in paths))
        with np.load(self.directory / "samples.npz") as arrays:
            text = (self.directory / "samples.json").read_text()
            states = json.loads(text, object_hook=partial(_decode_array, arrays))
        samples = [_decode_sample(state, source) for state in states]
        if (total_store := RunStore(self.directory / "total")).has_samples():
            total = total_store.read_samples()[0]
            if total.stamp not in _TOTAL_CACHE:
                _TOTAL_CACHE.clear()
            samples[0] = replace(samples[0], total=_TOTAL_CACHE.setdefault(total.stamp, total))
        return samples

    def add(self, item: Serializable) -> None:
        """Append a result or a section to the JSON Lines file of its type."""
        with (self.directory / f"{type(item).__name__}.jsonl").open("a") as file:
            file.write(json.dumps(item.to_json(), allow_nan=False) + "\n")

    def read_items[S: Serializable](self, kind: type[S], start: int = 0) -> list[S]:
        """Read the items of type `kind` in the order in which they were added, from index `start`.

        The list is empty if none was added.
        """
        path = self.directory / f"{kind.__name__}.jsonl"
        lines = path.read_text().splitlines() if path.exists() else []
        return [kind.from_json(json.loads(line)) for line in lines[start:]]


def select_latest_results(results: list[Result], samples: list[Sample]) -> list[Result]:
    """Select the last of `results` for each outcome, group and method.

    Raise RunError if a result's stamp shows that it was not computed from one of `samples`.
    """
    stamps = {sample.outcome.name: sample.stamp for sample in samples}
    for result in results:
        if result.stamp != stamps.get(result.outcome, "") + ("/part" if result.segment else ""):
            raise RunError(
                f"The result of '{result.method}' was made from other rows or settings than this report. "
                "Change the rows in the data or the study file, so that every chapter agrees."
            )
    return list({(r.outcome, r.segment_by, r.segment, r.method): r for r in results}.values())


def _encode_value(arrays: list[np.ndarray], value: Any) -> Any:
    """Convert `value` to JSON types. An array is appended to `arrays` and replaced by a reference."""
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {_ARRAY_KEY: f"arr_{len(arrays) - 1}"}
    if isinstance(value, Immutable):
        return value.__getstate__()
    return to_jsonable(value) if isinstance(value, np.generic) else asdict(value)


def _decode_array(arrays: Mapping[str, np.ndarray], value: dict[str, Any]) -> Any:
    """Return the array that a JSON object refers to, or the object itself if it is no reference."""
    return arrays[value[_ARRAY_KEY]] if _ARRAY_KEY in value else value


def _decode_sample(state: dict[str, Any], source: SourceTables) -> Sample:
    """Build a sample from the JSON object that `RunStore.write_samples` wrote."""
    state |= {name: tuple(map(_decode_variable, state[name])) for name in _VARIABLE_FIELDS}
    state |= {
        "study": Study.from_settings(state["study"]),
        "outcome": _decode_variable(state["outcome"]),
        "wave": state["wave"] and _decode_variable(state["wave"]),
        "survey_design": SurveyDesign(**state["survey_design"]),
        "log": PreprocessingLog(**state["log"]),
        "source": source,
        "statistics": state["statistics"] and _decode_statistics(**state["statistics"]),
        "group": tuple(state["group"]),
    }
    return Sample(**state)


def _decode_statistics(overall: dict, groups: dict, **arrays: Any) -> SufficientStatistics:
    """Build sufficient statistics from their fields as JSON objects."""
    groups = {name: tuple(GroupStatistics(**level) for level in levels) for name, levels in groups.items()}
    return SufficientStatistics(overall=GroupStatistics(**overall), groups=groups, **arrays)


def _decode_variable(state: dict[str, Any]) -> Variable:
    """Build a variable from its JSON object, converting lists back to tuples."""
    tuples: dict[str, Any] = {name: tuple(state[name]) for name in ("levels", "unnamed")}
    tuples["answers"] = tuple(map(tuple, state["answers"]))
    return Variable(**state | tuples)
