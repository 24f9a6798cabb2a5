"""Aligned files, parses, word vectors, and tables of numbers and categories."""

import gzip
import math

import pytest

from components.readers.aligned import Aligned
from components.readers.table import Table
from components.readers.vectors import read_vectors
from schemas.errors import InputError
from schemas.sections.data import FileLayout
from schemas.tasks import SpinnOptions, TabularOptions


def aligned(folder, german, english):
    (folder / "news.de-en.de").write_bytes(german.encode())
    (folder / "news.de-en.en").write_bytes(english.encode())
    return Aligned(str(folder / "news.de-en.de"), FileLayout(), {"source": "de", "target": "en"})


@pytest.mark.parametrize("rows", [1, 2, 100])
def test_aligned_lines_stay_together_however_they_are_saved_or_cut(tmp_path, rows):
    reader = aligned(tmp_path, "\ufeffeins\r\n\r\nzwei\u2028\r\ndrei", "one\n\ntwo\nthree\n\n\n")
    read = [cells for span in reader.spans(rows, 1000) for cells in reader.read(span)]
    expected = [(1, "eins", "one"), (3, "zwei\u2028", "two"), (4, "drei", "three")]
    assert [(cells.line, *cells.values.values()) for cells in read] == expected


def test_an_aligned_file_that_ends_early_is_reported(tmp_path):
    reader = aligned(tmp_path, "eins\n", "one\ntwo\n")
    with pytest.raises(InputError, match=r"de-en\.en:2: has no matching line, .*de-en\.de ends"):
        list(reader.read(reader.start))


@pytest.mark.parametrize(
    ("parse", "fault"),
    [
        ("( ( a cat ) sleeps", "never closes the bracket at character 1"),
        ("( a cat ) )", "closes a bracket at character 11"),
        ("( a red cat )", "has 3 parts in the bracket at character 1"),
        ("a cat", "has 2 parts outside all brackets"),
    ],
)
def test_a_malformed_parse_is_reported_with_its_line(tmp_path, parse, fault):
    (tmp_path / "a.csv").write_text(f"premise,hypothesis,label\n(a b),c,x\n\nd,{parse},y\n")
    sound, faulty = Table(str(tmp_path / "a.csv"), FileLayout(), SpinnOptions.roles).rows()
    assert (sound.fault, faulty.line) == (None, 4)
    assert faulty.fault.startswith(f'"hypothesis" {fault}')


@pytest.mark.parametrize(
    "text",
    [
        "cat 1 -2\n3 0.5 1e1\n",
        "2 2\ncat 1 -2 \n3 0.5 1e1 \ncat 9 9\n",
        "\ufeffcat\t1\t-2\r\n\r\n. . . 7 7\r\n3\t0.5\t1e1",
    ],
)
def test_word_vectors_as_they_are_published(tmp_path, text):
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(text.encode()))
    vectors = read_vectors(str(tmp_path / "a.txt.gz"))
    assert {word: own.tolist() for word, own in vectors.items()} == {"cat": [1, -2], "3": [0.5, 10]}


@pytest.mark.parametrize("line", ["dog 1", "dog 1.0 2.0 3.0", "dog 1 x", "dog nan 1"])
def test_a_faulty_vector_is_reported_with_its_line(tmp_path, line):
    (tmp_path / "a.txt").write_text(f"cat 1 2\n{line}\n")
    with pytest.raises(InputError, match=r"a\.txt:2: needs a word and 2 numbers"):
        read_vectors(str(tmp_path / "a.txt"))


def test_a_table_laid_out_like_ucis(tmp_path):
    (tmp_path / "a.test").write_text(
        "|1x3 Cross validator\n25, ?, 7, >50K.\n?, Sales, 8, <=50K\n\n"
    )
    header, relabel = ["Age", "job", "weight", "label"], {">50K.": ">50K"}
    layout = FileLayout(format="csv", header=header, comment="|", relabel=relabel)
    roles = TabularOptions(numbers=["age", "weight"], categories=["job"]).chosen_roles
    first, second = (row.values for row in Table(str(tmp_path / "a.test"), layout, roles).rows())
    assert first == {"age": 25, "weight_": 7, "job": "?", "label": ">50K"}
    assert math.isnan(second.pop("age"))
    assert second == {"weight_": 8, "job": "Sales", "label": "<=50K"}
