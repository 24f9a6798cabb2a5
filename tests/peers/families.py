"""Saves a toy model of each family, and toy embedding models, and prints what their libraries give.

Each family's folder holds a `classifier`, a `masked_lm`, and the classifier's `gradients`.
"""

import json
import sys
from pathlib import Path

import safetensors.torch
import torch
import transformers as hf
from sentence_transformers import SentenceTransformer, models

TEXTS = [
    "The cat!",
    "a small red fox is here , my old dog " * 4,
    "",
    "Crème soups <pad> [PAD] my owl",
]
PAIRS = ["rice", "saw", "the old axe is here", "a"]
LABELS = ["animal", "food", "tool"]
TOKENIZERS = {
    "bert": hf.BertTokenizer,
    "distilbert": hf.DistilBertTokenizer,
    "mpnet": hf.MPNetTokenizer,
    "xlm-roberta": hf.XLMRobertaTokenizer,
}
SIZE = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
PARTICULAR = {
    "distilbert": {"hidden_dim": 24},
    "roberta": {"type_vocab_size": 1},
    "xlm-roberta": {"type_vocab_size": 1},
    "modernbert": {"local_attention": 8, "global_attn_every_n_layers": 2},
}
PROMPTS = {"query": "query: ", "document": "old passage: "}


def tokenizer_of(kind, words):
    if (own := TOKENIZERS.get(kind, hf.RobertaTokenizer)) is hf.XLMRobertaTokenizer:
        pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "▁", *sorted(set("".join(words)))]
        pieces += [f"▁{word}" for word in words]
        return own(vocab=[(piece, -1.0 - n / 100) for n, piece in enumerate(pieces)])
    if own is hf.RobertaTokenizer:
        blank = own(vocab={p: n for n, p in enumerate(["<s>", "<pad>", "</s>", "<unk>", "<mask>"])})
        return blank.train_new_from_iterator([" ".join(words)] * 2, 330, show_progress=False)
    special = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]"]
    special = ["<s>", "<pad>", "</s>", "[UNK]", "<mask>"] if kind == "mpnet" else special
    return own(vocab={piece: n for n, piece in enumerate([*special, "##s", *words])})


def new(kind, auto, tokenizer, folder, labels=LABELS):
    ids = {f"{name}_token_id": tokenizer.cls_token_id for name in ("bos", "eos", "cls", "sep")}
    config = hf.AutoConfig.for_model(
        kind,
        **SIZE,
        **PARTICULAR.get(kind, {}),
        **ids,
        intermediate_size=24,
        vocab_size=len(tokenizer),
        pad_token_id=tokenizer.pad_token_id,
        id2label=dict(enumerate(labels)),
    )
    model = auto.from_config(config).eval()
    with torch.no_grad():
        for weights in model.parameters():
            weights += 0.25 * torch.randn_like(weights)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model


def family(kind, words, folder):
    tokenizer = tokenizer_of(kind, words)
    inputs = tokenizer(TEXTS, PAIRS, padding=True, return_tensors="pt")
    real = inputs["attention_mask"].bool()
    masked_lm = new(kind, hf.AutoModelForMaskedLM, tokenizer, folder / "masked_lm")
    model = new(kind, hf.AutoModelForSequenceClassification, tokenizer, folder / "classifier")
    outputs = model(**inputs, labels=torch.tensor([0, 0, 2, 1]))
    outputs.loss.backward()
    gradients = {name: own.grad for name, own in model.named_parameters()}
    safetensors.torch.save_file(gradients, folder / "gradients.safetensors")
    return {
        "ids": inputs["input_ids"][real].tolist(),
        "tokens": model.base_model(**inputs).last_hidden_state[real].tolist(),
        "logits": outputs.logits.tolist(),
        "piece_logits": masked_lm(**inputs).logits[:, 1].tolist(),
    }


def embedding_models(root):
    def model(kind, *after, pooling="mean", length=64, lower=False, pools=True, **settings):
        encoder = models.Transformer(str(root / kind / "masked_lm"), max_seq_length=length)
        modules = [encoder, models.Pooling(16, pooling, include_prompt=pools), *after]
        return SentenceTransformer(modules=modules, device="cpu", **settings), lower

    dense = [models.Dense(16, 12), models.Dense(12, 8, False, torch.nn.Identity())]
    joined = {"query": "query:", "document": "my old"}
    return {
        "prompts": model("bert", prompts=PROMPTS),
        "bpe prompts": model("roberta", prompts=PROMPTS),
        "unigram prompts": model("xlm-roberta", prompts=PROMPTS),
        "prompts without a space": model("roberta", prompts=joined),
        "prompts that are not pooled": model("modernbert", pools=False, prompts=PROMPTS),
        "dense": model("distilbert", *dense, models.Normalize(), pooling="cls"),
        "dot": model("mpnet", pooling="max", similarity_fn_name="dot"),
        "truncated": model("bert", models.Normalize(), truncate_dim=6),
        "short": model("bert", length=9, prompts=PROMPTS),
        "lower case": model("roberta", lower=True),
    }


def embed(model, lower, folder):
    model.save(str(folder), create_model_card=False)
    if lower:  # Only older versions save this key.
        (folder / "sentence_bert_config.json").write_text('{"do_lower_case": true}')
        model = SentenceTransformer(str(folder), device="cpu")
    unit = {"normalize_embeddings": model.similarity_fn_name == "cosine"}
    queries, documents = model.encode_query(TEXTS, **unit), model.encode_document(TEXTS, **unit)
    return {"query": queries.tolist(), "document": documents.tolist()}


def main(root, kinds, words):
    torch.manual_seed(0)
    families = {kind: family(kind, words, root / kind) for kind in kinds}
    vectors = {name: embed(*own, root / name) for name, own in embedding_models(root).items()}
    print(json.dumps({"texts": TEXTS, "pairs": PAIRS, "families": families, "vectors": vectors}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(json.loads, sys.argv[2:]))
