"""The SHAP importance of the regression model."""

from kda_helpers.core.sample import Sample
from kda_helpers.methods._base import Estimates, Method
from kda_helpers.models.regression import get_family
from kda_helpers.models.shap_values import explain_linear


def compute(sample: Sample) -> Estimates:
    """Compute each driver's weighted mean absolute SHAP value in the regression (Lundberg and Lee 2017).

    A row's SHAP value is b * (x - mean(x)), summed over the driver's columns.

    Returns
    -------
    Estimates
        `values` has shape (n_drivers,), in the outcome's unit, or in log-odds for a logistic model.
    """
    unit = get_family(sample).unit
    notes = [f"The regression's SHAP values are in {unit}."] if unit else []
    return Estimates(explain_linear(sample).mean_absolute, notes=notes, rows=len(sample))


METHOD = Method("SHAP, regression", "Others held fixed", "Mean absolute SHAP value", 22, compute)
