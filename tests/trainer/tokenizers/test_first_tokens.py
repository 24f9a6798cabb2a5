"""Asked for a text's first tokens, a tokenizer reads only a prefix, and gives the same tokens."""

import random

import pytest
import tensorflow as tf

from tests.trainer.tokenizers import tiny
from trainer.tokenizers.graph import prefixes

STYLES = ["bert", "roberta", "modernbert", "xlm-roberta"]
RUNS = [*"a! \0\u0301\u3000\u200b山🙂▁'", "ab", "\u0323\u0308", "[SEP]", "<mask>", "the cat "]


def long_texts(count, seed):
    """Returns texts whose few first tokens are followed by long runs, which a cut will fall in."""
    draw, mixed = random.Random(seed), tiny.mixed_texts(500, seed)

    def part():
        run = draw.choice(RUNS) * int(10 ** draw.uniform(0, 4.3))
        return (
            draw.choice(mixed)[: draw.randint(0, 6)] + run + draw.choice(["", "<mask>", "[MASK]"])
        )

    return ["".join(part() for _ in range(draw.randint(1, 5))) for _ in range(count)]


def first(tokens, count):
    return [part[:, :count].to_list() for part in tokens]


@pytest.mark.parametrize("style", STYLES)
def test_the_first_tokens_and_their_offsets_are_those_of_the_whole_text(style):
    tokenizer = tiny.tokenizer(style)
    traps = [f"a{blank * 30_000}{mask} b" for blank in " \u3000" for mask in ("<mask>", "[MASK]")]
    traps += ["the" + "\0" * 30_000 + "a" * 200, "a" * 30_000 + " cat", "", "cat"]
    texts = tf.constant(traps + long_texts(40, seed=0))
    whole = tokenizer(texts)
    for count in (1, 3, 8, 200):
        assert [part.to_list() for part in tokenizer(texts, count)] == first(whole, count)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("unit", ["the red cat. ", "!", "山水"])
def test_little_more_is_read_than_the_tokens_need(style, unit):
    graph, text = tiny.tokenizer(style)._graph, tf.constant([unit * 300_000, "cat"])
    read = prefixes.shortened(text, tf.constant(128), graph.reach, graph._letters_after)
    long, short = read.numpy()
    assert (len(long) < 11_000, short) == (True, b"cat")
