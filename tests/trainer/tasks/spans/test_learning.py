"""Both tasks learn toy rows that need several windows, and serve what validation measured."""

import itertools
import random
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from schemas.sections.model import Model
from schemas.sections.runtime import Hardware
from schemas.sections.train import Train
from schemas.spans import Annotation
from schemas.tasks import AnswerOptions, TagOptions
from tests.trainer import stand_ins
from trainer.io.arrays import stacked
from trainer.metrics.answers import best_threshold, questions
from trainer.tasks.base import Context, task_class
from trainer.training.step import Learner

NAMES = {"cat": "animal", "old dogs": "animal", "rice": "food", "crème, plum": "food"}
PLAIN = ["the", "a", "my", "is", "here", "😀", "!"]


def marked(count, seed):
    """Yields texts of up to 30 words, each with the spans of its names."""
    draw = random.Random(seed)
    for _ in range(count):
        parts = draw.choices([*NAMES, *PLAIN * 4], k=draw.randint(0, 30))
        starts = itertools.accumulate((len(own) + 1 for own in parts), initial=0)
        pairs = zip(starts, parts, strict=False)
        yield (
            " ".join(parts),
            [[at, at + len(own), NAMES[own]] for at, own in pairs if own in NAMES],
        )


def tag_rows(count, seed):
    return [{"text": text, "label": spans} for text, spans in marked(count, seed)]


def answer_rows(count, seed):
    draw = random.Random(seed)
    names = (draw.choice(["", *NAMES]) for _ in range(count))
    return [
        {
            "question": "here",
            "context": " ".join([*draw.choices(PLAIN, k=draw.randint(0, 20)), name, "is here"]),
            "answer": name,
        }
        for name in names
    ]


def prepared(options, rows, folder):
    folder.mkdir(exist_ok=True)
    rows = stand_ins.read_rows([{**row, "id": n} for n, row in enumerate(rows)], options, folder)
    analysis = stand_ins.EagerAnalysis(options, rows)
    context = Context(Model(max_length=16, dropout=0), analysis, stand_ins.small_encoder(folder))
    task = task_class(options)(options, context)
    return task, rows, stand_ins.records_of(task, rows, folder)


def train(task, records, steps, hardware=Hardware()):  # noqa: B008
    learner = Learner(task, Train(precision="float32"), hardware, steps)
    batches = records.shuffled(16, 0, lay_out=learner.feed.cut)
    shares = itertools.islice(learner.feed.reader(batches.take(steps))(batches), steps)
    return learner, [learner.learn(share, n, 4e-3)["loss"] for n, share in enumerate(shares)]


def as_export(task, network):
    def answer(columns, signature="serving_default"):
        asked = {role.name: columns[role.name] for role in task.signatures()[signature].inputs}
        if "words" in asked:
            asked["words"] = stacked(asked["words"], [2])
        tensors = {n: tf.constant(v, None if len(v) else tf.string) for n, v in asked.items()}
        answers = task.signatures()[signature].answer(network, tensors)
        return {name: values.numpy() for name, values in answers.items()}

    return SimpleNamespace(answer=answer)


def columns_of(rows):
    return {role: [row[role] for row in rows] for role in rows[0]}


def trained(options, make_rows, folder):
    task, _, records = prepared(options, make_rows(150, 0), folder)
    learner, _ = train(task, records, 120)
    _, rows, held_out = prepared(options, make_rows(40, 1), folder / "held-out")
    validated = learner.measure(stand_ins.shares(learner, held_out, 64))
    return SimpleNamespace(
        task=task,
        export=as_export(task, learner.network),
        rows=rows,
        validated=validated,
        observed=learner.observed,
    )


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    return trained(TagOptions(), tag_rows, tmp_path_factory.mktemp("tag"))


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    return trained(AnswerOptions(stride=4), answer_rows, tmp_path_factory.mktemp("answer"))


def test_entities_are_found_in_every_window_of_a_long_text(tagger):
    text = " ".join(text for text, _ in marked(40, 2))
    answers = tagger.export.answer({"text": [text, "", "my cat"]})
    count = answers["entity_count"][0]
    assert answers["entity_count"].tolist()[1:] == [0, 1]
    assert count == pytest.approx(sum(map(text.count, NAMES)), abs=2)
    fields = (answers[name][0] for name in ("starts", "ends", "texts", "labels"))
    found = [(a, b, own.decode(), label.decode()) for a, b, own, label in zip(*fields, strict=True)]
    assert all(text[start:end] == own for start, end, own, _ in found)
    assert sum(NAMES.get(own) == label for _, _, own, label in found) >= count - 2
    assert answers["labels"][2].tolist() == [b"animal", *[b""] * (count - 1)]


