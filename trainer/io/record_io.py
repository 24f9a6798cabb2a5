"""Converts features to and from serialised `tf.Example`s, and reads and writes TFRecord shards."""

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from schemas.records import COMMON_FIELDS, Layout, Tokens, Values
from schemas.roles import COUNT, Role
from trainer.io import folders, local_copies
from trainer.io.analysis import Columns
from trainer.io.batches import Features
from trainer.io.packing import Sequences

_MISSING = {"measure": np.nan, "nominal": "", "offset": ""}
_LISTS = {bytes: "bytes_list", int: "int64_list", float: "float_list"}


def serialise(features: Mapping[str, Any]) -> bytes:
    """Serialises one `tf.Example` of strings, bytes, ints, floats or arrays of numbers."""
    example = tf.train.Example()
    for name, given in features.items():
        value = given.encode() if isinstance(given, str) else given
        feature = example.features.feature[name]
        if values := np.ravel(value).tolist() if isinstance(value, list | np.ndarray) else [value]:
            getattr(feature, _LISTS[type(values[0])]).value.extend(values)
    return example.SerializeToString(deterministic=True)


def serialise_records(features: Features, layout: Layout) -> tf.Tensor:
    """Serialises each row as a `tf.Example`, in a graph, which is much faster than in Python."""
    columns = {}
    for name, field in {**COMMON_FIELDS, **layout}.items():
        if isinstance(field, Tokens):
            ids, segments = features[name]
            columns[field.ids], columns[field.segments] = ids, segments
            if field.lengths:
                columns[field.lengths] = ids.with_values(ids.values.row_lengths())
        else:
            columns[name] = features[name]
    entries = []
    for name, values in columns.items():
        rows = _flat(values) if isinstance(values, tf.RaggedTensor) else values
        kind = {tf.string: "Bytes", tf.float32: "Float"}.get(rows.dtype, "Int64")
        listed = _message(f"{kind}List", value=tf.cast(rows, tf.int64) if kind == "Int64" else rows)
        feature = _message("Feature", **{f"{kind.lower()}_list": listed})
        entries.append(
            _message("Features.FeatureEntry", key=tf.fill(tf.shape(feature), name), value=feature)
        )
    return _message("Example", features=_message("Features", feature=tf.stack(entries, 1)))


def _flat(values: tf.RaggedTensor) -> tf.RaggedTensor:
    if values.flat_values.shape.rank == 1:
        return values.merge_dims(1, -1)
    splits = values.row_splits * tf.shape(values.values, values.row_splits.dtype)[1]
    return tf.RaggedTensor.from_row_splits(tf.reshape(values.values, [-1]), splits, validate=False)


def _message(kind: str, **fields: Any) -> tf.Tensor:
    """Encodes one message a row. A field is [rows], [rows, values] or ragged."""
    sizes, tables = [], []
    for values in fields.values():
        if isinstance(values, tf.RaggedTensor):
            sizes.append(tf.cast(values.row_lengths(), tf.int32))
            tables.append(values.to_tensor())
        else:
            tables.append(values[:, None] if values.shape.rank == 1 else values)
            sizes.append(tf.fill(tf.shape(values)[:1], tf.shape(tables[-1])[1]))
    return tf.io.encode_proto(tf.stack(sizes, 1), tables, list(fields), f"tensorflow.{kind}")


def parse_records(serialised: tf.Tensor, layout: Layout) -> Features:
    """Parses the records that `serialise_records` wrote with the same `layout`."""
    features = {}
    for name, field in {**COMMON_FIELDS, **layout}.items():
        if isinstance(field, Tokens):
            parts = [tf.io.RaggedFeature.RowLengths(field.lengths)] if field.lengths else []
            ragged = tf.io.RaggedFeature(tf.int64, partitions=parts)
            lists = dict.fromkeys((field.ids, field.segments), ragged)
            parsed = tf.io.parse_example(serialised, lists)
            features[name] = Sequences(*(tf.cast(parsed[key], tf.int32) for key in lists))
        elif isinstance(field, Values):
            values = {name: tf.io.RaggedFeature(tf.as_dtype(field.dtype))}
            features[name] = _vectors(tf.io.parse_example(serialised, values)[name], field.width)
        else:
            scalar = {name: tf.io.FixedLenFeature([], tf.as_dtype(field.dtype))}
            features[name] = tf.io.parse_example(serialised, scalar)[name]
    return features


