"""Networks, heads and metrics, against `transformers`, seqeval and SQuAD's script."""

import json
import random

import numpy as np
import pytest
import tensorflow as tf

from components.evaluation.gate.entities import EntityAnswers
from pipeline.cli.checkpoint.convert import Format, convert
from schemas.errors import InputError
from schemas.sections.model import Model
from schemas.spans import spans_of_tags
from schemas.tasks import AnswerOptions, TagOptions
from tests import toy
from tests.trainer import stand_ins
from trainer.encoders import pretrained
from trainer.encoders.families import FAMILIES
from trainer.metrics.answers import best_threshold, judge
from trainer.metrics.entities import EntityMetrics, examine_entities
from trainer.tasks.base import Context, task_class
from trainer.tasks.spans.reading import read

_draw = random.Random(0)
_TAGS = ["O"] * 4 + [f"{prefix}-{label}" for prefix in "BBIIES" for label in ("x", "y-z")]
TRUTH = [_draw.choices(_TAGS, k=_draw.randint(1, 9)) for _ in range(200)]
GUESSES = [[own if _draw.random() < 0.8 else _draw.choice(_TAGS) for own in row] for row in TRUTH]
_WORDS = ["The", "a", "an", "U.S.", "us", "cat", "cat's", "théâtre", "–", ",", "the-cat", "1,000"]
_PHRASES = [" ".join(_draw.choices(_WORDS, k=_draw.randint(0, 3))) for _ in range(60)]
ANSWERS = [(_draw.choice(_PHRASES), _draw.choices(_PHRASES, k=n % 4)) for n in range(300)]
OPTIONS = {"tag": TagOptions(), "answer": AnswerOptions()}


@pytest.fixture(scope="module")
def peers(tmp_path_factory):
    root = tmp_path_factory.mktemp("token_heads")
    asked = {"root": str(root), "kinds": list(FAMILIES), "words": toy.PIECES[6:]}
    asked |= {"tags": [TRUTH, GUESSES], "answers": ANSWERS}
    return toy.peer("token_heads.py", json.dumps(asked)) | {"root": root}


def loaded(name, folder, labels=("animal", "food")):
    counts = {"label": dict.fromkeys(labels, 1), "bands": {"1": 1}}
    analysis = stand_ins.GivenAnalysis(counts, ())
    context = Context(Model(max_length=256), analysis, pretrained.find(str(folder)))
    task = task_class(OPTIONS[name])(OPTIONS[name], context)
    network = task.network()
    return task, network, task.warm_start(network)


def assert_same_logits(task, network, theirs):
    *asked, texts = (task.tokenizer(tf.constant(own)).ids for own in theirs["texts"])
    ours = network.read(read(task.tokenizer, texts, 256, None, *asked)).numpy()
    order = list(map(task.tags.index, theirs["tags"])) if task.head == "tag" else [0, 1]
    np.testing.assert_allclose(ours[:, order], theirs["logits"], 0, 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.parametrize("kind", FAMILIES)
def test_each_family_gives_the_logits_of_transformers(peers, kind, name):
    task, network, start = loaded(name, peers["root"] / kind / name)
    assert not start.new
    assert_same_logits(task, network, peers["families"][kind][name])


@pytest.mark.slow
def test_transformers_loads_what_weft_has_trained_with_its_head(peers, tmp_path):
    cases = [(kind, name) for kind in FAMILIES for name in OPTIONS]
    models = [loaded(name, peers["root"] / kind / name)[:2] for kind, name in cases]
    for (kind, name), (task, network) in zip(cases, models, strict=True):
        (folder := tmp_path / f"{kind}-{name}").mkdir()
        task.as_encoder().save(str(folder))
        weights = {key: own.numpy() for key, own in network.named_variables().items()}
        pretrained.write_safetensors(str(folder / "model.safetensors"), weights)
        (tmp_path / kind).mkdir(exist_ok=True)
        convert(str(folder), str(tmp_path / kind / name))
    found = toy.peer("token_heads.py", *(tmp_path / kind / name for kind, name in cases))
    for (kind, name), model, theirs in zip(cases, models, found, strict=True):
        assert theirs["class"] == peers["families"][kind][name]["class"]
        assert_same_logits(*model, theirs)


@pytest.mark.slow
def test_a_head_is_kept_for_its_own_task_and_its_own_labels_only(peers, tmp_path):
    tagger = peers["root"] / "bert/tag"
    whole = loaded("tag", tagger)[1].head.kernel.numpy()
    mixed = loaded("tag", tagger, ["FOOD", "tool"])[1].head.kernel.numpy()
    np.testing.assert_array_equal(mixed, np.pad(whole[:, [0, 3, 4]], [(0, 0), (0, 2)]))
    assert "head/kernel" in loaded("tag", tagger, ["x", "y"])[2].new
    assert "head/kernel" in loaded("answer", tagger)[2].new
    classifier = stand_ins.classify(
        pretrained.find(str(peers["root"] / "bert/answer")), {"a": 1, "b": 1}
    )
    assert "head/kernel" in classifier.warm_start(classifier.network()).new
    with pytest.raises(InputError, match="reads no single tokens"):
        convert(str(tagger), str(tmp_path / "google"), Format.TF1)


@pytest.mark.slow
def test_entity_metrics_equal_those_of_seqeval(peers):
    sides = [list(map(spans_of_tags, own)) for own in (TRUTH, GUESSES)]
    examined = examine_entities(["x" * 9] * 200, *sides, np.ones(200, bool))
    names = {"precision": "precision", "recall": "recall", "f1": "f1-score"}
    found = {"micro avg": EntityMetrics(names).measure(examined.observations)}
    for own in EntityAnswers([[marks.counts for marks in examined.marks]]).results():
        found[own.label] = {name: getattr(own, name).candidate.value for name in names}
        assert own.rows == peers["seqeval"][own.label]["support"]
    assert len(found) == 3
    for label, values in found.items():
        assert values == pytest.approx(
            {n: peers["seqeval"][label][own] for n, own in names.items()}
        )


@pytest.mark.slow
def test_answer_metrics_equal_those_of_squad(peers):
    np.testing.assert_allclose([judge(*own)[:2] for own in ANSWERS], peers["squad"])


@pytest.mark.parametrize("seed", range(5))
def test_no_threshold_has_a_higher_f1_than_the_fitted_one(seed):
    draw = np.random.default_rng(seed)
    leads, has_none = draw.integers(-5, 5, 40), draw.random(40) < seed / 4
    scores = draw.random(40) * ~has_none

    def f1(threshold):
        return np.where(leads > threshold, scores, has_none).mean()

    fitted = best_threshold(np.column_stack([leads, scores, scores, has_none]))
    assert f1(fitted) == pytest.approx(max(map(f1, range(-6, 6))))
