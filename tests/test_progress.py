"""Progress shows on a terminal, and never in a log."""

import io
import sys
import threading

from kda_helpers import progress


class FakeStream(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.is_terminal, self.ranking = is_terminal, threading.Event()

    def isatty(self):
        return self.is_terminal

    def write(self, text):
        if "Ranking" in text:
            self.ranking.set()
        return super().write(text)


def test_a_terminal_sees_the_step_and_then_a_clean_line(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := FakeStream(True))
    with progress.show_progress("Reading", delay=0.01), progress.show_progress("Again"):
        progress.report_step("Ranking \x1b[2J\nprice")
        assert terminal.ranking.wait(10)
        progress.print_note("A note")
    output = terminal.getvalue()
    assert "Ranking  [2J price" in output and "\rA note\n" in output and "Again" not in output
    assert not output.rstrip("\r").rpartition("\r")[2].replace("A note", "").strip()


def test_a_log_gets_the_notes_alone(monkeypatch):
    monkeypatch.setattr(sys, "stderr", log := FakeStream(False))
    with progress.show_progress("Reading", delay=0.01):
        progress.report_step("Ranking")
        progress.print_note("A note")
        assert not log.ranking.wait(2 * progress.REFRESH_SECONDS)
    assert log.getvalue() == "A note\n"
