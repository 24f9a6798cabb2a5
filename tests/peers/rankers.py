"""Prints the scores that sentence-transformers gives to pairs, which come as JSON."""

import json
import sys

import torch
from sentence_transformers import CrossEncoder, SentenceTransformer

cross_name, dual_name, given = sys.argv[1:]
pairs = json.loads(given)
cross = CrossEncoder(cross_name).predict(pairs, activation_fn=torch.nn.Identity())
dual = SentenceTransformer(dual_name)
queries, documents = (dual.encode(list(texts)) for texts in zip(*pairs, strict=True))
print(
    json.dumps(
        {"cross": cross.tolist(), "queries": queries.tolist(), "documents": documents.tolist()}
    )
)
