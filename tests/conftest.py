"""Which tests may be left out, and the one line that says so."""

import gc
from collections import Counter

import pytest

from tests.support import ALLOWED_SKIP_REASONS, SHARED_DATA

NO_FILES = "the public data files"
DESELECTED_COUNT = pytest.StashKey[int]()
# These build whole reports. Starting with them lets both workers finish together.
SLOWEST = [
    "test_demo",
    "test_end_to_end",
    "test_failures",
    "test_localization",
    "test_page",
    "test_upstream",
    "test_released_project",
    "test_group_reports",
]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    positions = {name: position for position, name in enumerate(SLOWEST)}
    items.sort(key=lambda item: positions.get(item.path.stem, len(positions)))
    if not SHARED_DATA.is_dir():
        deselected = [item for item in items if item.get_closest_marker("shared")]
        items[:] = [item for item in items if not item.get_closest_marker("shared")]
        config.stash[DESELECTED_COUNT] = getattr(config, "workeroutput", {})["left_out"] = len(deselected)
    gc.freeze()  # or every full collection walks through all the libraries


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    if deselected := getattr(node, "workeroutput", {}).get("left_out"):
        node.config.stash[DESELECTED_COUNT] = deselected


def _get_skip_reason(report):
    return report.longrepr[2].removeprefix("Skipped: ") if isinstance(report.longrepr, tuple) else ""


def _reject_unexpected_skip(report):
    if report.skipped and _get_skip_reason(report) not in ALLOWED_SKIP_REASONS:
        reason = _get_skip_reason(report) or f"xfail {vars(report).pop('wasxfail')}"
        report.outcome = "failed"
        report.longrepr = (
            f"Skipped for: {reason}. Here a test may skip only for {' or '.join(ALLOWED_SKIP_REASONS)}."
        )
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _reject_unexpected_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _reject_unexpected_skip((yield))


def pytest_terminal_summary(terminalreporter, config):
    counts = Counter({NO_FILES: config.stash.get(DESELECTED_COUNT, 0)})
    counts += Counter(map(_get_skip_reason, terminalreporter.stats.get("skipped", [])))
    if counts:
        summary = ", ".join(f"{count} that need {reason}" for reason, count in counts.items())
        terminalreporter.write_line(f"Tests not run: {summary}. See docs/testing.md.")
