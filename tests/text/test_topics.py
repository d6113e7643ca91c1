"""Topics in comments: from keywords, from the text model, and when the model is unavailable."""

import shutil
import subprocess
import sys
from functools import cache
from html import unescape
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest

import kda_helpers as kda
from benchmarks.topics import COMMENT_CASES, compute_topic_recall, make_comment_survey
from kda_helpers.config.study_file import load_study
from kda_helpers.errors import InputError
from kda_helpers.limits import use_thresholds
from kda_helpers.notebook import Run
from kda_helpers.pipeline.paths import make_paths_relative
from kda_helpers.preprocessing.comments import DEFAULT_TEXT_MODEL
from kda_helpers.render.data_files import format_study_toml
from kda_helpers.text import encoder
from tests.reading_support import lower_size_thresholds
from tests.support import (
    ONNX_RUNTIME,
    TEXT_MODEL_SKIP_REASON,
    get_data_path,
    get_finding,
    join_notes,
    make_ratings,
    make_report,
    make_sample,
    run_analysis,
)

ENGLISH_BERT, ENGLISH_ONNX = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"


@cache
def try_load_encoder(name, load=encoder.SentenceEncoder):
    try:
        return load(name, print)
    except encoder.ModelUnavailableError as reason:
        if "downloaded" not in str(reason):
            raise
        return None


def load_encoder(name):
    return try_load_encoder(name) or pytest.skip(TEXT_MODEL_SKIP_REASON)


class CachingEncoder:
    """The default model, with a cache of embeddings that all tests share."""

    vectors = {}

    def __init__(self):
        self.encode = load_encoder(DEFAULT_TEXT_MODEL)
        self.source = self.encode.source

    def __call__(self, texts):
        if new := [text for text in texts if text not in self.vectors]:
            self.vectors.update(zip(new, self.encode(new)))
        return np.array([self.vectors[text] for text in texts])


@pytest.fixture
def model(monkeypatch):
    caching_encoder = CachingEncoder()
    monkeypatch.setattr(encoder, "SentenceEncoder", lambda name, notify: caching_encoder)


def make_commented_survey(*comments, rows=240):
    return make_ratings(rows).assign(why=np.resize(comments, rows))


def join_mention_texts(sample):
    return " ".join(f"{m.name} {m.label} {m.question}" for m in sample.mentions).lower()


def test_keywords_match_whole_words_and_suffixes_without_a_model(monkeypatch):
    monkeypatch.delattr(encoder, "SentenceEncoder")
    frame = make_commented_survey("High PRICES", "priceless", "", "well priced")
    sample = make_sample(frame, text="why", keywords={"cost": ["price"]})
    assert list(sample.values["cost"][:4]) == [1, 0, 0, 1]


def test_onnx_model_without_onnxruntime_raises(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "model.onnx").touch()
    with pytest.raises(InputError, match="needs onnxruntime.*Python 3.14"):
        make_sample(make_commented_survey("high price", "rude staff"), text="why", text_model=tmp_path)


@pytest.mark.skipif(sys.version_info >= (3, 15), reason=ONNX_RUNTIME)
def test_bert_embeddings_match_onnxruntime():
    texts = ["far too expensive", "staff", "the parcel came late and wet", "price", "word " * 500]
    bert, onnx = load_encoder(ENGLISH_BERT), load_encoder(ENGLISH_ONNX)
    assert bert(texts) == pytest.approx(onnx(texts), abs=2e-3)
    assert bert(texts[1:2])[0] == pytest.approx(bert(texts)[1], abs=1e-5)


@pytest.mark.shared
def test_mobile_price_coverage_and_service_are_separate_topics(model):
    sample = make_sample(get_data_path("mobile_nps.sav"), text=["Q9", "Q10"])
    assert {"Q10: price", "Q10: coverage", "Q10: service", "Q9: price"} <= {m.name for m in sample.mentions}
    words = [w for m in sample.mentions if m.name.startswith("Q10") for w in m.question.split(", ")]
    assert len(words) == len(set(words)) and "nothing" not in join_mention_texts(sample)
    answers = sample.data["Q9"].str.lower()
    assert sample.values["Q9: price"][answers == "expensive"].all()
    assert not any(
        sample.values[m.name][answers == "nothing"].any() for m in sample.mentions if "Q9" in m.name
    )


