"""Totals and other summary rows are dropped, and responses are not."""

import pandas as pd
import pytest

from tests.io.support import format_csv, write_file
from tests.support import (
    make_ratings,
    make_sample,
)


def test_summary_label_as_an_answer_in_the_last_row_is_kept(tmp_path):
    frame = make_ratings(300).assign(a=["Poor", "Good", "Average"] * 100)
    assert len(make_sample(write_file(tmp_path, format_csv(frame)))) == 300


@pytest.mark.parametrize("n_rows", [12, 60, 3000])
@pytest.mark.parametrize("position", ["above", "below"])
def test_unlabelled_summary_rows_are_detected_by_value(position, n_rows, tmp_path):
    frame = make_ratings(n_rows)
    summary = pd.DataFrame([frame.mean().round(2), frame.std().round(2), frame.count()])
    combined = pd.concat([summary, frame] if position == "above" else [frame, summary])
    assert len(make_sample(write_file(tmp_path, format_csv(combined)))) == n_rows


@pytest.mark.parametrize("seed", range(20))
def test_response_rows_are_not_dropped_as_summaries(seed):
    frame = make_ratings([15, 40, 300][seed % 3], seed).assign(name=lambda f: [f"case {n}x" for n in f.index])
    assert len(make_sample(frame[["name", "a", "b", "c", "satisfaction"][seed % 2 :]])) == len(frame)


@pytest.mark.parametrize("statistic", ["sum", "mean"])
def test_subtotal_rows_are_dropped(statistic, tmp_path):
    frame = make_ratings(200).assign(shop=lambda f: "Shop " + (f.index // 50).astype(str)).iloc[:, ::-1]
    numbers = frame.drop(columns="shop")
    rows = [
        part
        for shop, group in numbers.groupby(frame["shop"])
        for part in (frame.loc[group.index], group.agg([statistic]).round(2).assign(shop=f"All of {shop}"))
    ]
    last = (numbers > 3).agg(["mean"]).assign(shop="Happy")
    assert len(make_sample(write_file(tmp_path, format_csv(pd.concat([*rows, last]))))) == 200
