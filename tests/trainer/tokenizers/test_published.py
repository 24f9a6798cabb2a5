"""The tokenizers of published encoders, against the library and against `transformers`."""

import gzip
import json
import shutil
import sys

import pytest
import tensorflow as tf
import tokenizers
from huggingface_hub import hf_hub_download

from tests import toy
from tests.trainer.tokenizers import tiny
from tests.trainer.tokenizers.tickets import TICKETS
from trainer.tokenizers import sequences
from trainer.tokenizers.loading import load_tokenizer, write_tokenizer_files

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SETTINGS = ["tokenizer_config.json", "special_tokens_map.json"]
MODELS = {
    "distilbert/distilbert-base-uncased": (SETTINGS[:1], ["vocab.txt"]),
    "sentence-transformers/all-mpnet-base-v2": (SETTINGS, ["vocab.txt"]),
    "distilbert/distilroberta-base": (SETTINGS[:1], ["vocab.json", "merges.txt"]),
    "answerdotai/ModernBERT-base": (SETTINGS, []),
    "FacebookAI/xlm-roberta-base": (SETTINGS[:1], ["sentencepiece.bpe.model"]),
    MULTILINGUAL: (SETTINGS, []),
}
"""Each model's files of settings, and its older files."""
SENTENCES = [text for texts in TICKETS.values() for text in texts]


class Published:
    def __init__(self, name, folder):
        self.name, self.folder = name, self.fetch(name, folder, ["tokenizer.json"])
        self.ours = load_tokenizer(self.folder)
        self.reference = tokenizers.Tokenizer.from_file(f"{self.folder}/tokenizer.json")
        self.reference.no_padding()
        self.reference.no_truncation()

    @staticmethod
    def fetch(name, folder, files):
        for file in ["config.json", *MODELS[name][0], *files]:
            shutil.copy(hf_hub_download(name, file), folder)
        return str(folder)

    def differences(self, texts, ours=None):
        found = (ours or self.ours)(tf.constant(texts, tf.string)).ids
        values, splits = found.values.numpy().tolist(), found.row_splits.numpy().tolist()
        expected = self.reference.encode_batch_fast(texts, add_special_tokens=False)
        rows = zip(texts, splits, splits[1:], expected, strict=False)
        return [text for text, start, end, encoding in rows if values[start:end] != encoding.ids]


@pytest.fixture(scope="module", params=toy.slow_except(MODELS, MULTILINGUAL))
def published(request, tmp_path_factory):
    return Published(request.param, tmp_path_factory.mktemp("published"))


def test_mixed_scripts_emoji_marks_and_spaces(published):
    assert published.differences([*SENTENCES, *tiny.mixed_texts(5000)]) == []


def test_runs_that_can_be_cut_in_equally_likely_ways(published):
    heads, units = (
        ["A", "山", "x7é", "Wow,", "{gas"],
        ["}", "+", "!", "0", ".", "ha", "o", "-", "哈"],
    )
    texts = [head + unit * count for head in heads for unit in units for count in range(2, 30)]
    assert published.differences(texts) == []


@pytest.mark.slow
def test_every_character(published):
    points = [chr(point) for point in range(sys.maxunicode + 1) if not 0xD800 <= point < 0xE000]
    for first in range(0, len(points), 100_000):
        block = points[first : first + 100_000]
        texts = ["a" + "b a".join(block[n : n + 100]) for n in range(0, len(block), 100)]
        assert published.differences(texts) == []


def strings(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)
    elif isinstance(value, str):
        yield value


def texts_of(path):
    """Returns the distinct strings of a JSON file, or the distinct lines of any other."""
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    lines = content.decode(errors="replace").split("\n")
    if ".json" in path.suffixes:
        lines = strings(json.loads(content))
    elif ".jsonl" in path.suffixes:
        lines = strings([json.loads(line) for line in lines if line.strip()])
    return list(dict.fromkeys(lines))


@pytest.mark.slow
def test_every_text_of_the_data_sets(published):
    without_text = {"glove", "bert_tf1_checkpoint", "kdd2020_multimodal"}
    folders = [own for own in toy.shared("xsid").parent.iterdir() if own.name not in without_text]
    for path in sorted(own for folder in folders for own in folder.rglob("*") if own.is_file()):
        texts = texts_of(path)
        for first in range(0, len(texts), 4000):
            assert published.differences(texts[first : first + 4000]) == [], path


@pytest.mark.slow
def test_the_older_files_give_the_same_ids(published, tmp_path):
    if not (older := MODELS[published.name][1]):
        pytest.skip("has only a tokenizer.json")
    ours = load_tokenizer(Published.fetch(published.name, tmp_path, older))
    assert ours.vocabulary.template == published.ours.vocabulary.template
    # Only `tokenizer.json` says which special tokens are added, and which take a space.
    plain = [text for text in tiny.mixed_texts(3000) if "<" not in text]
    assert published.differences([*SENTENCES, *plain], ours) == []


@pytest.mark.slow
def test_transformers_reads_the_original_and_the_written_files_as_weft_does(published, tmp_path):
    ours, texts = published.ours, [*SENTENCES, *filter(None, tiny.mixed_texts(300))]
    write_tokenizer_files(ours.vocabulary, str(tmp_path))
    parts = [ours(tf.constant(column)).ids for column in (texts, texts[::-1])]
    joined = sequences.join(ours, parts, 512)
    for found in toy.peer("tokenized.py", json.dumps(texts), published.folder, tmp_path):
        assert joined.ids.to_list() == found["input_ids"]
        if "token_type_ids" in found:
            assert joined.segments.to_list() == found["token_type_ids"]
        elif "distilbert-" not in published.name:  # which has no segment embeddings
            assert ours.segment_count(2) == 1
