"""The blocks of a report: final text and numbers, shared by all renderers."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal, Self

import pandas as pd

from kda_helpers.core.result import Finding, deserialize_frame, reset_named_index, to_jsonable
from kda_helpers.report.column_formats import Format, FormattedColumn, format_column
from kda_helpers.report.formatting import capitalize_plain_word, format_fixed
from kda_helpers.report.localization import get_locale, t, use_locale
from kda_helpers.report.registry import CUSTOM, SECTIONS, Entry, Placement

# The most prominent output that shows an exhibit: a slide (and the page), the page, a collapsed element of
# the page, or only the workbook.
Visibility = Literal["slide", "page", "folded", "workbook"]


@dataclass(frozen=True)
class Heading:
    """A finding that is shown as a headline."""

    text: str


@dataclass(frozen=True)
class Text:
    """A list of sentences.

    The styles "finding", "lead" and "folded" make up `Section.sentences`. The page collapses "folded" text.
    """

    sentences: Sequence[str]
    style: Literal["finding", "lead", "notes", "banner", "folded"] = "finding"
    title: str = ""
    language: str = field(default_factory=get_locale)

    def __bool__(self) -> bool:
        """Return whether the block has any sentences."""
        return bool(self.sentences)


@dataclass(frozen=True, eq=False)
class Exhibit:
    """Base class of key figures, tables and charts. `frame` has one row per figure, table row or point.

    If the rows describe groups of respondents, `bases` holds the size of each group. An exhibit with a `name`
    is also written to the workbook. `n_omitted` counts the rows that `truncate` removed.
    """

    caption: str
    frame: pd.DataFrame
    _: KW_ONLY
    bases: Sequence[int] | None = None
    note: str = ""
    visibility: Visibility = "slide"
    name: str = ""
    n_omitted: int = 0
    language: str = field(default_factory=get_locale)

    def __bool__(self) -> bool:
        """Return whether `frame` has any rows and columns."""
        return not self.frame.empty

    def truncate(self, max_rows: int) -> Self:
        """Return a copy with the first `max_rows` rows and bases, or the last `max_rows` of a `Trend`.

        The number of rows removed is added to `n_omitted`.
        """
        rows = slice(-max_rows, None) if isinstance(self, Trend) else slice(max_rows)
        n_omitted = self.n_omitted + max(0, len(self.frame) - max_rows)
        bases = self.bases and self.bases[rows]
        return replace(self, frame=self.frame.iloc[rows], bases=bases, n_omitted=n_omitted)

    @property
    def footnote(self) -> str:
        """The note, followed by the number of rows shown if `truncate` removed any."""
        n_rows, n_total = len(self.frame), len(self.frame) + self.n_omitted
        with use_locale(self.language):
            truncation_note = t("{shown} of {all} are shown.", shown=n_rows, all=format_fixed(n_total, 0))
        return f"{self.note} {truncation_note if self.n_omitted else ''}".strip()


@dataclass(frozen=True, eq=False)
class KeyFigures(Exhibit):
    """A row of items. `frame` has the columns `label`, `value` and `detail`, and `colour` for cards."""

    style: Literal["tiles", "cards", "facts"] = "tiles"


@dataclass(frozen=True, eq=False)
class Table(Exhibit):
    """A table of ids and numbers. `formats` has one entry for the index, if it is named, and one per column.

    If each cell describes different respondents, `cell_bases` holds their counts, in the shape of `frame`.
    """

    formats: Sequence[Format]
    cell_bases: Sequence[Sequence[int]] | None = None

    def limit_columns(self, max_columns: int) -> Self:
        """Return a table of the first `max_columns` columns. If any are removed, its `note` says so."""
        if (n_columns := self.frame.shape[1]) <= max_columns:
            return self
        with use_locale(self.language):
            note = t("The first {shown} of {all} columns are shown.", shown=max_columns, all=n_columns)
        return replace(self, frame=self.frame.iloc[:, :max_columns], note=f"{self.note} {note}")

    def select_columns(self, names: Sequence[str]) -> Self:
        """Return a copy with only the index and the columns in `names`, and their formats."""
        formats = dict(zip(reset_named_index(self.frame), self.formats))
        frame = self.frame[list(names)]
        return replace(self, frame=frame, formats=[formats[name] for name in reset_named_index(frame)])

    def format_columns(self) -> list[FormattedColumn]:
        """Format the named index and each column for display, in the table's language."""
        columns = [cells for _, cells in reset_named_index(self.frame).items()]
        with use_locale(self.language):
            return list(map(format_column, columns, self.formats))


