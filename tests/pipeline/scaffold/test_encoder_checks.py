"""`weft init` and `weft check` notice an encoder that cannot read the texts."""

import pytest
import yaml

from pipeline.scaffold import preflight
from pipeline.scaffold.inference import languages
from pipeline.scaffold.init import init
from schemas.errors import InputError, Problem
from schemas.spec.file import SpecFile
from tests import toy
from tests.trainer.tokenizers.tickets import TICKETS
from trainer.encoders import pretrained
from trainer.tokenizers.coverage import CoverageMeter

NOISE = ["See https://x.example/q7?zz=1 @jkqz #wtfzz ORDER XK-2291, PLEASE HELP ME", "Zbigniew"]


def table(path, texts):
    rows = ({"text": f"{text} {n}", "label": "ab"[n % 2]} for n, text in enumerate(texts * 6))
    return toy.write_csv(path, rows).name


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def encoder_for(data, task=None, **collection):
    written = init(data, "s.yaml", "utf-8", True, task, collection)
    with open("s.yaml") as file:
        return yaml.safe_load(file)["model"]["encoder"], " ".join(written.draft.notes)


@pytest.mark.parametrize("language", [own for own in TICKETS if own != "en"])
def test_init_takes_a_multilingual_encoder_for_other_languages(tmp_path, language):
    encoder, notes = encoder_for(table(tmp_path / "a.csv", TICKETS[language]))
    assert encoder == languages.MULTILINGUAL_ENCODER
    assert encoder in notes


def test_english_with_links_and_codes_keeps_the_default_and_a_mixture_does_not(tmp_path):
    assert encoder_for(table(tmp_path / "a.csv", TICKETS["en"] + NOISE * 3))[0] == toy.MINILM
    mixed = TICKETS["en"] * 2 + TICKETS["de"]
    assert encoder_for(table(tmp_path / "a.csv", mixed))[0] == languages.MULTILINGUAL_ENCODER


def test_a_corpus_counts_and_pretraining_gets_a_masked_lm(tmp_path):
    texts = [{"id": str(n), "text": text} for n, text in enumerate(TICKETS["de"])]
    toy.write_csv(tmp_path / "texts.csv", texts)
    judged = ({"query_id": n, "document_id": n, "label": 1} for n in range(len(texts)))
    toy.write_csv(tmp_path / "j.csv", judged)
    encoder, _ = encoder_for("j.csv", corpus="texts.csv", queries="texts.csv")
    assert encoder == languages.MULTILINGUAL_ENCODER
    assert encoder_for("texts.csv", "pretrain")[0] == "google-bert/bert-base-multilingual-cased"


def test_without_the_hub_init_still_notices_another_script(tmp_path, monkeypatch):
    def offline(*_, **__):
        raise InputError(Problem("no connection"))

    monkeypatch.setattr(pretrained, "find", offline)
    monkeypatch.setattr(languages, "_meter", languages._meter.__wrapped__)
    assert encoder_for(table(tmp_path / "a.csv", TICKETS["en"]))[0] == toy.MINILM
    assert "Cyrillic" in encoder_for(table(tmp_path / "a.csv", TICKETS["ru"]))[1]


@pytest.mark.parametrize(("language", "fault"), [("de", "it cuts"), ("zh", "it has no token for")])
def test_check_names_the_table_a_word_and_a_remedy(tmp_path, language, fault):
    encoder_for(table(tmp_path / "a.csv", TICKETS["en"]))
    assert preflight.check(SpecFile("s.yaml"), 1000).warnings == []
    other = f"data.eval={table(tmp_path / 'b.csv', TICKETS[language])}"
    [warning] = preflight.check(SpecFile("s.yaml", [other]), 1000).warnings
    assert "model.encoder: in data.eval, it cannot read" in warning
    assert fault in warning
    assert languages.MULTILINGUAL_ENCODER in warning
    learned = "model.encoder={layers: 1, hidden: 8, heads: 1, vocabulary: 100}"
    assert preflight.check(SpecFile("s.yaml", [other, learned]), 1000).warnings == []


@pytest.mark.slow
def test_the_multilingual_encoder_reads_them_all():
    found = pretrained.find(languages.MULTILINGUAL_ENCODER, fetch_weights=False)
    meter = CoverageMeter(found.vocabulary)
    assert [language for language, texts in TICKETS.items() if meter(texts).is_poor] == []
