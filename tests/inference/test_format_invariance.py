"""A survey with random labels, extra columns and file format gives the same shares, or an `InputError`."""

import os

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from kda_helpers.errors import InputError
from tests.reading_support import (
    ITEMS,
    assert_values,
    compute_shapley,
    lower_size_thresholds,
    make_clean_survey,
    parse_suggested_settings,
)
from tests.support import run_analysis

SCALES = [
    "1|2|3|4|5",
    "1|2|3|4|5",
    "Strongly disagree|Disagree|Neither agree nor disagree|Agree|Strongly agree",
    "Sehr unzufrieden|Eher unzufrieden|Teils/teils|Eher zufrieden|Sehr zufrieden",
    "Nunca|Casi nunca|A veces|Casi siempre|Siempre",
    "Très mauvais|Mauvais|Moyen|Bon|Très bon",
    "Discordo totalmente|Discordo|Neutro|Concordo|Concordo totalmente",
    "Per niente|Poco|Abbastanza|Molto|Moltissimo",
    "全くそう思わない|あまりそう思わない|どちらともいえない|ややそう思う|とてもそう思う",
    "1 - Poor|2 - Fair|3 - Good|4 - Very good|5 - Excellent",
    "5 = mangelhaft|4 = ausreichend|3 = befriedigend|2 = gut|1 = sehr gut",
    "Very poor|2|3|4|Very good",
    "Not at all likely|4|3|2|Extremely likely",
    "Meh|2|3|4|Wow",
    "A1|A2|A3|A4|A5",
    "Tin|Bronze|Silver|Gold|Platinum",
]
NON_ANSWERS = ["", "Don't know", "N/A", "Keine Angabe", "99", "-9", "9", "998", "-1"]


def encode_randomly(rng, frame):
    """Return `frame` as text with random labels and extra columns, and the numeric table that it encodes."""
    scale, non_answer = rng.choice(SCALES).split("|"), rng.choice(NON_ANSWERS)
    transform = rng.choice([str, str.upper, " {} ".format])
    decoded = frame.mask((rng.random(frame.shape) < rng.choice([0, 0.03])) & frame.columns.isin(ITEMS))
    cells = frame.astype(str).assign(**{n: [transform(scale[v - 1]) for v in frame[n]] for n in ITEMS})
    cells = cells.mask(decoded.isna(), non_answer)
    extras = {
        "Respondent ID": np.arange(1000, 1000 + len(frame)),
        "Zeitstempel": pd.date_range("2026-02-01", periods=len(frame), freq="h").strftime("%d.%m.%Y %H:%M"),
        "index3": frame[ITEMS[1:]].mean(axis=1).round(2).mask(decoded[ITEMS[1:]].isna().any(axis=1), ""),
        "light": np.where(frame["csat"] > 6, "green", "red"),
        "Anything else?": [f'order {row}, "as" before\nand all was well' for row in frame.index],
    }
    if scale[0] == "Tin":
        del extras["index3"]
    cells = cells.assign(**{name: extras[name] for name in extras if rng.random() < 0.4})
    return cells[rng.permutation(cells.columns)], decoded


def write_random_format(rng, cells, directory):
    """Write `cells` to `directory` in a random file format, and return the path."""
    match rng.choice(["csv", "csv", "csv", "xlsx", "parquet", "sav"]):
        case "xlsx":
            cells.to_excel(
                path := directory / "s.xlsx", index=False, startrow=rng.integers(3), engine="xlsxwriter"
            )
        case "parquet":
            cells.astype(str).to_parquet(path := directory / "s.parquet")
        case "sav":
            renamed = cells.astype(str).rename(columns={"Respondent ID": "id", "Anything else?": "comment"})
            pyreadstat.write_sav(renamed, str(path := directory / "s.sav"))
        case _:
            separator = rng.choice([",", ";", "\t"])
            text = cells.to_csv(index=False, sep=separator, lineterminator=rng.choice(["\n", "\r\n"]))
            text = rng.choice(["", "Customer survey\n\n"]) + text + rng.choice(["", "\nSource: our panel\n"])
            (path := directory / "s.csv").write_bytes(
                text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
            )
    return path


@pytest.mark.parametrize("seed", range(int(os.environ.get("KDA_SEEDS", 40))))
def test_shares_are_invariant_to_labels_and_file_format(seed, tmp_path, request):
    rng = np.random.default_rng(seed)
    cells, decoded = encode_randomly(rng, make_clean_survey(seed, n_rows=700))
    path, expected = write_random_format(rng, cells, tmp_path), compute_shapley(decoded, "csat")
    for is_large in (False, True):
        if is_large:
            lower_size_thresholds(request, n_rows=600)
        try:
            analysis = run_analysis(path, missing="complete")
        except InputError as error:
            assert parse_suggested_settings(error) and "TIN" in str(error).upper()
            continue
        assert bool(analysis.sample.statistics) == is_large
        assert_values(analysis, expected)
