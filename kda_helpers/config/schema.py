"""The pydantic types of the study's settings, for strict mode. Each states what it expects, for errors."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from annotated_types import Ge, Len, Predicate
from pydantic import AfterValidator, BeforeValidator, Field, GetPydanticSchema
from pydantic_core import CoreSchema, PydanticCustomError
from pydantic_core.core_schema import custom_error_schema, int_schema, literal_schema

from kda_helpers import limits
from kda_helpers.errors import InputError, format_unknown_name

LANGUAGES = ("en", "de", "fr", "es")
EXPECTATION_ERROR = "expectation"  # the type of a pydantic error whose message completes "must be ..."
MAX_RESPONDENTS = 10**9
_COLUMN_OPERATIONS = ("top", "bottom", "reverse", "bands", "groups")


def _expect(expected: str, schema: CoreSchema | None = None) -> GetPydanticSchema:
    """Build `Annotated` metadata that replaces a type's validation errors with the phrase `expected`.

    If `schema` is given, it validates the value in place of the annotated type.
    """
    return GetPydanticSchema(
        lambda source, handler: custom_error_schema(
            schema or handler(source), EXPECTATION_ERROR, custom_error_message=expected
        )
    )


def _expect_choice(*options: str) -> GetPydanticSchema:
    """Build `Annotated` metadata that accepts only `options`."""
    return _expect(f"one of {', '.join(map(repr, options))}", literal_schema(list(options)))


def _expect_integer(low: int, high: int) -> GetPydanticSchema:
    """Build `Annotated` metadata that accepts the integers from `low` to `high`, inclusive."""
    return _expect(f"a whole number from {low} to {high:,}", int_schema(ge=low, le=high))


def _normalize_colour(colour: str) -> str:
    """Convert a hexadecimal colour of three or six digits to lowercase "#rrggbb"."""
    digits = colour.removeprefix("#").lower()
    return "#" + (digits if len(digits) == 6 else "".join(digit * 2 for digit in digits))


def _check_keys(value: Any, allowed: Collection[str]) -> Any:
    """Return `value`, or raise if it is a table with a key that is not in `allowed`."""
    if isinstance(value, dict) and (unknown_keys := [key for key in value if key not in allowed]):
        raise InputError(format_unknown_name("key", unknown_keys[0], allowed))
    return value


def _check_derivation(value: Any) -> Any:
    """Return `value`, an entry of the study's [derive] table, or raise a validation error.

    It must be a dict with only `mean`, or with `column` and exactly one of `_COLUMN_OPERATIONS`.
    """
    keys = set(_check_keys(value, Derivation.__annotations__)) if isinstance(value, dict) else None
    if keys not in [{"mean"}, *({"column", operation} for operation in _COLUMN_OPERATIONS)]:
        expected = "a table with 'column' and one of top, bottom, reverse, bands or groups, or 'mean' alone"
        raise PydanticCustomError(EXPECTATION_ERROR, expected)
    return value


# Literal[False] alone also matches 0, and Literal[True] matches 1.
_BOOLEAN_ONLY = BeforeValidator(lambda value: value if isinstance(value, bool) else None)
_FALSE_AS_EMPTY = BeforeValidator(lambda value: [] if value is False else value)
_AS_PATH = BeforeValidator(lambda value: Path(value) if isinstance(value, str) else value)
_AS_TUPLE = BeforeValidator(lambda value: tuple(value) if isinstance(value, list) else (value,))
_DEDUPLICATED = AfterValidator(lambda items: tuple(dict.fromkeys(items)))

# One member for each type, so that pydantic converts none: 1, 1.0 and true are written back as given.
type Scalar = str | bool | int | float
type OneOrMore[T] = Annotated[tuple[T, ...], _AS_TUPLE, _DEDUPLICATED]
type Disabled = Annotated[Literal[False], _BOOLEAN_ONLY]
type Text = Annotated[str, _expect("text in quotes")]
type Names = Annotated[OneOrMore[str], _expect("a name or a list of names")]
type Answers = Annotated[OneOrMore[Scalar], _expect("a list of answers")]
type File = Annotated[Path, _AS_PATH, AfterValidator(Path.expanduser), _expect("a file")]
type Files = Annotated[OneOrMore[File], _expect("a file or a list of files")]
type Sheet = Annotated[str | Annotated[int, Field(ge=1, le=1000)], _expect("a name or a number, 1 to 1,000")]
type DecimalMark = Annotated[str, _expect_choice(".", ",")]
type Language = Annotated[str, _expect_choice(*LANGUAGES)]
type ModelType = Annotated[str, _expect_choice("auto", "linear", "binary", "ordinal")]
type MissingStrategy = Annotated[str, _expect_choice("auto", "complete", "impute")]
type ResampleCount = Annotated[int, _expect_integer(0, limits.MAX_RESAMPLES)]
type Seed = Annotated[int, _expect_integer(0, 2**32 - 1)]
type DriverCount = Annotated[int, _expect_integer(1, limits.MAX_EXACT_DRIVERS)]
type BaseSize = Annotated[int, _expect_integer(1, MAX_RESPONDENTS)]
type LevelSize = Annotated[int, _expect_integer(limits.MIN_PUBLISHED_BASE, MAX_RESPONDENTS)]
type Event = Annotated[Scalar, _expect("one of the outcome's answers")]
type Group = Annotated[Scalar, _expect("one group's name or code")]
type ColumnChoice = Annotated[str | Disabled, _expect("a column or false")]
type Segments = Annotated[Names, _FALSE_AS_EMPTY, _expect("a name, a list of names or false")]
type HubName = Annotated[str, Field(pattern=r"^\w[\w.-]*/[\w.-]+(@[\w.-]+)?$")]
type TextModel = Annotated[HubName | File, _expect('a hub name such as "owner/model", or a directory')]
type MissingCodes = Annotated[Answers | dict[str, Answers], _expect("a list of answers, or a table of lists")]
type Expectations = Annotated[dict[str, str] | Disabled, _expect("a table of column names, or false")]
type Share = Annotated[float, _expect("a number")]
type Colour = Annotated[str, Field(pattern="^#?([0-9a-fA-F]{3}){1,2}$"), AfterValidator(_normalize_colour)]
type Selection = Scalar | Annotated[list[Scalar], Len(1)]
type Band = Annotated[list[Scalar | None], Len(2, 2)]
type BoxSize = Annotated[int, Ge(1), _expect("a whole number of at least 1")]


class Style(TypedDict, total=False):
    """The [style] table: the client's branding."""

    logo: File
    colour: Annotated[Colour, _expect('a colour such as "#00539b"')]
    font: Annotated[str, Len(1, 64), Predicate(str.isprintable), _expect("a font's name")]
    template: File


