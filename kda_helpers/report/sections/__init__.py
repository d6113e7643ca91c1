"""The public section builders. Each returns one finding with its exhibits, to pass to `run.show`."""

# ruff: noqa: F401
from kda_helpers.report.sections.advice import basics, importance, priorities, prize, simulator, standing
from kda_helpers.report.sections.agreement import comparison
from kda_helpers.report.sections.checks import answers, data_checks, overlap
from kda_helpers.report.sections.expectations import expectations, stated_importance
from kda_helpers.report.sections.groups import banner, combinations, outcomes, segments, waves
from kda_helpers.report.sections.methods import (
    chi_square,
    correlation,
    dominance,
    regression,
    relative_weights,
    shapley,
    stepwise,
    usefulness,
)
from kda_helpers.report.sections.opening import answer, trust
from kda_helpers.report.sections.profile import profile
from kda_helpers.report.sections.rivals import gap, rivals
from kda_helpers.report.sections.themes import themes
from kda_helpers.report.sections.topics import comments
from kda_helpers.report.sections.total import against_total
from kda_helpers.report.sections.trees import (
    dependence,
    forest,
    pairs,
    permutation,
    profiles,
    shap,
    tree,
    two_way,
)
