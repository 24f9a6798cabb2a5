from xml.etree import ElementTree

import pytest

from components.evaluation.report.page import templates
from schemas.artifacts.results import Case


def cells(**case):
    parts = templates().get_template("parts.html").module
    table = parts.case_table([Case(id="a.csv:2", answered="no", **case)], None)
    rows = ElementTree.fromstring(str(table).replace("&nbsp;", " ")).iter("tr")
    return [["".join(cell.itertext()) for cell in row] for row in rows]


@pytest.mark.parametrize(
    ("inputs", "heads", "shown"),
    [
        ({"text": "<b>", "text_pair": "x"}, ["Text", "Text_pair"], ["<b>", "x"]),
        ({"a": "1", "b": "<b>", "c": "3", "d": "4"}, ["Inputs"], ["a 1 · b <b> · c 3 · d 4"]),
    ],
)
def test_many_inputs_share_a_column(inputs, heads, shown):
    assert cells(inputs=inputs, expected="yes") == [
        ["Row", *heads, "Expected", "This model"],
        ["a.csv:2", *shown, "yes", "no"],
    ]


def test_where_nothing_is_expected_there_is_no_column_for_it():
    assert cells(inputs={"text": "x"}, expected="")[0] == ["Row", "Text", "This model"]
