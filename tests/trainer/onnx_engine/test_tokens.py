"""The engine's tokens against those of the SavedModel's tokenizer."""

import unicodedata

import pytest
import tensorflow as tf

from schemas.artifacts.onnx import Feed, OnnxManifest
from tests.trainer.tokenizers import tiny
from trainer.export.onnx.writer import space_of, tokenizer_json
from trainer.onnx_engine.tokens import Feeder
from trainer.tokenizers.tokenizer import Tokenizer


def feeder_of(tokenizer, folder):
    (folder / "tokenizer.json").write_text(tokenizer_json(tokenizer.vocabulary), "utf-8")
    space = space_of(tokenizer.vocabulary)
    manifest = OnnxManifest(precision="int8", signatures={}, space=space, reach=tokenizer.reach)
    return Feeder(str(folder / "tokenizer.json"), manifest)


def assert_same(feeder, tokenizer, texts, parts, most_tokens=None):
    wanted = [Feed(role="text", part=part, most_tokens=most_tokens) for part in ("lengths", *parts)]
    found, expected = feeder.feeds(wanted, {"text": texts}), tokenizer(tf.constant(texts))
    expected = {part: getattr(expected, part)[:, :most_tokens] for part in parts}
    assert found["text_lengths"].tolist() == expected["ids"].row_lengths().numpy().tolist()
    for part, rows in expected.items():
        assert found[f"text_{part}"].tolist() == rows.values.numpy().tolist(), part


def has_marks(text):
    decomposed = unicodedata.normalize("NFKC", text) + text
    return any(unicodedata.category(c)[0] == "M" or "\u1100" <= c <= "\u11ff" for c in decomposed)


@pytest.mark.parametrize("style", tiny.STYLES)
def test_ids_and_offsets_are_the_saved_models(style, tmp_path):
    tokenizer, texts = tiny.tokenizer(style), tiny.mixed_texts(600)
    feeder = feeder_of(tokenizer, tmp_path)
    assert_same(feeder, tokenizer, texts, ["ids"])
    # Tokens that a Unicode form leaves within one letter's marks share a span only in TensorFlow.
    if any(step["type"].startswith("NF") for step in tokenizer.vocabulary.normalisers):
        texts = [*(text for text in texts if not has_marks(text)), "cre\u0300me e\u0300"]
    assert_same(feeder, tokenizer, texts, ["ids", "starts", "ends"])


@pytest.mark.parametrize("style", ["bert", "roberta"])
def test_little_of_a_long_text_is_read_for_its_first_tokens(style, tmp_path, monkeypatch):
    tokenizer = tiny.tokenizer(style)
    feeder, read = feeder_of(tokenizer, tmp_path), []
    encode = feeder._encode
    monkeypatch.setattr(feeder, "_encode", lambda text: read.append(len(text)) or encode(text))
    assert_same(feeder, tokenizer, ["my old cat, " * 8000], ["ids"], 9)
    assert sum(read) < 32_000
    assert_same(feeder, tokenizer, ["a" + "\0" * 50_000 + "cat is here" * 3], ["ids"], 9)


def test_special_tokens_in_a_text_are_split_if_the_encoder_says_so(tmp_path):
    vocabulary = tiny.tokenizer("bert").vocabulary
    tokenizer = Tokenizer(vocabulary.model_copy(update={"splits_special_tokens": True}))
    assert_same(feeder_of(tokenizer, tmp_path), tokenizer, ["a [SEP] cat"], ["ids"])
