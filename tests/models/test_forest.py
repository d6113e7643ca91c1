"""The forest and its explanations: their values, a custom model, and disclosure control."""

import json
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import shap
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.inspection import partial_dependence

import kda_helpers as kda
from benchmarks.surveys import SurveySpec
from kda_helpers.models.forest import fit_forest
from kda_helpers.models.shap_values import compute_shap_interactions, explain_forest
from kda_helpers.notebook import Run
from kda_helpers.resources import NOTEBOOK_DIRECTORY
from tests.support import TREE_METHODS, make_ratings, make_sample


def make_mixed_sample(rows=400):
    rng = np.random.default_rng(0)
    frame = make_ratings(rows).assign(
        plan=rng.choice(list("pqr"), rows), tenure=rng.normal(size=rows), w=rng.uniform(0.5, 2, rows)
    )
    return make_sample(frame, drivers=["a", "b", "c", "plan"], controls=["tenure"], weight="w", resamples=0)


def run_tree_notebooks(sample, *edits, numbers=(8, 9, 10, 11, 12)):
    """Runs the tree notebooks on one run, after replacing text in them. Returns it and their variables."""
    run, names, pending = Run([sample], None), {}, dict(edits)
    with mock.patch.object(kda, "open_run", lambda _: run), mock.patch("IPython.display.display"):
        for number in numbers:
            for cell in json.loads(next(NOTEBOOK_DIRECTORY.glob(f"{number:02}_*")).read_text())["cells"]:
                code = "".join(cell["source"]) if cell["cell_type"] == "code" else ""
                for old in [old for old in pending if old in code]:
                    code = code.replace(old, pending.pop(old))
                exec(code, names)
    assert not pending
    return run, names


def make_estimator_edit(estimator, arguments=""):
    constructor = f"__import__('sklearn.ensemble').ensemble.{estimator}({arguments}random_state=0)"
    return "model.fit(", f"model = {constructor}\nmodel.fit("


def compute_dependence(run, *names, kind="average"):
    inputs = run.dependence()
    grids = {name: inputs.grids[name] for name in names}
    return partial_dependence(
        run.forest.predictor,
        inputs.answers,
        names,
        custom_values=grids,
        sample_weight=inputs.weights,
        kind=kind,
    )


@pytest.fixture(scope="module")
def unedited():
    return run_tree_notebooks(make_mixed_sample())


@pytest.mark.parametrize("name", TREE_METHODS)
def test_the_notebooks_give_the_numbers_of_the_default_options(unedited, name):
    expected = kda.importance(make_mixed_sample(), name).table["estimate"]
    assert list(unedited[0].result(name).table["estimate"]) == pytest.approx(list(expected), abs=1e-12)


def test_a_swapped_estimator_is_the_one_that_every_chapter_explains(unedited):
    run, names = run_tree_notebooks(
        make_mixed_sample(), make_estimator_edit("GradientBoostingRegressor", "n_estimators=30, ")
    )
    model, data = names["model"], run.tree_data
    assert run.result("gini").table["estimate"]["a"] == pytest.approx(model.feature_importances_[0])
    shap_values = np.abs(shap.TreeExplainer(model).shap_values(data.X)[:, 0]) * run.sample.y.std()
    assert run.result("shap_tree").table["estimate"]["a"] == pytest.approx(
        np.average(shap_values, weights=run.weights)
    )
    lowest = model.predict(data.X.assign(**{"z(a)": data.X["z(a)"].min()})) * run.y.std(ddof=0) + run.y.mean()
    assert names["curves"][0]["average"].iloc[0] == pytest.approx(np.average(lowest, weights=run.weights))
    before, after = (
        candidate.result("permutation").table["estimate"]["a"] for candidate in (unedited[0], run)
    )
    assert after != pytest.approx(before)


