"""The rows and bases of the group that the study names as its `focus`."""

import numpy as np
import pandas as pd

from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import Variable
from kda_helpers.preprocessing.focus import FOCUS, build_focus_vs_rivals, get_focus_levels
from kda_helpers.privacy.disclosure import find_publishable_groups


@cache_in_context
def select_focus_rows(sample: Sample) -> Sample:
    """Return the sample of the group that the study's `focus` names, or `sample` if it names none."""
    sides = build_focus_vs_rivals(sample)
    return sides.select_group(sides.segments[0], FOCUS) if sides else sample


def can_publish_score(sample: Sample, driver: Variable) -> bool:
    """Return whether disclosure control allows the mean of `driver` for the study's `focus` group.

    It must also allow it for each group in the study's `against`. Always true if there is no focus.
    """
    if not (levels := get_focus_levels(sample)):
        return True
    named_levels = [levels.focus, *(levels.rivals if sample.study.against else [])]
    return bool(find_publishable_groups(sample, driver)[levels.grouping.name][named_levels].all())


def estimate_base(sample: Sample, rows: np.ndarray) -> int:
    """Count the respondents in the mask `rows`, scaled up to the whole file if `sample` is a subsample."""
    n_selected, n_loaded = len(pd.unique(sample.respondents[rows])), len(pd.unique(sample.respondents))
    return round(sample.log.respondents * n_selected / n_loaded)
