"""Means by combination of binary drivers, checked against pandas."""

import numpy as np
import pandas as pd
import pytest

from kda_helpers.analysis.advice.ranks import rank_drivers
from kda_helpers.analysis.comparisons.outcomes import find_exclusive_drivers, rank_by_outcome
from kda_helpers.analysis.descriptive.combinations import tabulate_combinations
from tests.support import (
    get_data_path,
    get_finding,
    get_tables,
    make_report,
)


def get_best_combination(report):
    return tabulate_combinations(report.sample, rank_drivers(report.sample), 4).iloc[0]


def assert_no_exclusive_drivers(report):
    table, names = rank_by_outcome(report.samples), [sample.outcome.label for sample in report.samples]
    assert not find_exclusive_drivers(table, *names) and not find_exclusive_drivers(table, *reversed(names))


@pytest.mark.shared
def test_the_best_candy_combination_matches_pandas(assert_wording):
    candy = pd.read_csv(get_data_path("candy.csv"))
    report, _ = make_report(candy, outcome=["winpercent", "pricepercent"], methods=["shapley"])
    assert (candy[["chocolate", "peanutyalmondy", "bar"]].corrwith(candy["pricepercent"]) > 0.3).all()
    assert_no_exclusive_drivers(report)
    # The six with chocolate and nuts but no bar are suppressed: they would disclose a smaller group.
    best = candy.query("chocolate == 1 and bar == 1 and peanutyalmondy == 0 and fruity == 0")["winpercent"]
    row = get_best_combination(report)
    assert (row["has"], row["lacks"]) == (("chocolate", "bar"), ("peanutyalmondy", "fruity"))
    assert [row["value"], row["rows"]] == pytest.approx([best.mean(), len(best)])
    assert f"{best.mean():.1f}" in get_finding(report, "combinations")
    assert_wording(get_finding(report, name) for name in ("outcomes", "combinations"))
    expected = candy.query("chocolate == 0")["winpercent"].mean()
    assert get_tables(report)["with_and_without"]["without"]["chocolate"] == pytest.approx(expected)


def test_the_best_simulated_combination_matches_pandas(assert_wording):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(400, 2)), columns=["nuts", "fruit"])
    frame["votes"], frame["sales"] = frame.to_numpy() @ [20, 15] + rng.normal(40, 5, (2, 400))
    report, _ = make_report(frame, outcome=["votes", "sales"], methods=["shapley"], resamples=200)
    assert_no_exclusive_drivers(report)
    best = frame.query("nuts == 1 and fruit == 1")["votes"]
    row = get_best_combination(report)
    assert row["has"] == ("nuts", "fruit") and row["value"] == pytest.approx(best.mean())
    assert f"{best.mean():.1f}" in get_finding(report, "combinations")
    assert_wording(get_finding(report, name) for name in ("outcomes", "combinations"))
    assert get_tables(report)["with_and_without"]["without"]["nuts"] == pytest.approx(
        frame.query("nuts == 0")["votes"].mean()
    )
