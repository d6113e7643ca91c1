"""How well each text model finds planted topics: `python benchmarks/topics.py [MODEL...]`."""

import sys
import time
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from kda_helpers.config.study import Study
from kda_helpers.preprocessing.samples import prepare_samples

COMMENT_CASES = tomllib.loads((Path(__file__).parents[1] / "tests/cases/comments.toml").read_text("utf-8"))


def make_comment_survey(survey: dict, rows: int = 600, seed: int = 0) -> tuple[pd.DataFrame, np.ndarray]:
    """Generate a synthetic survey with up to two topics a comment, and the mask of true mentions."""
    rng, phrases = np.random.default_rng(seed), list(survey["topics"].values())
    truth, comments = np.zeros((rows, len(phrases)), dtype=bool), []
    for row, count in enumerate(rng.choice(3, rows, p=[0.2, 0.55, 0.25])):
        topic_indices = rng.choice(len(phrases), count, replace=False)
        truth[row, topic_indices] = True
        comment = f" {survey['and']} ".join(rng.choice(phrases[topic]) for topic in topic_indices)
        comments.append(comment[:1].upper() + comment[1:] or str(rng.choice(survey["empty"])))
    score = (4 - 1.5 * truth[:, 0] + rng.normal(0, 0.7, rows)).round().clip(1, 5)
    return pd.DataFrame({"satisfaction": score, "comment": comments}), truth


def compute_topic_recall(mentions: np.ndarray, truth: np.ndarray) -> float:
    """Return the share of true mentions recovered. Topics pair one to one, so splits and merges cost."""
    shared = truth.T.astype(int) @ mentions.astype(int)
    return float(shared[linear_sum_assignment(shared, maximize=True)].sum() / truth.sum())


def main(models: list[str | None]) -> None:
    """Print a line for each model and survey."""
    for model in models:
        for name, survey in COMMENT_CASES.items():
            (frame, truth), start = make_comment_survey(survey), time.process_time()
            sample = prepare_samples(Study.from_settings({"text": "comment", "text_model": model}), frame)[0]
            recall = compute_topic_recall(sample.build_design(), truth)
            seconds = time.process_time() - start
            print(f"{model or 'default'} {name}: {recall:.0%}, {seconds:.1f} s", sample.driver_names)


if __name__ == "__main__":
    main([*sys.argv[1:]] or [None])
