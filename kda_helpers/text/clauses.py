"""Segmentation of comments into clauses, each of which should have one topic."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from kda_helpers.lexicon.keywords import is_off_scale
from kda_helpers.lexicon.normalization import normalize_text

MAX_CLAUSE_WORDS = 20  # a longer clause is split
# A further language needs this many distinct stop words, and 1 / MAX_LANGUAGE_RATIO as many as the first.
MIN_LANGUAGE_MATCHES, MAX_LANGUAGE_RATIO = 4, 5
_LANGUAGES = tomllib.loads((Path(__file__).parent / "languages.toml").read_text(encoding="utf-8"))
_WORD_CLASSES = ("articles", "conjunctions", "titles", "stop_words")
_WORD_LISTS = {
    code: {name: frozenset(normalize_text(language[name]).split()) for name in _WORD_CLASSES}
    for code, language in _LANGUAGES.items()
}
_VOCABULARIES = {code: frozenset().union(*lists.values()) for code, lists in _WORD_LISTS.items()}
_HIRAGANA, _KANJI, _KATAKANA = "ぁ-ゟ", "一-鿿々", "ァ-ヺー"
_CJK = _HIRAGANA + _KANJI + _KATAKANA
# The Indic and Thai ranges add combining marks, which \w does not match.
_LETTER = rf"(?:[^\W\d_{_CJK}]|[\u0900-\u0963\u0981-\u0dff\u0e31-\u0e4e])"
# A run of one Japanese script, an elided word such as the French l', or letters with an optional apostrophe.
_WORD = re.compile(
    rf"[{_KANJI}]+|[{_KATAKANA}]+|[{_HIRAGANA}]+|\b(?i:[cdjlmns]|qu|dell)(?=['’](?!ll\b){_LETTER}{{2}})"
    rf"|{_LETTER}+(?:['’]{_LETTER}+)?"
)
# Addresses, handles, links, and codes or numbers of three digits or more.
_CONTACT_DETAIL = re.compile(r"@|://|\w\.(?:com|org|net|edu|gov|[a-z]{2})(?![a-z])|^www\.|\d{3}|\w_\w")
_CLAUSE_BOUNDARY = re.compile(r"[.,;:!?()&|\n。、]|\s[-–—/+]\s")
_ABBREVIATED_TITLE = re.compile(r"\b(mrs?|ms|dr|prof|sra?|sig|dott|dhr|mevr)\.", re.IGNORECASE)
_CJK_SPACE = re.compile(rf"(?<=[{_CJK}]) | (?=[{_CJK}])")

Clause = tuple[str, ...]


@dataclass(frozen=True)
class Grammar:
    """The function words of the languages detected in a set of comments.

    Attributes
    ----------
    languages : tuple of str
        Language codes, best match first.
    articles, conjunctions, titles : frozenset of str
        Normalized words that precede a noun, start a clause, and precede a personal name.
    stop_words : frozenset of str
        All the normalized words that carry no topic, including those three classes.
    """

    languages: tuple[str, ...]
    articles: frozenset[str]
    conjunctions: frozenset[str]
    titles: frozenset[str]
    stop_words: frozenset[str]

    @classmethod
    def from_comments(cls, comments: Iterable[str]) -> Grammar:
        """Detect the languages of `comments` greedily by their stop words, and merge their word lists.

        Other languages are excluded, since a stop word in one can be a topic in another (German "Bad").
        """
        unmatched = {normalize_text(word) for text in comments for word in _WORD.findall(text)}
        matches: dict[str, int] = {}
        while True:
            code = max(_VOCABULARIES, key=lambda code: len(_VOCABULARIES[code] & unmatched))
            count = len(_VOCABULARIES[code] & unmatched)
            if matches and count < max(MIN_LANGUAGE_MATCHES, max(matches.values()) / MAX_LANGUAGE_RATIO):
                break
            matches[code] = count
            unmatched -= _VOCABULARIES[code]
        lists = {name: frozenset().union(*(_WORD_LISTS[c][name] for c in matches)) for name in _WORD_CLASSES}
        return cls(tuple(matches), **lists | {"stop_words": frozenset().union(*lists.values())})

    @property
    def has_capitalized_nouns(self) -> bool:
        """Whether the main language capitalizes all nouns, so that capitals do not indicate names."""
        return bool(_LANGUAGES[self.languages[0]].get("capitalizes_nouns"))

    def split_clauses(self, comment: str) -> list[Clause]:
        """Split `comment` at punctuation and conjunctions into tuples of at most `MAX_CLAUSE_WORDS` words.

        Contact details are removed, and so are clauses with no content word and non-answers such as "don't
        know".
        """
        tokens = re.findall(r"[!-~À-ɏ]+|[^!-~À-ɏ]+", unicodedata.normalize("NFKC", comment))
        redacted = "".join(" " if _CONTACT_DETAIL.search(token) else token for token in tokens)
        word_lists: list[list[str]] = []
        for segment in _CLAUSE_BOUNDARY.split(_ABBREVIATED_TITLE.sub(r"\1 ", redacted)):
            word_lists.append([])
            for word in _WORD.findall(segment):
                # Without its accent, "è" or "é" (is) would match the conjunction "e" (and).
                is_conjunction = normalize_text(word) in self.conjunctions and word not in "èéÈÉ"
                if is_conjunction or len(word_lists[-1]) == MAX_CLAUSE_WORDS:
                    word_lists.append([])
                if not is_conjunction:
                    word_lists[-1].append(word)
        return [tuple(words) for words in word_lists if self._has_content(words)]

    def is_content_word(self, word: str) -> bool:
        """Return whether `word` is not a stop word, a single letter (other than a kanji), or hiragana."""
        is_letter = len(word) == 1 and word < "一"
        return normalize_text(word) not in self.stop_words and not is_letter and not "ぁ" <= word[0] <= "ゟ"

    def extract_content(self, clause: Clause) -> str:
        """Join the content words of `clause` in lower case, as the text to embed.

        Without stop words, clauses cluster by subject instead of by sentiment or style.
        """
        return " ".join(filter(self.is_content_word, clause)).lower()

    def _has_content(self, words: list[str]) -> bool:
        """Return whether `words` include a content word and are not a non-answer such as "don't know"."""
        return any(map(self.is_content_word, words)) and not is_off_scale(_CJK_SPACE.sub("", " ".join(words)))
