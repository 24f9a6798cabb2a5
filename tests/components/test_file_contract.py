"""What every registered reader and writer must do. A new format needs an entry in `SAMPLES`."""

import csv
import gzip
import json
import os
import pickle
import typing
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from components.readers import json_formats
from components.readers.formats import READERS, format_of
from components.readers.table import Table
from components.writers.table import TABLE_WRITERS, write_rows
from schemas import roles
from schemas.errors import InputError
from schemas.sections.data import FileLayout, Format
from schemas.tasks.tag import TagOptions

TEXTS = ['say "hi", then; go', "naïve 猫 🐈", "007", "a\u2028b\x85c", "[1] {2} \\n", "NA", "last"]
ROWS = [{"text": text, "label": "ab"[n > 3]} for n, text in enumerate(TEXTS)]


def delimited(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])


def lines(line, head="", end="\n"):
    return lambda path, rows: path.write_text(head + "".join(line(r) + end for r in rows), "utf-8")


def arrow(path, rows):
    table = pa.Table.from_pylist(rows)
    with pa.ipc.new_stream(str(path), table.schema) as stream:
        stream.write_table(table, max_chunksize=3)


def workbook(path, rows):
    book = openpyxl.Workbook()
    for row in [rows[0].keys(), *(row.values() for row in rows)]:
        book.active.append(list(row))
    book.save(path)


def folder(path, rows):
    for number, row in enumerate(rows):
        (path / row["label"]).mkdir(parents=True, exist_ok=True)
        (path / row["label"] / f"{number}.txt").write_text(row["text"], "utf-8")


SAMPLES = {
    "csv": ("a.csv", delimited),
    "tsv": ("a.tsv", lines(lambda row: "\t".join(row.values()), "text\tlabel\n")),
    "jsonl": ("a.jsonl", lines(lambda row: json.dumps(row, ensure_ascii=False))),
    "json": ("a.json", lambda path, rows: path.write_text(json.dumps(rows, indent=1))),
    "parquet": ("a.parquet", lambda p, rows: pq.write_table(pa.Table.from_pylist(rows), p, 3)),
    "arrow": ("a.arrow", arrow),
    "xlsx": ("a.xlsx", workbook),
    "fasttext": ("a.train", lines(lambda row: f"__label__{row['label']} {row['text']}")),
    "conll": ("a.conll", lines(lambda row: f"{row['text']}\tB-{row['label']}", end="\n\n")),
    "lines": ("a.txt", lines(lambda row: row["text"])),
    "documents": ("a.txt", lines(lambda row: row["text"], end="\n\n")),
    "folder": ("a", folder),
}
BARE = ("lines", "documents")
TEXT_FILES = ("csv", "tsv", "jsonl", "json", "fasttext", "conll", *BARE)


def opened(path, name, **layout):
    wanted = [roles.TEXT] if name in BARE else [roles.TEXT, roles.LABEL]
    wanted = TagOptions().roles if name == "conll" else wanted
    return Table(str(path), FileLayout(format=name if name in BARE else None, **layout), wanted)


def written(folder, name):
    file, write = SAMPLES[name]
    write(folder / file, ROWS)
    return folder / file


def values(table):
    return [row.fault or row.values for row in table.rows()]


def expected(name):
    if name == "conll":
        # Each text is one word and one entity: the word's offsets, then the entity's.
        spelled = "0 {0}\n0 {0} {1}".format
        return [row | {"label": spelled(len(row["text"]), row["label"])} for row in ROWS]
    return [{"text": text} for text in TEXTS] if name in BARE else ROWS


def test_the_spec_and_this_file_know_every_reader():
    assert set(READERS) == set(typing.get_args(Format)) == set(SAMPLES)


