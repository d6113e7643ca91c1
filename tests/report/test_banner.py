"""The published banner table discloses no small group or cell."""

import numpy as np

from kda_helpers.report.blocks import Section
from kda_helpers.report.exhibits.banner import build_banner_table, build_crosstab
from kda_helpers.report.screening import redact_section
from tests.analysis.comparisons.test_banner_cells import N_ROWS, make_segmented_sample, make_survey


def test_small_groups_and_cells_are_suppressed_with_their_complements(assert_wording):
    frame = make_survey().assign(trade=np.where(np.arange(N_ROWS) % 2, "Clerk", "Driver"))
    frame.loc[frame.index[frame["shop"] == "P"][3:], "trade"] = "Clerk"
    frame.loc[frame.index[frame["shop"] == "P"][:3], "trade"] = "Driver"
    frame.loc[:2, "plan"] = "Secret"
    sample = make_segmented_sample(frame, drivers=["a", "b", "trade"])
    (table,) = redact_section(Section("", [build_banner_table(sample)])).blocks
    assert "Secret" not in set(table.frame["group"]) and table.frame["respondents"].min() >= 5
    published = table.frame.query("question == 'trade' and by == 'shop'")
    assert "P" not in set(published["group"]) and list(published.groupby("answer").size()) == [2, 2]
    crosstab = build_crosstab(sample, table)
    assert any(np.isnan(row.values).any() for row in crosstab.rows)
    assert_wording(crosstab.notes[-1])
