"""Every form of entities and answers gives the same rows, and each repair is named."""

import csv
import json
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from components.inference.predictions import open_inputs
from components.readers.formats import format_of
from components.readers.label_checks import findings
from components.readers.survey import Survey
from components.readers.table import Table
from pipeline.scaffold.init import init
from schemas.errors import InputError
from schemas.sections.data import FileLayout
from schemas.spans import Annotation
from schemas.tasks import AnswerOptions, TagOptions

TEXTS = ['Ada Byron met Bob Eve in # " Oslo', "No one came"]
WORDS = [text.split() for text in TEXTS]
SPANS = [[(0, 9, "PER"), (14, 17, "PER"), (18, 21, "PER"), (29, 33, "LOC")], []]
SCHEMES = {
    "iob2": "B-PER I-PER O B-PER B-PER O O O B-LOC",
    "iob1": "I-PER I-PER O I-PER B-PER O O O I-LOC",
    "bilou": "B-PER L-PER O U-PER U-PER O O O U-LOC",
    "iobes": "B-PER E-PER O S-PER S-PER O O O S-LOC",
}
TAGS = [SCHEMES["iob2"].split(), ["O"] * 3]


def conll(line, scheme="iob2", above="", between="\n"):
    tags = [SCHEMES[scheme].split(), TAGS[1]]
    blocks = (
        "".join(
            line.format(n=n, word=w, tag=t, sentence=sentence)
            for n, (w, t) in enumerate(zip(*own, strict=True), 1)
        )
        for sentence, own in enumerate(zip(WORDS, tags, strict=True), 1)
    )
    return above + between.join(blocks)


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def each(make):
    return [make(text, spans) for text, spans in zip(TEXTS, SPANS, strict=True)]


def objects(spans, start="start", end="end"):
    return [{start: a, end: b, "label": label} for a, b, label in spans]


def studio(text, spans):
    return [{"start": a, "end": b, "text": text[a:b], "labels": [own]} for a, b, own in spans]


def studio_task(text, spans):
    values = studio(text, spans)
    result = [{"from_name": "ner", "type": "labels", "value": own} for own in values]
    return {"data": {"body": text}, "annotations": [{"result": result}, {"result": result[::-1]}]}


def prodigy(text, spans):
    tokens = [{"text": own} for own in text.split()]
    return {"text": text, "tokens": tokens, "answer": "accept"} | (
        {"spans": objects(spans)} if spans else {}
    )