def test_text_columns_share_topics_but_not_mentions(model):
    likes = np.resize(["low price", "friendly staff", "nothing"], 240)
    frame = make_commented_survey("high price", "the price is high", "rude staff", "nothing").assign(
        likes=likes
    )
    sample = make_sample(frame, text=["why", "likes"])
    assert {m.name for m in sample.mentions} == {"why: price", "why: staff", "likes: price", "likes: staff"}
    for column in ("why", "likes"):
        assert list(sample.values[f"{column}: price"]) == list(frame[column].str.contains("price"))


def test_planted_topics_are_recovered_in_held_out_surveys(model):
    surveys = [make_comment_survey(survey) for survey in COMMENT_CASES.values()]
    recalls = [
        compute_topic_recall(make_sample(frame, text="comment").build_design(), truth)
        for frame, truth in surveys
    ]
    assert np.mean(recalls) >= 0.8


def test_names_contact_details_and_rare_words_are_not_published(model):
    frame = make_commented_survey(
        *("Ingrid was rude", "rude staff like Quigley", "sarah is impolite", "Mr. Baker was rude", "Brenda"),
        *("write to help@acme.example", "call 555-0100", "slow queue", "high price"),
    )
    frame.loc[:8, "why"] = "exorbitant price"
    text = join_mention_texts(make_sample(frame, text="why"))
    assert "rude" in text and "price" in text
    secrets = ("ingrid", "quigley", "sarah", "baker", "brenda", "acme", "555", "exorbitant", "slow queue")
    assert [secret for secret in secrets if secret in text] == []