class Derivation(TypedDict, total=False):
    """One entry of [derive]: `mean` alone, or `column` with one of the other keys."""

    column: Annotated[Scalar, _expect("a column")]
    top: BoxSize
    bottom: BoxSize
    reverse: Annotated[Literal[True], _BOOLEAN_ONLY, _expect("true")]
    bands: Annotated[dict[str, Band], Len(2), _expect("two or more ranges, as { A = [0, 4], B = [5, 9] }")]
    groups: Annotated[dict[str, Selection], Len(2), _expect("two or more lists, as { A = [1, 3], B = [2] }")]
    mean: Annotated[Selection, _expect('a list of columns, such as ["Q3_*"]')]


# Functional syntax, because "from" and "not" are Python keywords.
Range = TypedDict("Range", {"from": Scalar | None, "to": Scalar | None}, total=False)
Exclusion = TypedDict("Exclusion", {"not": Selection})

type StyleTable = Annotated[Style, BeforeValidator(lambda value: _check_keys(value, Style.__annotations__))]
type DeriveEntry = Annotated[Derivation, BeforeValidator(_check_derivation)]
type FilterEntry = Annotated[
    Selection | Annotated[Range, Len(1)] | Exclusion,
    _expect('an answer, a list of answers, { from = 18, to = 34 } or { not = ["Test"] }'),
    BeforeValidator(lambda value: _check_keys(value, ("from", "to", "not"))),
]
