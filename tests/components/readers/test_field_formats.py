"""JSON arrays, the exports of labelling tools, folders, triplets and escaped quotes."""

import csv
import importlib
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from components.data import fingerprints
from components.readers import delimited, json_formats
from components.readers.tables import open_data
from schemas.errors import InputError
from schemas.spec.file import SpecFile
from schemas.steps.data import ExampleGenConfig


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def project(files, task="classify", **data):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, dict):
                pq.write_table(pa.table(content), tmp_path / name)
            else:
                content = content if isinstance(content, str | bytes) else json.dumps(content)
                (tmp_path / name).write_bytes(
                    content if isinstance(content, bytes) else content.encode()
                )
        data = {"train": next(iter(files)).partition("/")[0], **data}
        spec, problems = SpecFile.from_values({"name": "m", "task": task, "data": data}).validate()
        if problems:
            raise InputError(*problems)
        return spec

    return project


def rows(spec, name="train"):
    tables = open_data(spec.data, name, spec.task.chosen_roles)
    return [row.fault or tuple(row.values.values()) for table in tables for row in table.rows()]


PAIR = '{"text": "a", "label": 1.5}', '{\n"text": "b]", "label": "x"\n}'


@pytest.mark.parametrize("chunk", [1, 5, 1000])
@pytest.mark.parametrize(
    "form",
    [
        "[%s,%s]",
        "\n[\n%s\n,\n%s,\n]\n",
        "%s\n%s",
        "[%s][%s]",
        '{"v": 10, "data": [%s, %s], "n": 2}',
    ],
)
def test_json_objects_in_any_arrangement(project, monkeypatch, form, chunk):
    monkeypatch.setattr(json_formats, "_CHUNK", chunk)
    assert rows(project({"a.json": form % PAIR[::-1]})) == [("b]", "x"), ("a", "1.5")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"[{PAIR[0]},\n\n{{'text': 1}}]", r"a\.json:3: is not valid JSON"),
        (f'[{PAIR[0]},\n{{"text": "cut', r"a\.json:2: is not valid JSON"),
        (f'{{"train": [{PAIR[0]}], "test": [{PAIR[0]}]}}', 'a second array, "test"'),
        (f'[{{"text": "{"a" * 300}"}}]', "a row is over 100 characters"),
        ("[]", "has no rows"),
        ('["a", "b"]', "is not a JSON object"),
    ],
)
def test_a_bad_json_array_is_explained(project, monkeypatch, content, message):
    monkeypatch.setattr(json_formats, "MAX_ROW_LENGTH", 100)
    monkeypatch.setattr(json_formats, "_CHUNK", 8)
    with pytest.raises(InputError, match=message):
        rows(project({"a.json": content}))


def annotation(*choices, **flags):
    item = {"from_name": "topic", "to_name": "t", "type": "choices", "value": {"choices": choices}}
    return {"result": [item], **flags}


def test_a_label_studio_export_gives_what_its_annotations_agree_on(project):
    x, y = annotation("x"), annotation("y")
    cases = [[], [x], [annotation("x", was_cancelled=True)], [x, y, y], [x, y]]
    cases.append([x, x, annotation("y", ground_truth=True)])
    tasks = [
        {"id": n, "data": {"label": 7, "body": "t"}, "annotations": own, "predictions": [x]}
        for n, own in enumerate(cases)
    ]
    found = rows(project({"a.json": tasks}))
    assert [found[n] for n in (1, 3, 5)] == [("t", "x", "1"), ("t", "y", "3"), ("t", "y", "5")]
    assert found[0] == found[2] == '"topic" says that the row has no label.'
    assert "annotations that disagree" in found[4]


def test_fasttext_lines_as_its_examples_and_doccano_write_them(project):
    text = "__label__b __label__a one\n__label__3 , two , 2\nthree __label__a\n"
    text += "__label__a\tfour __comment__hm\n"
    found = rows(project({"a.txt": text}, {"type": "classify", "multi_label": True}))
    assert found == [("one", "a\nb"), ("two , 2", "3"), ("three", "a"), ("four", "a")]


def test_an_escape_character_is_advised_and_drops_no_other_backslash(project):
    files = {"a.csv": 'text,label\n"a 24\\" screen, cracked",x\nC:\\new\\, \\\\,y\n'}
    assert all("Set data.escape: '\\'" in fault for fault in rows(project(files)))
    assert rows(project(files, escape="\\")) == [
        ('a 24" screen, cracked', "x"),
        ("C:\\new, \\", "y"),
    ]


def test_advice_on_quotes_never_takes_back_what_the_spec_has_set(project):
    files = {"a.csv": 'text,label\n"a" b, c,x\nd,y\ne,y\n'}
    assert "data.quoted: false" in rows(project(files))[0]
    for quoted in (True, False):
        assert "data.quoted" not in rows(project(files, quoted=quoted))[0]


def test_a_quoted_cell_past_the_limit_is_called_too_long(project):
    before = csv.field_size_limit(50)
    try:
        with pytest.raises(InputError, match=r"a\.csv:2: a cell starts here and is over"):
            rows(project({"a.csv": 'text,label\n"' + "a line\n" * 20 + '",x\n'}))
    finally:
        csv.field_size_limit(before)
    assert before == delimited.MAX_ROW_LENGTH


def test_rows_that_end_with_cr_may_have_a_line_feed_in_a_cell(project):
    assert rows(project({"a.csv": 'text,label\r"a\nb",x\rc,y'})) == [("a\nb", "x"), ("c", "y")]