@pytest.mark.parametrize("name", READERS)
def test_a_reader_gives_the_rows_with_their_places(tmp_path, name):
    table = opened(path := written(tmp_path, name), name)
    assert name in BARE or format_of(str(path), FileLayout()) == name
    assert values(table) == expected(name)
    assert [row.number for row in table.rows()] == [1, 2, 3, 4, 5, 6, 7]
    places = [table.reader.place(row.line) for row in table.rows()]
    assert len(set(places)) == 7
    assert all(os.path.isfile(file) for file, _ in places)


@pytest.mark.parametrize("name", READERS)
def test_a_worker_reads_any_span_as_one_pass_would(tmp_path, name, monkeypatch):
    monkeypatch.setattr(json_formats, "_CHUNK", 7)
    table = opened(written(tmp_path, name), name)
    for rows, size in [(1, 999), (3, 999), (99, 30), (99, 999)]:
        spans = pickle.loads(pickle.dumps(table.reader.spans(rows, size)))
        copy = pickle.loads(pickle.dumps(table))
        parts = [list(copy.rows(span)) for span in reversed(spans)][::-1]
        assert [row for part in parts for row in part] == list(table.rows())
        assert [list(copy.rows(span)) for span in spans] == parts
        assert name == "xlsx" or max(map(len, parts)) <= rows


@pytest.mark.parametrize("name", TEXT_FILES)
@pytest.mark.parametrize("way", ["windows", "old mac", "utf-16", "gzip", "zip"])
def test_a_text_file_may_be_saved_in_other_ways(tmp_path, name, way):
    path = written(tmp_path, name)
    text, layout = path.read_text("utf-8"), {}
    if way == "zip":
        with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(path, path.name)
        path = tmp_path / "a.zip"
    elif way == "gzip":
        (path := path.with_name(f"{path.name}.gz")).write_bytes(gzip.compress(text.encode()))
    elif way == "utf-16":
        path.write_bytes(text.encode(layout.setdefault("encoding", way)))
    else:
        ending = "\r\n" if way == "windows" else "\r"
        path.write_bytes(f"\n{text}".rstrip("\n").replace("\n", ending).encode("utf-8-sig"))
    table = opened(path, name, **layout)
    assert values(table) == expected(name)
    spans = table.reader.spans(2, 999)
    assert [row for span in spans for row in table.rows(span)] == list(table.rows())


@pytest.mark.parametrize("name", ["csv", "tsv", "jsonl", "fasttext", *BARE])
@pytest.mark.parametrize("first", [0, 3])
def test_a_lone_cr_ends_no_line_in_a_file_that_has_line_feeds(tmp_path, name, first):
    path = written(tmp_path, name)
    word = TEXTS[first][:1] + ("ay" if not first else "\u2028")
    path.write_bytes(path.read_bytes().replace(word.encode(), f"{word}\r".encode()))
    texts = [row["text"] for row in values(opened(path, name))]
    assert texts == [text.replace(word, f"{word}\r") for text in TEXTS]


@pytest.mark.parametrize("name", READERS)
def test_bytes_of_another_kind_give_a_message_and_no_row(tmp_path, name):
    path = written(tmp_path, name)
    for file in list(path.rglob("*.txt")) if path.is_dir() else [path]:
        file.write_bytes(b"__label__a " * (name == "fasttext") + b"\xff\xd8\xff\xe0 JFIF\n")
    try:
        faults = [row.fault for row in opened(path, name).rows()]
    except InputError as error:
        faults = [str(error)]
    assert faults
    assert all("valid" in fault for fault in faults)


@pytest.mark.parametrize("suffix", [*TABLE_WRITERS, ".jsonl", ".csv.gz"])
def test_what_a_writer_stores_is_read_back(tmp_path, suffix):
    rows = [*ROWS, {"text": 'two\nlines,\t"tab"', "label": "b"}]
    assert write_rows(str(tmp_path / f"a{suffix}"), iter(rows)) == 8
    assert values(opened(tmp_path / f"a{suffix}", "")) == rows
    assert os.listdir(tmp_path) == [f"a{suffix}"]
