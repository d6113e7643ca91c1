"""Times each feature beside its baseline, in one run. Usage: python -m benchmarks.speed [word ...]

With words, only the rows whose names hold one of them are run.
"""

import json
import platform
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain, count
from pathlib import Path
from threading import Event

import numpy as np
import psutil

from benchmarks.studies import (
    PREPROCESSING_SETTINGS,
    REAL_FILE_SETTINGS,
    TEMPORARY_DIRECTORY,
    WORK_DIRECTORY,
    write_demo_study,
    write_market_study,
    write_real_study,
    write_spss_study,
    write_synthetic_study,
    write_wide_study,
)
from benchmarks.timed import SHARED_DIRECTORY
from kda_helpers.resources import DEMO_STUDY

ROOT = Path(__file__).parents[1]
CARDS = SHARED_DIRECTORY / "data/payment_cards.csv"
REPEAT_UNDER_SECONDS = 4


@dataclass(frozen=True)
class Timing:
    seconds: float
    gigabytes: float
    values: list[float]


def measure_peak_memory(process: psutil.Process, ended: Event) -> int:
    """Sample the memory of `process` and its children. Listing children is slow, so it is done less often."""
    peak, processes = 0, [process]
    for sample_index in count():
        with suppress(psutil.Error):
            if sample_index % 8 == 0:
                processes = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in processes))
        if ended.wait(0.05):
            break
    return peak


def measure_once(command: tuple[object, ...]) -> Timing:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start, ended = time.perf_counter(), Event()
        process = psutil.Popen(list(map(str, command)), cwd=ROOT, stdout=out, stderr=errors)
        with ThreadPoolExecutor(1) as executor:
            peak = executor.submit(measure_peak_memory, process, ended)
            process.communicate()
            seconds = time.perf_counter() - start
            ended.set()
        out.seek(0), errors.seek(0)
        if process.returncode:
            raise SystemExit(f"{command} failed:\n{errors.read()[-2000:]}")
        inner = json.load(out) if "benchmarks.timed" in command else {"seconds": seconds, "values": []}
    return Timing(inner["seconds"], peak.result() / 1e9, inner["values"])


@cache
def measure_command(*command: object) -> Timing:
    """Time a command. A short one is run three times, and the median counts."""
    first = measure_once(command)
    runs = [first, *(measure_once(command) for _ in range(2 * (first.seconds < REPEAT_UNDER_SECONDS)))]
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def measure_textbook_script() -> Timing:
    return measure_command(sys.executable, SHARED_DIRECTORY / "baselines/textbook_script.py", CARDS)


def measure_call(*arguments: object) -> Timing:
    return measure_command(sys.executable, "-m", "benchmarks.timed", *arguments)


def measure_kda(command: str, study: Path) -> Timing:
    return measure_command(sys.executable, "-m", "kda_helpers", command, "--config", study)


def measure_report(study: Path) -> Timing:
    return measure_command(
        "make", "report", f"CONFIG={study}", f"OUT={WORK_DIRECTORY / 'reports' / study.stem}"
    )


def measure_drivers(study: Path) -> Timing:
    return measure_kda("drivers", study)


def measure_notebook(name: str, study: Path) -> Timing:
    return measure_command(
        sys.executable,
        "-m",
        "papermill",
        ROOT / "notebooks" / name,
        WORK_DIRECTORY / name,
        "-r",
        "source",
        study,
    )


@dataclass(frozen=True)
class Benchmark:
    name: str
    measure: Callable[[], Timing]
    baseline_name: str
    baseline: Callable[[], Timing]
    max_ratio: float | None = None
    gigabytes: float | None = None
    memory_ratio: float | None = None
    errors: Callable[[], Timing] | None = None  # gives the reference values for both errors


SCRIPT = ("textbook script", measure_textbook_script)
CARDS_REPORT = ("payment_cards report", lambda: measure_report(write_real_study(CARDS.name)))
DEMO_REPORT = ("the demo's report", lambda: measure_report(DEMO_STUDY))


def iter_real_file_benchmarks() -> Iterator[Benchmark]:
    for name in REAL_FILE_SETTINGS:
        max_ratio = 0.25 if name == CARDS.name else 0.4
        yield Benchmark(
            f"make report, {Path(name).stem}",
            lambda name=name: measure_report(write_real_study(name)),
            *SCRIPT,
            max_ratio,
            1,
        )
    yield Benchmark("make report, the demo", DEMO_REPORT[1], *SCRIPT, 0.4, 1)
    for name in REAL_FILE_SETTINGS:
        max_ratio = 0.04 if name == CARDS.name else 0.1
        yield Benchmark(
            f"kda drivers, {Path(name).stem}",
            lambda name=name: measure_drivers(write_real_study(name)),
            *SCRIPT,
            max_ratio,
        )


