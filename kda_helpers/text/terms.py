"""Selection of the words and bigrams that label a topic: used by many respondents, and not personal names."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import compress, pairwise

import numpy as np
import pandas as pd

from kda_helpers.lexicon.normalization import normalize_text
from kda_helpers.limits import MIN_NAMED_BASE
from kda_helpers.text.clauses import Clause, Grammar
from kda_helpers.text.encoder import normalize_rows

MAX_WORD_LENGTH = 30
MAX_TERMS_PER_TOPIC = 5
MAX_CANDIDATES_PER_TOPIC = 30
MIN_BIGRAM_SHARE = 0.6  # a bigram replaces a word if this share of the word's respondents wrote it
MIN_BIGRAM_CONTEXTS = 3  # distinct clauses that must contain the bigram, which excludes stock sentences
NOUN_BONUS = 0.3
NAME_THRESHOLD = 0.1
PROPER_NOUN_NAME_THRESHOLD = -0.05
PROPER_NOUN_CAPITALIZED_SHARE = 0.8
_HONORIFIC_SUFFIXES = ("さん", "さま")
# A word's name score is its embedding's projection on the difference between these two lists' centroids.
_REFERENCE_NAMES = (
    "john mary david sarah michael emma smith jones müller hans pierre sophie garcía maria rossi "
    "giuseppe jansen silva ahmed priya chen kowalski 田中 佐藤"
)
_REFERENCE_WORDS = (
    "table price service idea engine garden letter money travel staff school window market doctor "
    "metal game slow friendly clean quality manager food network time"
)

Encode = Callable[[Sequence[str]], np.ndarray]  # maps texts to an array with one row per text


def find_publishable_terms(comments: Iterable[tuple[int, list[Clause]]], grammar: Grammar) -> pd.DataFrame:
    """List the occurrences of the content words and bigrams that enough respondents used to be published.

    A word is excluded as a name if it ever has a personal title, or is usually capitalized inside a clause.

    Parameters
    ----------
    comments : iterable of (int, list of Clause)
        Each comment's respondent and clauses.
    grammar : Grammar

    Returns
    -------
    DataFrame
        One row per occurrence, with `term`, `respondent`, `content` (the clause's content words),
        `follows_article` and `is_capitalized`.
    """
    rows = []
    names: set[str] = set()
    capitalized: defaultdict[str, Counter[bool]] = defaultdict(Counter)
    for respondent, clauses in comments:
        for clause in clauses:
            content, words = grammar.extract_content(clause), [word.lower() for word in clause]
            eligible = [grammar.is_content_word(word) and len(word) <= MAX_WORD_LENGTH for word in words]
            case_marks_names = not grammar.has_capitalized_nouns and any(word.islower() for word in clause)
            for index in compress(range(len(words)), eligible):
                word, is_capitalized = words[index], clause[index].istitle()
                previous, following = (
                    normalize_text(words[index - 1]) if index else "",
                    words[index + 1 : index + 2],
                )
                if previous in grammar.titles or (following and following[0].startswith(_HONORIFIC_SUFFIXES)):
                    names.add(word)
                if index and case_marks_names:
                    capitalized[word][is_capitalized] += 1
                rows.append((word, respondent, content, previous in grammar.articles, is_capitalized))
            if len(words) > 2 or len(clauses) > 1:  # otherwise the bigram would disclose the whole comment
                bigrams = compress(pairwise(words), map(all, pairwise(eligible)))
                rows += [(" ".join(bigram), respondent, content, False, False) for bigram in bigrams]
    names |= {word for word, counts in capitalized.items() if counts[True] > counts[False]}
    table = pd.DataFrame(rows, columns=["term", "respondent", "content", "follows_article", "is_capitalized"])
    counts = table.groupby("term")["respondent"].nunique()
    publishable = [term for term in counts.index[counts >= MIN_NAMED_BASE] if names.isdisjoint(term.split())]
    return table[table["term"].isin(publishable)]


def select_candidates(occurrences: pd.DataFrame) -> pd.DataFrame:
    """Assign each term to the topic with a majority of its occurrences, and keep each topic's most used.

    Parameters
    ----------
    occurrences : DataFrame
        The result of `find_publishable_terms`, with each clause's `topic`.

    Returns
    -------
    DataFrame
        Indexed by term, with `topic` and, within that topic, `n_respondents`, `n_uses`, `n_contexts`
        (distinct clauses), `is_noun` (ever follows an article) and `capitalized_share`.
    """
    usage = occurrences.groupby(["term", "topic"]).agg(
        n_respondents=("respondent", "nunique"),
        n_uses=("respondent", "size"),
        n_contexts=("content", "nunique"),
        is_noun=("follows_article", "any"),
        capitalized_share=("is_capitalized", "mean"),
    )
    is_majority = 2 * usage["n_uses"] > usage.groupby("term")["n_uses"].transform("sum")
    ranked = usage[is_majority].sort_values("n_respondents", ascending=False, kind="stable")
    return ranked.reset_index("topic").groupby("topic").head(MAX_CANDIDATES_PER_TOPIC)


def find_personal_names(candidates: pd.DataFrame, encode: Encode) -> list[str]:
    """Return the terms in the index of `candidates` with a word whose embedding resembles a personal name.

    The threshold is lower for a proper noun: a word that is nearly always capitalized and has no article.
    """
    words = sorted({word for term in candidates.index for word in term.split()})
    if not words:
        return []

    def score_words(set_case: Callable[[str], str]) -> np.ndarray:
        """Compute each word's name score, after applying `set_case` to it and to the reference lists."""
        name_centroid = normalize_rows(encode(set_case(_REFERENCE_NAMES).split()).mean(axis=0))
        word_centroid = normalize_rows(encode(set_case(_REFERENCE_WORDS).split()).mean(axis=0))
        return encode(list(map(set_case, words))) @ normalize_rows(name_centroid - word_centroid)

    is_proper = (candidates["capitalized_share"] > PROPER_NOUN_CAPITALIZED_SHARE) & ~candidates["is_noun"]
    names = {
        word
        for word, lower, title in zip(words, score_words(str.lower), score_words(str.title))
        if lower > NAME_THRESHOLD or (is_proper.get(word) and max(lower, title) > PROPER_NOUN_NAME_THRESHOLD)
    }
    return [term for term in candidates.index if not names.isdisjoint(term.split())]


def select_top_terms(candidates: pd.DataFrame) -> tuple[str, ...]:
    """Select up to `MAX_TERMS_PER_TOPIC` of one topic's candidates, best first. The first names the topic.

    A word scores higher for its `similarity` to the centroid, its number of respondents, and being a noun.
    A word that usually occurs in one bigram is replaced by that bigram.
    """
    counts, is_bigram = candidates["n_respondents"], candidates.index.str.contains(" ")
    scores = candidates["similarity"].clip(0) ** 3 * np.sqrt(counts)
    scores *= 1 + NOUN_BONUS * candidates["is_noun"]
    bigrams = candidates.index[is_bigram & (candidates["n_contexts"] >= MIN_BIGRAM_CONTEXTS)]
    selected: list[str] = []
    for word in scores[~is_bigram].sort_values(ascending=False, kind="stable").index:
        matches = (pair for pair in bigrams if word in pair.split())
        term = next((pair for pair in matches if counts[pair] >= MIN_BIGRAM_SHARE * counts[word]), word)
        # No word appears twice, so that bigrams cannot be chained back into a sentence.
        used_stems = {token.removesuffix("s") for token in " ".join(selected).split()}
        if used_stems.isdisjoint(token.removesuffix("s") for token in term.split()):
            selected.append(term)
    return tuple(selected[:MAX_TERMS_PER_TOPIC])
