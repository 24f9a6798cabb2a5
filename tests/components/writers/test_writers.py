"""What each writer stores, as another library reads it back."""

import csv
import datetime
import gzip
import json
import os
import subprocess
import sys

import numpy as np
import openpyxl
import pyarrow.parquet as pq
import pytest
from openpyxl.utils.escape import unescape

from components.writers import parquet, workbook
from components.writers.delimited import guarded, unguarded
from components.writers.table import kept_names, write_rows
from schemas.errors import InputError

SUFFIXES = [".csv", ".tsv", ".xlsx", ".parquet", ".jsonl"]
TEXTS = ['say "hi", then\ngo', "a\tb", "naïve 猫 🐈", "007", "#N/A", "_x0041_", "\x1b[0m", " a "]
FORMULAS = ["=1+1", "+49 30 1234", "-2+3", "@SUM(A1)", "\t=1", "'=1"]


def read(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_bytes().splitlines()]
    if path.suffix == ".xlsx":
        names, *rows = openpyxl.load_workbook(path).active.values
        cells = ([unescape(c) if isinstance(c, str) else c for c in row] for row in rows)
        return [dict(zip(names, row, strict=True)) for row in cells]
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter="," if path.suffix == ".csv" else "\t"))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_values_come_back_as_they_were(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    assert write_rows(str(path), ({"text": text, "p": np.float32(0.1)} for text in TEXTS)) == 8
    assert [(row["text"], float(row["p"])) for row in read(path)] == [(t, 0.1) for t in TEXTS]
    assert os.listdir(tmp_path) == [path.name]


def test_a_csv_has_a_byte_order_mark_and_no_formula(tmp_path):
    path = tmp_path / "out.csv"
    write_rows(str(path), [{"=name": text} for text in [*FORMULAS, "-1.5", -2]])
    assert path.read_bytes().startswith(b"\xef\xbb\xbf'=name\r\n")
    assert [row["'=name"] for row in read(path)] == [*(f"'{t}" for t in FORMULAS), "-1.5", "-2"]
    for text in [*FORMULAS, *TEXTS, "'tis", "'-1", "-1"]:
        assert unguarded(guarded(text)) == text


def test_a_workbook_stores_formulas_and_long_integers_as_text(tmp_path):
    path, day = tmp_path / "out.xlsx", datetime.datetime(2024, 2, 1)
    write_rows(str(path), [{"a": value} for value in [*FORMULAS, 2**60, 5, day]])
    cells = [row[0] for row in openpyxl.load_workbook(path).active.iter_rows(min_row=2)]
    assert [cell.value for cell in cells] == [*FORMULAS, str(2**60), 5, day]
    assert "".join(cell.data_type for cell in cells) == "sssssssnd"


def test_what_a_sheet_cannot_hold_is_refused_and_not_cut(tmp_path, monkeypatch):
    path = str(tmp_path / "out.xlsx")
    with pytest.raises(InputError, match='"a" in row 3 has 32,768 characters'):
        write_rows(path, [{"a": "x"}, {"a": "x" * 32_768}])
    monkeypatch.setattr(workbook, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="up to 2 rows"):
        write_rows(path, [{"a": 1}] * 3)
    assert not os.listdir(tmp_path)


def test_parquet_types_follow_all_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_GROUP_ROWS", 1)
    rows = [{"a": None, "b": 1, "c": 1, "d": []}, {"a": 2, "b": 0.5, "c": "x", "d": ["y"]}]
    write_rows(str(tmp_path / "out.parquet"), rows)
    assert read(tmp_path / "out.parquet") == [rows[0] | {"c": "1"}, rows[1]]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failure_leaves_the_earlier_file(tmp_path, suffix):
    def rows():
        yield from [{"a": 1}] * 200
        raise KeyboardInterrupt

    path = tmp_path / f"out{suffix}"
    path.write_text("before")
    with pytest.raises(KeyboardInterrupt):
        write_rows(str(path), rows())
    assert (os.listdir(tmp_path), path.read_text()) == ([path.name], "before")


def test_a_full_disk_gives_one_line_for_each_format(tmp_path):
    script = f"""
import os, resource
from components.writers.table import write_rows
from schemas.errors import InputError
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
for suffix in {SUFFIXES}:
    rows = ({{"a": os.urandom(50).hex()}} for _ in range(999))
    try:
        write_rows({str(tmp_path)!r} + "/out" + suffix, rows)
    except InputError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True)
    assert (done.stdout.count("cannot be written: File too large.\n"), done.stderr) == (5, "")
    assert not os.listdir(tmp_path)


def test_columns_and_compression(tmp_path):
    write_rows(str(tmp_path / "out.CSV.gz"), [{"b": [1]}], ["a", "b"])
    assert gzip.decompress((tmp_path / "out.CSV.gz").read_bytes()) == b"\xef\xbb\xbfa,b\r\n,[1]\r\n"
    with pytest.raises(ValueError, match="lacks b"):
        write_rows(str(tmp_path / "out.csv"), [{"a": 1}, {"b": 2}])


def test_an_input_column_is_not_lost_to_an_added_one():
    kept = kept_names(["text", "Label", "input_label"], ["label"])
    assert kept == {"text": "text", "Label": "input_input_Label", "input_label": "input_label"}