@dataclass(frozen=True, eq=False)
class Chart(Exhibit):
    """Base class of charts. `alt` is the alternative text for screen readers.

    `views` holds (grouping, key, label) options for a selector in the page. Selecting one replaces this chart
    with the chart whose `view` equals the key.
    """

    _: KW_ONLY
    alt: str = ""
    views: Sequence[tuple[str, str, str]] = ()
    view: str = ""


@dataclass(frozen=True, eq=False)
class Bars(Chart):
    """A bar chart. `legend` holds (colour, meaning) pairs, in which the colour may be empty.

    `frame` has the columns `label`, `value` and `text`. Its optional columns are `colour`, `low` and `high`
    (an interval), `start` (a baseline other than zero), `heading` (of a group of bars) and `series` (for
    several bars with one label).
    """

    legend: Sequence[tuple[str, str]] = ()
    needs_headings: bool = False  # the labels are ambiguous without their headings

    def truncate(self, max_rows: int) -> Self:
        """Return a copy with at most `max_rows` bars, without the legend entries of the removed colours."""
        chart = super().truncate(max_rows)
        removed_colours = set(self.frame.get("colour", ())) - set(chart.frame.get("colour", ()))
        return replace(chart, legend=[entry for entry in self.legend if entry[0] not in removed_colours])


@dataclass(frozen=True, eq=False)
class Trend(Bars):
    """A line chart, with the columns of `Bars` and rows in chronological order."""


@dataclass(frozen=True, eq=False)
class Histograms(Chart):
    """Small column charts. `frame` has the columns `panel`, `title` (per panel), `label`, `value`, `text`."""


@dataclass(frozen=True, eq=False)
class Tree(Chart):
    """A decision tree, parents first. `frame` has the columns `depth`, `label`, `size`, `text`, `shade`."""


@dataclass(frozen=True, eq=False)
class Quadrants(Chart):
    """A scatter plot that `thresholds`, an x and a y value, divide into quadrants.

    `frame` has the columns `number`, `label`, `x`, `y`, `group`, `colour` and `unsure` (drawn as a pale
    diamond). `quadrant_labels` holds (colour, name) for the two upper quadrants, and `legend` holds
    (colour, name, members) for each group.
    """

    axis_titles: Sequence[str]
    thresholds: Sequence[float]
    quadrant_labels: Sequence[tuple[str, str]]
    legend: Sequence[tuple[str, str, str]] = ()


@dataclass(frozen=True, eq=False)
class Picture(Chart):
    """matplotlib figures. `frame` has the columns `svg` and `png` (base64), `width` and `height` (points)."""


@dataclass(frozen=True, eq=False)
class Simulator(Chart):
    """The what-if: one row of `frame` per slider, the prediction `model` and the `labels` of its output."""

    model: dict[str, Any]
    labels: dict[str, str]


Block = Heading | Text | Exhibit
_CHART_TYPES = (Bars, Trend, Histograms, Tree, Quadrants, Picture, Simulator)
_BLOCK_TYPES = {cls.__name__: cls for cls in (Heading, Text, KeyFigures, Table, *_CHART_TYPES)}