SPLIT = [{"tokens": words, "ner_tags": tags} for words, tags in zip(WORDS, TAGS, strict=True)]
SPACY_2 = [
    {"tokens": [{"orth": word, "ner": tag} for word, tag in zip(*row.values(), strict=True)]}
    for row in SPLIT
]
WITH_WORDS = {
    **{f"{name}.conll": conll("{word}\t{tag}\n", name) for name in SCHEMES},
    "eng.train": conll("{word} NN I-NP {tag}\n", "iob1", "-DOCSTART- -X- -X- O\n\n"),
    "chunks-last.txt": conll("{word}   {tag}  B-NP\r\n", between="\r\n \r\n"),
    "nested.tsv": conll("{n}\t{word}\t{tag}\tO\n", above="#\thttp://a.b\t[2009]\n"),
    "comments.txt": conll("{n}\t{word}\tgreet\t{tag}\n", above="# text = O\n# slots: 1:2\n"),
    "header.tsv": conll("{word}\t{tag}\n", above="\ufeffMy export\n\nword\ttag\n", between="\t\n"),
    "tag-first.bio": conll("{tag}\t{word}\n"),
    "excel.csv": conll(";{word};{tag};\n", between=";;;\n").replace('"', '""""'),
    "numbered.csv": "Sentence #,Word,Tag\n"
    + conll("@,{word},{tag}\n", between="")
    .replace("@,Ada", "Sentence: 1,Ada")
    .replace("@,No", "Sentence: 2,No")
    .replace("@", "")
    .replace('"', '""""'),
    "ids.conll": conll("s-{sentence}\t{word}\t{tag}\n"),
    "files.conll": conll("news.txt {n} {word} {tag}\n"),
    "named.tsv": conll("x{word}\t{word}\t{tag}\n", above="Lemma\tWord\tTag\n"),
    "number-last.tsv": conll("{word}\t{tag}\t{sentence}\n", between=""),
    "excel.tsv": conll("{word}\t{tag}\n", between="\t\n").replace('"', '""""'),
    "lists.jsonl": lines(SPLIT),
    "both.jsonl": lines({"text": "other", **row} for row in SPLIT),
    "pandas.csv": "tokens,tags\n"
    + "".join(
        ",".join(f'"{str(v).replace(chr(34), chr(34) * 2)}"' for v in r.values()) + "\n"
        for r in SPLIT
    ),
    "spaced.tsv": "text\ttags\n"
    + "".join(f"{t}\t{' '.join(s)}\n" for t, s in zip(TEXTS, TAGS, strict=True)),
    "spacy2.json": json.dumps([{"id": 0, "paragraphs": [{"sentences": SPACY_2}]}]),
}
WITH_SPANS = {
    "doccano.jsonl": lines(each(lambda text, spans: {"text": text, "label": spans})),
    "doccano-old.jsonl": lines(each(lambda text, spans: {"data": text, "labels": spans})),
    "doccano-relations.jsonl": lines(
        each(
            lambda t, s: {
                "text": t,
                "entities": objects(s, "start_offset", "end_offset"),
                "relations": [],
            }
        )
    ),
    "prodigy.jsonl": lines([*each(prodigy), {"text": "x", "spans": [], "answer": "ignore"}]),
    "spacy.json": json.dumps(each(lambda text, spans: [text, {"entities": spans}])),
    "spacy.jsonl": lines(each(lambda text, spans: [text, {"entities": spans}])),
    "docs.jsonl": lines(
        each(lambda text, spans: {"text": text, "spans": {}, "ents": objects(spans)})
    ),
    "studio.json": json.dumps([*each(studio_task), {"data": {"body": "x"}, "annotations": []}]),
    "studio-min.json": json.dumps(each(lambda t, s: {"text": t, "label": studio(t, s)}), indent=1),
}


def table(folder, name, content, options=TagOptions(), **layout):  # noqa: B008
    (folder / name).write_bytes(content.encode())
    return Table(str(folder / name), FileLayout(**layout), options.chosen_roles)


def one_row(folder, row, options=TagOptions(), **layout):  # noqa: B008
    [read] = table(folder, "row.jsonl", lines([row]), options, **layout).rows()
    return read


def parts(row):
    text, stored = (row.values[role] for role in list(row.values)[-2:])
    return [text[start:end] for start, end, _ in Annotation.parse(stored).spans]


@pytest.mark.parametrize("name", WITH_WORDS | WITH_SPANS)
def test_every_form_of_entities_is_read_alike(tmp_path, name):
    read = table(tmp_path, name, (WITH_WORDS | WITH_SPANS)[name])
    for spans in ([None], read.reader.spans(1, 1 << 20)):
        rows = [row for own in spans for row in read.rows(own) if not row.is_unlabelled]
        assert [(row.fault, row.repairs) for row in rows] == [(None, [])] * 2
        assert [row.values["text"] for row in rows] == TEXTS
        found = [Annotation.parse(row.values["label"]) for row in rows]
        assert [own.spans for own in found] == SPANS
    words = [[text[a:b] for a, b in own.words] for text, own in zip(TEXTS, found, strict=True)]
    assert words == (WORDS if name in WITH_WORDS else [[], []])


@pytest.fixture
def offline(monkeypatch):
    monkeypatch.setattr("pipeline.scaffold.inference.languages._meter", lambda _: None)


def initialised(path, task=None):
    return init(str(path), str(path.with_name("spec.yaml")), "utf-8", True, task, {})


