"""Respondents are identified by their ids, within or across waves."""

import pytest

from tests.io.support import format_csv, write_file
from tests.support import (
    make_ratings,
    make_sample,
)


@pytest.mark.parametrize("placeholder", ["N/A", "anonymous", "-", 0, ""])
def test_placeholder_ids_are_distinct_respondents(placeholder):
    ids = [placeholder] * 30 + [100 + row // 2 for row in range(370)]
    assert make_sample(make_ratings().assign(id=ids)).log.respondents == 30 + 185


@pytest.mark.parametrize("repeats", [1, 2])
def test_ids_that_restart_in_each_wave_are_distinct_by_default(repeats, tmp_path):
    waves = [make_ratings(100, seed).assign(id=lambda f: f.index // repeats + 1) for seed in range(2)]
    paths = [write_file(tmp_path, format_csv(wave), f"wave{number}.csv") for number, wave in enumerate(waves)]
    sample = make_sample(paths)
    assert sample.log.respondents == 200 / repeats and sample.driver_names == ["a", "b", "c"]
    assert make_sample(**sample.study.to_settings()).log.respondents == 200 / repeats
    assert make_sample(paths, respondent="id").log.respondents == 100 / repeats


def test_panel_ids_link_respondents_across_waves(tmp_path):
    waves = [make_ratings(100, seed).assign(id=lambda f: 40_517 + 37 * f.index) for seed in range(2)]
    paths = [write_file(tmp_path, format_csv(wave), f"wave{number}.csv") for number, wave in enumerate(waves)]
    assert make_sample(paths).log.respondents == 100
