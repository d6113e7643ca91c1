"""Ordering of verbal answers into a rating scale, from the wording alone.

The language files describe two kinds of scale. In a graded scale ([grades]), each answer is a low or a high
word with modifiers: "strongly disagree", "quite satisfied". A ladder ([ladders]) lists distinct words by
level, from low to high: "poor", "fair", "good".
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import chain, product

from kda_helpers.lexicon.keywords import LANGUAGES, is_answer_keyword, join_patterns
from kda_helpers.lexicon.normalization import normalize_text

# Intensities of modifiers: 1-based positions in the `strengths` list of a language file.
SLIGHT, WEAK, MODERATE, UNMODIFIED, STRONG, EXTREME = 1, 2, 3, 5, 6, 7
MAX_ANSWER_LENGTH = 120
MAX_SCALE_POINTS = 12
MIN_LENIENT_ANSWERS = 3
_EVALUATIVE_LADDERS = ("marks", "quality", "change")
# The alternative gender ending of `satisfait(e)` or `satisfecho/a`, or a remark in parentheses.
_ANNOTATION = re.compile(r"(?<=\w{3})(?:\(\w{1,3}\)|[/·.-](?:[aeo]s?|[ns]e)\b)|[(（].*[)）]", re.IGNORECASE)


@dataclass(frozen=True)
class Scale:
    """A rating scale that was recognized from the wording of its answers.

    Attributes
    ----------
    points : mapping of str to int
        The position of each answer, from 1 to `point_count`.
    point_count : int
        The number of points, including any that no respondent chose.
    is_evaluative : bool
        Whether a higher point is a better one.
    is_frequency : bool
        Whether the answers state how often respondents do something, rather than how they rate it.
    """

    points: Mapping[str, int]
    point_count: int
    is_evaluative: bool
    is_frequency: bool = False


@dataclass(frozen=True)
class _Grade:
    """One answer, parsed as a graded phrase.

    "strongly disagree" has rank -6 and polarity -1. "not very clean" has rank -2, and in a language that does
    not list "clean", that word is its remainder.
    """

    rank: int  # signed intensity; 0 is the midpoint
    polarity: int = 0  # -1 if it has a low word, 1 if a high word, otherwise 0
    remainder: str = ""  # the words that were not recognized
    is_bare: bool = False  # it has no low word, high word or modifier


class _ScaleLexicon:
    """The scale patterns of one language.

    One combined search rejects most answers, so the detailed patterns are compiled lazily.
    """

    def __init__(self, code: str) -> None:
        """Load the scale words of the language `code`, and compile the patterns that reject other answers."""
        self.lexicon = LANGUAGES[code]
        grades, ladders = self.lexicon["grades"], self.lexicon["ladders"]
        self.midpoint = self._compile(grades["middle"])
        self.opposite_prefixes = grades["opposite_prefixes"]
        # Modifiers by intensity. A negative intensity is a negation.
        self.modifier_words = {0: grades["fillers"], -UNMODIFIED: grades["not"], -WEAK: grades["hardly"]}
        self.modifier_words |= {-EXTREME: grades["not_at_all"]} | dict(enumerate(grades["strengths"], 1))
        # A level marked with "!" is part of the scale even if no respondent chose it.
        self.required_levels = {
            name: {rank for rank, patterns in enumerate(levels) if patterns[0].startswith("!")}
            for name, levels in ladders.items()
        }
        self.any_grade = self._compile(chain(grades["low"], grades["high"], *self.modifier_words.values()))
        self.any_level = self._compile(chain(*chain(*ladders.values())))
        self.parse_grade = lru_cache(maxsize=2**8)(self._parse_grade)

    @cached_property
    def polar_words(self) -> dict[int, re.Pattern[str]]:
        """The regexes of the low words ("disagree") and the high words ("agree"), keyed by -1 and 1."""
        grades = self.lexicon["grades"]
        return {-1: self._compile(grades["low"]), 1: self._compile(grades["high"])}

    @cached_property
    def agreement(self) -> re.Pattern[str]:
        """The pattern of the words that express agreement rather than praise."""
        return self._compile(self.lexicon["grades"]["assent"])

    @cached_property
    def modifiers(self) -> dict[int, re.Pattern[str]]:
        """The patterns of the modifiers, by intensity."""
        return {intensity: self._compile(words) for intensity, words in self.modifier_words.items()}

    @cached_property
    def ladders(self) -> dict[str, list[re.Pattern[str]]]:
        """By name of a ladder (ordered words: poor, fair, good), a regex per level from low to high."""
        return {name: list(map(self._compile, levels)) for name, levels in self.lexicon["ladders"].items()}

    def _compile(self, patterns: Iterable[str]) -> re.Pattern[str]:
        """Compile `patterns` into one alternation that tries the longest first."""
        choices = join_patterns(sorted((word.removeprefix("!") for word in patterns), key=len, reverse=True))
        return re.compile(rf"\b(?:{choices})\b" if self.lexicon["spaced"] else choices)

    def _parse_grade(self, phrase: str) -> _Grade:
        """Parse a normalized phrase into its low or high word, its modifiers and the remainder."""
        if self.midpoint.fullmatch(phrase):
            return _Grade(0)
        if not self.any_grade.search(phrase):
            return _Grade(UNMODIFIED, 0, phrase, is_bare=True)
        remainder, polarity = _remove_longest_match(self.polar_words, phrase) or (phrase, 0)
        intensities = []
        while match := _remove_longest_match(self.modifiers, remainder):
            remainder, intensity = match
            if intensity:
                intensities.append(intensity)
        rank = max(map(abs, intensities), key=lambda size: abs(size - UNMODIFIED), default=UNMODIFIED)
        if any(intensity < 0 for intensity in intensities):
            rank = -WEAK if rank == STRONG else -rank  # "not very" is a weak negation
        return _Grade(rank * (polarity or 1), polarity, remainder, is_bare=not polarity and not intensities)

    def find_level(self, ladder: str, phrase: str, lenient: bool) -> int | None:
        """Return the index of the level of `ladder` that `phrase` matches, or None.

        If `lenient`, the phrase may contain other words too, unless they negate it.
        """
        levels = self.ladders[ladder]
        if not lenient:
            return next((rank for rank, pattern in enumerate(levels) if pattern.fullmatch(phrase)), None)
        match = _remove_longest_match(dict(enumerate(levels)), phrase)
        return match[1] if match and self.parse_grade(match[0]).rank > 0 else None


def _remove_longest_match(patterns: dict[int, re.Pattern[str]], phrase: str) -> tuple[str, int] | None:
    """Return `phrase` without the longest match of any of `patterns`, and that pattern's key, or None."""
    matches = [(match, value) for value, pattern in patterns.items() if (match := pattern.search(phrase))]
    if not matches:
        return None
    match, value = max(matches, key=lambda pair: len(pair[0].group()))
    return " ".join(f"{phrase[: match.start()]} {phrase[match.end() :]}".split()), value


