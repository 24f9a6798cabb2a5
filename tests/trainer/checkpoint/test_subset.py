import shutil

import numpy as np
import pytest

from components.data.fingerprints import of_encoder
from schemas.errors import InputError
from schemas.sections.model import EncoderSize
from schemas.steps.data import EncoderImportConfig
from tests import toy
from tests.trainer.checkpoint import models
from trainer.encoders import pretrained
from trainer.encoders.usage import USAGE_FILE
from trainer.encoders.weights import read_optimizer_state, read_weights

KEPT = ["fox", "[SEP]", "##s", "the", "[CLS]", "creme", "red", "[UNK]", "cat"]
ROWS = [toy.PIECES.index(piece) for piece in KEPT]


@pytest.fixture
def source(tmp_path):
    weights = models.random_weights("masked_lm", "query")
    moments = {f"{name}/adam_m": 2 * values for name, values in weights.items()}
    moments |= {f"{name}/adam_v": 3 * values for name, values in weights.items()}
    folder = tmp_path / "source"
    models.save_by_name(folder / "model.ckpt", weights | moments | {"global_step": 7})
    (folder / "bert_config.json").write_text(models.CONFIG.model_dump_json())
    (folder / "vocab.txt").write_text("\n".join(toy.PIECES), encoding="utf-8")
    (tmp_path / "subset.txt").write_text("\n".join(KEPT))
    return folder


def cut(source):
    return pretrained.find(str(source), subset=str(source.parent / "subset.txt"))


def test_text_inside_the_subset_gets_the_full_models_outputs(source, tmp_path):
    texts = ["The red fox", "cats", "Crème zebra"]
    expected = models.answers(pretrained.find(str(source)), texts)
    np.testing.assert_array_equal(models.answers(cut(source), texts), expected)
    cut(source).save(str(tmp_path / "copy"))
    shutil.rmtree(source)
    copy = pretrained.Pretrained.load(str(tmp_path / "copy"))
    assert (copy.vocabulary.pieces, copy.config.vocab_size) == (KEPT, len(KEPT))
    np.testing.assert_array_equal(models.answers(copy, texts), expected)


def test_both_towers_the_output_bias_and_their_moments_are_cut(source):
    files, whole = cut(source).weight_files, models.random_weights("masked_lm", "query")
    weights, state = read_weights(files), read_optimizer_state(files)
    assert state.step == 7
    for name in ("encoder/embeddings/words", "query/encoder/embeddings/words", "masked_lm/bias"):
        rows = whole[name][ROWS]
        np.testing.assert_equal([weights[name], *state.moments[name]], [rows, 2 * rows, 3 * rows])


@pytest.mark.parametrize("end", ["\r\n", "\r", " \n\n"])
def test_marks_line_ends_and_blank_lines_change_nothing(source, tmp_path, end):
    (tmp_path / "subset.txt").write_bytes((end.join(KEPT) + end).encode("utf-8-sig"))
    assert cut(source).vocabulary.pieces == KEPT


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[UNK]\n\ncat\n[UNK]", r'subset\.txt:4: .*"\[UNK\]" is on line 1 too'),
        (b"cat\nzebra", r'subset\.txt:2: .*"zebra" is not in'),
        (b"Cat", 'Write "cat"'),
        (b"[UNK]\ncat", r"lacks \[CLS\], \[SEP\]"),
        (b"cat\ncr\xe8me", r"subset\.txt:2: .*not UTF-8"),
        (b"zebra\n" * 9, "4 more of its lines"),
    ],
)
def test_a_bad_subset_is_refused_by_line(source, tmp_path, content, message):
    (tmp_path / "subset.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        cut(source)


def test_a_vocabulary_yet_to_be_learned_has_no_subset():
    with pytest.raises(InputError, match=r"model\.vocabulary_subset: .*yet to be learned"):
        pretrained.find(EncoderSize(layers=1, hidden=4, heads=1, vocabulary=50), subset="any.txt")


def test_the_import_is_cached_by_all_that_it_reads(source, tmp_path):
    subset = tmp_path / "subset.txt"
    config = EncoderImportConfig(encoder=str(source), vocabulary_subset=str(subset))

    seen = [of_encoder(config)]
    assert of_encoder(config) == seen[0]
    for change in (
        lambda: subset.write_text("\n".join(reversed(KEPT))),
        lambda: (source / "vocab.txt").write_text("\n".join(reversed(toy.PIECES)), "utf-8"),
        lambda: (source / USAGE_FILE).write_text('{"pooling": "mean"}'),
        lambda: models.save_by_name(source / "model.ckpt", models.random_weights(seed=1)),
    ):
        change()
        seen.append(of_encoder(config))
    assert len(set(seen)) == len(seen)