def test_an_estimator_with_no_impurity_still_has_its_other_chapters():
    run, _ = run_tree_notebooks(
        make_mixed_sample(),
        make_estimator_edit("HistGradientBoostingRegressor", "max_iter=10, "),
        numbers=(8, 10),
    )
    assert run.result("gini").table["share"].isna().all() and run.result("shap_tree").ranked.index[0] == "a"


@pytest.mark.parametrize(
    ("number", "name", "edit"),
    [
        (9, "permutation", ("n_repeats=repeats", "n_repeats=1")),
        (10, "shap_tree", ("TreeExplainer(forest.model)", "TreeExplainer(forest.model, forest.data.X[:9])")),
        (12, "tree", ("max_depth=3", "max_depth=1")),
    ],
)
def test_a_changed_argument_changes_the_result(unedited, number, name, edit):
    edited = run_tree_notebooks(unedited[0].sample, edit, numbers=[number])[0].result(name).table["estimate"]
    assert list(edited) != pytest.approx(list(unedited[0].result(name).table["estimate"]))


def test_a_model_of_other_data_or_a_classifier_is_rejected():
    run = Run([make_sample(make_ratings(100))], None)
    for model in (
        RandomForestRegressor(2),
        RandomForestRegressor(2).fit(run.X, run.y),
        RandomForestClassifier(2).fit(run.tree_data.X, run.y),
    ):
        with pytest.raises(kda.InputError, match="be fitted on `run.tree_data`"):
            run.use_forest(model)


def test_tree_shap_adds_up_to_scikit_learns_prediction():
    forest = fit_forest(make_mixed_sample(), trees=20)
    y = forest.data.sample.y
    expected = y.mean() + y.std() * forest.model.predict(forest.data.X)
    assert explain_forest(forest).predictions == pytest.approx(expected, abs=1e-8)
    assert forest.predictor.predict(forest.data.answers) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("weighted", [False, True])
def test_linear_permutation_importance_is_twice_the_squared_beta(weighted):
    spec = SurveySpec(10_000, n_drivers=4)
    frame = spec.generate(0)
    frame["heavy"] = np.where(weighted & (frame["x1"].abs() > 1), 4.0, 1.0)
    sample = make_sample(frame, **spec.get_settings() | {"weight": "heavy"}, resamples=0)
    importances = kda.importance(sample, "permutation", model="linear", repeats=20, max_depth=1).table[
        "estimate"
    ]
    assert list(importances) == pytest.approx(
        list(2 * kda.importance(sample, "beta").table["estimate"] ** 2), abs=0.003
    )


