"""Each setting in a tokenizer's files is honoured or refused."""

import json
import random
from pathlib import Path

import pytest
import tensorflow as tf
from tokenizers import AddedToken, Regex, normalizers, pre_tokenizers

from schemas.errors import InputError
from tests import toy
from tests.trainer.tokenizers import tiny
from trainer.checkpoint.subset import read_rows
from trainer.tokenizers.files.tokenizer_json import library_tokenizer
from trainer.tokenizers.loading import load_tokenizer, read_vocabulary, write_tokenizer_files
from trainer.tokenizers.vocabulary import Vocabulary


def pieces(folder, text, pair=None):
    return library_tokenizer(read_vocabulary(str(folder))).encode(text, pair).tokens


def bert_files(folder, **files):
    (folder / "vocab.txt").write_text("\n".join(toy.PIECES), encoding="utf-8")
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def test_a_plain_bert_is_stored_as_it_always_was(tmp_path):
    vocabulary = read_vocabulary(tiny.write("bert", tmp_path))
    assert list(vocabulary.model_dump()) == ["pieces", "normalisation"]


def test_added_tokens_json_adds_normalised_tokens(tmp_path):
    folder = bert_files(tmp_path, added_tokens={"skux": len(toy.PIECES)})
    assert pieces(folder, "catSKUX") == ["[CLS]", "cat", "skux", "[SEP]"]
    bert_files(tmp_path, added_tokens={"skux": 99})
    with pytest.raises(InputError, match=f'"skux" has the id 99, .* gives it {len(toy.PIECES)}'):
        read_vocabulary(str(folder))


@pytest.mark.parametrize(
    ("files", "text", "expected"),
    [
        ({"special_tokens_map": {"cls_token": "owl"}}, "a", "owl a [SEP]"),
        ({"tokenizer_config": {"unk_token": {"content": "owl"}}}, "zz", "[CLS] owl [SEP]"),
        ({"tokenizer_config": {"extra_special_tokens": ["<e>"]}}, "a<e>", "[CLS] a <e> [SEP]"),
        (
            {"tokenizer_config": {"split_special_tokens": True}},
            "[SEP]",
            "[CLS] [UNK] [UNK] [UNK] [SEP]",
        ),
        ({"tokenizer_config": {"do_lower_case": False}}, "A a", "[CLS] [UNK] a [SEP]"),
        ({"tokenizer_config": {"never_split": ["[MASK]"]}}, "[MASK]", "[CLS] [MASK] [SEP]"),
        (
            {"tokenizer_config": {"added_tokens_decoder": {"5": {"content": "##s"}}}},
            "##s",
            "[CLS] ##s [SEP]",
        ),
    ],
)
def test_honoured_settings(tmp_path, files, text, expected):
    assert pieces(bert_files(tmp_path, **files), text) == expected.split()


def test_segments_are_zero_if_the_model_is_not_given_them(tmp_path):
    folder = tiny.write("bert", tmp_path, model_input_names=["input_ids", "attention_mask"])
    assert load_tokenizer(folder).segment_count(2) == 1


def test_tokenizer_json_outranks_a_class_of_another_kind(tmp_path):
    folder = tiny.write(
        "xlm-roberta", tmp_path, tokenizer_class="BertTokenizer", do_lower_case=True
    )
    assert read_vocabulary(folder) == tiny.tokenizer("xlm-roberta").vocabulary


def test_the_unknown_token_does_not_come_back_as_a_missing_mask(tmp_path):
    vocabulary = Vocabulary(pieces=["[UNK]", "[CLS]", "[SEP]", "a"])
    write_tokenizer_files(vocabulary, str(tmp_path))
    assert load_tokenizer(str(tmp_path)).mask_id is None


def test_vocab_json_and_merges_with_a_prefix_space(tmp_path):
    tiny.reference("roberta").model.save(str(tmp_path))
    assert pieces(tmp_path, "cat", "a fox") == ["<s>", "cat", "</s>", "</s>", "a", "Ġfox", "</s>"]
    (tmp_path / "tokenizer_config.json").write_text('{"add_prefix_space": true}')
    assert pieces(tmp_path, "cat") == ["<s>", "Ġcat", "</s>"]
    (tmp_path / "merges.txt").write_text("q zz\n")
    with pytest.raises(InputError, match="q zz"):
        read_vocabulary(str(tmp_path))


