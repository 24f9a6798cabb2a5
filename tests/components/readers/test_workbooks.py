import pickle
import re
import zipfile

import openpyxl
import pytest

from components.readers import workbook
from components.readers.table import Table
from pipeline.scaffold.spec_inference import infer_spec
from schemas.errors import InputError
from schemas.sections.data import FileLayout
from schemas.tasks import ClassifyOptions

ROWS = [["red fox", "NA"], ["crème", 1]]
PLAIN = [["text", "label"], *ROWS]
CLEAN = [{"text": "red fox", "label": "NA"}, {"text": "crème", "label": "1"}]


@pytest.fixture
def table(tmp_path):
    def table(sheets, **layout):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name == "hidden" else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "a.XLSX")
        return Table(str(tmp_path / "a.XLSX"), FileLayout(**layout), ClassifyOptions.roles)

    return table


@pytest.mark.parametrize(
    ("sheets", "layout"),
    [
        ({"a": PLAIN}, {}),
        ({"a": [["Tickets"], [], [" Text ", "LABEL"], [], ROWS[0], [" "], ["crème", 1.0]]}, {}),
        ({"a": [[None, *row, None, ""] for row in PLAIN]}, {}),
        ({"a": [PLAIN[0], ROWS[0], PLAIN[0], ROWS[1]]}, {}),
        ({"notes": [["who", "when"], ["me", "May"]], "a": PLAIN, "hidden": PLAIN[:2]}, {}),
        ({"May": PLAIN[:2], "2026": PLAIN}, {"sheet": "2026"}),
        ({"a": ROWS}, {"header": ["text", "label"]}),
    ],
)
def test_workbooks_as_people_save_them(table, sheets, layout):
    opened = pickle.loads(pickle.dumps(table(sheets, **layout)))
    spans = opened.reader.spans(1, 1)
    assert [row.fault or row.values for span in spans for row in opened.rows(span)] == CLEAN


def test_a_bad_row_has_its_number_in_the_sheet(table):
    rows = list(table({"a": [["Title"], PLAIN[0], [], ["one_x000D_\ntwo", "x"], ["alone"]]}).rows())
    assert (rows[0].line, rows[0].values["text"]) == (4, "one\r\ntwo")
    assert (rows[1].line, '"label" is empty' in rows[1].fault) == (5, True)


@pytest.mark.parametrize(
    ("sheets", "layout", "message"),
    [
        (
            {"May": PLAIN, "June": PLAIN},
            {},
            "May, June all have the columns. Name one in data.sheet",
        ),
        ({"May": PLAIN}, {"sheet": "Mai"}, 'Did you mean "May"'),
        ({"May": [["q", "kind"], *ROWS]}, {}, "It has: q, kind"),
        ({}, {}, "is empty"),
    ],
)
def test_an_unclear_workbook_is_explained(table, sheets, layout, message):
    with pytest.raises(InputError, match=message):
        table(sheets, **layout)


def test_a_workbook_past_the_limit_is_not_unpacked(table, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to over"):
        table({"a": PLAIN})


def test_a_spec_is_inferred_from_the_sheet_with_the_table(table):
    opened = table({"About": [["Exported in May"]], "a": [*PLAIN, *ROWS]})
    assert infer_spec(opened.path, FileLayout(), None).columns == {"text": "text", "label": "label"}


def test_a_cell_without_a_value_is_never_an_empty_text(table):
    cells = [["=A1&A1", "x"], ["#REF!", "x"], ["a", "x", "=1/0"], ["=B1", "=B1"], [None, "x"]]
    first, second, third, fourth, empty = table({"a": [PLAIN[0], *cells]}).rows()
    assert first.fault == fourth.fault
    assert first.fault.startswith('"text" is a formula whose result the file does not store')
    assert second.fault.startswith('"text" holds the error #REF!')
    assert (third.fault, empty.fault, empty.values["text"]) == (None, None, "")


@pytest.mark.parametrize(
    ("stored", "flag", "text"),
    [(b' t="str"><f>B1</f><v>a</v>', b"0", "a"), (b' t="str"><f>B1</f><v></v>', b"0", "")]
    + [(b"><f>B1</f><v>0</v>", flag, text) for flag, text in [(b"0", "0"), (b"1", None)]],
)
def test_a_formula_gives_its_stored_result_unless_that_is_a_placeholder(table, stored, flag, text):
    opened = table({"a": [PLAIN[0], ["=B1", "x"]]})
    with zipfile.ZipFile(opened.path) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    with zipfile.ZipFile(opened.path, "w") as book:
        for name, part in parts.items():
            part = re.sub(rb"><f>B1</f><v ?(/>|></v>)", stored, part)
            book.writestr(name, part.replace(b'OnLoad="1"', b'OnLoad="%s"' % flag))
    assert next(opened.rows()).values.get("text") == text


def test_an_id_has_the_zeros_that_the_sheet_shows(table):
    opened = table({"a": [["text", "label", "id"], ["a", "x", 7]]})
    book = openpyxl.load_workbook(opened.path)
    book["a"]["C2"].number_format = "000"
    book.save(opened.path)
    assert next(opened.rows()).values["id"] == "007"