def test_a_planted_u_shape_and_interaction_show_in_the_forest():
    spec = SurveySpec(1500, n_drivers=5, effects=(0.3, 0.0, 0.3, 0.3))
    frame = spec.generate(0)
    frame["y"] += 0.4 * frame["x2"] ** 2 + 0.6 * frame["x3"] * frame["x4"]
    run = Run([make_sample(frame, **spec.get_settings(), resamples=0)], None)
    curve = compute_dependence(run, "x2").average[0]
    assert min(curve[0], curve[-1]) > curve[len(curve) // 2] + 0.1
    interactions = compute_shap_interactions(run.forest, shap.TreeExplainer(run.forest.model))
    assert interactions.iloc[0, :2].tolist() == ["x3", "x4"]


def test_a_groups_route_names_a_rating_once():
    routes = kda.importance(make_sample(make_ratings(effects=(1, 0))), "tree").tables["branches"]["route"]
    assert "a: 5" in set(routes) and all(route.count("a:") <= 1 for route in routes)


def test_a_respondent_is_in_one_fold():
    run = Run([make_sample(make_ratings(300).assign(id=np.arange(300) // 3))], None)
    assert sum(len(set(run.sample.respondents[rows])) for rows in run.tree_data.fold_masks) == 100


def test_a_forest_with_no_skill_gives_no_shares_and_no_charts(assert_wording):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame((rng.random((300, 100)) < 0.05) * 1).add_prefix("x")
    frame["y"] = 2 * frame["x0"] + rng.normal(size=300)
    sample = make_sample(frame, outcome="y", drivers="x*", resamples=0)
    run, names = run_tree_notebooks(sample, ("n_repeats=repeats", "n_repeats=1"))
    for name in TREE_METHODS:
        assert run.result(name).table["share"].isna().all() and not run.result(name).fit["has_skill"]
    assert_wording(run.result(name).notes[-1] for name in TREE_METHODS)
    assert (
        not names["curves"]
        and not names["panels"]
        and not kda.sections.forest(sample, run.result("gini")).exhibits
    )


def test_no_tree_method_shows_an_interval(unedited):
    run = unedited[0]
    assert all(run.result(name).table["share_low"].isna().all() for name in TREE_METHODS)
    assert (
        kda.sections.permutation(run.sample, run.result("permutation")).exhibits[0].frame["low"].isna().all()
    )


@pytest.fixture(scope="module")
def outlier_run():
    """Run the notebooks on 40 respondents of 3 rows: one has an extreme income, and 6 share a rare team."""
    rng, respondents = np.random.default_rng(1), np.arange(120) // 3
    income = np.append(rng.normal(50_000, 9000, 39).round(), 9_876_543)[respondents]
    frame = make_ratings(120).assign(
        id=respondents, income=income, team=np.where(respondents < 6, "Rare", "Usual")
    )
    frame.loc[respondents > 22, "team"] = "Other"
    frame["y"] = 2 * frame.pop("satisfaction") + income.clip(0, 99_000) / 4000 + 9 * (respondents < 6)
    settings = {"outcome": "y", "drivers": ["a", "b", "income", "team"], "respondent": "id", "resamples": 0}
    run, names = run_tree_notebooks(
        make_sample(frame, **settings), ("max_depth=3, min_samples_leaf=data.group_size", "max_depth=9")
    )
    return frame, run, names


def test_the_trees_groups_have_five_respondents_and_disclose_no_individual_value(outlier_run):
    frame, run, _ = outlier_run
    nodes = run.result("tree").tables["branches"]
    assert len(nodes) > 3 and nodes["respondents"].min() >= 5 and nodes["percent"].min() >= 100 * 5 / 120
    rules = " ".join(nodes["rule"])
    assert "income: over about" in rules and "Rare" not in rules
    assert not any(f"{income:,.0f}" in rules for income in frame["income"])


def test_each_dot_curve_and_profile_aggregates_five_respondents(outlier_run):
    frame, run, names = outlier_run
    dots, curves = names["dots"], {curve.index.name: curve for curve in names["curves"]}
    assert len(dots) == 40 // 5 and dots.data[dots.data != ""].max() < 99_000
    assert all(curve.shape[1] == 1 + 40 // 5 for curve in curves.values())
    assert not set(curves["income"].index) & set(frame["income"]) and "Rare" not in curves["team"].index
    assert frame["income"].min() < curves["income"].index.min() < curves["income"].index.max() < 99_000
    assert [size for *_, size in names["pushes"].compute_profiles()] == [8, 8, 8]


def test_a_waterfall_ends_at_its_groups_mean_prediction(unedited):
    run, names = unedited
    predicted = run.forest.predictor.predict(run.tree_data.answers)
    lowest = np.argsort(predicted)[:80]
    chart = kda.sections.profiles(run.sample, names["pushes"]).exhibits[0]
    assert chart.frame["value"].iloc[-1] == pytest.approx(
        np.average(predicted[lowest], weights=run.weights[lowest])
    )


def test_a_pair_of_answers_that_few_respondents_gave_is_suppressed():
    frame = make_ratings(600)
    rare = frame.index[(frame["a"] == 2) & (frame["b"] == 4)]
    run = Run([make_sample(frame.drop(rare[4:]))], None)
    table = run.dependence().table(("a", "b"), compute_dependence(run, "a", "b"))
    assert np.isnan(table.loc["2", "4"]) and table.loc["3", "3"] > 0
