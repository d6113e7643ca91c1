"""A variant of each case in cases/synthetic.json, with another language, code, name or position.

A variant takes a clean survey and a directory. It returns the input (a frame or a path), the expected numeric
table and, if there are any, the expected weights.
"""

import json
import os

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from tests.reading_support import ITEMS, analyze_with_retry, assert_values, compute_shapley, make_clean_survey
from tests.support import ROOT

SEEDS = range(int(os.environ.get("KDA_SEEDS", 1)))
VARIANTS = {}
AMBIGUOUS_CASES = {"words_unknown", "top_word"}


def register_variant(case_name):
    """Return a decorator that registers its function as the variant of `case_name`."""
    return lambda function: VARIANTS.setdefault(case_name, function)


def apply_labels(frame, scale, columns=ITEMS):
    return frame.assign(**{name: frame[name].map(dict(enumerate(scale.split("|"), 1))) for name in columns})


def insert_code(frame, column, code, step=11):
    """Return `frame` with `code` in every `step`-th row of `column`, and with NaN in those rows."""
    rows = frame.index % step == 0
    return tuple(frame.assign(**{column: frame[column].astype(object).mask(rows, c)}) for c in (code, np.nan))


def rescale_outcome_to_five_points(frame):
    return frame.assign(csat=(frame["csat"] / 2.5).round().astype(int) + 1)


@register_variant("words_german")
def make_dutch_labels(frame, _):
    frame = rescale_outcome_to_five_points(frame)
    dutch = apply_labels(frame, "Helemaal mee oneens|Mee oneens|Neutraal|Mee eens|Helemaal mee eens")
    dutch = apply_labels(dutch, "Zeer ontevreden|Ontevreden|Neutraal|Tevreden|Zeer tevreden", ["csat"])
    new_names = {"csat": "Algemene tevredenheid"}
    data, expected = insert_code(dutch, "range", "Weet ik niet")[0], insert_code(frame, "range", 0)[1]
    return data.rename(columns=new_names), expected.rename(columns=new_names)


@register_variant("words_spanish")
def make_japanese_labels(frame, _):
    frame = rescale_outcome_to_five_points(frame)
    japanese = apply_labels(frame, "非常に悪い|悪い|普通|良い|非常に良い")
    japanese = apply_labels(japanese, "非常に不満|やや不満|どちらともいえない|やや満足|非常に満足", ["csat"])
    new_names = {"csat": "総合満足度"}
    data, expected = insert_code(japanese, "advice", "わからない")[0], insert_code(frame, "advice", 0)[1]
    return data.rename(columns=new_names), expected.rename(columns=new_names)


@register_variant("low_grade_is_best")
def make_reversed_grades(frame, _):
    return apply_labels(frame, "Pessimo (5)|Scarso (4)|Sufficiente (3)|Buono (2)|Ottimo (1)"), frame


@register_variant("words_unknown")
def make_unknown_labels(frame, _):
    return apply_labels(frame, "Surkea|Heikko|Kohtalainen|Hyvä|Loistava"), frame


@register_variant("answer_codes")
def make_answer_codes(frame, _):
    return apply_labels(frame, "AO01|AO02|AO03|AO04|AO05"), frame


@register_variant("top_word")
def make_labelled_endpoint(frame, _):
    frame = frame.assign(csat=frame["csat"].mask(frame["csat"] < 2, 0).mask(frame["csat"] == 2, 1))
    return frame.assign(csat=frame["csat"].astype(object).replace(0, "No way")), frame


@register_variant("end_words_reversed")
def make_reversed_anchors(frame, _):
    return apply_labels(frame, "Très insatisfait|4|3|2|Très satisfait"), frame


@register_variant("labelled_ends")
def write_labelled_endpoints(frame, directory):
    labels = {"range": {1: "Bare shelves", 2: "2", 3: "3", 4: "4", 5: "Spoilt for choice"}}
    pyreadstat.write_dta(frame, str(directory / "s.dta"), variable_value_labels=labels)
    return directory / "s.dta", frame


@register_variant("labelled_below_scale")
def write_negative_missing_codes(frame, directory):
    data, expected = insert_code(frame, "csat", -1, 25)
    labels = {"csat": {-1: "Ei osaa sanoa", -2: "Kieltäytyi"}}
    pyreadstat.write_sav(data.astype(float), str(directory / "s.sav"), variable_value_labels=labels)
    return directory / "s.sav", expected


@register_variant("code_among_words")
def make_code_among_labels(frame, _):
    return insert_code(apply_labels(frame, "Never|Rarely|Sometimes|Often|Always"), "range", 998)[
        0
    ], insert_code(frame, "range", 0)[1]


@register_variant("code_and_a_half_point")
def make_code_with_half_point(frame, _):
    frame = frame.astype({"advice": float})
    frame.loc[5, "advice"] = 2.5
    return insert_code(frame, "advice", -9)


@register_variant("code_in_a_mean")
def make_code_in_mean_score(frame, _):
    return insert_code(
        frame.assign(range=(frame["range"] + np.random.default_rng(1).integers(1, 6, len(frame))) / 2),
        "range",
        88,
    )