def test_class_folders_with_splits(project):
    files = {f"d/{split}/{label}/1.txt": label for split in ("train", "test") for label in "xy"}
    files |= {"d/train/x/.DS_Store": "", "d/train/README": "", "d/train/y/a.pdf": ""}
    spec = project(files | {"d/train/y/deep/51060": b"caf\xe9"})
    [table] = open_data(spec.data, "train", spec.task.chosen_roles)
    *sound, bad = table.rows()
    assert [tuple(row.values.values()) for row in sound] == rows(spec, "eval")
    assert rows(spec, "eval") == [("x", "x", "x/1.txt"), ("y", "y", "y/1.txt")]
    assert "d/train/y/deep/51060: " in str(table.problem(bad))
    assert [(".pdf" in own, "README" in own) for own in table.reader.warnings] == [(1, 0), (0, 1)]
    with pytest.raises(InputError, match="holds several splits"):
        rows(project(files, train=["d"]))


def test_documents_are_read_as_a_reader_sees_them_and_known_by_their_paths(project):
    page = "<meta charset=latin-1><title>T</title><style>p{}</style><h1>T</h1>"
    page += "<p>caf\xe9 &amp;\n<b>t</b>ea"
    files = {
        "docs/a b.HTML": f"{page}<script>x()</script><!-- no --><td>1<td>2".encode("latin-1"),
        "docs/test/b.md": "\ufeff---\r\ntitle: 'B'\r\n---\r\nSee [*this*](a.md).\r\n\r\n- one",
        "docs/train/c.txt": "# <b>plain\r\n",
    }
    spec = project(files, "retrieve", train="j.csv", corpus="docs", queries="q.csv")
    assert rows(spec, "corpus") == [
        ("a b.HTML", "T\ncafé & tea\n1\n2"),
        ("test/b.md", "B\nSee this.\none"),
        ("train/c.txt", "# <b>plain"),
    ]


@pytest.mark.parametrize("train", ["d", "d/*/*/*.parquet"])
def test_the_folders_of_a_partition_are_columns(project, train):
    files = {f"d/y=1/label={own}/0.parquet": {"text": ["t"]} for own in ("a%2Fb", "c")}
    files |= {"d/_SUCCESS": "", "d/_temporary/0.parquet": "", "d/.0.parquet.crc": ""}
    assert rows(project(files, train=train)) == [("t", "a/b"), ("t", "c")]


@pytest.mark.parametrize("files", [{"d/label=a/0.parquet": {"text": ["t"]}}, {"d/label=a/1": "t"}])
def test_renaming_a_labels_folder_changes_the_fingerprint(project, tmp_path, files):
    config = ExampleGenConfig(roles=[], data=project(files).data)
    before = fingerprints.of_data(config)
    (tmp_path / "d/label=a").rename(tmp_path / "d/label=b")
    assert fingerprints.of_data(config) != before


def test_a_folder_that_datasets_has_saved(project, tmp_path):
    features = {"features": {"label": {"_type": "ClassLabel", "names": ["neg", "pos"]}}}
    files = {f"d/{split}/dataset_info.json": json.dumps(features) for split in ("train", "test")}
    project(files)
    for name, label in [("train/data-0", 0), ("train/cache-1f", 1), ("test/data-0", 1)]:
        table = pa.table({"text": ["t"], "label": [label]})
        with pa.ipc.new_stream(str(tmp_path / f"d/{name}.arrow"), table.schema) as stream:
            stream.write_table(table)
    spec = project(files)
    assert (rows(spec), rows(spec, "eval")) == ([("t", "neg")], [("t", "pos")])


def test_the_splits_of_a_hub_repository_are_never_read_as_one(project):
    names = ["train-00000-of-00002", "train-00001-of-00002", "validation-00000", "test-00000"]
    spec = project({f"d/data/{n}.parquet": {"text": ["t"], "label": [n[:4]]} for n in names})
    labels = [[label for _, label in rows(spec, name)] for name in ("train", "validation", "eval")]
    assert labels == [["trai", "trai"], ["vali"], ["test"]]


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("a.csv", "Anchor;Positive;Negative 1;negative_2\nq;p;n;[2]\n", {}),
        ("a.csv", "query,pos,neg\nq,['p'],\"['n', '[2]']\"\n", {}),
        ("a.json", [{"query": "q", "pos": ["p"], "neg": ["n", "p", "[2]"], "score": 9}], {}),
        (
            "a.json",
            [
                {
                    "question": "q",
                    "positive_ctxs": [{"title": "", "text": "p"}],
                    "negative_ctxs": ["n"],
                    "hard_negative_ctxs": [{"text": "[2]"}],
                }
            ],
            {},
        ),
        (
            "a.tsv",
            "a\tb\tc\td\nq\tp\tn\t[2]\n",
            {"query": "a", "document": "b", "negative": ["c", "d"]},
        ),
    ],
)
def test_triplets_and_lists_become_judged_pairs(project, name, content, columns):
    spec = project({name: content}, "retrieve", columns=columns)
    assert rows(spec) == [("q", "p", 1), ("q", "n", 0), ("q", "[2]", 0)]


@pytest.mark.slow
def test_folders_at_a_uri(project, tmp_path):
    importlib.import_module("tests.trainer.checkpoint.test_reading")  # It registers bucket://.
    files = {"d/x/1.txt": "t", "d/y/1.md": "*u*", "p/label=x/0.parquet": {"text": ["t"]}}
    found = [rows(project(files, train=f"bucket://{tmp_path}/{name}")) for name in "dp"]
    assert found == [[("t", "x", "x/1.txt"), ("u", "y", "y/1.md")], [("t", "x")]]
