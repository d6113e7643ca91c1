"""The settings of one analysis, and their validation. A study holds no survey data."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, fields
from datetime import date
from io import IOBase
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from kda_helpers import limits
from kda_helpers.config import schema
from kda_helpers.errors import InputError, format_misplaced_key, format_unknown_name

LANGUAGES = schema.LANGUAGES
Answer = str | float


def _define(description: str, default: Any = None) -> Any:
    """Define a field of `Study`. Its `description` is the comment above the key in a written study.toml."""
    return field(default_factory=lambda: default, metadata={"description": description})


@dataclass(frozen=True)
class Study:
    """The settings of one analysis. `None` means "infer it", and `False` means "there is none".

    `from_settings` validates a user's settings. The constructor and `dataclasses.replace` do not validate:
    they are for values that the package has computed.
    """

    data: schema.Files = _define("The file, or one file a wave", ())
    data_sha256: schema.Text | None = _define("The data's hash, so that a change is noticed")
    codebook: schema.File | None = _define(
        "A sheet that says how columns are read, as `kda codebook` writes it"
    )
    sheet: schema.Sheet | None = _define("The Excel sheet, by name or number")
    encoding: schema.Text | None = _define("The text encoding, when it is not UTF-8, UTF-16 or Windows-1252")
    decimal: schema.DecimalMark | None = _define("The decimal mark, when the file leaves it in doubt")
    stack: schema.Text | None = _define('A pattern for wide column names, such as "{question}, {brand}"')
    title: schema.Text | None = _define("The report's title")
    language: schema.Language = _define("The language of the client's part: en, de, fr or es", "en")
    outcome: schema.Names | None = _define("What to explain: a column, or a list of them")
    event: schema.Event | None = _define("The answer to explain, when the outcome is a choice")
    drivers: schema.Names | None = _define('Columns to rank; patterns such as "Q12_*" work')
    controls: schema.Names = _define("Columns that are always in the model and never ranked", ())
    categorical: schema.Names = _define("Columns to read as unordered categories", ())
    numeric: schema.Names = _define("Columns to read as plain numbers", ())
    tick_all: schema.Names = _define("Columns whose cells list several ticked options", ())
    levers: schema.Names = _define("Plain numbers that may be recommended, such as a waiting time", ())
    background: schema.Names | None = _define("Drivers that nobody can act on, such as age")
    lower_is_better: schema.Names | None = _define("Columns whose low end is the good one")
    weight: schema.ColumnChoice | None = _define("The survey weight, or false")
    respondent: schema.ColumnChoice | None = _define("The id of a person who has several rows, or false")
    cluster: schema.ColumnChoice | None = _define("The column of sampling units, such as schools, or false")
    strata: schema.ColumnChoice | None = _define("The column of strata that were sampled separately")
    segments: schema.Segments | None = _define("Columns to compare across, such as brand or region")
    wave: schema.ColumnChoice | None = _define("The column of survey waves or dates, or false")
    focus: schema.Group | None = _define("The client's own brand, or its group of a segment")
    against: schema.Answers = _define("The groups to set the focus against; none means all", ())
    each: schema.Text | None = _define("A column whose groups each get a report, set against the total")
    group: schema.Group | None = _define("The one group of `each` to report on")
    text: schema.Names = _define("Columns of open-ended comments", ())
    text_model: schema.TextModel | None = _define("The model that finds their topics: a hub name or a folder")
    model: schema.ModelType = _define("auto, linear, binary or ordinal", "auto")
    missing: schema.MissingStrategy = _define("auto, complete or impute", "auto")
    methods: schema.Names | None = _define("The methods to run")
    resamples: schema.ResampleCount = _define("Bootstrap size; 0 turns intervals off", 1000)
    seed: schema.Seed = _define("The one source of randomness", 2024)
    exact_up_to: schema.DriverCount = _define("The most drivers for exact Shapley values", 25)
    min_base: schema.BaseSize = _define("A group with fewer respondents is not shown", 30)
    min_level: schema.LevelSize = _define(
        "A category's level that fewer respondents share is not named", limits.MIN_NAMED_BASE
    )
    missing_codes: schema.MissingCodes = _define("Non-answers: one list, or a list for each column", ())
    filter: Mapping[str, schema.FilterEntry] = _define('Rows to keep, such as region = ["North"]', {})
    derive: Mapping[str, schema.DeriveEntry] = _define(
        'New columns, such as delighted = { column = "Q1", top = 2 }', {}
    )
    targets: Mapping[str, Mapping[str, schema.Share]] = _define(
        "Shares to rake the weights to, such as sex = { F = 0.5, M = 0.5 }", {}
    )
    labels: Mapping[str, schema.Text] = _define("Wording, by column", {})
    scales: Mapping[str, schema.Answers] = _define("Answers from low to high, by column", {})
    themes: Mapping[str, schema.Names] = _define("Drivers, by theme", {})
    expectations: schema.Expectations = _define(
        "The column of each driver's stated importance or expectation, or false", {}
    )
    keywords: Mapping[str, schema.Names] = _define("Words to look for in comments, by topic", {})
    style: schema.StyleTable = _define(
        'The client\'s logo, colour (such as "#00539b"), font and PowerPoint template', {}
    )

    def __post_init__(self) -> None:
        """Deep-copy the dict settings, so that none is shared with a default or another `Study`."""
        tables = {key: value for key, value in vars(self).items() if isinstance(value, dict)}
        vars(self).update(deepcopy(tables))

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Study:
        """Validate settings and build a study from them.

        Parameters
        ----------
        settings : mapping of str to object
            Values by study key. None selects the default. Any iterable is accepted as a list,
            and a NumPy scalar as a number or a string.

        Returns
        -------
        Study

        Raises
        ------
        InputError
            If any key is unknown or has an invalid value. The message gives one error for each such key.
        """
        values = normalize_settings(settings)
        try:
            return cls(**_ADAPTER.validate_python(values, strict=True, extra="forbid"))
        except ValidationError as error:
            messages: dict[str | int, str] = {}
            for details in error.errors():
                messages.setdefault(details["loc"][0], _format_error(details))
            raise InputError(" ".join(messages.values())) from None

    def to_settings(self) -> dict[str, Any]:
        """Return the settings that are not None, by key, in types that TOML and JSON can store.

        Paths become strings, and a `data` or `outcome` with one element becomes that element.
        """
        values = map_paths(vars(self), str)
        for key in ("data", "outcome"):
            if values[key] and len(values[key]) == 1:
                values[key] = values[key][0]
        return {key: value for key, value in values.items() if value is not None}


def describe_settings() -> dict[str, str]:
    """Return the description of each top-level study key, in the order of a written study.toml."""
    return {setting.name: setting.metadata["description"] for setting in fields(Study)}


def format_misplaced_hint(key: str) -> str:
    """Return a hint to move `key` above the first TOML table if it is a top-level study key, or else "".

    The hint starts with a space, for appending to an error message.
    """
    return f" {format_misplaced_key(key)}" if key in describe_settings() else ""


def map_paths(value: Any, function: Callable[[Path], Any]) -> Any:
    """Return a copy of a setting's `value` with `function` applied to each path in it."""
    if isinstance(value, Mapping):
        return {key: map_paths(item, function) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map_paths(item, function) for item in value)
    return function(value) if isinstance(value, Path) else value


