"""Every supported file format and layout gives the same result as a clean table."""

import gzip
from functools import cache

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from kda_helpers import limits
from kda_helpers.errors import InputError
from tests.io.support import format_csv, write_file
from tests.support import (
    compute_shares,
    get_data_path,
    join_notes,
    make_brand_survey,
    make_ratings,
    make_sample,
)


def insert_below_header(frame, *rows):
    header, body = format_csv(frame).split("\n", 1)
    return "\n".join([header, *(",".join(row) for row in rows), body])


def format_surveymonkey(frame):
    first, *grid, last = frame.columns
    rows = [[first, "Please rate:", *[""] * (len(grid) - 1), last], ["", *grid, "Response"]]
    return "\n".join([*map(",".join, rows), format_csv(frame, header=False)])


def write_workbook(frame, path):
    with pd.ExcelWriter(path, engine="xlsxwriter") as book:
        pd.DataFrame({"Read me": ["Fieldwork notes"]}).to_excel(book, sheet_name="Notes")
        frame.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=1)
        book.sheets["Data"].write(0, 0, "Survey results")


FORMATTERS = {
    "semicolons and decimal commas": lambda f: format_csv(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: format_csv(f, decimal=","),
    "tabs": lambda f: format_csv(f, sep="\t"),
    "pipes": lambda f: format_csv(f, sep="|"),
    "sep line": lambda f: "sep=;\n" + format_csv(f, sep=";"),
    "crlf": lambda f: format_csv(f).replace("\n", "\r\n"),
    "cr": lambda f: format_csv(f).replace("\n", "\r"),
    "titles": lambda f: "Enquête client\nExported,2025-03-01\n\n" + format_csv(f),
    "empty rows": lambda f: format_csv(f).replace("\n", "\n\n,,,\n", 5) + "\n\n",
    "totals and footnote": lambda f: (
        format_csv(f) + "Total" + ",1" * (f.shape[1] - 1) + "\n\nSource: our panel\n"
    ),
    "unlabelled totals": lambda f: format_csv(pd.concat([f, f.sum(numeric_only=True).to_frame().T])),
    "trailing separators": lambda f: format_csv(f).replace("\n", ",,\n"),
    "trailing separators in rows only": lambda f: format_csv(f).replace("\n", ",\n").replace(",\n", "\n", 1),
    "stray spaces": lambda f: format_csv(f).replace(",", " , "),
    "upper case": lambda f: format_csv(f).upper(),
    "repeated header": lambda f: format_csv(f[:40]) + format_csv(f[40:]),
    "thousands marks": lambda f: format_csv(
        f.assign(**{f.columns[-1]: (f.iloc[:, -1] * 1e4).map("{:,.4f}".format)})
    ),
    "percent signs": lambda f: format_csv(
        f.assign(**{f.columns[-1]: (f.iloc[:, -1] * 100).map("{:.6f}%".format)})
    ),
    "qualtrics": lambda f: insert_below_header(
        f, [f"Rate {c}" for c in f], [f'"{{""ImportId"":""{c}""}}"' for c in f]
    ),
    "surveymonkey": format_surveymonkey,
}
WRITERS = {
    **{
        f"{name}.csv": lambda f, path, write=write: path.write_bytes(write(f).encode())
        for name, write in FORMATTERS.items()
    },
    **{
        f"{code}.csv": lambda f, path, code=code: path.write_bytes(FORMATTERS["titles"](f).encode(code))
        for code in ("utf-8-sig", "utf-16", "cp1252")
    },
    "zipped.csv.gz": lambda f, path: path.write_bytes(gzip.compress(format_csv(f).encode())),
    "book.xlsx": write_workbook,
    "columns.parquet": lambda f, path: f.to_parquet(path),
    "spss.sav": lambda f, path: pyreadstat.write_sav(f, str(path)),
    "stata.dta": lambda f, path: pyreadstat.write_dta(f, str(path)),
}


@cache
def load_reference(name, outcome):
    """Return a clean table and its shares."""
    if name.endswith(".csv"):
        return pd.read_csv(get_data_path(name)), compute_shares(
            get_data_path(name), outcome=outcome
        ).to_dict()
    frame = make_brand_survey(300)
    if outcome:
        noise = np.random.default_rng(0).random((2, 300)).round(6)
        frame = frame.drop(columns=["brand", "id"]).assign(sugar=noise[0])
        frame[outcome] = 10 * frame.pop("satisfaction") + 5 * noise.sum(axis=0)
    return frame, compute_shares(frame, outcome=outcome).to_dict()


@pytest.mark.parametrize("file_name", WRITERS)
@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("synthetic multi-select", None),
        ("synthetic decimals", "votes"),
        pytest.param("payment_cards.csv", None, marks=pytest.mark.shared),
        pytest.param("candy.csv", "winpercent", marks=pytest.mark.shared),
    ],
)
def test_every_format_gives_the_same_shares(name, outcome, file_name, tmp_path):
    frame, expected = load_reference(name, outcome)
    WRITERS[file_name](frame.copy(), tmp_path / file_name)
    shares = compute_shares(tmp_path / file_name, outcome=outcome).rename(str.lower)
    assert shares.to_dict() == pytest.approx(expected, abs=1e-7)


