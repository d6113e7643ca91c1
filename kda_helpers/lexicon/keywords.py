"""Matching of answers and column names against the keyword lists of all languages.

A `kind` is the name of a list in the [answers] or [columns] table of a language file.
"""

import re
import tomllib
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from kda_helpers.lexicon.normalization import normalize_name, normalize_text, strip_accents


def _load_lexicon(path: Path) -> dict[str, Any]:
    """Parse a TOML word list, stripping accents so that its patterns match normalized text."""
    return tomllib.loads(strip_accents(path.read_text(encoding="utf-8")))


_DIRECTORY = Path(__file__).parent
# English comes first, so that it decides a word that two languages spell alike.
_PATHS = sorted(_DIRECTORY.glob("languages/*.toml"), key=lambda path: (path.stem != "en", path.stem))
LANGUAGES = {path.stem: _load_lexicon(path) for path in _PATHS}
PLATFORMS = _load_lexicon(_DIRECTORY / "platforms.toml")
MAX_SEARCHED_LENGTH = 400  # characters of a column name or label
MAX_PUNCTUATION_CODE_POINT = 0x2100  # symbols above it, such as stars and emoji, can be answers
_QUESTION_NUMBER = re.compile(r"^(?:[a-z]{1,2} )?(?:\d+ )+(?:[a-z] (?=\S{3}))?")


def join_patterns(patterns: Iterable[str]) -> str:
    """Join regular expressions into one alternation. With no `patterns`, the result matches nothing."""
    return "|".join(f"(?:{pattern})" for pattern in patterns) or "(?!)"


@cache
def _compile_answer_pattern(kind: str) -> re.Pattern[str]:
    """Compile the [answers] list `kind` of all languages into one pattern."""
    lists = (language.get("answers", {}).get(kind, []) for language in LANGUAGES.values())
    return re.compile(join_patterns(pattern for patterns in lists for pattern in patterns))


@cache
def _compile_column_pattern(*kinds: str) -> re.Pattern[str]:
    """Compile the [columns] lists `kinds` of all languages into one pattern.

    It matches whole words, or any substring in a language that is written without spaces.
    """
    spaced: list[str] = []
    unspaced: list[str] = []
    for language in LANGUAGES.values():
        for kind in kinds:
            (spaced if language["spaced"] else unspaced).extend(language["columns"].get(kind, []))
    return re.compile(rf"\b(?:{join_patterns(spaced)})\b|{join_patterns(unspaced)}")


_COLUMN_PATTERNS = {kind: _compile_column_pattern(kind) for kind in LANGUAGES["en"]["columns"]}


@lru_cache(maxsize=2**14)
def is_answer_keyword(kind: str, answer: str) -> bool:
    """Return whether the whole of `answer` matches the [answers] list `kind` in any language."""
    return bool(_compile_answer_pattern(kind).fullmatch(normalize_text(answer)))


def is_not_applicable(answer: str) -> bool:
    """Return whether `answer` states that the question does not apply to the respondent."""
    return is_answer_keyword("not_applicable", answer)


def is_non_answer(answer: str) -> bool:
    """Return whether `answer` is a don't-know, a refusal, a not-applicable or only punctuation."""
    is_punctuation = not normalize_text(answer) and all(
        ord(char) <= MAX_PUNCTUATION_CODE_POINT for char in answer
    )
    return is_punctuation or is_answer_keyword("non_answers", answer) or is_not_applicable(answer)


def is_off_scale(answer: str) -> bool:
    """Return whether `answer` is a non-answer, or a "vague" or "none" keyword, and so not a scale point."""
    return is_non_answer(answer) or is_answer_keyword("vague", answer) or is_answer_keyword("none", answer)


@lru_cache(maxsize=2**15)
def _normalize_wording(text: str) -> str:
    """Normalize a column name or label, and remove its leading question number."""
    return _QUESTION_NUMBER.sub("", normalize_name(text[:MAX_SEARCHED_LENGTH]))


@lru_cache(maxsize=2**16)
def _contains_keyword(kind: str, text: str) -> bool:
    """Return whether one name or label contains a keyword of the [columns] list `kind`."""
    return bool(_COLUMN_PATTERNS[kind].search(_normalize_wording(text)))


def has_keyword(kind: str, *texts: str) -> bool:
    """Return whether a column's name or label (`texts`) contains a keyword of the [columns] list `kind`."""
    return any(_contains_keyword(kind, text) for text in texts if text)


def has_any_keyword(kinds: tuple[str, ...], *texts: str) -> bool:
    """Return whether any of `texts` contains a keyword of any of the [columns] lists `kinds`.

    One combined search is faster than calling `has_keyword` per kind on thousands of columns.
    """
    return any(_compile_column_pattern(*kinds).search(_normalize_wording(text)) for text in texts if text)


def get_time_rank(word: str) -> int | None:
    """Return a chronological sort key for a stage, an ordinal, a season or a month, or else None."""
    for language in LANGUAGES.values():
        for sequence_index, sequence in enumerate(language["time"].values()):
            for rank, patterns in enumerate(sequence):
                if re.fullmatch(join_patterns(patterns), word):
                    return 100 * sequence_index + rank
    return None