_get_lexicon = cache(_ScaleLexicon)


def _normalize_phrase(answer: str) -> str:
    """Normalize an answer for matching, without gender endings or remarks in parentheses."""
    return normalize_text(_ANNOTATION.sub("", answer[:MAX_ANSWER_LENGTH]) or answer)


def match_scale(answers: Collection[str], strict: bool = False) -> Scale | None:
    """Find the scale that `answers` form in any one language.

    A point that no respondent chose still counts if its mirror image shows that it was offered.

    Parameters
    ----------
    answers : collection of str
        The distinct answers, in any order.
    strict : bool
        Require every word to be recognized. Otherwise unknown words are ignored, provided that there are at
        least `MIN_LENIENT_ANSWERS` answers and they still get distinct ranks.

    Returns
    -------
    Scale or None
        None if the answers form no known scale.
    """
    return _match_sorted(tuple(sorted(answers)), strict) if 2 <= len(answers) <= MAX_SCALE_POINTS else None


@lru_cache(maxsize=2**10)
def _match_sorted(answers: tuple[str, ...], strict: bool) -> Scale | None:
    """Return the first `Scale`, in any language, that ranks each distinct answer differently, or None.

    Unless `strict` is set, a second attempt ignores unknown words, given `MIN_LENIENT_ANSWERS` answers.
    """
    phrases = {answer: _normalize_phrase(answer) for answer in answers}
    modes = [False] if strict or len(answers) < MIN_LENIENT_ANSWERS else [False, True]
    for lenient, language in product(modes, LANGUAGES):
        for ranks, implied, is_evaluative, is_frequency in _iter_rankings(language, phrases, lenient):
            if len(set(ranks.values())) == len(set(phrases.values())) > 1:
                all_ranks = sorted({*ranks.values(), *implied})
                points = {answer: all_ranks.index(rank) + 1 for answer, rank in ranks.items()}
                return Scale(points, len(all_ranks), is_evaluative, is_frequency)
    return None


