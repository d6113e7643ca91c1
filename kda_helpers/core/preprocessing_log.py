"""The record of how a sample was prepared from its file."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class PreprocessingLog:
    """Everything that was inferred, excluded or recoded while a sample was prepared.

    Attributes
    ----------
    rows_read, rows_used, respondents : int
        Number of rows in the file, of rows analysed, and of distinct respondents in those.
    excluded : dict of str to int
        Number of excluded rows, by reason.
    roles : list of (column, role, reason)
    missing : dict of str to int
        Number of missing answers, by column.
    notes, recodings : list of str
        The notes for the reader, and those of them that concern a column's answers.
    doubts : list of (kind, column)
        Inferences that rest on weak evidence.
    no_topics : str
        Why the comments gave no topics, and how to get them.
    scope : list of list of str
        The kind, subject and values of each condition of the row filter.
    """

    rows_read: int
    rows_used: int
    respondents: int
    excluded: dict[str, int]
    roles: list[tuple[str, str, str]]
    missing: dict[str, int]
    notes: list[str]
    recodings: list[str] = field(default_factory=list)
    doubts: list[tuple[str, str]] = field(default_factory=list)
    no_topics: str = ""
    scope: list[list[str]] = field(default_factory=list)

    @property
    def exclusion_notes(self) -> list[str]:
        """One sentence for each reason in `excluded`, with its number of rows."""
        return [f"{count:,} row(s) with {reason} were left out." for reason, count in self.excluded.items()]
