"""Saves a toy tagger and a toy reader of each family, and prints what their libraries give.

With only folders as arguments, it prints what the models in them give instead.
"""

import json
import sys
from pathlib import Path

import torch
import transformers as hf
from families import PAIRS, TEXTS, new, tokenizer_of
from seqeval.metrics import classification_report
from torchmetrics.functional.text.squad import (
    _compute_exact_match_score,
    _compute_f1_score,
    _normalize_text,
)

CLASSES = {"tag": hf.AutoModelForTokenClassification, "answer": hf.AutoModelForQuestionAnswering}
TAGS = ["I-food", "O", "B-animal", "B-food", "I-animal"]


@torch.no_grad()
def logits(folder):
    model, found = CLASSES[folder.name].from_pretrained(folder, output_loading_info=True)
    assert not [*found["missing_keys"], *found["unexpected_keys"]], found
    texts = [TEXTS] if folder.name == "tag" else [PAIRS, [own or "a" for own in TEXTS]]
    inputs = hf.AutoTokenizer.from_pretrained(folder)(*texts, padding=True, return_tensors="pt")
    own = model(**inputs)
    table = (
        own.logits if folder.name == "tag" else torch.stack([own.start_logits, own.end_logits], 2)
    )
    return {
        "texts": texts,
        "class": model.config.architectures[0],
        "tags": list(model.config.id2label.values()),
        "logits": table[inputs["attention_mask"].bool()].tolist(),
    }


def saved(root, kinds, words):
    torch.manual_seed(0)
    for kind in kinds:
        for task, labels in (("tag", TAGS), ("answer", "ab")):
            new(kind, CLASSES[task], tokenizer_of(kind, words), root / kind / task, labels)
    return {kind: {task: logits(root / kind / task) for task in CLASSES} for kind in kinds}


def squad(answer, expected):
    references = [own for own in expected if _normalize_text(own)] or [""]
    metrics = _compute_f1_score, _compute_exact_match_score
    return [max(metric(answer, own) for own in references) for metric in metrics]


def main(root, kinds, words, tags, answers):
    return {
        "families": saved(Path(root), kinds, words),
        "seqeval": classification_report(*tags, output_dict=True, zero_division=0),
        "squad": [squad(*own) for own in answers],
    }


if __name__ == "__main__":
    if sys.argv[1].startswith("{"):
        print(json.dumps(main(**json.loads(sys.argv[1])), default=float))
    else:
        print(json.dumps([logits(Path(own)) for own in sys.argv[1:]]))
