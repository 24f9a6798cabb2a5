"""Prints what `transformers` makes of text pairs, with the tokenizer in each folder."""

import json
import sys

from transformers import AutoTokenizer

texts = json.loads(sys.argv[1])
tokenizers = map(AutoTokenizer.from_pretrained, sys.argv[2:])
print(json.dumps([dict(tokenizer(texts, texts[::-1])) for tokenizer in tokenizers]))