@register_variant("code_beside_unused_end")
def make_code_with_unused_endpoint(frame, _):
    return insert_code(frame.assign(returns=frame["returns"].clip(lower=2)), "returns", 8)


@register_variant("real_999")
def make_valid_999(frame, _):
    frame = frame.assign(tariff=np.random.default_rng(1).choice([299, 499, 699, 999], len(frame)))
    return frame, frame


@register_variant("none_is_zero")
def make_labelled_counts(frame, _):
    frame = frame.assign(calls=np.random.default_rng(1).poisson(1, len(frame)).clip(max=3))
    return frame.assign(calls=frame["calls"].map({0: "Keine", 1: "1", 2: "2", 3: "3 oder mehr"})), frame


@register_variant("summary_rows")
def add_summary_rows(frame, _):
    statistics = pd.DataFrame(
        [frame.median(), frame.mean().round(2), frame.max(), frame.sum()], list("ABCD")
    ).add_prefix("Tulos ", 0)
    return pd.concat([frame, statistics]).rename_axis("nro").reset_index(), frame


@register_variant("stray_quotes")
def write_unbalanced_quotes(frame, directory):
    lines = frame.to_csv(index=False, sep=";").splitlines()
    remarks = ["remark", *(f"order {row} came as expected" for row in range(len(frame)))]
    remarks[7], remarks[8], remarks[290] = '"Too late', 'the 27" screen', '"never again'
    (directory / "s.csv").write_text("".join(f"{text};{line}\n" for text, line in zip(remarks, lines)))
    return directory / "s.csv", frame


@register_variant("qualtrics_extras")
def add_qualtrics_metadata(frame, directory):
    rng, rows = np.random.default_rng(1), len(frame)
    status = np.select([frame.index < 15, frame.index < 20], [1, 8], 0)
    extras = {"Status": status, "RecordedDate": "2026-05-01", "ResponseId": [f"R_{n}" for n in range(rows)]}
    extras |= {
        "Q_RelevantIDFraudScore": rng.integers(0, 30, rows),
        "FL_4_DO_BlockA": rng.integers(1, 4, rows),
    }
    data = frame.assign(
        **extras, Timer_PageSubmit=rng.gamma(2, 9, rows), top=np.where(frame["csat"] > 7, "hi", "lo")
    )
    return pd.concat([data.columns.to_frame().T.radd("About "), data]), frame[20:]


@register_variant("hidden_sheet")
def write_hidden_sheet(frame, directory):
    with pd.ExcelWriter(directory / "s.xlsx", engine="openpyxl") as writer:
        frame.to_excel(writer, sheet_name="Final", index=False)
        make_clean_survey(99, 500).to_excel(writer, sheet_name="Draft", index=False)
        writer.sheets["Draft"].sheet_state = "veryHidden"
    return directory / "s.xlsx", frame


@register_variant("full_width_digit")
def make_full_width_digits(frame, _):
    full_width = frame["csat"].astype(str).str.translate(str.maketrans("0123456789", "０１２３４５６７８９"))
    return frame.assign(csat=full_width.where(frame.index % 3 == 0, frame["csat"].astype(str))), frame


def add_weights(frame, name, mean):
    weights = (mean * np.random.default_rng(1).lognormal(-0.08, 0.4, len(frame))).round(4)
    return frame.assign(**{name: weights}), frame, weights


@register_variant("weight_to_population")
def add_population_weight(frame, _):
    return add_weights(frame, "Hochrechnungsfaktor", 5400)


@register_variant("weight_other_name")
def add_french_weight(frame, _):
    return add_weights(frame, "poids_final", 1)


@register_variant("composite")
def add_composites(frame, _):
    return frame.assign(
        CXI=(frame[ITEMS[:3]].sum(axis=1) - 3) / 12 * 100, band=frame[ITEMS].mean(axis=1).round()
    ), frame


@register_variant("recoding_with_a_slip")
def add_inexact_outcome_recoding(frame, _):
    group = np.digitize(frame["csat"], [4, 7]) + 1
    group[[3, 50, 200]] = 3 - group[[3, 50, 200]] % 3
    return frame.assign(ampel=group), frame


@register_variant("overall_with_one_thing")
def make_overall_item_names(frame, _):
    new_names = {item: f"Overall, how satisfied are you with the {item}?" for item in ITEMS} | {"csat": "nps"}
    return frame.rename(columns=new_names), frame.rename(columns=new_names)


@register_variant("rating_named_like_text")
def make_sentence_labels(frame, _):
    frame = frame.assign(delivery=np.digitize(frame["delivery"], [3, 4]) + 1).rename(
        columns={"delivery": "review_process"}
    )
    answers = (
        "The process left me very unhappy|It left me neither happy nor unhappy|The process left me very happy"
    )
    return apply_labels(frame, answers, ["review_process"]), frame


def make_indicators(frame, names):
    is_selected = np.random.default_rng(1).random((len(frame), len(names))) < 0.4
    return pd.DataFrame(is_selected.astype(int), columns=names)


