import pytest

from components.data import label_checks, label_warnings, overlap
from schemas import records, roles


@pytest.mark.parametrize(
    ("rare", "common"),
    [
        ("balence", "balance"),
        ("balnce", "balance"),
        ("ballance", "balance"),
        ("blaance", "balance"),
        ("Card Arrival", "card_arrival"),
        ("card_arival", "card_arrival"),
    ],
)
def test_a_slip_for_a_commoner_label_is_a_typo(rare, common):
    assert label_checks.typos({rare: 1, common: 9, "other": 30}) == [(rare, 1, common, 9)]


@pytest.mark.parametrize(
    "pair",
    [
        ("cat", "car"),
        ("level 1", "level 2"),
        ("plan_a", "plan_b"),
        ("-1", "1"),
        ("1.5", "15"),
        ("B-LOCATION", "I-LOCATION"),
        ("invalid", "valid"),
        ("import", "export"),
        ("grade+", "grade-"),
    ],
)
def test_labels_that_differ_on_purpose_are_no_typos(pair):
    assert label_checks.typos(dict(zip(pair, (1, 50), strict=True))) == []


def test_two_common_labels_are_no_typos_of_each_other():
    assert label_checks.typos({"billing": 40, "filling": 25}) == []


def test_only_case_spacing_and_sentence_marks_are_ignored():
    def is_same(first, second):
        return label_checks.plain_text([first]) == label_checks.plain_text([second])

    assert is_same("Where's my  card?", "wheres my card !!")
    assert not any(
        is_same(*pair) for pair in [("1.5", "15"), ("c++", "c"), ("?", "!"), (":)", ":(")]
    )


def test_a_runs_warnings_name_the_places():
    chosen = [roles.TEXT, roles.LABEL]

    def seen(line, text, label):
        row = {"text": text, "label": label, records.FILE: "a.csv", records.LINE: line}
        return label_warnings.sighting(row, chosen, overlap.row_digests(row, chosen)[0])

    trained = [seen(2, "my card", "card"), seen(3, "My card.", "fees"), seen(4, "a fee", "fees")]
    judged = [seen(5, "a fee!", "fees"), seen(6, "A FEE", "fees"), seen(7, "new", "card")]
    typo, conflict, near = label_warnings.warnings(trained, judged, {"balance": 9, "balence": 1})
    assert '"balence" (1 row) looks like a typo of "balance" (9)' in typo
    assert "a.csv:2 and a.csv:3" in conflict
    # The gate leaves out line 6 by itself.
    assert near.startswith("In 1 eval row, only the punctuation differs")
    assert "compare a.csv:5 with a.csv:4" in near
    assert label_warnings.warnings(trained[1:], judged[1:], {"card": 1, "fees": 3}) == []
