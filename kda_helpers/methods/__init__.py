"""The importance methods. Each is a module named by its id that defines `METHOD` and imports no other."""

import importlib
import pkgutil
from functools import cache
from typing import Any

from kda_helpers.core.context import cache_in_context
from kda_helpers.core.result import Result
from kda_helpers.core.sample import Sample
from kda_helpers.errors import InputError, format_unknown_name
from kda_helpers.methods._base import Method, build_custom_method

HEADLINE_METHOD = "shapley"
_METHOD_IDS = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]


@cache
def get_method(name: str) -> Method:
    """Import and return the method with the id `name`. Raise InputError if there is none."""
    if name not in _METHOD_IDS:
        raise InputError(format_unknown_name("method", name, _METHOD_IDS))
    return importlib.import_module(f"{__name__}.{name}").METHOD


def get_result_method(result: Result) -> Method:
    """Return the built-in `Method` whose id is `result.method`.

    If `result.options` has a "title", build a custom `Method` that returns the result's estimates instead.
    """
    if "title" not in result.options:
        return get_method(result.method)
    title, family = result.options["title"], result.options["family"]
    return build_custom_method(result.table["estimate"], result.table["direction"], title, family)


def list_methods() -> list[str]:
    """Return the ids of all built-in methods, in report order."""
    return sorted(_METHOD_IDS, key=lambda name: get_method(name).position)


def check_method_names(names: tuple[str, ...] | None) -> None:
    """Raise InputError if any of `names` is not a method id. This can run before any data is read."""
    for name in names or ():
        get_method(name)


def select_methods(sample: Sample) -> tuple[list[str], dict[str, str]]:
    """Return the ids of the requested methods that apply to `sample`, and a dict of id to skip reason.

    The requested methods are `sample.study.methods`, or all built-in methods if that is empty.
    """
    requested = sample.study.methods or list_methods()
    skipped = {name: reason for name in requested if (reason := get_method(name).get_skip_reason(sample))}
    return [name for name in requested if name not in skipped], skipped


def importance(sample: Sample, name: str, **options: Any) -> Result:
    """Compute the importance of each driver by one method.

    Parameters
    ----------
    sample : Sample
        The prepared data, such as `run.sample`.
    name : str
        The method's id, such as "shapley".
    **options
        Keyword arguments of the method's `compute` function. With none, the result is cached.

    Returns
    -------
    Result
        A copy, which the caller may modify.

    Raises
    ------
    InputError
        If the method or an option is unknown, or the method does not apply to `sample`.
    """
    result = get_method(name).run(name, sample, **options) if options else _run_with_defaults(sample, name)
    return result.copy()


@cache_in_context
def _run_with_defaults(sample: Sample, name: str) -> Result:
    """Return the `Result` of the importance method `name` with its default options, cached per sample."""
    return get_method(name).run(name, sample)
