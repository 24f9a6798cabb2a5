"""Digests of the users' files that the first steps read. Taking them needs no TFX."""

import hashlib
import json

from components.readers.aligned import aligned_paths
from components.readers.table import find_files
from schemas.steps.data import EncoderImportConfig, ExampleGenConfig, VectorImportConfig
from trainer.encoders import pretrained
from trainer.encoders.bert import weights
from trainer.io.digests import digest_file, digest_files


def of_data(config: ExampleGenConfig) -> str:
    data, digests = config.data, []
    for name, patterns in data.tables.items():
        paths = list(find_files(patterns, ("data", name)))
        if data.aligned:
            paths = [twin for path in paths for twin in aligned_paths(path, data.aligned)]
        digests.append(digest_files(paths))
    return " ".join(digests)


def find_encoder(config: EncoderImportConfig) -> pretrained.Pretrained:
    return pretrained.find(config.encoder, subset=config.vocabulary_subset, layers=config.layers)


def of_encoder(config: EncoderImportConfig) -> str:
    encoder = find_encoder(config)
    # The same pieces are other rows of the weights once the full vocabulary is reordered.
    files = encoder.weight_files
    rows = files.rows if isinstance(files, weights.SubsetFiles) else None
    described = json.dumps([encoder.described(), rows])
    return hashlib.sha256(described.encode()).hexdigest() + digest_files(files)


def of_vectors(config: VectorImportConfig) -> str:
    return digest_file(config.file)
