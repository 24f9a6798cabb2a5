"""Prints what BertForPreTraining answers. Its arguments: a model, and texts and pairs as JSON."""

import json
import sys

import torch
import transformers as hf


@torch.no_grad()
def main(name, texts, pairs):
    model = hf.BertForPreTraining.from_pretrained(name).eval()
    tokenizer = hf.AutoTokenizer.from_pretrained(name)
    texts, pairs = json.loads(texts), json.loads(pairs)
    inputs = tokenizer(texts, padding=True, return_tensors="pt")
    logits = model(**inputs).prediction_logits[inputs["input_ids"] == tokenizer.mask_token_id]
    top, best = logits.topk(100)
    follows = model(**tokenizer(texts, pairs, padding=True, return_tensors="pt"))
    answers = {
        "candidates": [tokenizer.convert_ids_to_tokens(row) for row in best.tolist()],
        "logits": top.tolist(),
        "probabilities": logits.softmax(1).gather(1, best).tolist(),
        "follows": follows.seq_relationship_logits.softmax(1)[:, 0].tolist(),
    }
    print(json.dumps(answers))


if __name__ == "__main__":
    main(*sys.argv[1:])