def _iter_rankings(
    language: str, phrases: dict[str, str], lenient: bool
) -> Iterator[tuple[dict[str, int], set[int], bool, bool]]:
    """Yield each way to rank the answers in one language: as a graded scale, then on each ladder.

    `phrases` maps each answer to its normalized form. A candidate consists of the rank of each answer, the
    further ranks that the scale implies, `is_evaluative` and `is_frequency`.
    """
    lexicon = _get_lexicon(language)
    grades = {answer: lexicon.parse_grade(phrase) for answer, phrase in phrases.items()}
    grades = _resolve_unlisted_adjective(grades, lexicon.opposite_prefixes)
    ranks = {answer: grade.rank for answer, grade in grades.items()}
    if lenient:
        is_graded = all(g.polarity or not g.rank for g in grades.values()) and min(ranks.values()) < 0
    else:
        is_graded = not any(grade.remainder or grade.is_bare for grade in grades.values())
    if is_graded:
        polarities = {grade.polarity for grade in grades.values()}
        if -1 not in polarities and 0 in ranks.values() and sum(rank < 0 for rank in ranks.values()) == 1:
            # In "not at all, slightly, neutral, very", "slightly" is below the midpoint.
            ranks = {answer: -rank if rank == SLIGHT else rank for answer, rank in ranks.items()}
        if polarities >= {-1, 1} and 0 not in ranks.values():
            # In "bad, moderately, good", the modifier that stands alone is the midpoint.
            ranks |= {answer: 0 for answer, g in grades.items() if not g.polarity and g.rank == MODERATE}
        if any(grade.polarity > 0 > grade.rank for grade in grades.values()):
            # "Unhappy, not very happy, happy, ..." is unipolar, so its halves need not mirror each other.
            polarities.discard(-1)
        yield ranks, _infer_unchosen_ranks(set(ranks.values()), polarities), any(polarities), False
    if not all(map(lexicon.any_level.search, phrases.values())):
        return
    for ladder, required in lexicon.required_levels.items():
        levels = {answer: lexicon.find_level(ladder, phrase, lenient) for answer, phrase in phrases.items()}
        ranks = {answer: level for answer, level in levels.items() if level is not None}
        if len(ranks) == len(levels):
            # Five levels are a complete scale, and four have no inner gap, whichever words they use.
            span = range(min(ranks.values()), max(ranks.values())) if len(ranks) == 4 else ()
            implied = required.difference(span) if len(ranks) < 5 else set()
            yield ranks, implied, ladder in _EVALUATIVE_LADDERS, ladder == "calendar"


def _resolve_unlisted_adjective(grades: dict[str, _Grade], prefixes: list[str]) -> dict[str, _Grade]:
    """Treat one unlisted adjective that the answers share as recognized: "very tidy", "not tidy", "untidy".

    The adjective with one of `prefixes` is its opposite. `grades` is returned unchanged if there is no such
    word.
    """
    remainders = [grade.remainder for grade in grades.values() if grade.remainder]
    if len(remainders) < 2 or all(grade.is_bare for grade in grades.values()):
        return grades
    adjective = min(remainders, key=len)
    opposites = {prefix + adjective for prefix in prefixes}
    if not set(remainders) <= {adjective, *opposites}:
        return grades
    return {
        answer: _Grade(-g.rank, -1) if g.remainder in opposites else _Grade(g.rank, g.polarity)
        for answer, g in grades.items()
    }


