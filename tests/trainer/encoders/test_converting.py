"""Converted BERT models, read back by Weft and by `transformers` and sentence-transformers."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from schemas.errors import InputError
from tests import toy
from tests.trainer.checkpoint import models
from trainer.checkpoint.reader import Checkpoint
from trainer.encoders import pretrained
from trainer.encoders.convert import hugging_face, tf1
from trainer.encoders.convert.portable import portable
from trainer.encoders.difference import compare
from trainer.encoders.usage import Usage
from trainer.encoders.weights import read_optimizer_state, read_weights
from trainer.tokenizers.vocabulary import Normalisation

TEXTS = ["The cat!", "a small red fox is here , my old dog", "", "crème soups"]
MODELS = {
    "BertModel": ((), Usage()),
    "BertForSequenceClassification": (("head",), Usage(pooling="pooler", max_length=128)),
    "BertForMaskedLM": (("masked_lm",), Usage()),
    "BertForPreTraining": (("masked_lm", "next_sentence"), Usage()),
    "mean": ((), Usage(pooling="mean", similarity="cosine")),
    "pooler": ((), Usage(pooling="pooler", similarity="dot")),
    "mean head": (("head",), Usage(pooling="mean", max_length=128)),
    "query": (("query",), Usage(pooling="cls", similarity="dot")),
}


def encoder_of(folder, parts=(), usage=None, **extra):
    path = str(folder / "weights.safetensors")
    pretrained.write_safetensors(path, models.random_weights(*parts) | extra)
    return pretrained.Pretrained(models.CONFIG, models.VOCABULARY, [path], usage or Usage())


def convert(encoder, folder, writer=hugging_face, tower=None, encoder_only=False):
    writer.write(portable(encoder, "source", tower, encoder_only), str(folder))
    return pretrained.find(str(folder))


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    """Gives each source, and what the other libraries answer with its conversion."""
    root = tmp_path_factory.mktemp("converted")
    sources = {name: encoder_of(root / "from" / name, *model) for name, model in MODELS.items()}
    pieces = ["The" if piece == "[PAD]" else piece for piece in toy.PIECES]
    cased = {"pieces": pieces, "normalisation": Normalisation(do_lower_case=False)}
    vocabulary = models.VOCABULARY.model_copy(update=cased)
    sources["cased"] = replace(sources["BertModel"], vocabulary=vocabulary)
    for name, encoder in sources.items():
        convert(encoder, root / "to" / name, tower="query")
    towers = (portable(sources["query"], "source", own, False) for own in ("query", "document"))
    hugging_face.write_towers(*towers, str(root / "to" / "towers"))
    return sources, toy.peer("converted.py", root / "to", json.dumps(TEXTS))


@pytest.mark.parametrize("name", ["BertModel", "cased", "BertForSequenceClassification"])
def test_transformers_answers_as_weft_does(converted, name):
    sources, theirs = converted
    assert theirs[name]["misfits"] == []
    np.testing.assert_allclose(
        theirs[name]["answers"], models.answers(sources[name], TEXTS), atol=1e-5
    )
    if name == "BertForSequenceClassification":
        assert (theirs[name]["class"], theirs[name]["labels"]) == (name, list(toy.TOPICS))


@pytest.mark.parametrize("name", ["BertForMaskedLM", "BertForPreTraining"])
def test_the_pretraining_heads_answer_by_their_formulas(converted, name):
    sources, theirs = converted
    assert theirs[name]["class"] == name
    assert all("pooler" in key for key in theirs[name]["misfits"])
    weights = read_weights(sources[name].weight_files)

    def dense(layer, rows):
        return rows @ weights[f"{layer}/kernel"] + weights[f"{layer}/bias"]

    firsts = models.answers(sources[name], TEXTS, "cls")
    rows = tf.nn.gelu(dense("masked_lm/transform", firsts)).numpy()
    rows = (rows - rows.mean(1, keepdims=True)) / rows.std(1, keepdims=True)
    rows = rows * weights["masked_lm/norm/gamma"] + weights["masked_lm/norm/beta"]
    logits = rows @ weights["encoder/embeddings/words"].T + weights["masked_lm/bias"]
    np.testing.assert_allclose(np.array(theirs[name]["answers"])[:, 0], logits, atol=1e-4)
    if name == "BertForPreTraining":
        expected = dense("next_sentence", models.answers(sources[name], TEXTS))
        np.testing.assert_allclose(theirs[name]["next_sentence"], expected, atol=1e-5)


@pytest.mark.parametrize("name", ["mean", "pooler", "query"])
def test_sentence_transformers_gives_the_same_vectors(converted, name):
    sources, theirs = converted
    usage = sources[name].usage
    vectors = models.answers(sources[name], TEXTS, usage.pooling, "query/" * (name == "query"))
    if usage.similarity == "cosine":
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    assert theirs[name]["similarity"] == usage.similarity
    np.testing.assert_allclose(theirs[name]["answers"], vectors, atol=1e-5)


def test_a_head_on_mean_pooling_gives_its_logits_in_sentence_transformers(converted, tmp_path):
    sources, theirs = converted
    source = sources["mean head"]
    expected = models.answers(source, TEXTS, "mean")
    np.testing.assert_allclose(theirs["mean head"]["answers"], expected, atol=1e-5)
    back = convert(source, tmp_path / "hf")
    assert (back.usage, back.config) == (source.usage, source.config)
    np.testing.assert_array_equal(models.answers(back, TEXTS, "mean"), expected)
    with pytest.raises(InputError, match="cannot read a head on `mean` pooling"):
        convert(source, tmp_path / "tf1", tf1)


def test_separate_towers_are_one_model_in_sentence_transformers(converted):
    sources, theirs = converted
    for role, tower in (("query", "query/"), ("document", "")):
        expected = models.answers(sources["query"], TEXTS, "cls", tower)
        np.testing.assert_allclose(theirs["towers"][role], expected, atol=1e-5)


@pytest.mark.slow
def test_every_family_and_embedding_model_answers_as_it_did_before(peers, tmp_path):
    sources = {kind: f"{kind}/classifier" for kind in peers["families"]}
    for name, path in (sources | {name: name for name in peers["vectors"]}).items():
        convert(pretrained.find(str(peers["root"] / path)), tmp_path / name)
        if name in sources:
            shutil.copytree(peers["root"] / path, tmp_path / f"{name} before")
    theirs = toy.peer("converted.py", tmp_path, json.dumps(peers["texts"]))
    for kind in sources:
        assert theirs[kind] == theirs[f"{kind} before"], kind
    for name, vectors in peers["vectors"].items():
        for role, expected in vectors.items():
            np.testing.assert_allclose(theirs[name][role], expected, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("writer", [hugging_face, tf1])
@pytest.mark.parametrize("name", ["BertForSequenceClassification", "BertForPreTraining", "pooler"])
def test_weft_reads_its_own_conversions_back(tmp_path, writer, name):
    source = encoder_of(tmp_path, *MODELS[name])
    back = convert(source, tmp_path / "out", writer)
    np.testing.assert_equal(read_weights(back.weight_files), read_weights(source.weight_files))
    assert compare(Checkpoint(source.weight_files), Checkpoint(back.weight_files)).same
    assert (back.vocabulary, back.usage) == (source.vocabulary, source.usage)
    labels = source.config.id2label if "Classification" in name else {}
    assert back.config == source.config.model_copy(update={"id2label": labels})


def test_googles_own_checkpoint_comes_out_as_it_went_in(tmp_path):
    source = pretrained.find(str(toy.shared("bert_tf1_checkpoint/toy")))
    back = convert(source, tmp_path, tf1)
    before, after = (
        {name: variable.read() for name, variable in Checkpoint(files).variables.items()}
        for files in (source.weight_files, back.weight_files)
    )
    np.testing.assert_equal(after, before)
    assert read_optimizer_state(back.weight_files).step == before["global_step"]


@pytest.mark.parametrize(
    ("parts", "usage", "extra", "message"),
    [
        (["head"], Usage(pooling="each token"), {}, "head on `each token` pooling"),
        (["head"], Usage(), {"combiner/bias": np.ones(2)}, "no place: combiner"),
        (["head", "masked_lm"], Usage(), {}, "both a classifier's head and pretraining"),
        (["masked_lm/bias"], Usage(), {}, "lacks masked_lm/transform/kernel"),
        ([], Usage(pooling="lasttoken", similarity="dot"), {}, "vectors by `lasttoken`"),
    ],
)
def test_what_would_answer_differently_is_refused(tmp_path, parts, usage, extra, message):
    source = encoder_of(tmp_path, parts, usage, **extra)
    with pytest.raises(InputError, match=f"{message}.*--encoder-only"):
        convert(source, tmp_path / "out")
    bare = convert(source, tmp_path / "out", encoder_only=True)
    assert read_weights(bare.weight_files).keys() == models.random_weights().keys()
    assert bare.usage.similarity is None


def test_one_of_two_towers_must_be_chosen(tmp_path):
    source = encoder_of(tmp_path, ["query"])
    with pytest.raises(InputError, match="--tower query"):
        convert(source, tmp_path / "out")
    documents = convert(source, tmp_path / "out", tower="document")
    np.testing.assert_equal(read_weights(documents.weight_files), models.random_weights())
