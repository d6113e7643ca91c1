"""Clustering of clause embeddings into topics."""

from collections.abc import Callable

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from kda_helpers.limits import MIN_NAMED_BASE
from kda_helpers.text.encoder import normalize_rows

MAX_TOPICS = 10
# Both are cosine similarities after `fit_projection`, which makes them independent of the model.
MIN_MERGE_SIMILARITY = 0.05
MIN_TOPIC_SIMILARITY = 0.25
REFINEMENT_ITERATIONS = 8
NO_TOPIC = -1


def fit_projection(embeddings: np.ndarray, background: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Fit a transform that removes the clauses' mean and the direction that all short texts share.

    The mean is the survey's own subject. The shared direction would collect unrelated words into a topic.

    Parameters
    ----------
    embeddings : ndarray of shape (n_clauses, n_dimensions)
    background : ndarray of shape (n_words, n_dimensions)
        Embeddings of unrelated words.

    Returns
    -------
    callable
        Maps embeddings of shape (n_texts, n_dimensions) to unit vectors of the same shape.
    """
    mean = embeddings.sum(axis=0) / (len(embeddings) + 1)  # shrunk, so that a single clause stays nonzero
    direction = normalize_rows(background.mean(axis=0) - mean)
    return lambda vectors: normalize_rows(vectors - mean - np.outer((vectors - mean) @ direction, direction))


def fit_centroids(vectors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Cluster the clauses by average linkage, and refine the largest clusters by spherical k-means.

    Parameters
    ----------
    vectors : ndarray of shape (n_clauses, n_dimensions)
        Projected embeddings of the distinct clauses.
    counts : ndarray of shape (n_clauses,)
        Number of occurrences of each clause.

    Returns
    -------
    ndarray of shape (n_topics, n_dimensions)
        At most `MAX_TOPICS` unit vectors, largest cluster first.
    """
    labels = np.zeros(1, dtype=int)
    if len(vectors) > 1:
        labels = fcluster(linkage(vectors, "average", "cosine"), 1 - MIN_MERGE_SIMILARITY, "distance") - 1
    for _ in range(REFINEMENT_ITERATIONS):
        sizes = np.bincount(labels[labels != NO_TOPIC], counts[labels != NO_TOPIC])
        largest = np.argsort(-sizes, kind="stable")[:MAX_TOPICS]
        membership = labels == largest[sizes[largest] >= MIN_NAMED_BASE, None]
        # The square root keeps one frequent clause from dominating its topic.
        centroids = normalize_rows((np.sqrt(counts) * membership) @ vectors)
        labels = assign_topics(vectors @ centroids.T)
    return centroids


def assign_topics(similarities: np.ndarray) -> np.ndarray:
    """Return each clause's most similar topic, or `NO_TOPIC` if none exceeds `MIN_TOPIC_SIMILARITY`.

    `similarities` has shape (n_clauses, n_topics), and holds the cosine similarities to the centroids.
    """
    return np.insert(similarities, 0, MIN_TOPIC_SIMILARITY, axis=1).argmax(axis=1) + NO_TOPIC
