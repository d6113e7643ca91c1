"""Converts open-ended comments to binary topic mentions. No other part of a comment is retained."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from kda_helpers.codebook.entry import DRIVER, YES_NO, Entry
from kda_helpers.errors import InputError
from kda_helpers.lexicon.normalization import normalize_key
from kda_helpers.limits import MIN_NAMED_BASE
from kda_helpers.preprocessing.decoding import RowDecoder

DEFAULT_TEXT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MIN_KEYWORD_RESPONDENTS = 3
FIRST_UNSPACED_CHARACTER = "\u0e00"  # the start of Thai; later scripts are taken to have no word spaces
_NO_TOPIC = (
    "The comments hold no topic that enough people mention. Give words under [keywords], or remove 'text'."
)
_NO_MODEL = (
    "The comments are not analysed. That needs a text model, and {}. To get their topics, run again "
    "with access to the Hugging Face hub, set 'text_model' to a model's folder, or list words under "
    "[keywords]."
)


@dataclass
class Mentions:
    """An entry and a label for each topic in each text column, or else the `skip_reason` for having none."""

    entries: list[Entry] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    model: str | Path | None = None  # the source of the text model, if one was loaded
    skip_reason: str = ""


def find_mentions(
    rows: RowDecoder, labels: Mapping[str, str], notify: Callable[[str], None], with_topics: bool
) -> Mentions:
    """Find the topics in the study's text columns: by its keywords if it has any, or else with a text model.

    Unless `with_topics` is set, the model is loaded only if the topics are the drivers. Raise InputError if
    there is no topic although keywords are given or there is no other driver.
    """
    study, are_drivers = rows.codebook.study, not rows.codebook.get_entries(DRIVER)
    if not study.text:
        return Mentions()
    if study.keywords:
        keywords = study.keywords.items()
        topics = [Entry(name, "", ", ".join(words), pattern=_build_regex(words)) for name, words in keywords]
        mentions = _build_mentions(topics, rows, labels, MIN_KEYWORD_RESPONDENTS)
    elif with_topics or are_drivers:
        mentions = _discover_topics(rows, labels, notify)
    else:
        return Mentions(skip_reason="The comments' topics are found in a report or a notebook.")
    if mentions.skip_reason:
        if are_drivers or study.keywords:
            raise InputError(mentions.skip_reason)
        mentions.notes.append(mentions.skip_reason)
    return mentions


def _discover_topics(rows: RowDecoder, labels: Mapping[str, str], notify: Callable[[str], None]) -> Mentions:
    """Fit one topic model to all the study's text columns, and return the `Mentions` of its topics.

    The result has no entries and a `skip_reason` if the text model is unavailable, if too few respondents
    commented, or if no topic has enough mentions.
    """
    from kda_helpers.text.encoder import ModelUnavailableError, SentenceEncoder
    from kda_helpers.text.topics import fit_topic_model

    study, is_real = rows.codebook.study, ~rows.flag_test_responses()
    comments = pd.concat([rows.frame[name].set_axis(rows.respondents)[is_real] for name in study.text])
    comments = comments.dropna().loc[lambda cells: cells != ""]
    if comments.index.nunique() < MIN_NAMED_BASE:
        return Mentions(skip_reason=_NO_TOPIC)
    try:
        encoder = SentenceEncoder(study.text_model or DEFAULT_TEXT_MODEL, notify)
    except ModelUnavailableError as error:
        return Mentions(skip_reason=_NO_MODEL.format(error))
    model = fit_topic_model(comments, encoder, study.seed)
    topics = [
        Entry(name, "", ", ".join(terms), topic=(model.detect_mentions, index))
        for index, (name, terms) in enumerate(model.terms.items())
    ]
    mentions = _build_mentions(topics, rows, labels, MIN_NAMED_BASE)
    if model.n_unnamed:
        reason = f"no word that {MIN_NAMED_BASE} people share names them"
        mentions.notes.append(f"{model.n_unnamed} group(s) of comments are left out: {reason}.")
    if model.fallback_scorer:
        mentions.notes.append(
            "The comments are many. The text model read a seeded draw of them, and the rest are placed in "
            "its topics by their words."
        )
    return replace(mentions, model=encoder.source)


def _build_mentions(
    topics: list[Entry], rows: RowDecoder, labels: Mapping[str, str], min_respondents: int
) -> Mentions:
    """Return `Mentions` with a yes/no entry and a label for each of `topics` in each text column.

    A topic that fewer than `min_respondents` mention in a column gets a note instead. `skip_reason` is set if
    no entry remains.
    """
    mentions, columns, has_drivers = Mentions(), rows.codebook.study.text, rows.codebook.get_entries(DRIVER)
    for source in columns:
        for topic in topics:
            is_ambiguous = len(columns) > 1 or topic.name in rows.codebook.entries
            name = f"{source}: {topic.name}" if is_ambiguous else topic.name
            entry = replace(topic, name=name, source=source, kind=YES_NO, low=0.0, high=1.0)
            if len(np.unique(rows.respondents[rows.decode(entry) > 0])) < min_respondents:
                mentions.notes.append(f"The topic '{name}' is left out: almost nobody mentions it.")
                continue
            # A topic that serves as a driver must not be mistaken for a rating.
            label = topic.name[:1].upper() + topic.name[1:] if has_drivers else f"Mentions {topic.name}"
            mentions.labels[name] = f"{labels[source]}: {topic.name}" if len(columns) > 1 else label
            mentions.entries.append(entry)
    return mentions if mentions.entries else replace(mentions, skip_reason=_NO_TOPIC)


def _build_regex(words: Sequence[str]) -> str:
    """Build a regex that matches any of `words` as a whole word, with or without a common English suffix.

    `*` matches any word characters. A word in an unspaced script matches anywhere.
    """
    alternatives = []
    for word in filter(None, map(normalize_key, words)):
        escaped, is_spaced = re.escape(word).replace(r"\*", r"\w*"), max(word) < FIRST_UNSPACED_CHARACTER
        alternatives.append(rf"(?<!\w){escaped}(?:s|es|d|ed|ing)?(?!\w)" if is_spaced else escaped)
    return "|".join(alternatives) or "(?!)"
