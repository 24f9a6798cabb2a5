"""Digests of the user's files that the first steps read. Computing them does not import TFX."""

import hashlib
import json
import os
from dataclasses import replace

from components.data.labels import readings_today
from components.readers.aligned import aligned_paths
from components.readers.files import find_files, is_document, is_folder, list_folder
from schemas.artifacts.manifests import ExportManifest
from schemas.sections.data import FileLayout
from schemas.steps.data import EncoderImportConfig, ExampleGenConfig, VectorImportConfig
from trainer.checkpoint import locate
from trainer.encoders import pretrained, weights
from trainer.io import storage
from trainer.io.digests import digest_file, digest_files


def data_files(config: ExampleGenConfig) -> dict[str, list[str]]:
    """Returns the files of each table under `data`. A folder of documents precedes its own."""
    return {
        name: [own for path in paths for own in (path, *_documents(path))]
        for name, paths in _sources(config).items()
    }


def of_data(config: ExampleGenConfig) -> str:
    """Returns a digest of the paths and bytes of all data files. A folder's name may be a label."""
    tables = [{path: of_path(path) for path in paths} for paths in _sources(config).values()]
    return hashlib.sha256(json.dumps(tables).encode()).hexdigest()


def of_path(path: str) -> str:
    """Returns the SHA-256 of a file, or one of the names and bytes of a folder's documents."""
    if not is_folder(path):
        return digest_file(path)
    digests = {own.removeprefix(path): digest_file(own) for own in _documents(path)}
    return hashlib.sha256(json.dumps(digests).encode()).hexdigest()


def _sources(config: ExampleGenConfig) -> dict[str, list[str]]:
    data, tables = config.data, {}
    for name, patterns in data.tables.items():
        paths = list(find_files(patterns, ("data", name)))
        if data.aligned:
            paths = [twin for path in paths for twin in aligned_paths(path, data.aligned)]
        tables[name] = paths
    return tables


def _documents(path: str) -> list[str]:
    names = list_folder(path) if is_folder(path) else ()
    return [os.path.join(path, name) for name in names if is_document(name)]


def find_encoder(config: EncoderImportConfig) -> pretrained.Pretrained:
    """Returns the encoder that the step imports, and downloads it if necessary."""
    found = pretrained.find(config.encoder, subset=config.vocabulary_subset, layers=config.layers)
    return _with_todays_labels(found, config.labels)


def _with_todays_labels(
    encoder: pretrained.Pretrained, layout: FileLayout
) -> pretrained.Pretrained:
    """Renames the labels of a pushed version, so that its head survives a declared rename."""
    if not encoder.weight_files or not encoder.config.id2label:
        return encoder
    folder = locate.home(encoder.weight_files)
    if not storage.exists(os.path.join(folder, ExportManifest.file_name)):
        return encoder
    readings = readings_today(storage.read_manifest(folder, ExportManifest), layout)
    names = {n: (readings.get(old) or [old])[0] for n, old in encoder.config.id2label.items()}
    return replace(encoder, config=encoder.config.model_copy(update={"id2label": names}))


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
