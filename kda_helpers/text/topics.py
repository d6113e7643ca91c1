"""A topic model that is fitted to a bounded sample of the comments and then classifies any comment.

A clause's content is its content words, as returned by `Grammar.extract_content`.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kda_helpers.lexicon.normalization import format_cell
from kda_helpers.limits import get_thresholds
from kda_helpers.text import terms
from kda_helpers.text.clauses import Grammar
from kda_helpers.text.clustering import NO_TOPIC, assign_topics, fit_centroids, fit_projection
from kda_helpers.text.terms import Encode

MAX_TRAINING_COMMENTS = 20_000
MAX_ENCODED_WORDS = 1000  # frequent words that are added to the fallback scorer's training data
COMMENTS_PER_BATCH = 20_000
FALLBACK_RIDGE = 0.1
_BACKGROUND_WORDS = (
    "table river idea winter engine garden letter colour animal window story metal game circle stone "
    "cloud paper island shadow field"
)


@dataclass(frozen=True)
class TopicModel:
    """Fitted topics, which classify comments without the embedding model.

    Attributes
    ----------
    terms : mapping of str to tuple of str
        Each named topic's terms, by name, in order of topic index.
    grammar : Grammar
    assignments : mapping of str to int
        The topic index, or `NO_TOPIC`, of each clause content that was embedded.
    fallback_scorer : callable or None
        Predicts the cosine similarities of other clause contents to the topics. None if every clause was
        embedded or no topic has a name.
    n_unnamed : int
        Number of clusters with no publishable term. Their indices follow those of the named topics.
    """

    terms: Mapping[str, tuple[str, ...]]
    grammar: Grammar
    assignments: Mapping[str, int]
    fallback_scorer: Encode | None
    n_unnamed: int

    def detect_mentions(self, cells: pd.Series) -> np.ndarray:
        """Detect the named topics that each comment in `cells` mentions in at least one clause.

        Returns
        -------
        bool ndarray of shape (n_rows, n_topics)
        """
        codes, comments = pd.factorize(cells)
        # A missing comment has code -1, which selects the extra last row.
        is_mentioned = np.zeros((len(comments) + 1, len(self.terms)), dtype=bool)
        for start in range(0, len(comments), COMMENTS_PER_BATCH):
            contents = [
                (row, self.grammar.extract_content(clause))
                for row, comment in enumerate(comments[start : start + COMMENTS_PER_BATCH].tolist(), start)
                for clause in self.grammar.split_clauses(_convert_to_text(comment))
            ]
            assignments = dict(self.assignments)
            if self.fallback_scorer and (unseen := list({text for _, text in contents} - assignments.keys())):
                assignments |= zip(unseen, assign_topics(self.fallback_scorer(unseen)).tolist())
            for row, content in contents:
                if 0 <= (topic := assignments.get(content, NO_TOPIC)) < len(self.terms):
                    is_mentioned[row, topic] = True
        return is_mentioned[codes]


def fit_topic_model(comments: pd.Series, encode: Encode, seed: int) -> TopicModel:
    """Embed the comments' clauses, cluster them, and name the clusters.

    Parameters
    ----------
    comments : Series
        Indexed by respondent. At most `MAX_TRAINING_COMMENTS` are used.
    encode : callable
        Maps texts to unit embeddings. It is given at most `Thresholds.encoded_clauses` clauses.
    seed : int
        Seeds the sampling of comments and clauses.
    """
    rng = np.random.default_rng([seed, *b"topics"])
    if is_sampled := len(comments) > MAX_TRAINING_COMMENTS:
        comments = comments.sample(MAX_TRAINING_COMMENTS, random_state=rng)
    comments = comments.map(_convert_to_text)
    grammar = Grammar.from_comments(comments)
    clauses = [grammar.split_clauses(comment) for comment in comments]
    counts = pd.Series(Counter(grammar.extract_content(c) for row in clauses for c in row)).sort_index()
    if counts.empty:
        return TopicModel({}, grammar, {}, None, 0)
    # Sample without replacement in proportion to frequency, so that common clauses are always embedded.
    keys = rng.exponential(size=len(counts)) / counts
    contents = sorted(keys.nsmallest(get_thresholds().encoded_clauses).index)
    embeddings = encode(contents)
    project = fit_projection(embeddings, encode(_BACKGROUND_WORDS.split()))
    vectors = project(embeddings)
    centroids = fit_centroids(vectors, counts[contents].to_numpy())
    uses = terms.find_publishable_terms(zip(comments.index, clauses), grammar)
    uses = uses.assign(topic=uses["content"].map(dict(zip(contents, assign_topics(vectors @ centroids.T)))))
    named = _label_clusters(terms.select_candidates(uses.dropna()), centroids, encode, project)
    # Unnamed clusters go last. They keep their clauses, which would otherwise dilute the nearest topic.
    centroids = centroids[[*named, *(index for index in range(len(centroids)) if index not in named)]]
    scorer = None
    if named and (is_sampled or len(contents) < len(counts)):
        word_counts = Counter(word for content in counts.index for word in content.split())
        words = [word for word, _ in word_counts.most_common(MAX_ENCODED_WORDS)]
        similarities = np.vstack([vectors, project(encode(words))]) @ centroids.T
        scorer = _fit_fallback_scorer([*contents, *words], similarities)
    assignments = dict(zip(contents, assign_topics(vectors @ centroids.T).tolist()))
    terms_by_name = {top_terms[0]: top_terms for top_terms in named.values()}
    return TopicModel(terms_by_name, grammar, assignments, scorer, len(centroids) - len(named))


def _convert_to_text(cell: object) -> str:
    """Return a string cell unchanged, and format any other cell as text."""
    return cell if isinstance(cell, str) else format_cell(cell)


def _label_clusters(
    candidates: pd.DataFrame, centroids: np.ndarray, encode: Encode, project: Callable[..., np.ndarray]
) -> dict[int, tuple[str, ...]]:
    """Return a dict from cluster index to its best terms among `candidates`, excluding personal names.

    Terms are scored partly by their similarity to the cluster's centroid. Clusters with no term are omitted.
    """
    candidates = candidates[candidates["topic"] != NO_TOPIC].astype({"topic": int})
    candidates = candidates.drop(terms.find_personal_names(candidates, encode))
    if candidates.empty:
        return {}
    similarity = (project(encode(list(candidates.index))) * centroids[candidates["topic"]]).sum(axis=1)
    by_topic = candidates.assign(similarity=similarity).groupby("topic")
    return {topic: top_terms for topic, group in by_topic if (top_terms := terms.select_top_terms(group))}


def _fit_fallback_scorer(texts: list[str], similarities: np.ndarray) -> Encode:
    """Fit a bag-of-words ridge regression of `similarities` (n_texts, n_topics) on `texts`.

    Returns a function from texts to predicted similarities, a fast substitute for the embedding model.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline

    vectorizer = TfidfVectorizer(analyzer=str.split, use_idf=False)
    model = make_pipeline(vectorizer, Ridge(FALLBACK_RIDGE, fit_intercept=False)).fit(texts, similarities)
    return lambda unseen: model.predict(unseen).reshape(len(unseen), -1)
