"""Digests of the user's files that the first steps read. Computing them does not import TFX."""

import hashlib
import json

from components.readers.aligned import aligned_paths
from components.readers.table import find_files
from schemas.steps.data import EncoderImportConfig, ExampleGenConfig, VectorImportConfig
from trainer.encoders import pretrained
from trainer.encoders.bert import weights
from trainer.io.digests import digest_file, digest_files


def data_files(config: ExampleGenConfig) -> dict[str, list[str]]:
    """Returns the files of each table under `data`."""
    data, tables = config.data, {}
    for name, patterns in data.tables.items():
        paths = list(find_files(patterns, ("data", name)))
        if data.aligned:
            paths = [twin for path in paths for twin in aligned_paths(path, data.aligned)]
        tables[name] = paths
    return tables


def of_data(config: ExampleGenConfig) -> str:
    """Returns a digest of the names and bytes of all data files."""
    return " ".join(map(digest_files, data_files(config).values()))


def find_encoder(config: EncoderImportConfig) -> pretrained.Pretrained:
    """Returns the encoder that the step imports, and downloads it if necessary."""
    return pretrained.find(config.encoder, subset=config.vocabulary_subset, layers=config.layers)


def of_encoder(config: EncoderImportConfig) -> str:
    """Returns a digest of the encoder that the config names."""
    return of_pretrained(find_encoder(config))


def of_pretrained(encoder: pretrained.Pretrained) -> str:
    """Returns a digest of an encoder's configuration, vocabulary and weights."""
    # If the full vocabulary is reordered, the same subset selects other rows of the weights.
    files = encoder.weight_files
    rows = files.rows if isinstance(files, weights.SubsetFiles) else None
    described = json.dumps([encoder.described(), rows])
    return hashlib.sha256(described.encode()).hexdigest() + digest_files(files)


def of_vectors(config: VectorImportConfig) -> str:
    """Returns a digest of the file of word vectors."""
    return digest_file(config.file)