def _capitalize_block(block: Block) -> Block:
    """Capitalize each sentence of a `Text` or a `Heading`, and return other blocks unchanged."""
    if isinstance(block, Text):
        return replace(block, sentences=list(map(capitalize_plain_word, block.sentences)))
    return Heading(capitalize_plain_word(block.text)) if isinstance(block, Heading) else block


@dataclass(frozen=True, eq=False)
class Section:
    """The blocks that a notebook adds to the report with one call of `run.show`.

    Attributes
    ----------
    id : str
        Key in the registry, or empty for a custom section.
    blocks : sequence of Block
        The content. Empty blocks are dropped.
    name : str
        Name in results.json. Defaults to `id`.
    title : str
        Title of its slide. Defaults to the first sentence.
    base : str
        Replacement for the report's base line, if the figures use only part of the sample.
    is_evidence : bool
        Whether it has nothing for the client. If so it gets no slide, whatever its registry entry says.
    position : sequence of int
        Sort key of the notebook that showed it, set by the pipeline.
    """

    id: str
    blocks: Sequence[Block]
    _: KW_ONLY
    name: str = ""
    title: str = ""
    base: str = ""
    is_evidence: bool = False
    position: Sequence[int] = ()

    def __post_init__(self) -> None:
        """Default `name` to `id`, drop empty blocks, and capitalize the sentences and headings.

        A section whose `placement` is "own" or "evidence" is not capitalized.
        """
        object.__setattr__(self, "name", self.name or self.id)
        blocks = self.blocks if self.placement in ("own", "evidence") else map(_capitalize_block, self.blocks)
        object.__setattr__(self, "blocks", [block for block in blocks if block])

    def __repr__(self) -> str:
        """Return the section's name, with a hint to pass the section to `run.show`."""
        return f"<Section {self.name!r}: pass it to run.show>"

    @property
    def entry(self) -> Entry:
        """The registry entry, which is `CUSTOM` if `id` is not registered."""
        return SECTIONS.get(self.id, CUSTOM)

    @property
    def placement(self) -> Placement:
        """The section's part of the slide deck: "evidence" if `is_evidence`, else its registry entry's."""
        return "evidence" if self.is_evidence else self.entry.deck_part

    @property
    def sentences(self) -> list[str]:
        """The sentences of the section's finding.

        Returns
        -------
        list of str
            The headline, if any, and then the text, without notes or banners. The first sentence can be used
            alone as a title.
        """
        headlines = [block.text for block in self.blocks if isinstance(block, Heading)]
        texts = [b for b in self.blocks if isinstance(b, Text) and b.style in ("finding", "lead", "folded")]
        return headlines + [sentence for text in texts for sentence in text.sentences]

    @property
    def exhibits(self) -> list[Exhibit]:
        """The blocks that are key figures, tables or charts."""
        return [block for block in self.blocks if isinstance(block, Exhibit)]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The section's named tables.

        Returns
        -------
        dict of str to DataFrame
            A copy of each table, by name. It holds ids and unrounded numbers, not display labels.
        """
        return {b.name: b.frame.copy() for b in self.blocks if isinstance(b, Table) and b.name}

    @property
    def finding(self) -> Finding:
        """The section's name, sentences and named tables, as the `Finding` that results.json stores."""
        return Finding(self.name, self.sentences, self.tables)

    def to_json(self) -> dict[str, Any]:
        """Serialize the section to JSON types, with each block as [class name, fields]."""
        blocks = [[type(block).__name__, vars(block)] for block in self.blocks]
        return vars(self) | {"blocks": to_jsonable(blocks)}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Section:
        """Deserialize the output of `to_json`."""
        blocks = []
        for class_name, fields in data["blocks"]:
            frame = {"frame": deserialize_frame(fields["frame"])} if "frame" in fields else {}
            blocks.append(_BLOCK_TYPES[class_name](**fields | frame))
        arguments: dict[str, Any] = data | {"blocks": blocks}
        return cls(**arguments)