def test_duplicate_column_names_are_made_unique(tmp_path, assert_wording):
    sample = make_sample(
        write_file(tmp_path, format_csv(make_ratings().set_axis(["a", "a", "c", "satisfaction"], axis=1)))
    )
    assert sample.driver_names == ["a", "a (2)", "c"]
    assert_wording(sample.log.notes)


def test_nested_column_is_skipped_with_a_note(assert_wording):
    sample = make_sample(make_ratings().assign(tags=[["x"]] * 400))
    assert "tags" not in sample.codebook.index
    assert_wording(sample.log.notes)


def test_cp1252_accents_are_decoded(tmp_path):
    content = format_csv(make_ratings().rename(columns={"a": "qualité", "b": "Größe"})).encode("cp1252")
    assert make_sample(write_file(tmp_path, content)).driver_names == ["qualité", "Größe", "c"]


def test_ambiguous_decimal_mark_raises_unless_set(tmp_path):
    frame = make_ratings().assign(spend=lambda f: (f["a"] * 1000 + f.index).map("{:,}".format))
    path = write_file(tmp_path, format_csv(frame, sep=";"))
    with pytest.raises(InputError, match="decimal mark or a thousands mark"):
        make_sample(path)
    assert make_sample(path, decimal=".").values["spend"].min() >= 1000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n\n", "no rows of data"),
        ("a,b,satisfaction\n", "no rows of data"),
        ("1,2,3\n4,5,6\n7,8,9\n", "Add a header row"),
        ("a,b,satisfaction\n1,2,3\n1,2,5,3\n2,2,2\n", "Row 3 has 4 cells"),
        ('a,b,satisfaction\n1,2,3\n1,2,"3\nso far\nand on\n', "line 3 is never closed"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81\x8d", "not UTF-8"),
        (
            ",".join(f"c{i}" for i in range(limits.MAX_COLUMNS + 1)) + "\n" + "1," * limits.MAX_COLUMNS + "1",
            "Too many columns",
        ),
    ],
    ids=range(8),
)
def test_invalid_file_error_names_the_cause(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        make_sample(write_file(tmp_path, content))


@pytest.mark.parametrize("suffix", ["xlsx", "sav", "dta", "parquet", "csv.gz"])
def test_corrupt_file_raises(suffix, tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        make_sample(write_file(tmp_path, "not what it says", f"survey.{suffix}"))


def test_multiple_files_become_waves_in_the_given_order(tmp_path):
    paths = [
        write_file(tmp_path, format_csv(make_ratings(50, seed)), name)
        for seed, name in enumerate(["winter.csv", "spring.csv"])
    ]
    sample = make_sample(paths)
    assert sample.wave.levels == ("winter", "spring") and len(sample) == 100


def test_multiline_comment_is_not_a_stray_quote(tmp_path):
    comments = ["fine, I think\nbut 1,2,3,4\nthings", 'a "good" one', "so, so"]
    frame = make_ratings(300).assign(comment=[f"{comments[row % 3]} {row}" for row in range(300)])
    sample = make_sample(write_file(tmp_path, format_csv(frame)))
    assert list(sample.data["comment"]) == list(frame["comment"]) and "quotation" not in join_notes(sample)