@pytest.mark.usefixtures("offline")
@pytest.mark.parametrize("name", WITH_WORDS | WITH_SPANS)
def test_init_recognises_every_form_of_entities(tmp_path, name):
    (tmp_path / name).write_bytes((WITH_WORDS | WITH_SPANS)[name].encode())
    written = initialised(tmp_path / name)
    assert written.draft.task == "tag"
    assert '["Ada Byron" (PER), "Bob" (PER), "Eve" (PER), "Oslo" (LOC)]' in written.preview


def test_numbered_tags_take_their_names_from_the_file_or_the_spec(tmp_path):
    row, names = {"tokens": ["to", "New", "York"], "ner_tags": [0, 1, 2]}, ["O", "B-LOC", "I-LOC"]
    assert "data.label_names" in one_row(tmp_path, row).fault
    assert parts(one_row(tmp_path, row, label_names=names)) == ["New York"]
    feature = {"_type": "Sequence", "feature": {"_type": "ClassLabel", "names": names}}
    metadata = {"huggingface": json.dumps({"info": {"features": {"ner_tags": feature}}})}
    pq.write_table(pa.Table.from_pylist([row], metadata=metadata), tmp_path / "a.parquet")
    [read] = Table(str(tmp_path / "a.parquet"), FileLayout(), TagOptions().chosen_roles).rows()
    assert parts(read) == ["New York"]


def test_chinese_words_are_joined_without_spaces(tmp_path):
    row = one_row(tmp_path, {"tokens": [*"去北京", "IBM"], "tags": ["O", "B-L", "I-L", "B-O"]})
    assert (row.values["text"], parts(row)) == ("去北京 IBM", ["北京", "IBM"])


def test_a_broken_conll_line_is_named(tmp_path):
    content = conll("{word}\tX\t{tag}\n").replace("met\tX", "met")
    assert [row.fault for row in table(tmp_path, "a.conll", content).rows()] == [
        'line 3, "met O", has 2 columns where the others have 3. Fix it.',
        None,
    ]


@pytest.mark.parametrize(
    ("spans", "kept", "said"),
    [
        ([[4, 99, "X"]], [], "is out of range, as the text has 17 characters. It was left out."),
        ([[-1, 3, "X"]], [], "is out of range"),
        ([[3, 3, "X"]], [], "holds no text. It was left out."),
        ([[5, 8, "X"]], ["Byron"], '"yro" (X, 5 to 8) cuts a word. It was widened to "Byron"'),
        ([[0, 3, "Y"], [0, 9, "X"]], ["Ada Byron"], '"Ada" (Y, 0 to 3) overlaps "Ada Byron"'),
        ([{"start": 5, "end": 8, "text": "Bob", "labels": ["X"]}], ["Bob"], "It was moved to 14."),
        ([[3, 10, "X"], [3, 10, "X"]], ["Byron"], None),
    ],
)
def test_a_flawed_span_is_named_with_its_line_and_what_was_done(tmp_path, spans, kept, said):
    read = table(tmp_path, "a.jsonl", "\n" + lines([{"text": "Ada Byron met Bob", "label": spans}]))
    survey, [row] = Survey(), read.rows()
    survey.add(read, row)
    assert parts(row) == kept
    assert len(survey.warnings) == bool(said)
    assert all(own.startswith(f"{read.path}:2: ") and said in own for own in survey.warnings)


def test_offsets_in_utf16_units_are_converted_and_said_to_be(tmp_path):
    def read(start, end, **layout):
        row = one_row(tmp_path, {"text": "😀😀 Ada to Al", "label": [[start, end, "X"]]}, **layout)
        return parts(row), ["UTF-16" in own.message for own in row.repairs]

    assert read(3, 6) == (["Ada"], [])
    assert read(5, 8) == (["Ada"], [True])
    assert read(12, 14) == (["Al"], [True])
    assert read(5, 8, offsets="utf16") == (["Ada"], [])
    assert read(12, 14, offsets="characters") == ([], [False])


