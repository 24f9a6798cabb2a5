import csv
import gzip
import io
import json
import pickle

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from components.readers import base
from components.readers.files import find_files
from components.readers.table import Table, open_tables
from schemas.errors import InputError
from schemas.sections.data import FileLayout
from schemas.tasks import ClassifyOptions

CLEAN = [{"text": "red fox", "label": "NA"}, {"text": "crème", "label": "1"}]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def table(content, name="a.csv", **layout):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Table(str(folder / name), FileLayout(**layout), ClassifyOptions.roles)

    return table


def values(table):
    return [row.fault or row.values for row in table.rows()]


def parquet(rows, **options):
    pq.write_table(pa.Table.from_pylist(rows), buffer := io.BytesIO(), **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "layout"),
    [
        ("a.csv", "text,label\nred fox,NA\ncrème,1", {}),
        ("a.csv", "\ufefftext,label\r\nred fox,NA\r\ncrème,1\r\n", {}),
        ("a.csv", "text,label\rred fox,NA\rcrème,1\r", {}),
        ("A.CSV", "sep=;\nlabel;text\nNA;red fox\n1,0;crème\n", {}),
        ("a.csv", 'text\tlabel\n"red fox"\tNA\ncrème\t1.0\n', {}),
        ("a.csv", "Tickets, May\n\n Text , LABEL ,,\n,,,\nred fox, NA ,,\n\ncrème,1\n", {}),
        ("a.csv", '"Q1" report\n"text", "label"\n"red fox", "NA"\n"crème", "1"\n', {}),
        ("a.csv", "text,label\nred fox,NA\ntext,label\ncrème,1\n", {}),
        ("a.csv", "\ufeffred fox;NA\ncrème;1\n", {"header": ["text", "label"]}),
        ("a.dat", "text|label\nred fox|NA\ncrème|1\n", {"delimiter": "|", "format": "csv"}),
        ("a.csv", "q,kind\nred fox,NA\ncrème,1", {"columns": {"text": "Q", "label": "kind"}}),
        ("a.csv", "text,label\nred fox,NA\ncrème,1".encode("cp1252"), {"encoding": "cp1252"}),
        ("a.txt", "text\tlabel\nred fox\tNA\ncrème\t1".encode("utf-16"), {"encoding": "utf-16"}),
        ("a.tsv.gz", gzip.compress("text\tlabel\nred fox\tNA\ncrème\t1".encode(), mtime=0), {}),
        ("a.jsonl", '\ufeff{"text":"red fox","label":"NA"}\r\n\n{"text":"crème","label":1.0}', {}),
        ("a.parquet", parquet(CLEAN), {}),
    ],
)
def test_files_as_people_save_them(table, name, content, layout):
    assert values(table(content, name, **layout)) == CLEAN


def test_quoted_commas_newlines_and_quotes_are_kept(table):
    rows = list(table('text,label\n"slow,\nbut ""fine""",pos\n5" nail,neg\n').rows())
    assert [(row.line, row.values["text"]) for row in rows] == [
        (2, 'slow,\nbut "fine"'),
        (4, '5" nail'),
    ]


def test_quotes_are_ordinary_in_tsv(table):
    rows = values(table('text\tlabel\n"Hi there\tpos\nbye\tneg\n', "a.tsv"))
    assert [row["text"] for row in rows] == ['"Hi there', "bye"]


def test_optional_roles_are_found_by_column_name(table):
    [row] = values(table("id;text;Text Pair;label;weight\n007;a;;x;0,5\n"))
    assert row == {"id": "007", "text": "a", "text_pair": "", "label": "x", "weight": 0.5}


@given(
    st.lists(st.text('ab,;"\n\r\té山', max_size=8).map(lambda text: f"<{text}>"), max_size=12),
    st.sampled_from(["a.csv", "a.csv.gz", "a.jsonl", "a.parquet", "wide.csv"]),
    st.integers(1, 4),
    st.integers(1, 60),
)
def test_any_split_into_spans_gives_the_same_rows_and_lines(table, texts, name, rows, size):
    written = [{"text": text, "label": "x"} for text in ["first", *texts]]
    writer = csv.DictWriter(buffer := io.StringIO(newline=""), ["text", "label"])
    writer.writeheader()
    writer.writerows(written)
    content = {
        "a.csv": buffer.getvalue().encode("utf-8-sig"),
        "a.csv.gz": gzip.compress(buffer.getvalue().encode()),
        "wide.csv": buffer.getvalue().encode("utf-16"),
        "a.jsonl": "\n".join(map(json.dumps, written)),
        "a.parquet": parquet(written, row_group_size=3),
    }[name]
    opened = table(content, name, encoding="utf-16" if name == "wide.csv" else "utf-8")
    spans = opened.reader.spans(rows, size)

    assert values(opened) == written
    assert len(spans) >= len(written) / rows
    assert [row for span in spans for row in opened.rows(span)] == list(opened.rows())


