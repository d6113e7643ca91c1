"""Property tests: a corrupted CSV file is read or rejected, and formatted numbers are parsed exactly."""

from hypothesis import given, settings
from hypothesis import strategies as st

from kda_helpers.errors import InputError
from kda_helpers.io.numbers import parse_number
from tests.methods.test_properties import DETERMINISTIC, assert_valid_importance
from tests.support import make_ratings, run_analysis

TOKENS = [b"", *(bytes([byte]) for byte in b'",;\n\r\0\xffx%-. '), b"1e999", b"Total", b"Yes", b"Poor"]
# An edit is the offset and length of a byte range, and its replacement.
EDITS = st.tuples(st.integers(0, 400), st.integers(0, 12), st.sampled_from(TOKENS) | st.binary(max_size=3))


@settings(DETERMINISTIC, max_examples=400)
@given(st.lists(EDITS, max_size=8))
def test_corrupted_file_is_read_or_rejected(tmp_path, edits):
    content = make_ratings(40).to_csv(index=False).encode()
    for start, length, replacement in edits:
        content = content[:start] + replacement + content[start + length :]
    (tmp_path / "survey.csv").write_bytes(content)
    try:
        assert_valid_importance(run_analysis(tmp_path / "survey.csv").importance)
    except InputError as error:
        assert len(str(error)) < 900 and not error.__cause__


@DETERMINISTIC
@given(
    st.integers(-(10**11), 10**11),
    st.sampled_from([".,", ",.", ", ", ".'"]),
    st.sampled_from(["{}", "{}%", "€ {}", " {} "]),
)
def test_formatted_numbers_round_trip(cents, separators, template):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(".,", separators))
    assert parse_number(template.format(text), separators[0]) == cents / 100
