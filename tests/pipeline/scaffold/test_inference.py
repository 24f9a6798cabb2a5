"""What `weft init` makes of files as people have them, and what it says when it is unsure."""

import json
import random

import pytest
import yaml

from pipeline.scaffold.data_checks import check_data
from pipeline.scaffold.file_options import advising_options, file_settings
from pipeline.scaffold.inference.languages import MULTILINGUAL_ENCODER
from pipeline.scaffold.init import init
from schemas.errors import InputError, Problem
from schemas.spec.file import SpecFile
from tests import toy

ROWS = list(toy.rows(90))
DRAW = random.Random(0)
SECOND = [DRAW.choice(sorted(toy.TOPICS)) for _ in ROWS]


@pytest.fixture
def inferred(tmp_path, monkeypatch):
    """Returns the written spec's values, what `init` returned, and the first row as it is read."""
    monkeypatch.chdir(tmp_path)

    def inferred(name, content, task=None, **options):
        if isinstance(content, list):
            (toy.write_csv if name.endswith("csv") else toy.write_jsonl)(tmp_path / name, content)
        else:
            (tmp_path / name).write_bytes(
                content if isinstance(content, bytes) else content.encode()
            )
        written = init(name, "s.yaml", "utf-8", True, task, {}, **options)
        found = check_data(SpecFile("s.yaml").validate()[0])
        assert found.problems == []
        values = yaml.safe_load((tmp_path / "s.yaml").read_text())
        return values, written, found.heads["train"].survey

    return inferred


def tickets(**more):
    draw = random.Random(1)
    return [
        {"Ticket #": f"T-{n}", "Priority": draw.choice(["low", "high"]), "Opened": "2026-01-02"}
        | {"Description": row["text"], "Team": row["label"]}
        | {name: cell(n, row) for name, cell in more.items()}
        for n, row in enumerate(ROWS)
    ]


def test_the_label_is_the_column_that_the_text_predicts(inferred):
    noise = {
        "Category": lambda n, _: SECOND[n],
        "VIP": lambda n, _: n % 2,
        "Old": lambda n, _: n % 3 > 0,
    }
    spec, written, _ = inferred("a.csv", tickets(**noise))
    assert spec["data"]["columns"] == {"text": "Description", "label": "Team", "id": "Ticket #"}
    [note] = written.draft.notes
    assert note.startswith('The label is "Team"')
    assert all(f'"{name}"' in note.partition("Runners-up")[2] for name in ["Priority", *noise])
    assert 'a.csv:2  text "' in written.preview
    assert f'"food" {sum(row["label"] == "food" for row in ROWS)}' in written.preview


@pytest.mark.parametrize(
    "more",
    [
        {"Queue": lambda _, row: row["label"][:2]},
        {"Team": lambda n, _: SECOND[n]},
        {"label": lambda n, _: SECOND[n]},
    ],
)
def test_it_says_when_it_is_unsure(inferred, more):
    assert inferred("a.csv", tickets(**more))[1].draft.notes[0].startswith("Unsure: the label is")


def test_options_overrule_the_evidence(inferred):
    rows = tickets(Subject=lambda n, _: f"re {n}")
    spec, *_ = inferred("a.csv", rows, text="subject", label=["Priority"])
    assert spec["data"]["columns"] == {"text": "Subject", "label": "Priority", "id": "Ticket #"}
    with pytest.raises(InputError, match=r'--label: unknown column "Teem".*Did you mean "Team"'):
        inferred("a.csv", rows, label=["Teem"])
    with pytest.raises(InputError, match="or give --format"):
        inferred("a.dat", "text|label\na|x\nb|y\n")
    assert inferred("a.dat", "text|label\na|x\nb|y\n", format="csv")[0]["data"]["delimiter"] == "|"


def both(n, row):
    return sorted({row["label"], SECOND[n]} if n % 3 == 0 else {row["label"]})


def each(line):
    return "".join(f"{line(n, row)}\n" for n, row in enumerate(ROWS))


def relabelled(cell):
    return [{"text": row["text"], "label": cell(n, row)} for n, row in enumerate(ROWS)]