def iter_wide_file_benchmarks() -> Iterator[Benchmark]:
    for name, shape in {
        "social survey, 2,500 by 600, 110 drivers": {},
        "social survey, 4,000 by 400, 70 drivers": {"rows": 4000, "drivers": 70, "columns": 400},
        "social survey, 1,500 by 300, 40 drivers, yes/no": {
            "rows": 1500,
            "drivers": 40,
            "columns": 300,
            "binary": True,
        },
    }.items():
        yield Benchmark(
            f"make report, {name}",
            lambda shape=shape: measure_report(write_spss_study(**shape)),
            *SCRIPT,
            0.75,
            1,
        )
        yield Benchmark(
            f"kda drivers, {name}",
            lambda shape=shape: measure_drivers(write_spss_study(**shape)),
            *SCRIPT,
            0.15,
        )
    yield Benchmark(
        "kda drivers, 5,000 by 200", lambda: measure_drivers(write_synthetic_study(5000, 200)), *SCRIPT, 0.4
    )
    yield Benchmark(
        "kda drivers, 8,000 by 150, 3% missing",
        lambda: measure_drivers(write_synthetic_study(8000, 150, missing=0.03)),
        *SCRIPT,
        0.4,
    )
    for row_count in (2500, 8000):
        yield Benchmark(
            f"kda drivers, 3 among 10,000 columns, {row_count:,} rows",
            lambda row_count=row_count: measure_drivers(write_wide_study(10_000, row_count)),
            *SCRIPT,
            0.1,
            0.5,
        )
    yield Benchmark(
        "make report, 5,000 by 60",
        lambda: measure_report(write_synthetic_study(5000, 60)),
        *CARDS_REPORT,
        2.5,
    )