def test_one_respondent_with_many_rows_cannot_name_a_topic(model):
    frame = make_commented_survey("high price", "late delivery").assign(id=np.arange(240) // 20)
    frame.loc[:179, "why"] = "noisy neighbours"
    assert not make_sample(frame, text="why", respondent="id").mentions


@pytest.mark.parametrize(("comments", "count"), [(["price", ""], 1), (["nothing", "n/a"], 0), (["7"], 0)])
def test_comments_with_one_topic_or_none(model, comments, count):
    sample = make_sample(make_commented_survey(*comments), text="why")
    assert len(sample.mentions) == count and bool(sample.log.no_topics) == (not count)


def test_score_and_text_suffice_for_a_report(model, assert_wording):
    frame, _ = make_comment_survey(COMMENT_CASES["gym"], 300)
    report, html = make_report(frame, text="comment", methods=["shapley"], resamples=50)
    top_driver = report.samples[0].get_driver(report.headline_result.ranked.index[0])
    assert top_driver.name == "equipment"
    assert_wording(get_finding(report, "comments"))
    assert "the machines are broken" not in html.lower()


def test_topics_are_recovered_with_capped_clauses_and_when_streaming(
    model, request, tmp_path, assert_wording
):
    frame, truth = make_comment_survey(COMMENT_CASES["gym"], 3000)
    fillers = np.random.default_rng(0).choice(["today", "lately", "apparently", "sadly", "mate"], 3000)
    frame["comment"] += np.where(truth.any(axis=1), " " + fillers, "")
    frame.to_csv(tmp_path / "survey.csv", index=False)
    with use_thresholds(encoded_clauses=100):
        small = make_sample(tmp_path / "survey.csv", text="comment")
    assert_wording(small.log.notes)
    assert compute_topic_recall(small.build_design(), truth) >= 0.8
    lower_size_thresholds(request)
    with use_thresholds(encoded_clauses=100):
        streamed = run_analysis(tmp_path / "survey.csv", text="comment")
    assert len(streamed.sample) < streamed.sample.log.rows_used == 3000
    first_row = {comment: row for row, comment in frame["comment"].drop_duplicates().items()}
    rows = streamed.sample.data["comment"].fillna("").map(first_row)
    assert compute_topic_recall(streamed.sample.build_design(), truth[rows]) >= 0.8
    assert (
        streamed.result("shapley").ranked.index[0]
        == small.driver_names[np.argmax(truth[:, 0] @ small.build_design())]
    )


def test_saved_study_pins_the_model_and_reproduces_the_topics(tmp_path, monkeypatch):
    name, _, commit = load_encoder(ENGLISH_BERT).source.partition("@")
    config = huggingface_hub.try_to_load_from_cache(name, "config.json")
    shutil.copytree(Path(config).parent, tmp_path / "models/minilm")
    make_comment_survey(COMMENT_CASES["gym"], 200)[0].to_csv(tmp_path / "survey.csv", index=False)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", None)  # a cached model needs no hub
    (output_directory := tmp_path / "out").mkdir()
    for setting, expected in ((name, f"{name}@{commit}"), ("models/minilm", "../models/minilm")):
        (tmp_path / "survey.toml").write_text(f'text = "comment"\ntext_model = "{setting}"')
        first = run_analysis(tmp_path / "survey.csv").sample
        (output_directory / "study.toml").write_text(
            format_study_toml(make_paths_relative(output_directory, first.study), "")
        )
        reloaded = kda.analyze(config=output_directory / "study.toml").sample
        assert expected in str(reloaded.study.text_model) and len(commit) == 40
        assert reloaded.driver_names == first.driver_names and np.array_equal(
            reloaded.build_design(), first.build_design()
        )


def test_unreachable_hub_skips_only_the_comments(monkeypatch, capsys, assert_wording):
    def raise_connection_error(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", raise_connection_error)
    frame = make_commented_survey("high price", "late delivery")
    report, html = make_report(frame, text="why", methods=["shapley"], resamples=50)
    assert report.headline_result.ranked.index[0] == "a" and not report.sample.mentions
    assert report.sample.log.no_topics in unescape(html)
    assert_wording(report.sample.log.no_topics)
    assert "text_model" in " ".join(report.notes) and "Fetching the text model" in capsys.readouterr().err
    with pytest.raises(InputError, match="text_model"):
        make_sample(frame[["satisfaction", "why"]], text="why")


@pytest.mark.parametrize("files", [None, ["tokenizer.json", "config.json"]], ids=["missing", "corrupt"])
def test_unreadable_model_directory_skips_only_the_comments(tmp_path, files, assert_wording):
    for name in files or []:
        (tmp_path / name).write_text("{")
    sample = make_sample(
        make_commented_survey("high price"), text="why", text_model=tmp_path if files else tmp_path / "no"
    )
    (banner,) = kda.sections.comments(Run([sample], None)).blocks
    assert_wording(banner.sentences)
    assert not sample.mentions and str(tmp_path) not in join_notes(sample) and sample.drivers


def test_missing_model_directory_is_not_parsed_as_a_hub_name(tmp_path):
    (tmp_path / "study.toml").write_text('text_model = "./models/minilm"')
    assert load_study(tmp_path / "study.toml").text_model == tmp_path / "models/minilm"


def test_drivers_command_imports_no_text_model(tmp_path):
    make_commented_survey("high price", "late delivery").to_csv(tmp_path / "survey.csv", index=False)
    (tmp_path / "survey.toml").write_text('text = "why"')
    script = "import sys, kda_helpers.cli as c; c.main(['drivers', 'survey.csv']); print(*sys.modules)"
    process = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "kda_helpers.preprocessing.comments" in (modules := set(process.stdout.split()))
    assert not {"kda_helpers.text", "tokenizers", "huggingface_hub", "onnxruntime"} & modules


def test_topics_do_not_change_the_ratings_results(model):
    frame = make_commented_survey("high price", "late delivery", "")
    frame["b"] = frame["b"].mask(frame.index % 9 == 0)
    with_topics = make_sample(frame, text="why", missing="impute")
    without = run_analysis(frame, text="why", missing="impute").sample
    assert with_topics.mentions and not without.mentions
    assert np.array_equal(with_topics.build_data_matrix(), without.build_data_matrix())
    assert np.array_equal(with_topics.survey_design.blocks, without.survey_design.blocks)


@pytest.mark.parametrize("effect", [1.0, 0.2], ids=["tied", "clear"])
def test_title_names_a_top_topic_only_if_it_is_not_tied(effect, assert_wording):
    frame = make_commented_survey("late", "rude", "late rude", "", rows=800)
    frame["satisfaction"] = np.resize([-1, -effect, -1 - effect, 0], 800) + np.repeat(
        np.arange(200) % 7 / 3, 4
    )
    keywords = {"late": "late", "rude": "rude"}
    sample = make_sample(frame, outcome="satisfaction", text="why", keywords=keywords, resamples=200)
    assert_wording(kda.sections.comments(Run([sample], None)).sentences[0])
