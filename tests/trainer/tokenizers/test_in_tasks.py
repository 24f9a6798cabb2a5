"""Windows, pairs, masking and explanations with the tokenizers that are not BERT's."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

from components.inference.explanations import Explanation, Token
from schemas.errors import InputError
from schemas.sections.model import EncoderSize
from schemas.tasks import PretrainOptions, RerankOptions, RetrieveOptions
from tests import toy
from tests.trainer import stand_ins
from tests.trainer.stand_ins import ask, started
from tests.trainer.tokenizers import tiny
from trainer.encoders import pretrained
from trainer.tasks.pretrain import records
from trainer.tasks.pretrain.masking import Masking

DOCUMENT = "Crème, 山 my old cats   is 🙂 here ! the red fox"


@pytest.fixture(
    scope="module",
    params=toy.slow_except(sorted(set(tiny.STYLES) - {"bert"}), "roberta", "xlm-roberta"),
)
def style(request):
    return request.param


@pytest.fixture(scope="module")
def make(style, tmp_path_factory):
    folder = tiny.write(style, tmp_path_factory.mktemp("tokenizer"))
    encoder = pretrained.find(EncoderSize(layers=1, hidden=16, heads=2, vocabulary=folder))

    def make(options, max_length):
        task = stand_ins.task(options, encoder, max_length=max_length)
        task.tokenizer = tiny.tokenizer(style)  # already traced
        return task

    return make


def test_a_rerankers_windows_fill_the_input_and_lose_no_token(make, style):
    task, reference = make(RerankOptions(stride=99, max_windows=99), 10), tiny.reference(style)
    query, document = (task.tokenizer(tf.constant([text])).ids for text in ("cat", DOCUMENT))
    inputs, _ = task.windows(query, document)
    before = reference.encode("cat", "a").sequence_ids.index(1)
    rows = inputs.ids.to_list()
    assert {len(row) for row in rows[:-1]} == {10}
    assert [id_ for row in rows for id_ in row[before:-1]] == document.to_list()[0]


def test_a_query_must_leave_room_beside_this_template(make, style):
    with pytest.raises(InputError, match="too few for a query and a document"):
        make(RerankOptions(query_length=10 - tiny.tokenizer(style).overhead(2)), 10)


def test_a_passage_is_cut_from_the_raw_text(make):
    task = make(RetrieveOptions(max_windows=32), 8)
    found = ask(task, started(task), query=["cat"], document=[DOCUMENT])
    starts, ends = (
        found[f"window_{edge}"][0, : found["windows"][0]] for edge in ("starts", "ends")
    )
    assert (starts[0], ends[-1], found["unread_tokens"][0]) == (0, len(DOCUMENT), 0)
    assert found["passage"][0].decode() == DOCUMENT[found["start"][0] : found["end"][0]] != ""


def test_whole_words_are_masked_together(style):
    ours, text = tiny.tokenizer(style), "the catsaw, foxer owl plumaxe"
    tokens = ours(tf.constant([text] * 60))
    masked = Masking(ours, 0.01, whole_word=True)(tokens.ids, tf.range(60, dtype=tf.int64))
    starts, ends = tokens.starts[0].numpy(), tokens.ends[0].numpy()
    words = {text[starts[row[0]] : ends[row[-1]]] for row in masked.positions.to_list()}
    assert words == {"the", "catsaw", ",", "foxer", "owl", "plumaxe"}
    assert ours.mask_id in masked.ids.values.numpy()


def test_pretraining_keeps_a_documents_ids_and_splits_it_between_sentences(style):
    ours, parts = tiny.tokenizer(style), ["my cat.", " a fox!", "\nthe 山水。", "owl is here"]
    reference, text = tiny.reference(style), "".join(parts)
    found = records.passages(
        tf.constant([text]),
        ours,
        ours.word_edges.continues,
        64,
        in_pairs=True,
        copies=40,
        seed=tf.constant([0, 0], tf.int64),
    )
    whole = reference.encode(text, add_special_tokens=False)
    frame = {ours.ids[piece] for group in ours.vocabulary.template.pair for piece in group}
    splits = set()
    for row in found.inputs.ids.to_list():
        first, second = (
            list(g) for key, g in itertools.groupby(row, frame.__contains__) if not key
        )
        assert first + second == whole.ids
        splits.add(text[: whole.offsets[len(first) - 1][1]].strip())
    assert splits == set(itertools.accumulate(parts[:-1]))


def test_either_spelling_of_the_mask_is_filled_with_plain_words(make, style):
    task = make(PretrainOptions(top_k=100), 16)
    texts = ["my [MASK] is here", f"my {tiny.STYLES[style][1]['mask']} is here"]
    found = ask(task, started(task), text=texts)
    assert found["masks"].tolist() == [1, 1]
    np.testing.assert_allclose(*found["logits"], atol=1e-5)
    assert not any(piece.decode().startswith(("Ġ", "▁")) for piece in found["candidates"][0, 0])


@pytest.mark.slow
def test_saliency_has_a_span_for_each_token_of_a_pair(make, style):
    task, texts = make(RerankOptions(), 64), {"query": "red fox", "document": "my 🙂 cat"}
    found = ask(task, started(task), "explain", **{role: [own] for role, own in texts.items()})
    count = found["tokens"][0]
    assert count == len(tiny.reference(style).encode(*texts.values(), add_special_tokens=False))
    places = zip(found["roles"][0][:count], found["starts"][0], found["ends"][0], strict=False)
    spans = dict.fromkeys(texts[role.decode()][start:end].strip() for role, start, end in places)
    assert "".join(spans) == "redfoxmy🙂cat"
    assert np.all(found["gradient_x_input"][0, :count] != 0)


def test_tokens_without_a_character_of_their_own_are_drawn_with_their_neighbour():
    text, spans = "a 🙂", [(0, 1, 1.0), (2, 2, 0.5), (2, 3, -1.0), (2, 3, 2.5)]
    tokens = [Token(role="text", text=text[a:b], start=a, end=b, saliency=x) for a, b, x in spans]
    parts = Explanation(explained="x", value=1, tokens=tokens).parts("text", text)
    assert parts == [("a", 0.5), (" ", 0.0), ("🙂", 1.0)]