@pytest.mark.parametrize(
    "settings",
    [
        {"tokenizer_class": "BertJapaneseTokenizer"},
        {"auto_map": {"AutoTokenizer": ["own.Own", None]}},
        {"do_basic_tokenize": False},
        {"never_split": ["c++"]},
        {"truncation_side": "left"},
        {"add_eos_token": False},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_refused_settings_are_named(tmp_path, settings):
    with pytest.raises(
        InputError, match=rf"tokenizer_config\.json: {next(iter(settings))} .*MiniLM"
    ):
        read_vocabulary(str(bert_files(tmp_path, tokenizer_config=settings)))


@pytest.mark.parametrize(
    ("style", "part", "changes", "named"),
    [
        ("roberta", "model", {"dropout": 0.1}, "model.dropout"),
        ("roberta", "model", {"ignore_merges": True}, "model.ignore_merges"),
        ("roberta", "model", {"end_of_word_suffix": "</w>"}, "model.end_of_word_suffix"),
        ("roberta", "pre_tokenizer", {"use_regex": False}, "use_regex"),
        ("roberta", "pre_tokenizer", {"type": "Whitespace"}, "ByteLevel"),
        ("xlm-roberta", "model", {"byte_fallback": True}, "model.byte_fallback"),
        ("xlm-roberta", "model", {"unk_id": None}, "unk_id"),
        ("xlm-roberta", "normalizer", {"type": "Nmt"}, "Nmt"),
        ("bert", "normalizer", {"type": "Replace", "pattern": {"Regex": "a*"}}, r"a\*"),
        ("bert", "model", {"type": "WordLevel"}, "WordLevel"),
        ("bert", "pre_tokenizer", {"type": "Digits"}, "Digits"),
        ("bert", "truncation", {"direction": "Left"}, "truncation.direction"),
        ("bert", "post_processor", {"type": "ByteLevel"}, "no special token"),
    ],
)
def test_refused_parts_are_named(tmp_path, style, part, changes, named):
    path = Path(tiny.write(style, tmp_path), "tokenizer.json")
    described = json.loads(path.read_bytes())
    path.write_text(json.dumps(described | {part: (described[part] or {}) | changes}))
    with pytest.raises(InputError, match=named):
        read_vocabulary(str(tmp_path))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("tokenizer.json", "{"),
        ("tokenizer.json", '{"model": []}'),
        ("tokenizer.json", '{"model": {"vocab": {"a": 9999999999}}}'),
        ("tokenizer.json", '{"model": {"vocab": [["a", 0]], "unk_id": 5}}'),
        ("sentencepiece.bpe.model", "version https://git-lfs"),
        ("vocab.json", '{"a": 0}'),
    ],
)
def test_a_damaged_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match="merges.txt" if name == "vocab.json" else name):
        read_vocabulary(str(tmp_path))


STEPS = {
    "stripping": (
        "xlm-roberta",
        [
            normalizers.NFKD(),
            normalizers.StripAccents(),
            normalizers.Lowercase(),
            normalizers.Strip(),
            normalizers.Replace(Regex(" {2,}"), "▁"),
            normalizers.Replace("'s", "is"),
        ],
        pre_tokenizers.Metaspace(),
    ),
    "no prefix": ("xlm-roberta", [], pre_tokenizers.Metaspace(prepend_scheme="never")),
    "prefix": ("roberta", [normalizers.NFD()], pre_tokenizers.ByteLevel(add_prefix_space=True)),
    "words": ("bert", [normalizers.BertNormalizer(clean_text=False)], pre_tokenizers.Whitespace()),
    "spaces": ("bert", [normalizers.NFC()], pre_tokenizers.WhitespaceSplit()),
}


@pytest.mark.parametrize("name", toy.slow_except(STEPS, "stripping"))
def test_the_other_steps_and_flags_give_the_librarys_ids(tmp_path, name):
    style, steps, splitter = STEPS[name]
    reference = tiny.reference(style)
    reference.normalizer, reference.pre_tokenizer = normalizers.Sequence(steps), splitter
    whole, greedy = AddedToken("b", single_word=True), AddedToken("1", rstrip=True, lstrip=True)
    reference.add_tokens([whole, greedy, "Ａ2", AddedToken("t.", normalized=False)])
    ours, texts = load_tokenizer(tiny.write(style, tmp_path, reference)), tiny.mixed_texts(2000, 1)
    expected = reference.encode_batch(texts, add_special_tokens=False)
    for text, ids, encoding in zip(
        texts, ours(tf.constant(texts)).ids.to_list(), expected, strict=True
    ):
        assert ids == encoding.ids, ascii(text)


def test_thousands_of_added_tokens_that_overlap(tmp_path, capfd):
    draw, reference = random.Random(0), tiny.reference("bert")
    reference.normalizer = None
    reference.add_tokens(
        ["".join(draw.choices("abé山 ", k=draw.randint(3, 8))) for _ in range(3000)]
    )
    texts = ["".join(draw.choices("abé山 c", k=draw.randint(0, 200))) for _ in range(200)]
    found = load_tokenizer(tiny.write("bert", tmp_path, reference))(tf.constant(texts))
    expected = reference.encode_batch(texts, add_special_tokens=False)
    assert found.ids.to_list() == [encoding.ids for encoding in expected]
    assert "re2" not in capfd.readouterr().err


def test_a_subset_of_bpe_needs_the_steps_of_each_merge(tmp_path):
    whole, path = tiny.tokenizer("roberta").vocabulary, tmp_path / "subset.txt"
    kept = [*whole.needed, "Ġ", "a", "Ġa"]
    path.write_text("\n".join([*kept, "Ġfox"]), encoding="utf-8")
    with pytest.raises(InputError, match=r'subset\.txt:7: .*"Ġfox" is merged from'):
        read_rows(str(path), whole)
    path.write_text("\n".join(kept), encoding="utf-8")
    write_tokenizer_files(whole.subset(read_rows(str(path), whole)), str(tmp_path))
    assert pieces(tmp_path, "a a b") == ["<s>", "a", "Ġa", "Ġ", "<unk>", "</s>"]


def test_casing_can_be_switched_for_any_kind():
    for whole in (tiny.tokenizer("roberta").vocabulary, Vocabulary(pieces=toy.PIECES)):
        for lower in (True, False):
            tokens = library_tokenizer(whole.with_casing(lower)).encode("CAT").tokens
            assert ("cat" in tokens) == lower
