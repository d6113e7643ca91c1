"""The `assert_wording` fixture: the one way in which a test checks a sentence that a client reads.

The expected sentences are in snapshots/, one file for each test module. After rewording, run
`pytest --update-wording` and review the difference.
"""

import json
from itertools import count
from pathlib import Path

import pytest

SNAPSHOTS = Path(__file__).with_name("snapshots")


def pytest_addoption(parser):
    parser.addoption("--update-wording", action="store_true", help="rewrite the snapshots of sentences")


@pytest.fixture
def assert_wording(request):
    """Return a function that compares a sentence, or a list of them, with this test's next snapshot."""
    path = SNAPSHOTS / f"{request.module.__name__.removeprefix('tests.')}.json"
    call_numbers = count(1)

    def compare_with_snapshot(text):
        key, sentences = (
            f"{request.node.name} {next(call_numbers)}",
            [text] if isinstance(text, str) else list(text),
        )
        snapshots = json.loads(path.read_text("utf-8")) if path.exists() else {}
        if request.config.getoption("--update-wording"):
            snapshots[key] = sentences
            path.write_text(
                json.dumps(snapshots, indent=1, ensure_ascii=False, sort_keys=True) + "\n", "utf-8"
            )
        assert sentences and sentences == snapshots.get(key), (
            "If this is intended, run pytest --update-wording."
        )

    return compare_with_snapshot