NUMBERS = {name: str(n) for n, name in enumerate(toy.TOPICS)}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.tsv",
            each(lambda n, r: f"{r['text']}\t{','.join(map(NUMBERS.get, both(n, r)))}\tr{n}"),
        ),
        ("a.txt", each(lambda n, r: f"__label__{' __label__'.join(both(n, r))} {r['text']}")),
        ("a.csv", relabelled(lambda n, r: "#".join(both(n, r)))),
        ("a.csv", relabelled(lambda n, r: json.dumps({"choices": both(n, r)}))),
        ("a.csv", relabelled(lambda n, r: [int(own in both(n, r)) for own in toy.TOPICS])),
        ("a.jsonl", relabelled(both)),
        (
            "a.csv",
            [
                {"text": r["text"]} | {t: int(t in both(n, r)) for t in toy.TOPICS}
                for n, r in enumerate(ROWS)
            ],
        ),
    ],
    ids=["headerless", "fasttext", "doccano", "label studio", "vectors", "lists", "columns"],
)
def test_several_labels_in_any_form(inferred, name, content):
    spec, _, survey = inferred(name, content)
    counts = [sum(own in both(n, row) for n, row in enumerate(ROWS)) for own in toy.TOPICS]
    assert (spec["task"]["multi_label"], survey.rows) == (True, 90)
    assert sorted(survey.labels.values()) == sorted(counts)


@pytest.mark.parametrize(
    ("cells", "keys"),
    [
        (["x", "y", "", "N/A"], {"no_label": ["", "N/A"]}),
        (["x", "X", "y"], {"label_case": "lower"}),
        (["250.0", "250.00", "401.9"], {"label_decimals": "keep"}),
        ([["x"], ["y"], []], {}),
    ],
)
def test_it_sets_the_keys_that_its_own_check_calls_for(inferred, cells, keys):
    spec, *_ = inferred("a.jsonl", relabelled(lambda n, _: cells[n % len(cells)]))
    assert (spec["task"], spec["data"].items() >= keys.items()) == ("classify", True)


def test_a_few_bad_rows_are_left_out_with_a_note_and_many_leave_no_spec(inferred, tmp_path):
    sound = "text,label\n" + "a,x\nb,y\n" * 20
    with pytest.raises(InputError, match=r"(?s)a\.csv:42: has 3 cells.*--set data\.max_rejected="):
        inferred("a.csv", sound + "a,b,x\n" * 10)
    with pytest.raises(InputError, match=r"a\.csv:42: .*its encoding in --encoding"):
        inferred("a.csv", f"{sound}café,x\n".encode("cp1252"))
    assert not (tmp_path / "s.yaml").exists()
    spec, written, _ = inferred("a.csv", sound + "a,b,x\n")
    assert spec["data"]["max_rejected"] == 0.05
    assert "a.csv:42" in written.draft.notes[0]
    assert inferred("a.csv", sound + '"2\\" a, b",x\n')[0]["data"]["escape"] == "\\"


def test_a_long_question_above_a_column_is_still_its_header(inferred):
    rows = [{"What did you think of it?": r["text"], "Mood": r["label"]} for r in ROWS]
    assert "header" not in inferred("a.csv", rows)[0]["data"]


def test_ratings_with_a_decimal_comma_are_numbers(inferred):
    spec, *_ = inferred("a.csv", relabelled(lambda n, _: ["3", "4", "5", "3,5", "4,5"][n % 5]))
    assert spec["task"] == "regress"


@pytest.mark.parametrize(
    "words", [("这个水壶非常好用啊", "第二天就坏了真差"), ("สินค้าดีมากเลยครับ", "ของเสียตั้งแต่วันแรก")]
)
def test_sentences_without_spaces_are_texts_and_get_an_encoder_that_reads_them(inferred, words):
    rows = [
        {"a": n, "b": "xyz"[n % 3], "c": f"{words[n % 2]}{n}", "d": "+-"[n % 2]} for n in range(40)
    ]
    spec, *_ = inferred("a.csv", rows)
    assert (spec["task"], spec["data"]["columns"]) == ("classify", {"text": "c", "label": "d"})
    assert spec["model"]["encoder"] == MULTILINGUAL_ENCODER


def test_triplets_train_a_retriever(inferred):
    spec, _, survey = inferred("a.csv", "anchor,positive,negative\na,b,c\nd,e,f\n")
    assert (spec["task"]["type"], spec["data"]["columns"]["negative"]) == ("retrieve", "negative")
    assert survey.rows == 4


def test_advice_on_a_key_becomes_an_option_that_works():
    with pytest.raises(InputError) as caught, advising_options():
        raise InputError(Problem("is odd. Set data.escape: '\\'.", "data.csv"))
    assert str(caught.value) == "data.csv: is odd. Give --set data.escape='\\'."
    assert file_settings(["data.escape=\\", "data.columns.id=No"]) == {
        "escape": "\\",
        "columns": {"id": "No"},
    }
    with pytest.raises(InputError, match='Did you mean "sheet"'):
        file_settings(["data.shet=May"])
