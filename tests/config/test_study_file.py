"""A syntax error in a study file raises an error that gives the line and the fix."""

from pathlib import Path

import pytest

from kda_helpers.config.study_file import load_study
from kda_helpers.errors import InputError


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("drivers = " + "[" * 5000 + "]" * 5000, "nested over 20 levels"),
        ("[filter]\nage = " + "[" * 300 + "]" * 300, "nested over 20 levels"),
        ("[filter]\nage = " + "{a = " * 5000 + "1" + "}" * 5000, "nested over 20 levels"),
        ("[derive]\n" + "a." * 900 + "a = 1", "nested over 20 levels"),
        ('title = "x"\ndata = "C:\\Users\\me\\survey.csv"', "Line 2 .*single quotes"),
        ('data = "D:\\surveys\\q1.csv"', "Line 1 .*single quotes"),
        ('data = "C:\\new\\table.csv"', "control character.*single quotes"),
        ('[style]\nlogo = "C:\\brand\\new.png"', "control character.*single quotes"),
        ("outcome = “q1”", "Line 1 .*curly"),
        ('seed = 1\r\noutcome = "q1”\r\nresamples = 0', "Line 2 .*curly"),
        ("drivers = [‘a’, ‘b’]", "curly"),
        ("outcome = ", "Line 1 is not valid TOML: outcome ="),
        ("outcome = “q1”".encode("cp1252"), "Save it as UTF-8"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_invalid_study_file_names_the_cause(tmp_path, content, expected):
    path = tmp_path / "study.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=f"(?s){expected}") as raised:
        load_study(path)
    assert len(str(raised.value).replace(str(path), "")) < 300


def test_backslashes_and_curly_quotes_are_kept_where_they_are_valid(tmp_path):
    path = tmp_path / "study.toml"
    path.write_text("data = 'new\\table.csv'\ntitle = \"The “best” shop\"", encoding="utf-8")
    study = load_study(path)
    assert (study.data, study.title) == ((tmp_path / Path("new\\table.csv"),), "The “best” shop")
