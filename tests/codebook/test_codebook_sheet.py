"""The codebook table, the `codebook` command, and overrides read from an edited sheet."""

import numpy as np
import pandas as pd
import pytest

from kda_helpers import cli
from kda_helpers.errors import InputError
from kda_helpers.preprocessing.labels import build_short_labels
from tests.reading_support import (
    ITEMS,
    analyze_with_retry,
    assert_values,
    compute_shapley,
    make_clean_survey,
    parse_suggested_settings,
)
from tests.support import ROOT, get_data_path, make_data_param, make_ratings, make_sample, run_analysis

UNKNOWN_SCALE = dict(enumerate(["Tin", "Bronze", "Silver", "Gold", "Platinum"], 1))


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    """Return a function that runs the CLI in `tmp_path`, and returns its exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    return lambda *arguments: (cli.main(list(map(str, arguments))), *capsys.readouterr())


def write_codebook(run_cli, frame, name="codebook.xlsx"):
    """Save `frame` as survey.csv, run the `codebook` command on it, and return the sheet."""
    frame.to_csv("survey.csv", index=False)
    assert run_cli("codebook", "survey.csv", "--out", name)[0] == 0
    return pd.read_excel(name, dtype=str, engine="openpyxl").set_index("column")


def analyze_with_sheet(sheet, **settings):
    """Analyze survey.csv with `sheet` as its codebook."""
    sheet.to_excel("edited.xlsx")
    return run_analysis("survey.csv", codebook="edited.xlsx", missing="complete", **settings)


def test_table_has_one_row_per_column_with_a_reason():
    frame = make_clean_survey().assign(
        id=range(320), range=lambda rows: rows["range"].mask(rows.index < 9, 99)
    )
    table = run_analysis(frame).codebook
    assert list(table) == [
        "label",
        "role",
        "kind",
        "low",
        "high",
        "good_end",
        "answers",
        "non_answers",
        "why",
    ]
    assert list(table["role"]) == ["driver"] * 4 + ["outcome", "not used"] and table["why"].all()
    assert list(table.loc["range", "kind":"non_answers"]) == ["rating", 1, 5, "high", "", "99"]


def test_the_command_needs_no_outcome_and_lists_its_questions(run_cli):
    make_clean_survey().rename(columns={"csat": "v9"}).replace(dict.fromkeys(ITEMS, UNKNOWN_SCALE)).to_csv(
        "survey.csv", index=False
    )
    exit_code, stdout, stderr = run_cli("codebook", "survey.csv")
    assert exit_code == 0 and len(stdout.splitlines()) == 6 and "2 things need your answer" in stderr
    assert run_cli("drivers", "survey.csv")[0] == 2


def test_one_error_lists_every_question_with_combinable_settings():
    rng = np.random.default_rng(0)
    frame = make_clean_survey().assign(
        weight=rng.uniform(2, 9, 320).round(3), seats=rng.choice([20, 40, 60, 300, 999], 320)
    )
    with pytest.raises(InputError, match="3 things") as error:
        run_analysis(frame.replace(dict.fromkeys(ITEMS, UNKNOWN_SCALE)))
    assert set(parse_suggested_settings(error.value)) == {"weight", "scales", "missing_codes"}
    analysis = analyze_with_retry(frame.replace(dict.fromkeys(ITEMS, UNKNOWN_SCALE)), missing="complete")[0]
    expected = frame[frame["seats"] != 999]
    assert_values(analysis, compute_shapley(expected.drop(columns="weight"), "csat", expected["weight"]))


@pytest.mark.parametrize("suffix", ["xlsx", "csv"])
@pytest.mark.parametrize(
    ("data", "outcome"),
    [
        *((ROOT / "tests/cases" / name, None) for name in ("words_german.csv", "qualtrics_extras.csv")),
        *(
            (ROOT / "tests/cases" / name, None)
            for name in ("ticks_in_one_cell.csv", "nps_stored_from_one.csv")
        ),
        (ROOT / "tests/cases/left_or_stayed.csv", "churn"),
        (ROOT / "tests/cases/labelled_ends.sav", None),
        make_data_param("mobile_nps.sav", "mobile_nps.sav", None),
        ("salaries.csv", "salary"),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_unedited_sheet_does_not_change_the_advice(data, outcome, suffix, run_cli):
    data = get_data_path(data) if isinstance(data, str) else data
    assert run_cli("codebook", data, "--out", f"codebook.{suffix}")[0] == 0
    before, after = (
        run_analysis(data, outcome=outcome, codebook=sheet) for sheet in (None, f"codebook.{suffix}")
    )
    pd.testing.assert_frame_equal(before.advice, after.advice)


def test_edited_cell_overrides_inference_and_updates_its_row(run_cli):
    frame = make_clean_survey()
    sheet = write_codebook(run_cli, frame)
    sheet.loc["returns", "role"] = "not used"
    sheet.loc["advice", "non_answers"] = "5"
    sheet.loc["range", "good_end"] = "Low"
    sheet.loc["delivery", "high"] = "7"
    sheet.loc["delivery", "label"] = "On time"
    analysis = analyze_with_sheet(sheet)
    assert_values(analysis, compute_shapley(frame[frame["advice"] < 5].drop(columns="returns"), "csat"))
    delivery, range_, _ = analysis.sample.drivers
    assert (delivery.label, delivery.high, range_.good_end) == ("On time", 7, -1)
    pd.testing.assert_frame_equal(run_analysis(**analysis.study.to_settings()).advice, analysis.advice)


def test_sheet_resolves_an_ambiguity_and_study_settings_take_precedence(run_cli):
    frame = make_clean_survey()
    sheet = write_codebook(run_cli, frame.replace(dict.fromkeys(ITEMS, UNKNOWN_SCALE)))
    assert sheet.loc["range", "why"].startswith("Question:") and sheet.loc[ITEMS, "answers"].isna().all()
    sheet.loc[ITEMS, "answers"] = " | ".join(UNKNOWN_SCALE.values())
    assert_values(analyze_with_sheet(sheet), compute_shapley(frame, "csat"))
    assert analyze_with_sheet(sheet, drivers=["advice", "range"]).sample.driver_names == ["advice", "range"]


def test_a_category_becomes_a_rating_when_its_answers_are_put_in_order(run_cli):
    frame = make_clean_survey()
    sheet = write_codebook(run_cli, frame.replace({"advice": UNKNOWN_SCALE}))
    assert sheet.loc["advice", "kind"] == "category"
    sheet.loc["advice", "answers"] = " | ".join(UNKNOWN_SCALE.values())
    assert_values(analyze_with_sheet(sheet), compute_shapley(frame, "csat"))


@pytest.mark.parametrize("header", ["Variable;Question\n", "name;label\n", ""])
def test_sheet_of_names_and_labels_is_used_for_inference(header, tmp_path):
    (tmp_path / "names.csv").write_text(
        header + "V1;Speed of delivery\nv5;How likely are you to recommend us?\n"
    )
    sample = make_sample(
        make_clean_survey().set_axis(["v1", "v2", "v3", "v4", "v5"], axis=1), codebook=tmp_path / "names.csv"
    )
    assert sample.outcome.is_recommendation and sample.drivers[0].label == "Speed of delivery"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rnge,driver,,,", "Did you mean 'range'"),
        ("range,drivr,,,", "Did you mean 'driver'"),
        ("range,,scael,,", "Unknown kind"),
        ("range,,,top,", "'high' must be a number"),
        ("range,,,,1|2|3", "leaves out '4', '5'"),
        ("range,outcome; weight,,,", "cannot be outcome and weight"),
        ("advice,,,,", "has a row already"),
        (",driver,,,", "names no column"),
    ],
)
def test_invalid_entry_is_rejected_with_its_row_number(line, message, tmp_path):
    (tmp_path / "book.csv").write_text(f"column,role,kind,high,answers\nadvice,driver,,,\n\n{line}\n")
    with pytest.raises(InputError, match=f"book.csv, row 4: .*{message}"):
        make_sample(make_clean_survey(), codebook=tmp_path / "book.csv")


def test_written_sheet_escapes_formulas_and_is_never_overwritten(run_cli, tmp_path):
    frame = make_clean_survey().rename(columns={"range": "=1+1"})
    assert "=1+1" in write_codebook(run_cli, frame).index
    assert run_cli("codebook", "survey.csv", "--out", "codebook.xlsx")[0] == 2
    run_cli("codebook", "survey.csv", "--out", "book.csv")
    assert "\n'=1+1," in (tmp_path / "book.csv").read_text("utf-8-sig")
    assert "=1+1" in make_sample("survey.csv", codebook="book.csv").driver_names


def test_the_terminal_summary_is_short_however_much_is_recoded(run_cli):
    frame = pd.concat([make_clean_survey(seed).add_suffix(f"_{seed}") for seed in range(8)], axis=1)
    frame.mask(np.random.default_rng(0).random(frame.shape) < 0.02, 99).to_csv("survey.csv", index=False)
    exit_code, _, stderr = run_cli("drivers", "survey.csv", "--outcome", "csat_0")
    assert exit_code == 0 and len(stderr.splitlines()) <= 13 and "more notes" in stderr


def test_sample_size_limits_inferred_drivers_and_ratings_take_priority(assert_wording):
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(50, 9, (60, 20))).add_prefix("measure ")
    analysis = run_analysis(numbers.join(make_clean_survey(n_rows=60)))
    assert set(ITEMS) <= set(analysis.sample.driver_names) and len(analysis.sample.driver_names) == 12
    [(reason, column_count)] = analysis.codebook.query("role == 'not used'")["why"].value_counts().items()
    assert column_count == 12
    assert_wording(reason)
    explicit = run_analysis(numbers.join(make_clean_survey(n_rows=60)), drivers=["measure*"])
    assert len(explicit.sample.driver_names) == 20


def test_income_is_a_driver_and_free_text_is_not():
    rng = np.random.default_rng(0)
    frame = make_clean_survey().assign(
        income=rng.lognormal(8, 0.4, 320).round(),
        said=rng.choice(["", "", "", "my manager never listens to any of us"], 320),
        contact=rng.choice(["desk@example.com", "shop@example.com", "hq@example.com"], 320),
    )
    assert make_sample(frame).driver_names == [*ITEMS, "income"]


def test_bands_are_put_in_order():
    bands = ["Under 5 min", "5-14 min", "15-29 min", "30+ min"]
    sample = make_sample(make_clean_survey().assign(waited=bands[::-1] * 80))
    assert list(sample.values["waited"][:4]) == [4, 3, 2, 1] and sample.get_driver("waited").kind == "number"


def test_sample_is_read_only_and_its_data_is_decoded():
    frame = make_clean_survey().assign(shop=["Mall", "Web"] * 160)
    sample = make_sample(
        frame.replace({"range": dict(enumerate(["Never", "Rarely", "Sometimes", "Often", "Always"], 1))})
    )
    assert sample.data.astype(dict.fromkeys([*ITEMS, "csat"], int)).equals(frame)
    for array in (sample.y, sample.weights, sample.respondents):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_strong_multi_select_option_is_kept_regardless_of_position():
    frame, rng = make_ratings(150), np.random.default_rng(1)
    options = pd.DataFrame(rng.integers(2, size=(150, 22))).add_prefix("bought_")
    frame = frame.join(options).head(100)
    frame["satisfaction"] = frame["satisfaction"] + 3 * frame["bought_21"]
    names = make_sample(frame, outcome="satisfaction").driver_names
    assert "bought_21" in names and "bought_20" not in names


def test_short_labels_distinguish_the_same_item_in_two_batteries():
    questions = {
        f"{channel}{item}": f"How would you rate each part of our {channel}? - {item}"
        for channel in ("store", "delivery")
        for item in ("Speed", "Price")
    }
    assert list(build_short_labels(questions, {}).values())[::2] == ["Speed (store)", "Speed (delivery)"]