def _vectors(flat: tf.RaggedTensor, width: int | None) -> tf.RaggedTensor:
    if width is None:
        return flat
    values = tf.reshape(flat.values, [-1, width])
    return tf.RaggedTensor.from_row_splits(values, flat.row_splits // width, validate=False)


def role_spec(role: Role) -> tf.TensorSpec:
    """Returns the `TensorSpec` of a batch of values for `role`."""
    if role.kind == "array":
        return tf.TensorSpec([None, None, *role.shape], tf.float32, role.name)
    return tf.TensorSpec(
        [None, *role.shape], tf.float32 if role.is_number else tf.string, role.name
    )


def parse_columns(serialised: tf.Tensor, roles: Sequence[Role]) -> Columns:
    """Parses raw examples. A missing optional number that is not served, like a weight, is 1."""

    def feature(role: Role) -> Any:
        if role.kind == "array":
            return tf.io.FixedLenSequenceFeature(role.shape, tf.float32, allow_missing=True)
        default = 1.0 if role.is_number and not (role.required or role.served) else None
        missing = _MISSING.get(role.kind, default)
        return tf.io.FixedLenFeature(role.shape, role_spec(role).dtype, missing)

    return tf.io.parse_example(serialised, {role.name: feature(role) for role in roles})


def split_folder(artefact: str, split: str) -> str:
    """Returns the folder in which TFX stores a split of an `Examples` artifact."""
    return os.path.join(artefact, f"Split-{split}")


def list_shards(folder: str) -> list[str]:
    return [os.path.join(folder, name) for name in sorted(folders.children(folder))]


def write_shard(artefact: str, split: str, name: str, records: Iterable[bytes]) -> None:
    """Writes a shard atomically, so a Beam runner may retry the call, even concurrently."""
    path = os.path.join(split_folder(artefact, split), name)
    if local_copies.is_beyond_tensorflow(path):
        with local_copies.for_writing(path) as local:
            _write(local, records)
        return
    folders.make(os.path.dirname(path))
    _write(staged := os.path.join(artefact, f".{uuid.uuid4().hex}.partial"), records)
    folders.rename(staged, path)


def _write(path: str, records: Iterable[bytes]) -> None:
    with tf.io.TFRecordWriter(path, tf.io.TFRecordOptions("GZIP", compression_level=1)) as writer:
        for record in records:
            writer.write(record)


def read_shards(paths: Any) -> tf.data.Dataset:
    """Returns the records of some shards. Paths in a tensor must be ones that TensorFlow opens."""
    listed = [paths] if isinstance(paths, str) else paths
    if not isinstance(listed, list) or not any(map(local_copies.is_beyond_tensorflow, listed)):
        return tf.data.TFRecordDataset(paths, "GZIP")
    # A shard is a few megabytes, and a file would have to outlive the data set.
    parts = []
    for path in listed:
        with local_copies.for_reading(path) as local:
            parts += tf.data.TFRecordDataset(local, "GZIP").batch(4096)
    return tf.data.Dataset.from_tensor_slices(tf.concat([tf.constant([], tf.string), *parts], 0))


def read_rows(path: str) -> Iterator[dict[str, Any]]:
    """Yields a shard's raw examples as dicts of Python values. Arrays are flattened."""
    for batch in read_shards(path).batch(256).as_numpy_iterator():
        for record in batch:
            features = tf.train.Example.FromString(record).features.feature
            yield {name: _plain(part, name + COUNT in features) for name, part in features.items()}


def _plain(feature: tf.train.Feature, is_array: bool) -> Any:
    if is_array:
        return np.array(feature.float_list.value, np.float32)
    value = getattr(feature, feature.WhichOneof("kind")).value[0]
    return value.decode() if isinstance(value, bytes) else value
