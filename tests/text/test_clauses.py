"""Comments are split into clauses, which keep only their content words."""

import pytest

from kda_helpers.text.clauses import Grammar


@pytest.mark.parametrize(
    ("comment", "expected"),
    [
        ("It's too expensive, but the staff are lovely and helpful.", ["expensive", "staff", "helpful"]),
        ("Nothing at all, I don't know", []),
        ("Slow app! Write to ann.lee@mail.example or +44 20 7946 0958", ["slow app", "write"]),
        ("Das Bad war zu klein und nichts ist mir zu laut", ["bad klein", "laut"]),
        ("L'addition est salée mais je n'ai rien à signaler", ["addition salée"]),
        ("Il prezzo è troppo alto e non so", ["prezzo alto"]),
        ("料金が高いです。特にありません", ["料金 高"]),
    ],
)
def test_clauses_exclude_filler_and_contact_details(comment, expected):
    grammar = Grammar.from_comments([comment])
    assert [grammar.extract_content(clause) for clause in grammar.split_clauses(comment)] == expected
