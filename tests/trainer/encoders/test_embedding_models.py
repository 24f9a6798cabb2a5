"""What sentence-transformers saves beside an encoder is honoured or refused."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from pipeline.scaffold.vector_checks import missing_prefixes, vector_misfits
from schemas.errors import InputError
from schemas.spec.root import Spec
from schemas.tasks import RerankOptions, RetrieveOptions
from tests import toy
from tests.trainer import stand_ins
from trainer.encoders import pretrained
from trainer.encoders.convert import hugging_face
from trainer.encoders.convert.portable import portable
from trainer.encoders.weights import read_weights
from trainer.tasks.search.embedder import Embedder

MODELS = [
    "prompts",
    "bpe prompts",
    "unigram prompts",
    "prompts without a space",
    "prompts that are not pooled",
    "dense",
    "dot",
    "truncated",
    "short",
    "lower case",
]


def spec_of(encoder="e", task="retrieve", **model):
    given = {"name": "m", "task": task, "data": {"train": "a.csv"}}
    return Spec.model_validate(given | {"model": {"encoder": encoder, **model}})


def retriever(encoder, **options):
    spec = spec_of(task={"type": "retrieve", **options})
    task = stand_ins.task(spec.task, encoder, max_length=spec.model.max_length)
    return task, stand_ins.started(task)


def vectors(task, network, role, texts):
    return stand_ins.ask(task, network, f"{role}_vectors", **{role: texts})["vector"]


def edited(peers, folder, name, changes, model="dense"):
    shutil.copytree(peers["root"] / model, folder, dirs_exist_ok=True)
    saved = json.loads((folder / name).read_text())
    (folder / name).write_text(json.dumps(changes(saved) if callable(changes) else saved | changes))
    return str(folder)


@pytest.mark.parametrize("name", toy.slow_except(MODELS, "bpe prompts", "dense"))
def test_vectors_match_and_survive_an_export_and_a_conversion(peers, name, tmp_path):
    pretrained.find(str(peers["root"] / name)).save(str(tmp_path / "imported"))
    imported = pretrained.Pretrained.load(str(tmp_path / "imported"))
    task, network = retriever(imported)
    for role, expected in peers["vectors"][name].items():
        ours = vectors(task, network, role, peers["texts"])
        np.testing.assert_allclose(ours, expected, atol=1e-4, err_msg=role)

    exported = replace(task.as_encoder(), weight_files=imported.weight_files)
    assert exported.usage == imported.usage
    hugging_face.write(portable(exported, "source", None, False), str(tmp_path / "converted"))
    converted = pretrained.find(str(tmp_path / "converted"))
    assert converted.usage == imported.usage
    np.testing.assert_equal(*(read_weights(own.weight_files) for own in (converted, imported)))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["prompts that are not pooled", "dense"])
def test_a_miner_makes_the_same_vectors(peers, name):
    miner = Embedder(pretrained.find(str(peers["root"] / name)))
    expected = peers["vectors"][name]
    np.testing.assert_allclose(miner.queries(peers["texts"]), expected["query"], atol=1e-4)
    np.testing.assert_allclose(miner.documents(peers["texts"]), expected["document"], atol=1e-4)


def test_every_window_has_the_prefix_and_offsets_into_the_raw_text(peers):
    encoder = pretrained.find(str(peers["root"] / "bpe prompts"))
    text = "the red fox is here " * 30
    task, network = retriever(encoder, document_prefix="my old: ", query_prefix="")
    found = stand_ins.ask(task, network, "document_vectors", document=[text])
    start, end = found["window_starts"][0, 1], found["window_ends"][0, 1]
    assert found["window_starts"][0, 0] == 0 < start
    assert text[start - 1] == text[end] == " "
    plain = retriever(encoder, document_prefix="", query_prefix="")
    expected = vectors(*plain, "document", [f"my old: {text[start:end]}"])
    np.testing.assert_allclose(found["window_vectors"][:, 1], expected, atol=1e-5)
    assert task.as_encoder().usage.document_prefix == "my old: "


@pytest.mark.slow
def test_a_reranker_reads_its_prefixes_and_explains_the_raw_texts(peers):
    encoder = pretrained.find(str(peers["root"] / "roberta/masked_lm"))
    task = stand_ins.task(RerankOptions(query_prefix="query: ", document_prefix="my "), encoder)
    network, pair = stand_ins.started(task), {"query": ["red fox"], "document": ["old dog"]}
    plain = stand_ins.task(RerankOptions(), encoder)
    expected = stand_ins.ask(plain, network, query=["query: red fox"], document=["my old dog"])
    found, explained = (
        stand_ins.ask(task, network, s, **pair)
        for s in task.signatures()
        if s in ("serving_default", "explain")
    )
    np.testing.assert_allclose([found["score"], explained["value"]], [expected["score"]] * 2, 1e-4)
    assert found["passage"].tolist() == [b"old dog"]
    assert explained["tokens"] == 4
    assert explained["starts"][0, :4].tolist() == [0, 4, 0, 4]


def test_a_prefix_that_leaves_no_room_is_refused(peers):
    encoder = pretrained.find(str(peers["root"] / "short"))
    with pytest.raises(InputError, match=r"task\.document_prefix: has 8 tokens.* only 7"):
        retriever(encoder, document_prefix="my old " * 4)


def test_the_saved_length_applies_unless_the_spec_sets_one(peers):
    encoder = pretrained.find(str(peers["root"] / "short"))
    for model, expected in [({}, 9), ({"max_length": 256}, 256)]:
        spec = Spec.model_validate(spec_of(**model).model_dump(mode="json"))
        assert stand_ins.task(spec.task, encoder, max_length=256).max_length == expected


def test_a_default_prompt_applies_to_both_sides(peers, tmp_path):
    settings = {"prompts": {"query": "", "any": "my "}, "default_prompt_name": "any"}
    usage = pretrained.find(
        edited(peers, tmp_path, "config_sentence_transformers.json", settings)
    ).usage
    assert usage.query_prefix == usage.document_prefix == "my "


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("config_sentence_transformers.json", {"similarity_fn_name": "euclidean"}, "euclidean"),
        ("1_Pooling/config.json", {"pooling_mode": ["cls", "mean"]}, r"cls \+ mean"),
        ("1_Pooling/config.json", {"pooling_mode": "lasttoken"}, "lasttoken"),
        ("2_Dense/config.json", {"use_residual": True}, r"cls \+ Dense"),
        ("2_Dense/config.json", {"activation_function": "torch.nn.Mish"}, r"cls \+ Dense"),
        ("modules.json", lambda m: [*m[:2], m[4], *m[2:4]], r"cls \+ Normalize \+ Dense"),
        ("modules.json", lambda m: [m[0], m[1] | {"type": "own.Pooling"}], "own.Pooling"),
    ],
)
def test_vectors_that_weft_cannot_make_are_refused(peers, tmp_path, name, changes, message):
    encoder = pretrained.find(edited(peers, tmp_path, name, changes))
    assert vector_misfits(spec_of(), encoder)
    with pytest.raises(InputError, match=f"{message}.*all-MiniLM"):
        retriever(encoder)
    chosen = spec_of(task={"type": "retrieve", "similarity": "dot"}, pooling="mean")
    assert (
        vector_misfits(chosen, encoder) == vector_misfits(spec_of(task="classify"), encoder) == []
    )
    assert (
        stand_ins.task(RetrieveOptions(similarity="dot"), encoder, pooling="mean").network().size
        == 16
    )


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("sentence_bert_config.json", {"config_args": {"n_layers": 1}}, "sets config_args"),
        ("sentence_bert_config.json", {"query_length": 8}, "sets query_length"),
        ("modules.json", lambda m: [m[0] | {"type": "own.Transformer"}], "with own.Transformer"),
        ("modules.json", lambda m: [m[0], m[1] | {"path": "gone"}], "lists gone"),
    ],
)
def test_a_change_to_the_encoder_itself_is_refused(peers, tmp_path, name, changes, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        pretrained.find(edited(peers, tmp_path, name, changes))


def test_e5_without_prefixes_draws_a_warning(peers):
    encoder, name = pretrained.find(str(peers["root"] / "dot")), "intfloat/e5-small-v2"
    [warning] = missing_prefixes(spec_of(name), encoder)
    assert 'task.query_prefix: "query: "' in str(warning)
    assert not missing_prefixes(spec_of(name, {"type": "retrieve", "query_prefix": ""}), encoder)


def test_a_revision_is_pinned_and_its_commit_is_recorded(peers, tmp_path, monkeypatch):
    asked, commit = [], "1f" * 20

    def one_file(name, file, revision):
        asked.append((name, revision))
        return str(tmp_path / commit / file)

    def snapshot(name, revision, allow_patterns):
        asked.append((name, revision))
        return shutil.copytree(peers["root"] / "dot", tmp_path / commit)

    monkeypatch.setattr("huggingface_hub.file_exists", lambda *_, **__: True)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", one_file)
    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot)
    encoder = pretrained.find(spec_of("owner/name@refs/pr/3").model.encoder)
    encoder.save(str(tmp_path / "stored"))
    assert asked == [("owner/name", "refs/pr/3"), ("owner/name", commit)]
    assert pretrained.stored_commit(str(tmp_path / "stored")) == commit
    assert commit not in json.dumps(encoder.described())
