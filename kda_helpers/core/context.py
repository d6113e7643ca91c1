"""The cache of a run's fitted models and derived tables.

Each sample refers to one `Context`. A derived sample, such as a segment, gets a new one, and is itself
stored in its parent's context if it is reused. So a run's contexts form a tree that is freed with the run,
and the results for a temporary sample are freed with that sample. One weak-keyed table for the whole run
would not free them, because many results refer back to their sample.
"""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate

if TYPE_CHECKING:
    from kda_helpers.core.sample import Sample

type SampleFunction[**P, R] = Callable[Concatenate[Sample, P], R]


class Context:
    """The results of `cache_in_context` functions for one sample, keyed by function and arguments."""

    def __init__(self) -> None:
        """Start with an empty cache."""
        self.results: dict[Hashable, Any] = {}


def cache_in_context[**P, R](function: SampleFunction[P, R]) -> SampleFunction[P, R]:
    """Cache a function's result in the context of the sample that is its first argument.

    The other arguments must be hashable. As with `functools.cache`, a positional argument, a keyword
    argument and an omitted default are different keys. Callers share the result and must not modify it.
    Threads that miss the cache together each call `function`, and all receive the first result stored.
    """

    @wraps(function)
    def get_result(sample: Sample, /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Return the result cached in `sample.context` for these arguments, calling `function` on a miss."""
        results, key = sample.context.results, (function, args, tuple(kwargs.items()))
        if key not in results:
            results.setdefault(key, function(sample, *args, **kwargs))
        result: R = results[key]
        return result

    return get_result