def test_a_file_whose_spans_mostly_cut_words_is_refused_unless_the_spec_expects_that(tmp_path):
    def errors(options, **layout):
        content = lines([{"text": "take 20mg", "label": [[5, 7, "dose"]]}] * 10)
        read, survey = table(tmp_path, "a.jsonl", content, options, **layout), Survey()
        for row in read.rows():
            survey.add(read, row)
        return [own.is_error for own in findings(survey, read.reader.layout, options.chosen_roles)]

    assert errors(TagOptions()) == [True]
    assert errors(TagOptions(whole_words=False)) == errors(TagOptions(), offsets="characters") == []


def test_relabel_renames_and_drops_entities(tmp_path):
    row = one_row(tmp_path, SPLIT[0], relabel={"PER": "", "LOC": "city name"})
    assert Annotation.parse(row.values["label"]).spans == [(29, 33, "city name")]


CONTEXT = "In 1990 Al left. Al, 😀, met Eve Lee in Oslo."
ASKED = [("Who met Eve?", "Al", 17), ("Whom?", "Eve Lee", 28), ("Why?", "", -1)]
QAS = [
    {"id": f"q{n}", "question": question, "is_impossible": not text}
    | {"answers" if text else "plausible_answers": [{"text": text or "Al", "answer_start": start}]}
    | ({} if text else {"answers": []})
    for n, (question, text, start) in enumerate(ASKED)
]
ARTICLES = [
    {"title": "t", "paragraphs": [{"qas": own, "context": CONTEXT}]} for own in (QAS[:2], QAS[2:])
]


def flat(make):
    return [{"question": q, "context": CONTEXT, **make(text, at)} for q, text, at in ASKED]


def as_csv(rows):
    class Lines(list):
        write = list.append

    csv.writer(found := Lines()).writerows([rows[0], *map(dict.values, rows)])
    return "".join(found)


def printed(text, start):
    texts, starts = [text] * bool(text), [start] * bool(text)
    return f"{{'text': array({texts}, dtype=object), 'answer_start': array({starts}, dtype=int32)}}"


QUESTIONS = {
    "squad.json": json.dumps({"version": "v2.0", "data": ARTICLES}),
    "squad1.json": json.dumps({"data": ARTICLES, "version": "1.1"}, indent=2),
    "datasets.jsonl": lines(
        flat(lambda t, at: {"answers": {"text": [t] * bool(t), "answer_start": [at] * bool(t)}})
    ),
    "flat.csv": as_csv(flat(lambda text, at: {"Answer": text, "Answer Start": float(at)})),
    "pandas.csv": as_csv(flat(lambda text, at: {"answers": printed(text, at)})),
}


@pytest.mark.usefixtures("offline")
@pytest.mark.parametrize("name", QUESTIONS)
def test_every_form_of_answers_is_read_alike_and_recognised(tmp_path, name):
    read = table(tmp_path, name, QUESTIONS[name], AnswerOptions())
    rows = [row for own in read.reader.spans(1, 1 << 20) for row in read.rows(own)]
    assert [(row.number, row.fault, row.repairs) for row in rows] == [
        (n, None, []) for n in (1, 2, 3)
    ]
    found = [Annotation.parse(row.values["answer"]).spans for row in rows]
    assert found == [[(17, 19, "Al")], [(28, 35, "Eve Lee")], []]
    assert initialised(tmp_path / name).draft.task == "answer"


@pytest.mark.parametrize(
    ("given", "start", "said"),
    [
        ({"answer": 1990}, 3, None),
        ({"answer": "eve  lee"}, 28, None),
        ({"answer": "os"}, 39, "is only part of a word, at 39"),
        ({"answer": "Al"}, 8, "occurs 2 times. The first is learned"),
        ({"answer": "Al", "answer_start": 15}, 17, "is not at 15. It was found at 17."),
        ({"answer": "Oslo", "answer_start": 40}, 39, "UTF-16"),
        ({"answer": ["Paris", "Oslo"]}, 39, '"Paris" is not in the context. It was left out.'),
    ],
)
def test_an_answer_is_looked_up_in_its_context(tmp_path, given, start, said):
    row = one_row(tmp_path, {"question": "?", "context": CONTEXT, **given}, AnswerOptions())
    assert [span.start for span in Annotation.parse(row.values["answer"]).spans] == [start]
    assert [said in own.message for own in row.repairs] == [True] * bool(said)


