"""The banner's cells agree with pandas, and its marks with the report's significance tests."""

import numpy as np
import pytest
from scipy.stats import ttest_ind

from kda_helpers.analysis.comparisons.banner import build_banner
from kda_helpers.analysis.comparisons.differences import compute_differences
from tests.support import make_ratings, make_sample

N_ROWS = 900


def make_survey(seed=0, lift=0.8):
    rng, frame = np.random.default_rng(seed), make_ratings(N_ROWS, seed)
    frame = frame.assign(
        shop=rng.choice(list("PQRS"), N_ROWS),
        plan=rng.choice(["Flex", "Fixed"], N_ROWS),
        wave=rng.choice(3, N_ROWS) + 2024,
    )
    frame["a"] += (rng.random(N_ROWS) < lift) & (frame["shop"] == "Q")
    frame["satisfaction"] += (rng.random(N_ROWS) < lift / 2) & (frame["wave"] == 2026)
    frame["b"] += (rng.random(N_ROWS) < lift / 2) & (frame["plan"] == "Flex")
    return frame.assign(**{name: frame[name].clip(1, 5) for name in ("a", "b", "satisfaction")})


def make_segmented_sample(frame, **settings):
    return make_sample(frame, **{"drivers": ["a", "b", "c"], "segments": ["shop", "plan"]} | settings)


def test_cells_are_weighted_means_of_observed_answers_with_unweighted_bases():
    frame = make_survey().assign(weight=np.random.default_rng(1).uniform(0.5, 2, N_ROWS))
    frame.loc[::7, "a"] = np.nan
    cells = build_banner(make_segmented_sample(frame, weight="weight"))
    cells = cells.set_index(["question", "measure", "group"])
    for shop, rows in frame.dropna().groupby("shop"):
        for measure, values in (("mean", rows["a"]), ("top_two", 100 * (rows["a"] >= 4))):
            cell = cells.loc["a", measure, shop]
            assert cell["value"] == pytest.approx(np.average(values, weights=rows["weight"]))
            assert cell["respondents"] == len(rows)


@pytest.mark.parametrize(("seed", "lift"), [(0, 0.8), (1, 0.4), (2, 0.3), (3, 0.0)])
def test_marks_match_significant_differences_and_letters_pass_a_pairwise_test(seed, lift):
    sample = make_segmented_sample(frame := make_survey(seed, lift))
    cells = build_banner(sample)
    significant = compute_differences(sample).query("found and kind != 'effect'")
    expected = {
        (row.driver or "satisfaction", row.group, row.against): np.sign(row.difference)
        for row in significant.itertuples()
    }
    marked = {(c.question, c.group, "(rest)"): c.against_rest for c in cells.itertuples() if c.against_rest}
    for cell in cells.itertuples():
        for lower in cell.above:
            sides = [
                frame.loc[frame[cell.by].astype(str) == name, cell.question] for name in (cell.group, lower)
            ]
            assert ttest_ind(*sides, equal_var=False, alternative="greater").pvalue < 0.025
            if cell.by == "shop":
                rest = [expected.get((cell.question, name, "(rest)")) for name in (cell.group, lower)]
                assert rest[0] == 1 or rest[1] == -1
            elif (cell.question, cell.group, lower) in expected:
                marked[cell.question, cell.group, lower] = 1
            else:
                marked[cell.question, lower, cell.group] = -1
    assert marked == expected
    if lift == 0.8:
        assert set(cells.query("question == 'a' and group == 'Q'")["above"].iloc[0]) == set("PRS")
