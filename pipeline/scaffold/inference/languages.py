"""Chooses a multilingual encoder for texts that a task's default encoder cannot read."""

import collections
import functools
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pipeline.scaffold.inference.result import InferredSpec
from schemas.errors import InputError
from schemas.sections.model import DEFAULT_ENCODER
from schemas.tasks import TASKS
from trainer.encoders import pretrained
from trainer.tokenizers.coverage import CoverageMeter

MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_MULTILINGUAL_MASKED_LM = "google-bert/bert-base-multilingual-cased"
_TEXTS_FOR_SCRIPT, _LETTERS_A_TEXT = 2000, 200
_FOREIGN_SHARE = 0.15


def multilingual_encoder(task: str) -> str:
    """Returns the encoder to suggest. A task that masks tokens needs one with a masked-LM head."""
    masks = task in TASKS and TASKS[task].special_pieces
    return _MULTILINGUAL_MASKED_LM if masks else MULTILINGUAL_ENCODER


def with_suitable_encoder(drafted: InferredSpec, texts: Sequence[str]) -> InferredSpec:
    """Returns the draft with a multilingual encoder, if its default one cannot read `texts`."""
    if not (reason := TASKS[drafted.task].has_encoder and _why_unreadable(drafted.task, texts)):
        return drafted
    encoder = multilingual_encoder(drafted.task)
    note = f"{reason}, so the encoder is {encoder}."
    return replace(drafted, values=drafted.values | {"encoder": encoder}).changed({}, [note])


def _why_unreadable(task: str, texts: Sequence[str]) -> str | None:
    """Returns why the task's default encoder does not suit `texts`, or None if it does.

    Without the hub, and so without that encoder's vocabulary, only another script is noticed.
    """
    if script := other_script(texts[:: len(texts) // _TEXTS_FOR_SCRIPT + 1]):
        return f"The texts are written in {script}"
    meter = _meter(TASKS[task].defaults.get("model", {}).get("encoder", DEFAULT_ENCODER))
    if meter and (coverage := meter(texts)).is_poor:
        return f"The default encoder, which knows English, cannot read {coverage}"
    return None


@functools.cache
def _meter(encoder: str) -> CoverageMeter | None:
    try:
        return CoverageMeter(pretrained.find(encoder, fetch_weights=False).vocabulary)
    except InputError:
        return None


def other_script(texts: Iterable[str]) -> str | None:
    """Returns the main script if many letters are not Latin, since English encoders lack those."""
    letters = collections.Counter(own for text in texts for own in text[:_LETTERS_A_TEXT])
    scripts = collections.Counter[str]()
    for letter, count in letters.items():
        if letter.isalpha():
            name = unicodedata.name(unicodedata.normalize("NFKC", letter)[0], "LATIN")
            scripts[name.split()[0]] += count
    total = scripts.total()
    del scripts["LATIN"]
    if scripts.total() <= _FOREIGN_SHARE * total:
        return None
    name = scripts.most_common(1)[0][0]
    return "Chinese characters" if name == "CJK" else f"the {name.title()} script"