def _infer_unchosen_ranks(ranks: set[int], polarities: set[int]) -> set[int]:
    """Return the ranks that a balanced scale with the observed `ranks` must also have offered.

    A rank is a signed intensity, with 0 as the midpoint. `polarities` has -1 if an answer has a low word, and
    1 for a high word. The result may include observed ranks, and is empty if both halves are equally long.
    """
    low, high = {-rank for rank in ranks if rank < 0}, {rank for rank in ranks if rank > 0}
    if len(low) == len(high):
        return set()
    shorter, longer, sign = (low, high, -1) if len(low) < len(high) else (high, low, 1)
    mirrored = {sign * size for size in longer}
    if not shorter:
        if len(longer) <= (3 if 0 in ranks else 2) and any(polarities) and SLIGHT not in longer:
            return {0, *mirrored}  # only one half of a bipolar scale was chosen
        return {-EXTREME} if sign < 0 else set()
    is_bipolar = -1 in polarities or 0 in ranks
    lacks_outer_ranks = max(shorter) < min(longer - shorter) and UNMODIFIED not in shorter
    if shorter < longer and (is_bipolar or lacks_outer_ranks):
        return mirrored
    # The halves use different modifiers, so pad the shorter one at its outer end.
    padding = {sign * (EXTREME + 1 + offset) for offset in range(len(longer) - len(shorter))}
    return padding if is_bipolar else set()


def is_agreement(answers: Iterable[str]) -> bool:
    """Return whether any of `answers` has a word of agreement or disagreement, in any language."""
    phrases = map(_normalize_phrase, answers)
    return any(_get_lexicon(code).agreement.search(phrase) for phrase in phrases for code in LANGUAGES)


def is_middle(answer: str) -> bool:
    """Return whether `answer` is the neutral midpoint of a scale."""
    return any(_get_lexicon(code).midpoint.fullmatch(_normalize_phrase(answer)) for code in LANGUAGES)


@lru_cache(maxsize=2**10)
def get_polarity(answer: str) -> int:
    """Return 1 for a favourable answer, -1 for an unfavourable one, and 0 if its wording shows neither."""
    phrase = _normalize_phrase(answer)
    candidates = []
    for lexicon in map(_get_lexicon, LANGUAGES):
        grade = lexicon.parse_grade(phrase)
        if grade.polarity or (grade.rank and not grade.remainder and not grade.is_bare):
            candidates.append((grade.remainder, 1 if grade.rank > 0 else -1))
        elif lexicon.any_level.search(phrase):
            level = lexicon.find_level("quality", phrase, lenient=False)
            if level is not None:
                # The first three levels are unfavourable, and the last three favourable.
                candidates.append(("", (level >= len(lexicon.ladders["quality"]) - 3) - (level < 3)))
    # The language with the shortest remainder decides: "pas important" contains an English word too.
    return min(candidates, key=lambda candidate: len(candidate[0]))[1] if candidates else 0


def detect_direction(answers: list[str]) -> tuple[int, bool]:
    """Detect whether `answers` run from low to high in the order given.

    Returns
    -------
    direction : int
        1 if they ascend, -1 if they descend, and 0 if their wording does not show.
    is_evaluative : bool
        Whether a higher answer is a better one.
    """
    if len(answers) < 2:
        return 0, False
    first, last = answers[0], answers[-1]
    if scale := match_scale(answers) or match_scale([first, last]):
        difference = scale.points[last] - scale.points[first]
        return (difference > 0) - (difference < 0), scale.is_evaluative
    return (get_polarity(last), True) if get_polarity(first) * get_polarity(last) < 0 else (0, False)


def score_yes_no(answers: Collection[str]) -> dict[str, float] | None:
    """Map each yes answer to 1 and each no answer to 0. Return None if any answer is neither."""
    scores = {}
    for answer in answers:
        is_yes = answer == "1" or is_answer_keyword("yes", answer)
        if is_yes or answer == "0" or is_answer_keyword("no", answer):
            scores[answer] = float(is_yes)
    # Initials such as X and Y, or F alone, more often stand for something else.
    words = set(map(normalize_text, answers))
    is_initials = all(len(word) == 1 for word in words) and len(set(scores.values())) < len(words)
    return scores if len(scores) == len(answers) > 0 and not is_initials and words != {"f"} else None
