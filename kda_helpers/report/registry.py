"""The ordered table of built-in sections, from which the page, the deck and the workbook are arranged."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from kda_helpers.report.localization import message

# The parts of the deck, in order. Evidence gets no slides.
Placement = Literal["answer", "advice", "own", "appendix", "evidence"]
_DedicatedSheet = Literal["importance", "priorities", "prize", "banner", "segments", "waves"]
SheetId = _DedicatedSheet | Literal["summary", "more", "custom", "evidence", "data"]

# The parts of the page.
ADVICE = message("What to do")
FOLLOW_UP = message("Follow-up questions")
EVIDENCE = message("The evidence")

# Method notes, for the speaker's notes of a slide.
SHARES_NOTE = message(
    "Importance is each driver's Shapley share: its part of what a regression on all the drivers explains, "
    "averaged over every order in which they could enter. Ranges come from resampling the respondents."
)
_TESTS_NOTE = message(
    "A difference is claimed only if it passes a test at the 5% level that allows for the number of "
    "comparisons and for any weights. Small groups are not shown."
)
_AVERAGES_NOTE = message(
    "These are averages and percentages of people's own answers, with any weights applied."
)
PRIZE_NOTE = message(
    "A regression predicts the outcome if some people move one step on a driver and all else stays as it is. "
    "It shows links in the data, and is no proof that a change will work."
)
PRIORITIES_NOTE = message(
    "Importance is the Shapley share, and performance the average rating from 0 to 100. A driver is "
    "recommended only if it can be changed and has an effect of its own, with the others held fixed."
)
_GAP_NOTE = message("Each driver's part is its difference in scores, times its slope in a linear regression.")
_BASICS_NOTE = message(
    "Each rating gets one slope below its middle and one above, with the other drivers held fixed. "
    "A basic or a delighter is claimed only if the two clearly differ."
)
_COMMENTS_NOTE = message(
    "Comments are sorted into topics. Whether someone mentions a topic is then ranked as a driver, "
    "by Johnson's relative weights."
)
_COMPARISON_NOTE = message(
    "Methods that work alike form a family, which has one vote. The advice rests on Shapley shares."
)


@dataclass(frozen=True)
class Entry:
    """Where one section goes in the page, the deck and the workbook.

    Attributes
    ----------
    notebook_number : int
        Number of the bundled notebook that shows the section. That notebook's prose moves with the
        section, and a custom notebook is inserted relative to this number (see `get_position`).
    page_part : str
        Untranslated heading of its part of the page.
    deck_part : Placement
        Its part of the deck.
    sheet : SheetId
        The sheet that holds its named tables.
    method_note : str
        Untranslated description of its method, for the speaker's notes.
    table_sheets : mapping of str to SheetId
        Exceptions to `sheet`, by table name.
    """

    notebook_number: int
    page_part: str = EVIDENCE
    deck_part: Placement = "evidence"
    sheet: SheetId = "evidence"
    method_note: str = SHARES_NOTE
    table_sheets: Mapping[str, SheetId] = field(default_factory=dict)


# In report order, keyed by the functions of `kda.sections`. The sections of one notebook are adjacent.
SECTIONS = {
    "answer": Entry(41, ADVICE, "answer", "summary"),
    "against_total": Entry(29, ADVICE, "advice", "more"),
    "standing": Entry(20, ADVICE, "advice", "summary", _AVERAGES_NOTE),
    "banner": Entry(20, ADVICE, sheet="banner"),  # the pipeline builds it, and only the workbook shows it
    "importance": Entry(21, ADVICE, "advice", "importance"),
    "priorities": Entry(22, ADVICE, "advice", "priorities", PRIORITIES_NOTE),
    "prize": Entry(23, ADVICE, "advice", "prize", PRIZE_NOTE, {"prize_model": "evidence"}),
    "simulator": Entry(23, ADVICE, "advice", "more"),
    "rivals": Entry(24, ADVICE, "advice", "more", _TESTS_NOTE),
    "gap": Entry(24, ADVICE, "advice", "more", _GAP_NOTE),
    "basics": Entry(25, ADVICE, "advice", "more", _BASICS_NOTE),
    "themes": Entry(26, ADVICE, "advice", "more"),
    "profile": Entry(27, ADVICE, "advice", "more", _AVERAGES_NOTE),
    "expectations": Entry(28, ADVICE, "advice", "more", _AVERAGES_NOTE),
    "stated_importance": Entry(28, ADVICE, "advice", "more"),
    "segments": Entry(30, FOLLOW_UP, "advice", "segments", _TESTS_NOTE),
    "waves": Entry(31, FOLLOW_UP, "advice", "waves", _TESTS_NOTE),
    "outcomes": Entry(32, FOLLOW_UP, "advice", "more"),
    "combinations": Entry(33, FOLLOW_UP, "advice", "more", _AVERAGES_NOTE),
    "comments": Entry(34, FOLLOW_UP, "advice", "more", _COMMENTS_NOTE),
    "comparison": Entry(40, deck_part="appendix", method_note=_COMPARISON_NOTE),
    "trust": Entry(40, deck_part="appendix"),
    **dict.fromkeys(("data_checks", "answers"), Entry(1, sheet="data")),
    "overlap": Entry(2),
    "correlation": Entry(3),
    **dict.fromkeys(("regression", "usefulness"), Entry(4)),
    **dict.fromkeys(("shapley", "dominance", "relative_weights"), Entry(6)),
    "forest": Entry(8),
    "permutation": Entry(9),
    **dict.fromkeys(("shap", "profiles", "pairs"), Entry(10)),
    **dict.fromkeys(("dependence", "two_way"), Entry(11)),
    "tree": Entry(12),
    "stepwise": Entry(13),
    "chi_square": Entry(14),
}
# For any section that is not in the table. Its number is the first that follows all built-in sections.
CUSTOM = Entry(42, deck_part="own", sheet="custom", method_note="")


def find_entry(notebook_number: int) -> Entry:
    """Return the registry `Entry` with `notebook_number`, or else with the nearest lower number.

    Notebook 0 gets the entry with the lowest number, and notebooks from 42 up get `CUSTOM`.
    """
    entries = [*SECTIONS.values(), CUSTOM]
    numbers = [entry.notebook_number for entry in entries]
    nearest = max((number for number in numbers if number <= notebook_number), default=min(numbers))
    return entries[numbers.index(nearest)]


def get_position(notebook_number: int) -> tuple[int, int]:
    """Return the sort key of a notebook and its sections: its entry's index in the table, then its number."""
    return [*SECTIONS.values(), CUSTOM].index(find_entry(notebook_number)), notebook_number
