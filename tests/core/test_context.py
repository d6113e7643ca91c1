"""Cached results are keyed by function and arguments, shared between threads, and freed with their sample."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import kda_helpers as kda
from kda_helpers.core.context import cache_in_context
from kda_helpers.models.tree_data import get_tree_data
from tests.support import make_ratings, make_sample, run_analysis


def test_cache_is_keyed_by_sample_function_and_arguments():
    sample = make_sample(make_ratings())
    create_first, create_second = (cache_in_context(lambda sample, key: object()) for _ in range(2))
    result = create_first(sample, 1)
    assert create_first(sample, 1) is result
    assert create_first(sample, 2) is not result
    assert create_second(sample, 1) is not result
    assert create_first(sample.select_rows(slice(100)), 1) is not result
    assert create_first(sample, key=1) is not create_first(sample, key=2)


def test_threads_that_miss_the_cache_together_get_one_result():
    barrier = Barrier(4, timeout=30)

    @cache_in_context
    def create_result(sample):
        barrier.wait()
        return object()

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(create_result, [make_sample(make_ratings())] * 4))) == 1


def test_results_are_freed_with_a_derived_sample_that_they_refer_to():
    sample = make_sample(make_ratings(), resamples=0)
    subset = sample.select_rows(slice(100))
    kda.importance(subset, "shapley")
    reference = weakref.ref(get_tree_data(subset))
    assert reference().sample is subset
    del subset
    gc.collect()
    assert reference() is None


def test_results_are_freed_with_the_analysis():
    analysis = run_analysis(make_ratings())
    reference = weakref.ref(analysis.predictor)
    gc.collect()
    assert reference() is analysis.predictor
    del analysis
    gc.collect()
    assert reference() is None