@pytest.mark.parametrize(
    ("name", "bad", "reason"),
    [
        ("a.csv", b"a,b,1,c", "has 4 cells where the header has 3"),
        ("a.csv", b"a", "has 1 cell where"),
        ("a.csv", b"a, ,1", '"label" is empty'),
        ("a.csv", b"caf\xe9,x,1", "data.encoding"),
        ("a.csv", b'"a"b,x,1', "not closed properly"),
        ("a.csv", b"a,x,heavy", "A weight is a number"),
        ("a.csv", b"a,x,-1", "A weight is a number"),
        ("a.csv", b'a,x,"1,000"', "decimals or thousands"),
        ("a.jsonl", b"{oops", "not valid JSON"),
        ("a.jsonl", b"[1]", "not a JSON object"),
        ("a.jsonl", b'{"label": "x"}', '"text" is missing'),
        ("a.jsonl", b'{"text": "a", "label": null}', '"label" is empty'),
        ("a.jsonl", b'{"text": "a", "label": ["x", "y"]}', "a list of 2 labels"),
    ],
)
def test_a_bad_row_is_named_and_the_next_is_read(table, name, bad, reason):
    good = b'{"text": "a", "label": "x"}' if name == "a.jsonl" else b"a,x,1"
    head = good if name == "a.jsonl" else b"text,label,weight"
    rows = list(table(b"\n".join([head, good, bad, good]), name).rows())
    assert [(row.line, reason in row.fault) for row in rows if row.fault] == [(3, True)]
    assert (rows[-1].line, rows[-1].fault) == (4, None)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "a.csv: is empty"),
        ("a.jsonl", "\n", "a.jsonl: is empty"),
        ("a.csv", "text,labels\na,b", 'no column "label". It has: text, labels. Did you mean'),
        ("a.csv", "Report\nq;kind\na;b\nc;d", "It has: q, kind"),
        ("a.csv", "text,label,label\na,b,c", '2 columns called "label"'),
        ("a.csv", 'text,label\na,b\n"open,b\nc,d\n', "a.csv:3: a quote opens here"),
        ("a.csv", "text,label\na,b".encode("utf-16"), "a.csv:1: is not valid utf-8"),
        ("a.json", '[\n{"text": "a", "label": "b"},\n', "a.json:3: ends before its array"),
        ("a.csv.gz", gzip.compress(b"text,label\na,b", mtime=0)[:-9], "not a valid gzip file"),
        ("a.parquet", "text,label", "not a valid Parquet file"),
        ("a.xlsx", "PK", "not a valid Excel workbook"),
        ("a.xls", "PK", "set data.format"),
    ],
)
def test_a_bad_file_is_explained(table, name, content, message):
    with pytest.raises(InputError) as caught:
        values(table(content, name))
    assert message in str(caught.value)


def test_a_large_cell_is_read_and_one_past_the_limit_is_refused(table):
    assert len(values(table(f"text,label\n{'a' * 10_000_000},x"))[0]["text"]) == 10_000_000
    with pytest.raises(InputError, match=r"a\.csv:2: a row is over"):
        values(table(f"text,label\n{'a' * base.MAX_ROW_LENGTH},x"))


def test_globs_under_a_folder_with_brackets(tmp_path):
    folder = tmp_path / "data [é]"
    folder.mkdir()
    for name, header in [("b.csv", "text,label,text_pair"), ("a.csv", "text,label")]:
        (folder / name).write_text(header)
    patterns = [f"{folder}/*.csv", f"{folder}/a.csv"]
    assert list(find_files(patterns, ())) == [f"{folder}/a.csv", f"{folder}/b.csv"]
    with pytest.raises(InputError, match="has a column for text_pair"):
        open_tables(patterns, (), lambda path: Table(path, FileLayout(), ClassifyOptions.roles))
    with pytest.raises(InputError, match="no file matches"):
        find_files([f"{folder}/*.tsv"], ())


def test_a_tsv_file_whose_header_is_quoted_has_quoted_cells(table):
    rows = table('"text"\t"label"\n"a\t""b"""\t"x"\n', "a.tsv").rows()
    assert [row.values for row in rows] == [{"text": 'a\t"b"', "label": "x"}]


def test_reading_a_gzip_file_span_by_span_unpacks_it_once(table, monkeypatch):
    lines = "".join(f"{number:0200},x\n" for number in range(5000))
    opened = table(gzip.compress(f"text,label\n{lines}".encode(), 1), "a.csv.gz")
    spans, unpacked, read = opened.reader.spans(500, 1 << 30), [], gzip.GzipFile.read
    monkeypatch.setattr(gzip.GzipFile, "read", lambda *a: unpacked.append(read(*a)) or unpacked[-1])
    seeks, seek = [], gzip.GzipFile.seek
    monkeypatch.setattr(gzip.GzipFile, "seek", lambda *a: seeks.append(a) or seek(*a))
    rows = [row for span in spans for row in pickle.loads(pickle.dumps(opened)).rows(span)]
    assert [int(row.values["text"]) for row in rows] == list(range(5000))
    assert (len(seeks), sum(map(len, unpacked)) <= len(lines) + 11) == (1, True)
