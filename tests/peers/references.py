"""Prints what `transformers` computes, and saves toy models into the folder given."""

import json
import sys

import torch
import transformers as hf

TEXTS = ["The cat!", "a small red fox is here , my old dog", "", "Crème soups"]
PAIRS = ["rice", "saw", "the old axe is here", ""]
LABELS = ["tool", "animal", "food"]


def outputs(model, tokenizer):
    inputs = tokenizer(TEXTS, PAIRS, padding=True, return_tensors="pt")
    with torch.no_grad():
        states = model.base_model(**inputs)
        logits = getattr(model(**inputs), "logits", None)
    return {
        "ids": inputs["input_ids"][inputs["attention_mask"].bool()].tolist(),
        "tokens": states.last_hidden_state[inputs["attention_mask"].bool()].tolist(),
        "pooled": states.pooler_output.tolist(),
        "logits": None if logits is None else logits.tolist(),
    }


def toy(folder, pieces):
    torch.manual_seed(0)
    config = hf.BertConfig(
        vocab_size=len(pieces),
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=24,
        initializer_range=0.4,
        hidden_dropout_prob=0,
        attention_probs_dropout_prob=0,
        id2label=dict(enumerate(LABELS)),
    )
    model = hf.BertForSequenceClassification(config)
    with torch.no_grad():
        for weights in model.parameters():
            weights += 0.1 * torch.randn_like(weights)
    tokenizer = hf.BertTokenizer(vocab={piece: index for index, piece in enumerate(pieces)})
    model.save_pretrained(folder, max_shard_size="12KB")
    tokenizer.save_pretrained(folder)
    result = outputs(model, tokenizer)

    decayed = [weights for weights in model.parameters() if weights.ndim > 1]
    others = [weights for weights in model.parameters() if weights.ndim == 1]
    groups = [{"params": decayed, "weight_decay": 0.5}, {"params": others, "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, 0.01)
    inputs = tokenizer(TEXTS, PAIRS, padding=True, return_tensors="pt")
    result["steps"] = []
    for _ in range(4):
        loss = model(**inputs, labels=torch.tensor([1, 1, 0, 2])).loss
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        result["steps"].append([loss.item(), norm.item()])
    return result


def main(folder, pieces, name):
    real = outputs(hf.AutoModel.from_pretrained(name), hf.AutoTokenizer.from_pretrained(name))
    toy_outputs = toy(folder, json.loads(pieces))
    print(json.dumps({"texts": TEXTS, "pairs": PAIRS, "real": real, "toy": toy_outputs}))


if __name__ == "__main__":
    main(*sys.argv[1:])