def iter_long_file_benchmarks() -> Iterator[Benchmark]:
    for kind, answers in (("ratings", "ratings"), ("decimals", "continuous")):
        yield Benchmark(
            f"make report, 3 million by 20 {kind}, CSV",
            lambda answers=answers: measure_report(write_synthetic_study(3_000_000, 20, answers=answers)),
            *CARDS_REPORT,
            2.5,
            2.5,
        )
    for name, run, row_count, shape in (
        ("make report, 50,000 by 20, 10% missing", measure_report, 50_000, {"missing": 0.1}),
        ("kda drivers, 50,000 by 20, yes/no", measure_drivers, 50_000, {"binary": True}),
        ("kda drivers, 30 million by 20, Parquet", measure_drivers, 30_000_000, {"suffix": "parquet"}),
    ):
        measure, tenth = (
            lambda run=run, size=size, shape=shape: run(write_synthetic_study(size, 20, **shape))
            for size in (row_count, row_count // 10)
        )
        yield Benchmark(name, measure, "a tenth of the rows", tenth, 10, 4, memory_ratio=10)


def iter_engine_benchmarks() -> Iterator[Benchmark]:
    solves = ("subset solves, 22", lambda: measure_call("subset_solves", 22))
    yield Benchmark(
        "analyze, 1,000 resamples of payment_cards",
        lambda: measure_call("from_file", write_real_study(CARDS.name), "shapley"),
        *SCRIPT,
        0.004,
    )
    yield Benchmark(
        "analyze, exact Shapley, 22 drivers", lambda: measure_call("shapley", 22), *solves, 1 / 100
    )
    yield Benchmark(
        "analyze, exact Shapley, 30 drivers", lambda: measure_call("shapley", 30, 30), *solves, 1.5, 1
    )
    for n in (50, 100):
        yield Benchmark(
            f"analyze, sampled Shapley, {n} drivers",
            lambda n=n: measure_call("shapley", n),
            "ls-spa",
            lambda n=n: measure_call("ls_spa", n),
            1 / 20,
            errors=lambda n=n: measure_call("many_orderings", n),
        )
    fits = ("statsmodels fits", lambda: measure_call("statsmodels_subsets"))
    yield Benchmark(
        "analyze, logistic Shapley, 10 by 40,000", lambda: measure_call("logistic"), *fits, 1 / 20
    )


def iter_feature_benchmarks() -> Iterator[Benchmark]:
    yield Benchmark(
        "kda codebook, social survey", lambda: measure_kda("codebook", write_spss_study()), *SCRIPT
    )
    yield Benchmark(
        "kda drivers, the demo, 20,000 resamples",
        lambda: measure_drivers(write_demo_study(resamples=20_000)),
        *SCRIPT,
    )
    yield Benchmark(
        "analyze, every method, payment_cards",
        lambda: measure_call("from_file", write_real_study(CARDS.name)),
        *SCRIPT,
    )
    yield Benchmark(
        "analyze, every method, 5,000 by 60",
        lambda: measure_call("from_file", write_synthetic_study(5000, 60)),
        *SCRIPT,
    )
    yield Benchmark(
        "analyze, advice, trust and differences, the demo",
        lambda: measure_call("advice", DEMO_STUDY),
        *SCRIPT,
    )
    for name, study in (
        ("payment_cards", lambda: write_real_study(CARDS.name)),
        ("3 million by 20", lambda: write_synthetic_study(3_000_000, 20, suffix="parquet")),
    ):
        yield Benchmark(
            f"notebook alone, Shapley, {name}",
            lambda study=study: measure_notebook("06_shapley.ipynb", study()),
            *SCRIPT,
        )
    for name, settings in {
        "filtered, derived, raked, in strata and with a focus": PREPROCESSING_SETTINGS,
        "in German and a client's colour": {"language": "de", "style": {"colour": "#00664f"}},
        "with topics found by meaning": {"keywords": None},
    }.items():
        yield Benchmark(
            f"make report, the demo {name}",
            lambda settings=settings: measure_report(write_demo_study(**settings)),
            *DEMO_REPORT,
        )
    yield Benchmark(
        "make report, 30 small groups, some withheld",
        lambda: measure_report(write_market_study(30, segments=("market", "brand"))),
        *CARDS_REPORT,
    )
    whole = ("one report of the same file", lambda: measure_report(write_market_study(10)))
    yield Benchmark(
        "make report, ten groups by each",
        lambda: measure_report(write_market_study(10, member="market")),
        *whole,
        6,
    )


def run_benchmark(row: Benchmark) -> tuple[str, bool]:
    baseline, result = row.baseline(), row.measure()
    ratio = result.seconds / baseline.seconds
    limits = [f"{row.max_ratio:.3g}"] if row.max_ratio else []
    target = "; ".join(limits + ([f"{row.gigabytes} GB"] if row.gigabytes else [])) or "none"
    max_memory = min(row.gigabytes or np.inf, (row.memory_ratio or np.inf) * baseline.gigabytes)
    is_met = ratio <= (row.max_ratio or np.inf) and result.gigabytes < max_memory
    remark = ""
    if row.errors:
        error, baseline_error = (
            np.linalg.norm(np.subtract(timing.values, row.errors().values)) for timing in (result, baseline)
        )
        is_met, remark = is_met and error <= baseline_error, f", error {error / baseline_error:.2f} of theirs"
    cells = (
        row.name,
        f"{result.seconds:.3g} s",
        f"{row.baseline_name}, {baseline.seconds:.3g} s",
        f"{ratio:.3g}{remark}",
        f"{result.gigabytes:.2f} GB",
        target + (" MISSED" if not is_met else ""),
    )
    return "| " + " | ".join(cells) + " |", is_met


def main(keywords: list[str]) -> int:
    if not CARDS.exists():
        raise SystemExit(
            f"The baselines and real files are not in {SHARED_DIRECTORY}. Set KDA_SHARED to their directory."
        )
    print(
        f"{psutil.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, "
        f"NumPy {np.__version__}\n"
    )
    print("| Work | Time | Baseline | Ratio | Peak memory | Target |\n|---|---|---|---|---|---|")
    miss_count = 0
    for row in chain(
        iter_real_file_benchmarks(),
        iter_wide_file_benchmarks(),
        iter_long_file_benchmarks(),
        iter_engine_benchmarks(),
        iter_feature_benchmarks(),
    ):
        if not keywords or any(keyword in row.name for keyword in keywords):
            text, is_met = run_benchmark(row)
            print(text, flush=True)
            miss_count += not is_met
    return bool(miss_count)


if __name__ == "__main__":
    with TEMPORARY_DIRECTORY:
        raise SystemExit(main(sys.argv[1:]))
