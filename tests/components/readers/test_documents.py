import pytest

from components.readers import line_formats
from components.readers.tables import open_data
from schemas.sections.data import Data
from schemas.tasks import PretrainOptions


def table(folder, content):
    (folder / "a.txt").write_bytes(content.encode())
    return open_data(Data(train=str(folder / "a.txt")), "train", PretrainOptions.roles)[0]


@pytest.mark.parametrize(
    "content",
    [
        'text\n"One,\ttwo\n\nThree',
        '\ufefftext \r\n"One,\ttwo\r\n \t\r\n\r\nThree\r\n\r\n',
        '\r\rtext\r"One,\ttwo\r\r\ufeffThree\r',
    ],
)
def test_blank_lines_separate_documents(tmp_path, content):
    texts = [row.values["text"] for row in table(tmp_path, content).rows()]
    assert texts == ['text\n"One,\ttwo', "Three"]


def test_spans_give_the_same_documents_and_a_file_without_blank_lines_is_split(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(line_formats, "LONGEST_DOCUMENT", 4)
    opened = table(tmp_path, "ab\ncd\nef\n\n\ngh\n\nijklmn\no\n")
    rows = [row for span in opened.reader.spans(2, 99) for row in opened.rows(span)]
    expected = [(1, "ab\ncd"), (3, "ef"), (6, "gh"), (8, "ijklmn"), (9, "o")]
    assert [(row.line, row.values["text"]) for row in rows] == expected
