"""The metadata of a survey question that the models and the report use."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

VariableKind = Literal["binary", "scale", "number", "category"]
MAX_SCALE_POINTS = 11
POOLED_LEVEL = "Other (rare answers)"


@dataclass(frozen=True)
class Variable:
    """The metadata of one question. The values of a categorical variable are indices into `levels`."""

    name: str
    label: str
    kind: VariableKind
    low: float = 0.0
    high: float = 1.0
    levels: tuple[str, ...] = ()
    unnamed: tuple[int, ...] = ()  # indices of levels too rare to name, which have placeholder labels
    question: str = ""
    good_end: int = 1  # 1 if higher values are better, -1 if lower values are
    worded: bool = False  # its answers are worded as better or worse
    background: bool = False
    is_recommendation: bool = False
    is_lever: bool = False  # a plain number that the study says may be recommended
    restates: bool = False  # it paraphrases the outcome's question
    asked: str = ""  # for a routed question, the binary control that marks the rows that were asked
    answers: tuple[tuple[float, str], ...] = ()  # the value and label of each labelled scale point

    @property
    def n_columns(self) -> int:
        """The number of columns that the variable has in a design matrix."""
        return len(self.levels) - 1 if self.kind == "category" else 1

    @property
    def sort_key(self) -> tuple[str, str]:
        """The casefolded alphanumeric characters of `name`, then `name` itself to break ties.

        Random draws use this order, so that they ignore column order, case and punctuation.
        """
        return "".join(filter(str.isalnum, self.name.casefold())), self.name

    @property
    def is_ordered(self) -> bool:
        """Whether the values are ordered, which is true of every kind but a category."""
        return self.kind != "category"

    @property
    def is_short_scale(self) -> bool:
        """Whether the variable is a rating scale with at most `MAX_SCALE_POINTS` points."""
        return self.kind == "scale" and self.high - self.low < MAX_SCALE_POINTS

    @property
    def display_factor(self) -> int:
        """The multiplier for displaying a mean: 100 for a binary variable (a percentage), otherwise 1."""
        return 100 if self.kind == "binary" else 1

    @property
    def terms(self) -> list[str]:
        """The label of each of the variable's design columns."""
        if self.is_ordered:
            return [self.label]
        return [f"{self.label}: {level} (against {self.levels[0]})" for level in self.levels[1:]]

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Encode `values`, of shape (n_rows,), as design columns of shape (n_columns, n_rows).

        A categorical variable gets an indicator for each level but the first.
        """
        return values[None] if self.is_ordered else values == np.arange(1, len(self.levels))[:, None]

    def format_value(self, value: float) -> str:
        """Format `value` as its level's label if categorical or binary, and otherwise as a rounded number.

        A negative category code gives `POOLED_LEVEL`.
        """
        if self.kind == "category" and value < 0:
            return POOLED_LEVEL
        if self.kind in ("category", "binary"):
            return (self.levels or ("No", "Yes"))[int(value)]
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"
