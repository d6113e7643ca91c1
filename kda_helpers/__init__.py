"""Key driver analysis. Start with `analyze`, or with `open_run` in a notebook."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kda_helpers.api import Analysis, analyze
    from kda_helpers.errors import InputError
    from kda_helpers.methods import importance
    from kda_helpers.notebook import open_run
    from kda_helpers.render.label_placement import shortened
    from kda_helpers.report import sections
    from kda_helpers.report.exhibits.builders import bars

__all__ = ["Analysis", "InputError", "analyze", "bars", "importance", "open_run", "sections", "shortened"]
_MODULES = {
    "Analysis": "api",
    "analyze": "api",
    "bars": "report.exhibits.builders",
    "InputError": "errors",
    "importance": "methods",
    "open_run": "notebook",
    "shortened": "render.label_placement",
}


def __dir__() -> list[str]:
    """Return the module's attribute names, sorted, including the public ones not yet imported."""
    return sorted({*globals(), *__all__})


def __getattr__(name: str) -> Any:
    """Import and return the public attribute `name`. Raise AttributeError if there is none."""
    # Loaded on first use, so that `kda --help` and the kernel's launch do not wait for pandas.
    if name == "sections":
        return importlib.import_module("kda_helpers.report.sections")
    if name not in _MODULES:
        raise AttributeError(f"module 'kda_helpers' has no attribute {name!r}")
    return getattr(importlib.import_module(f"kda_helpers.{_MODULES[name]}"), name)