def test_validation_and_the_gate_both_see_that_the_tagger_has_learned(tagger):
    examined = tagger.task.examine(columns_of(tagger.rows), tagger.export)
    assert tagger.validated["f1"] > 0.95 < tagger.task.metrics.measure(examined.observations)["f1"]


def test_a_row_that_is_split_into_words_is_judged_on_those(tagger):
    # In raw text, `cat` would be an entity by itself.
    split = Annotation([(3, 10, "animal")], [(0, 2), (3, 10)]).stored()
    raw = Annotation([(3, 10, "animal")]).stored()
    examined = tagger.task.examine(
        {"text": ["my cat!the"] * 2, "label": [split, raw]}, tagger.export
    )
    assert examined.answered == ["cat!the (animal)", "cat (animal)"]
    assert examined.correct == [True, False]


def test_no_rows_get_no_answers(tagger, reader):
    assert tagger.export.answer({"text": []})["labels"].shape == (0, 1)
    assert reader.export.answer({"question": [], "context": []})["answer"].shape == (0,)


def test_the_export_scores_in_validation_what_training_measured_there(reader):
    reader.task.fit_export(lambda: reader.observed)
    fitted = reader.task.calibration
    assert (fitted.rows, fitted.answer_threshold) == (
        40,
        best_threshold(questions(reader.observed)),
    )
    examined = reader.task.examine(columns_of(reader.rows), reader.export)
    assert reader.task.metrics.measure(examined.observations) == pytest.approx(reader.validated)
    assert reader.validated["exact_match"] > 0.9
    assert "(no answer)" in examined.answered


def test_an_answer_is_found_deep_in_a_context_behind_a_long_question(reader):
    contexts = ["😀 is here " * 200 + "my crème, plum is here" + " the" * 50, "", " \n"]
    reader.task.fit_export(lambda: None)
    answers = reader.export.answer({"question": ["here", "here " * 99, ""], "context": contexts})
    assert [own.decode() for own in answers["answer"]] == ["crème, plum", "", ""]
    assert (answers["start"].tolist(), answers["end"].tolist()) == ([2003, 0, 0], [2014, 0, 0])


def test_without_unanswerable_training_rows_it_always_answers(reader, tmp_path):
    rows = [row for row in answer_rows(9, 0) if row["answer"]]
    task, _, _ = prepared(AnswerOptions(), rows, tmp_path)
    task.fit_export(lambda: reader.observed)
    assert task.calibration is None


def test_rows_that_cannot_be_learned_as_they_are_get_a_warning(tmp_path):
    rows = [
        {"question": "here", "context": "my cat", "answer": "cat"},
        {"question": "here " * 9, "context": "my cat", "answer": "cat"},
        {"question": "here", "context": "a " + "dog " * 20, "answer": "dog " * 15},
    ]
    task, rows, _ = prepared(AnswerOptions(), rows, tmp_path)
    masks = task.caveats({k: tf.constant(v) for k, v in columns_of(rows).items()}).values()
    assert [np.flatnonzero(mask).tolist() for mask in masks] == [[1], [2], [2]]

    rows = [{"text": "my cats", "label": [[3, end, "x"]]} for end in (7, 6, 5)]
    task, rows, _ = prepared(TagOptions(whole_words=False), rows, tmp_path / "tag")
    [mask] = task.caveats({k: tf.constant(v) for k, v in columns_of(rows).items()}).values()
    assert mask.numpy().tolist() == [False, False, True]


@pytest.mark.slow
@pytest.mark.parametrize("case", [(TagOptions(), tag_rows), (AnswerOptions(), answer_rows)])
@pytest.mark.parametrize(
    "hardware", [{"xla": True}, {"accumulate": 3}, {"strands": 2, "device": "cpu"}]
)
def test_fixed_shapes_and_micro_batches_change_nothing(case, hardware, tmp_path):
    task, _, records = prepared(case[0], case[1](12, 0), tmp_path)
    results = []
    for own in (Hardware(), Hardware(**hardware)):
        learner, losses = train(task, records, 4, own)
        learner.measure(stand_ins.shares(learner, records, 16))
        # A reader's logits are only defined up to a shift, so their lead is compared.
        observed = questions(learner.observed) if task.head == "answer" else learner.observed
        results.append((losses, observed))
    for plain, other in zip(*results, strict=True):
        np.testing.assert_allclose(other, plain, 1e-3, 1e-3)
