"""Each answer joins back to its row, and a table of answers keeps the input's cells."""

import types

import pytest

from components.inference import bulk
from components.inference.answer_tables import AnswerTable, checked_top, with_top
from components.inference.predictions import ids_of, open_inputs
from pipeline.scaffold.file_options import advising_options, file_settings
from schemas import roles
from schemas.errors import InputError
from schemas.sections.data import FileLayout

MANIFEST = types.SimpleNamespace(
    ids=[roles.ID],
    task=None,
    inputs=[roles.TEXT],
    outputs=["label", "probabilities", "logits"],
    vocabularies={"label": ["a", "b", "c"]},
)
ANSWER = {"id": "1", "label": "c", "probabilities": [0.1, 0.3, 0.6], "logits": [0, 1, 2]}


def tables(folder, files):
    for name, content in files.items():
        (folder / name).write_bytes(content.encode())
    return open_inputs(f"{folder}/*", MANIFEST, FileLayout())


@pytest.mark.parametrize(
    ("files", "ids"),
    [
        ({"a.csv": 'Title\n\ntext\na\n""\n"b\nc"\n\nd\n'}, ["1", "3", "5"]),
        ({"a.txt": "a\n\nb \rc\n  \nd\n"}, ["1", "3", "5"]),
        (
            {"a.csv": 'id,text\n1.0,a\n,b\n2,c\n"1,00",d\n007,e'},
            ["1.0", "a.csv:3", "2", "1,00", "007"],
        ),
        ({"a.json": '[{"id": 1.10, "text": ""}, {"id": 1e3, "text": ""}]'}, ["1.10", "1e3"]),
        ({"a.txt": "a\n\nb\n", "b.txt": "c\n"}, ["1", "3", "4"]),
        ({"a.csv": "id,text\n2,a\n", "b.txt": "c\n"}, ["2", "b.txt:1"]),
    ],
)
def test_an_id_is_kept_as_written_and_a_row_without_one_has_its_place(
    tmp_path, monkeypatch, files, ids
):
    opened = tables(tmp_path, files)
    found = [ids_of(MANIFEST, *row) for row in bulk.numbered_rows(opened)]
    assert [own["id"] for own in found] == ids
    assert (found[-1].get("file"), found[-1].get("line")) == (
        ("b.txt", 1) if "b.txt" in files else (None, None)
    )
    monkeypatch.setattr(bulk, "SPAN_ROWS", 2)
    monkeypatch.setattr(
        "components.base.jobs.Jobs.map", lambda _, work, pieces, scratch: list(map(work, pieces))
    )
    parts = bulk.map_parts(opened, lambda part: list(part.rows()), "", [])
    assert [ids_of(MANIFEST, *row) for rows in parts.values() for row in rows] == found


def table_rows(opened, answers, top=1, **manifest):
    manifest = types.SimpleNamespace(**vars(MANIFEST) | manifest)
    manifest.answer_keys = manifest.outputs
    table = AnswerTable(manifest, opened, bulk.overview(opened).columns, top)
    rows = list(table.rows(answers))
    assert all(list(row) == table.columns for row in rows)
    return rows


def test_a_table_keeps_every_cell_and_names_the_runners_up(tmp_path):
    opened = tables(tmp_path, {"a.csv": "text,Label,note,note,,\nhi,x,1,2,3,\n"})
    assert table_rows(opened, [ANSWER], top=2) == [
        {"text": "hi", "input_Label": "x", "note": "1", "note (column 4)": "2", "": "3"}
        | {"label": "c", "confidence": 0.6, "label_2": "b", "confidence_2": 0.3}
    ]


def test_a_key_that_first_occurs_late_is_a_column(tmp_path):
    opened = tables(tmp_path, {"a.jsonl": '{"text": "a"}\n' * 150 + '{"text": "a", "late": 1}'})
    assert [row["late"] for row in table_rows(opened, [ANSWER] * 151)][-2:] == [None, 1]


def test_the_exports_own_confidence_and_several_labels(tmp_path):
    opened, outputs = tables(tmp_path, {"a.txt": "hi\n"}), MANIFEST.outputs
    own = {"confidence": 0.5, "abstained": True}
    [row] = table_rows(opened, [ANSWER | own], outputs=[*outputs, *own])
    assert row == {"text": "hi", "label": "c", **own}
    several = {"label": "a,c", "labels": ["a", "c"], "probabilities": [0.9, 0.25, 0.8]}
    [row] = table_rows(opened, [several], top=2, outputs=[*outputs, "labels"])
    assert row == {
        "text": "hi",
        "label": "a,c",
        "confidence": 0.75,
        "label_2": "b",
        "confidence_2": 0.25,
    }


def test_top_in_json_lines_and_for_a_model_without_labels():
    [answer] = with_top([ANSWER], MANIFEST, checked_top(MANIFEST, 9))
    assert [tuple(own.values()) for own in answer["top"]] == [("c", 0.6), ("b", 0.3), ("a", 0.1)]
    scorer = types.SimpleNamespace(outputs=["score"], task=types.SimpleNamespace(type="regress"))
    with pytest.raises(InputError, match="--top: names labels"):
        checked_top(scorer, 2)


def test_a_file_that_changes_meanwhile_gives_no_shifted_table(tmp_path):
    for count in (1, 3):
        with pytest.raises(InputError, match="changed while"):
            table_rows(tables(tmp_path, {"a.txt": "a\nb\n"}), [ANSWER] * count)


def test_the_empty_rows_of_one_column_are_counted(tmp_path):
    [warning] = bulk.overview(tables(tmp_path, {"a.csv": 'text\na\n""\n\nb\n'})).warnings
    assert warning == f"Passed over 2 empty texts: {tmp_path}/a.csv:3, {tmp_path}/a.csv:4"


def test_the_advice_on_a_missing_column_can_be_followed(tmp_path):
    with (
        pytest.raises(InputError, match=r"give --set data\.columns\.text=\.\.\."),
        advising_options(),
    ):
        tables(tmp_path, {"a.csv": "No,Body\n1,hi\n"})
    given = file_settings(["data.columns.text=Body"])
    [table] = open_inputs(f"{tmp_path}/a.csv", MANIFEST, FileLayout(), given)
    assert list(bulk.usable_rows(table)) == [{"text": "hi"}]
