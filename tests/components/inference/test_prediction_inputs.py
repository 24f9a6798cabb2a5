import types

import pytest

from components.base.runners import check_options
from components.inference.predictions import open_inputs
from schemas import roles
from schemas.errors import InputError
from schemas.sections.data import FileLayout
from schemas.tasks import ClassifyOptions, RetrieveOptions

BARE = {"header": ["label", "text"]}


@pytest.mark.parametrize(
    ("trained", "name", "content"),
    [
        ({}, "a.txt", "café\ntext\n"),
        ({}, "a.md", "café\n\ntext\n"),
        ({}, "a.txt", "id,text,label\n1,café,x\n2,text,x\n"),
        ({"columns": {"text": "body"}}, "a.csv", "Body\ncafé\ntext\n"),
        ({"encoding": "cp1252"}, "a.txt", "café\ntext\n"),
        ({"format": "jsonl"}, "a.txt", '{"text": "café"}\n{"text": "text"}\n'),
        (BARE, "a.txt", "x\tcafé\nx\ttext\n"),
        (BARE, "a.txt", "café\ntext\n"),
        (BARE, "a.tsv", "x\tcafé\nx\ttext\n"),
        (BARE, "a.csv", "text\ncafé\ntext\n"),
        (BARE, "a.jsonl", '{"text": "café"}\n{"text": "text"}\n'),
    ],
)
def test_a_file_is_read_like_the_training_files_or_by_role(tmp_path, trained, name, content):
    layout = FileLayout(**trained)
    (tmp_path / name).write_text(content, layout.encoding)
    manifest = types.SimpleNamespace(ids=[roles.ID], inputs=[roles.TEXT], task=ClassifyOptions())
    [table] = open_inputs(str(tmp_path / name), manifest, layout)
    assert [row.values["text"] for row in table.rows()] == ["café", "text"]


def test_queries_alone_are_sent_to_the_command_that_embeds(tmp_path):
    (tmp_path / "a.csv").write_text("id,query\n1,red fox\n")
    task = RetrieveOptions()
    manifest = types.SimpleNamespace(ids=[], inputs=[r for r in task.roles if r.served], task=task)
    with pytest.raises(InputError, match=r"columns: query, document.*use `weft embed`"):
        open_inputs(str(tmp_path / "a.csv"), manifest, FileLayout())


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--direct_num_workers=two", "invalid int value"),
        ("--runner=Nope", "Unexpected pipeline runner: Nope"),
        ("--direct_num_wrokers=2", 'Did you mean "--direct_num_workers"'),
    ],
)
def test_a_bad_beam_flag_is_named(flag, message):
    with pytest.raises(InputError, match=message):
        check_options([flag])
