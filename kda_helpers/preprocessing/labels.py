"""Derives short labels for charts and sentences from the wording of the questions."""

import re
from collections import Counter, defaultdict
from itertools import combinations

from kda_helpers.lexicon.normalization import count_common_prefix

MAX_LABEL_LENGTH, MAX_STEM_LENGTH = 64, 24
LONG_LABEL_LENGTH = 40  # only longer labels are searched for a repeated phrase
MIN_NAME_REPEATS = 8  # a proper name in this many labels is removed, however many other labels there are
_STEM_END = re.compile(r"\s[-–—]\s|:\s|\?\s|\s\[")


def build_short_labels(questions: dict[str, str], custom_labels: dict[str, str]) -> dict[str, str]:
    """Map each column name in `questions` to a short, unique label derived from its question wording.

    An entry of `custom_labels` replaces the derived label, and is only truncated and made unique.
    """
    texts = {name: _clean_question(_format_name(text or name)) or name for name, text in questions.items()}
    splits = {name: _split_stem(text) for name, text in texts.items()}
    stem_counts, stems_by_item = Counter(stem for stem, _ in splits.values()), defaultdict(list)
    for stem, item in splits.values():
        stems_by_item[item].append(stem)
    for name, (stem, item) in splits.items():
        if stem and (stem_counts[stem] > 1 or len(texts[name]) > MAX_LABEL_LENGTH):
            stems = stems_by_item[item]
            texts[name] = item if len(stems) == 1 else f"{item} ({_truncate_stem(stem, stems)})"
    texts = _remove_repeated_phrase(texts) | custom_labels
    labels = {name: _truncate_text(texts[name], MAX_LABEL_LENGTH) for name in questions}
    # Duplicates are distinguished by their column names and, failing that, by their positions.
    for name in _find_duplicates(labels):
        labels[name] = f"{_truncate_text(labels[name], 44)} [{_truncate_text(name, 18)}]"
    for name in _find_duplicates(labels):
        labels[name] += f" {list(labels).index(name) + 1}"
    return labels


def _find_duplicates(labels: dict[str, str]) -> list[str]:
    """Return the names of the columns whose label is not unique."""
    counts = Counter(labels.values())
    return [name for name, label in labels.items() if counts[label] > 1]


def _truncate_stem(stem: str, stems: list[str]) -> str:
    """Shorten a long `stem`, first by removing the leading words that all `stems` share."""
    shared_length = count_common_prefix(min(stems), max(stems)) if len(stem) > MAX_STEM_LENGTH else 0
    prefix = stem[:shared_length].rpartition(" ")[0]
    return _truncate_text(stem[len(prefix) :].strip(" ?") or stem, MAX_STEM_LENGTH)


def _format_name(name: str) -> str:
    """Convert `JobSatisfaction` or `job_satisfaction` to `Job satisfaction`. Keep a code such as `Q7_a`."""
    words = re.split(r"_|(?<=[a-z])(?=[A-Z])", name)
    if len(words) < 2 or not all(word.isalpha() and len(word) > 1 for word in words):
        return name
    text = " ".join(word if word.isupper() else word.lower() for word in words)
    return text[0].upper() + text[1:]


def _clean_question(question: str) -> str:
    """Remove a leading question number or ellipsis, trailing periods and repeated whitespace."""
    text = re.sub(r"^(Q\d+\w*[.:)]\s+|[.…\s]+)", "", " ".join(question.split())).rstrip(".")
    return text[:1].upper() + text[1:] if question[:1] in ".…" else text


def _split_stem(text: str) -> tuple[str, str]:
    """Split `text` into the stem that a grid's questions share, which may be empty, and the item."""
    if not (match := re.search(r"\s[-–—]\s", text) or _STEM_END.search(text)):
        return "", text
    item = text[match.end() :].removesuffix("]" if "[" in match[0] else "")
    return (text[: match.start()], item) if re.search(r"[^\W\d]", item) else ("", text)


def _remove_repeated_phrase(texts: dict[str, str]) -> dict[str, str]:
    """Return `texts` without the longest phrase that most long ones repeat, such as a company's name.

    The phrase is removed at the start of a text, and elsewhere becomes initials or an ellipsis. `texts` is
    unchanged if none exceeds `MAX_LABEL_LENGTH`, or if no such phrase has over 12 characters.
    """
    long_texts = [text for text in texts.values() if len(text) > LONG_LABEL_LENGTH]
    if len(long_texts) < 3 or max(map(len, long_texts)) <= MAX_LABEL_LENGTH:
        return texts
    counts = Counter[str]()
    for text in long_texts:
        words = re.findall(r"[^\s?,.'’]+", text)[:40]
        counts.update(sorted({" ".join(words[i : j + 1]) for i, j in combinations(range(len(words)), 2)}))
    min_count = max(3, 0.6 * len(long_texts))
    common = [p for p, n in counts.items() if n >= min_count or (p.istitle() and n >= MIN_NAME_REPEATS)]
    if len(phrase := max(common, key=len, default="")) <= 12:
        return texts
    abbreviation = "".join(word[0] for word in phrase.split()) if phrase.istitle() else "…"

    def remove_phrase(text: str) -> str:
        """Return `text` with `phrase` removed from its start, and replaced by `abbreviation` elsewhere."""
        rest = re.sub(rf"^{re.escape(phrase)}(?:['’]s?)? (\w)", lambda match: match[1].upper(), text)
        return rest.replace(phrase, abbreviation).strip(" …?") or text

    return {name: remove_phrase(text) if phrase in text else text for name, text in texts.items()}


def _truncate_text(text: str, max_length: int) -> str:
    """Shorten `text` to `max_length`: drop long parentheses, and then cut it, at a space if one is near."""
    if len(text) > 0.7 * max_length:
        text = re.sub(r"\s*\([^()]{12,}\)", "", text) or text
    if len(text) <= max_length:
        return text
    head = text[: max_length - 1]
    return (head.rpartition(" ")[0] if " " in head[max_length // 2 :] else head).rstrip(" ,;:") + "…"
