import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier

from trainer.tasks.pretrain.spans import Batch

# Documents of sentences of words, each word given by its number of pieces.
CORPORA = st.lists(st.lists(st.lists(st.integers(1, 5), min_size=1, max_size=6), max_size=5))


def batch(corpus):
    def starts(sizes):
        return [0, *itertools.accumulate(sizes)]

    sentences = [sentence for document in corpus for sentence in document]
    return Batch(
        starts(sum(map(sum, document)) for document in corpus),
        starts(map(sum, sentences)),
        starts(word for sentence in sentences for word in sentence),
    )


@given(CORPORA, st.integers(3, 12))
def test_without_pairs_every_token_lands_in_one_record_of_its_document(corpus, room):
    edges = batch(corpus)
    parts = list(edges.singles(room))
    assert [n for part in parts for n in range(part.start, part.end)] == list(
        range(edges.words[-1])
    )
    for part in parts:
        assert edges.documents[part.document] <= part.start < part.end <= part.start + room
        assert part.end <= edges.documents[part.document + 1]


@given(CORPORA, st.integers(2, 12), st.integers(0, 9))
def test_pairs_fit_are_labelled_truly_and_leave_out_at_most_a_last_word(corpus, room, seed):
    edges, seen = batch(corpus), []
    for document, start, end, second, stop, is_random in edges.pairs(room, random.Random(seed)):
        own = range(edges.documents[document], edges.documents[document + 1])
        assert start in own
        assert 0 < end - start <= room - (stop - second)
        if is_random:
            assert second < stop
            assert second not in own
            assert not any(second < edge < stop for edge in edges.documents)
        elif stop:
            assert (second, stop - 1 in own) == (end, True)
        seen += range(start, end if is_random else max(end, stop))
    assert len(seen) == len(set(seen))
    for token in set(range(edges.words[-1])) - set(seen):
        assert min(edge for edge in edges.words if edge > token) in edges.documents


@pytest.mark.parametrize("document", [[[1] * 20] * 10, [[1] * 30]], ids=["abstracts", "one line"])
def test_half_the_second_parts_are_random(document):
    labels = [part.is_random for part in batch([document] * 4000).pairs(61, random.Random(0))]
    assert sum(labels) / len(labels) == pytest.approx(0.5, abs=0.02)


def test_lengths_hardly_tell_the_label():
    draw = random.Random(0)
    corpus = [[[1] * draw.randint(10, 40) for _ in range(draw.randint(4, 14))] for _ in range(8000)]
    pairs = list(batch(corpus).pairs(125, draw))
    lengths = [[part.end - part.start, part.second_end - part.second_start] for part in pairs]
    tree = DecisionTreeClassifier(min_samples_leaf=50, random_state=0)
    assert cross_val_score(tree, lengths, [part.is_random for part in pairs]).mean() < 0.54