def normalize_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the settings that are None, and convert the others to built-in types. Iterators are consumed."""
    return {str(key): _to_builtin(value) for key, value in settings.items() if value is not None}


def _to_builtin(value: Any) -> Any:
    """Convert `value` recursively to built-in types, leaving any unrecognized value unchanged.

    Mappings become dicts with string keys, arrays and other iterables lists (sorted, for a set), dates ISO
    strings, and path-like objects `Path`.
    """
    if hasattr(value, "tolist"):  # NumPy and pandas, without importing them
        value = value.tolist()
    if isinstance(value, PathLike):
        return Path(value)
    if isinstance(value, Mapping):
        return {str(key): _to_builtin(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):  # their order differs between processes, and results must not
        value = sorted(value, key=str)
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | IOBase):
        return list(map(_to_builtin, value))
    return value.isoformat() if isinstance(value, date) else value


# In strict mode pydantic does not build a dataclass from a dict, so it validates the keyword arguments.
_Settings = TypedDict("_Settings", Study.__annotations__, total=False)  # type: ignore[misc]
_ADAPTER: TypeAdapter[Any] = TypeAdapter(_Settings)


def _format_error(details: ErrorDetails) -> str:
    """Format a pydantic error as a message that names the key, its value and what is expected."""
    keys, value = list(map(str, details["loc"])), details["input"]
    if details["type"] == "extra_forbidden":
        return format_unknown_name("key", keys[0], describe_settings())
    if details["type"] == "value_error":  # an unknown key in the table at `keys`
        parents, message = keys, str(details["ctx"]["error"])
        keys = [*keys, *(key for key in value if key in describe_settings())]  # possibly misplaced
    else:
        # Every type but a table states its own expectation.
        expected = details["msg"] if details["type"] == schema.EXPECTATION_ERROR else "a table"
        parents, message = keys[:-1], f"'{keys[-1]}' must be {expected}, not {value!r:.60}."
    location = ", ".join([f"[{keys[0]}]", *map(repr, parents[1:])])
    hint = format_misplaced_hint(keys[1]) if len(keys) > 1 else ""
    return f"In {location}: {message}{hint}" if parents else message