def test_an_answer_that_its_context_lacks_is_a_fault_that_names_the_question(tmp_path):
    content = QUESTIONS["squad.json"].replace('"text": "Eve Lee"', '"text": "Paris"')
    faults = [row.fault for row in table(tmp_path, "a.json", content, AnswerOptions()).rows()]
    assert faults[1].startswith('in question "q1", "answers" is "Paris", which the context lacks')


@pytest.mark.usefixtures("offline")
def test_init_leaves_labels_that_only_resemble_spans_to_other_tasks(tmp_path):
    tagged = [{"text": f"word {n}", "tags": ["news", "sport"][: 1 + n % 2]} for n in range(20)]
    (path := tmp_path / "a.jsonl").write_text(lines(tagged))
    assert initialised(path).draft.task == "classify"
    with pytest.raises(InputError, match="question, context and answer"):
        initialised(path, "answer")
    rows = [
        {"question": f"is {n} so", "context": "yes or no", "answer": ["yes", "no"][n % 2]}
        for n in range(20)
    ]
    path.write_text(lines(rows))
    assert initialised(path).draft.task == "classify"


def test_a_table_with_a_column_of_o_and_b_is_no_conll_file(tmp_path):
    (path := tmp_path / "donors.csv").write_text("name,group\n" + "Ada,O\nBob,B\n\n" * 9)
    assert format_of(str(path), FileLayout()) == "csv"


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ('n,text,label\n1,    Al met Bo,"[[4, 6, ""X""]]"\n', "    Al met Bo"),
        ('n\ttext\tlabel\n1\t    Al met Bo\t[[4, 6, "X"]]\n', "    Al met Bo"),
        ('n, text, label\n1, Al met Bo,"[[0, 2, ""X""]]"\n', "Al met Bo"),
        ('n,text,label\n1, "Al, met Bo", "[[0, 2, ""X""]]"\n', "Al, met Bo"),
    ],
)
def test_offsets_count_the_spaces_that_a_cell_starts_with(tmp_path, content, text):
    read = table(tmp_path, "a.tsv" if "\t" in content else "a.csv", content)
    [row] = read.rows()
    assert (row.values["text"], parts(row), row.repairs) == (text, ["Al"], [])
    model = SimpleNamespace(task=TagOptions(), inputs=TagOptions.roles[:1], ids=[])
    [asked] = open_inputs(read.path, model, FileLayout())
    assert [own.values["text"] for own in asked.rows()] == [text]


def test_a_table_whose_ids_look_like_tags_is_no_conll_file(tmp_path):
    rows = "".join(f"s_{n}\tgood\tO filme {n}\n" for n in range(20))
    (path := tmp_path / "reviews.tsv").write_text(f"id\tlabel\ttext\n{rows}")
    assert format_of(str(path), FileLayout()) == "tsv"


@pytest.mark.parametrize(
    ("covered", "written"),
    [("1 Main St\nOslo", "1 Main St\\nOslo"), ("Oslo,  Norway", "Oslo, Norway"), (r"C:\new",) * 2],
)
def test_label_studios_spelling_of_white_space_moves_no_span(tmp_path, covered, written):
    text = f"At {covered} or Oslo, Norway"
    span = {"start": 3, "end": 3 + len(covered), "text": written, "labels": ["X"]}
    tagged = one_row(tmp_path, {"text": text, "label": [span]})
    asked = one_row(tmp_path, {"question": "?", "context": text, "answer": [span]}, AnswerOptions())
    assert [(parts(row), row.repairs) for row in (tagged, asked)] == [([covered], [])] * 2
    assert Annotation.parse(asked.values["answer"]).spans[0].label.split() == covered.split()


def test_an_answer_is_a_whole_word_in_another_case_rather_than_part_of_one(tmp_path):
    given = {"question": "Who left?", "context": "It is because the US left.", "answer": "us"}
    row = one_row(tmp_path, given, AnswerOptions())
    assert (parts(row), row.repairs) == (["US"], [])