@register_variant("ticks_by_option_number")
def add_numbered_multi_select(frame, _):
    indicators = make_indicators(frame, ["F7r2", "F7r5", "F7r9"])
    return (indicators * [2, 5, 9]).replace(0, np.nan).join(frame), indicators.join(frame)


@register_variant("ticks_in_one_cell")
def add_delimited_multi_select(frame, _):
    indicators = make_indicators(frame, ["Bus, tram or train", "Car", "On foot"])
    cells = [", ".join(indicators.columns[row > 0]) for row in indicators.to_numpy()]
    return frame.assign(Travel=cells), frame.join(indicators.add_prefix("Travel: "))


@register_variant("tick_codes_in_one_cell")
def add_delimited_option_codes(frame, _):
    indicators = make_indicators(frame, ["2", "4", "11"])
    cells = ["|".join(indicators.columns[row > 0]) for row in indicators.to_numpy()]
    return frame.assign(V3=cells), frame.join(indicators.add_prefix("V3: "))


@register_variant("rare_ticks")
def add_sparse_multi_select(frame, _):
    marks = np.where(np.random.default_rng(1).random((len(frame), 30)) < 0.008, "x", "")
    return pd.DataFrame(marks).add_prefix("Club ").join(frame), frame


@register_variant("one_column_an_answer")
def write_one_hot_answers(frame, directory):
    scale = ["Muito ruim", "Ruim", "Regular", "Bom", "Muito bom"]
    columns = [["Respondent ID", "", *frame.index]]
    for item in ITEMS:
        for point, answer in enumerate(scale, 1):
            question = "Avalie" if (item, point) == (ITEMS[0], 1) else ""
            columns.append([question, f"{item} - {answer}", *np.where(frame[item] == point, answer, "")])
    columns += [
        ["csat" * (point == 0), point, *np.where(frame["csat"] == point, str(point), "")]
        for point in range(11)
    ]
    pd.DataFrame(columns).T.to_csv(directory / "s.csv", index=False, header=False)
    return directory / "s.csv", frame


def analyze_as_file(data, directory, **settings):
    if isinstance(data, pd.DataFrame):
        data.to_csv(path := directory / "s.csv", index=False)
    return analyze_with_retry(
        path if isinstance(data, pd.DataFrame) else data, missing="complete", **settings
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", VARIANTS)
def test_variant_is_decoded_to_its_clean_table(name, seed, tmp_path):
    data, expected, *weights = VARIANTS[name](make_clean_survey(seed), tmp_path)
    analysis, prompt = analyze_as_file(data, tmp_path)
    assert not prompt or name in AMBIGUOUS_CASES
    assert analysis.sample.log.rows_used == len(expected.dropna())
    assert_values(analysis, compute_shapley(expected, analysis.study.outcome[0], *weights))
    leader = analysis.result().table["share"].idxmax()
    assert analysis.advice["action"][leader] in ("improve", "protect")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("name", "answers"),
    [
        ("Kundenstatus", ("Aktiv", "Gekündigt")),  # left_or_stayed
        ("state_now", ("Zostal", "Odszedl")),
        ("is_cancelled", (False, True)),  # churn_flag
        ("x12m", (0, 1)),
    ],
)
def test_higher_ratings_are_advised_for_an_adverse_outcome(name, answers, seed, tmp_path):
    frame = make_clean_survey(seed)
    frame[name] = np.where(frame.pop("csat") < 5, answers[1], answers[0])
    analysis, prompt = analyze_as_file(frame, tmp_path, outcome=name)
    assert not prompt and analysis.advice["action"]["delivery"] in ("improve", "protect")


@pytest.mark.parametrize("seed", SEEDS)
def test_unused_high_points_count_in_performance(seed, tmp_path):
    frame = make_clean_survey(seed).assign(advice=lambda rows: (rows["advice"] - 1).clip(1, 3))
    advice = analyze_as_file(frame, tmp_path)[0].advice
    assert advice["performance"]["advice"] == pytest.approx(25 * (frame["advice"].mean() - 1))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("name", "highest", "stored_from"),
    [("Weiterempfehlung", 8, 0), ("¿Nos recomendaría?", 10, 1)],  # nobody_gave_ten, nps_stored_from_one
)
def test_a_recommendation_runs_from_zero_to_ten(name, highest, stored_from, seed, tmp_path):
    frame = make_clean_survey(seed, outcome=name)
    scores = frame[name].clip(upper=highest)
    standing = analyze_as_file(frame.assign(**{name: scores + stored_from}), tmp_path)[0].standing["value"]
    assert standing["nps"] == pytest.approx(100 * ((scores >= 9).mean() - (scores <= 6).mean()))
    assert standing["mean"] == pytest.approx(scores.mean())


def test_every_synthetic_case_has_a_variant():
    cases = {case["name"] for case in json.loads((ROOT / "tests/cases/synthetic.json").read_text())}
    parametrized_cases = {
        "left_or_stayed",
        "churn_flag",
        "unused_low_points",
        "nobody_gave_ten",
        "nps_stored_from_one",
    }
    assert cases == {*VARIANTS, *parametrized_cases}
