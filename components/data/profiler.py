"""The Profiler component."""

import collections
import functools
import hashlib
import math
import re
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from tfx import types
from tfx.types import standard_artifacts

from components.base import step
from components.data.lengths import length_band
from components.readers.values import category_names, spelled
from schemas.artifacts.results import Profile
from schemas.roles import Role
from schemas.steps.data import ProfilerConfig
from trainer.io import record_io, storage

WORD_BUCKETS = 512
"""Words are counted by their hashes, so that a pushed version holds none of the users' text."""
_WORDS_FROM = 1000
"""Characters of each text."""

Aspects = dict[str, collections.Counter[str]]


class Seen(NamedTuple):
    aspects: Aspects
    digests: list[bytes]
    """Of an eval shard all rows', and of a training shard those that eval has too."""


def profile_shard(path: str, roles: Sequence[Role], among: frozenset[bytes] | None) -> Seen:
    aspects: Aspects = collections.defaultdict(collections.Counter)
    words: Aspects = collections.defaultdict(collections.Counter)
    digests = []
    for row in record_io.read_rows(path):
        for role in (role for role in roles if role.name in row):
            value = row[role.name]
            if role.is_category:
                aspects[role.name].update(category_names(role, value))
            elif role.kind == "binary":
                aspects[role.name][f"{value:.0f}"] += 1
            elif role.kind == "nominal":
                words[role.name][value.casefold()] += 1
            elif role.kind == "measure":
                aspects[role.name][_magnitude(value)] += 1
            elif role.is_text:
                aspects[f"{role.name} length"][length_band(len(value))] += 1
                words[role.name].update(re.findall(r"\w+", value[:_WORDS_FROM].casefold()))
        digest = _digest([row.get(role.name) for role in roles if role.served])
        if among is None or digest in among:
            digests.append(digest)
    for name, counts in words.items():
        for word, count in counts.items():
            aspects[f"{name} words"][str(zlib.crc32(word.encode()) % WORD_BUCKETS)] += count
    return Seen(dict(aspects), digests)


def _magnitude(value: float) -> str:
    """Gives the nearest power of the root of 2, which is a band that needs no pass to choose."""
    if math.isnan(value) or not value:
        return "missing" if value else "0"
    return f"about {math.copysign(2 ** (round(2 * math.log2(abs(value))) / 2), value):.2g}"


def _digest(inputs: Sequence[Any]) -> bytes:
    """Rows that differ only in letter case or white space count as one."""
    plain = "\0".join(" ".join(spelled(value).casefold().split()) for value in inputs)
    return hashlib.blake2b(plain.encode(), digest_size=8).digest()


class Executor(step.Executor):
    def run(
        self, config: ProfilerConfig, examples: types.Artifact, profile: types.Artifact
    ) -> None:
        def read(splits: Sequence[str], among: frozenset[bytes] | None) -> list[Seen]:
            folders = [record_io.split_folder(examples.uri, split) for split in splits]
            paths = [path for folder in folders for path in record_io.list_shards(folder)]
            work = functools.partial(profile_shard, roles=config.roles, among=among)
            return self.jobs.map(work, paths, profile.uri)

        judged = read(["eval"], None)
        digests = [digest for seen in judged for digest in seen.digests]
        trained = read(["train", "corpus"], frozenset(digests))
        shared = {digest for seen in trained for digest in seen.digests}
        splits = {"train": _total(trained), "eval": _total(judged)}
        count = sum(digest in shared for digest in digests)
        storage.write_manifest(profile.uri, Profile(splits=splits, shared_rows=count))


def _total(shards: Sequence[Seen]) -> dict[str, dict[str, int]]:
    total: Aspects = collections.defaultdict(collections.Counter)
    for seen in shards:
        for aspect, counts in seen.aspects.items():
            total[aspect].update(counts)
    return {aspect: dict(sorted(counts.items())) for aspect, counts in sorted(total.items())}


class Profiler(
    step.Step,
    executor=Executor,
    inputs={"examples": standard_artifacts.Examples},
    outputs={"profile": standard_artifacts.ExampleStatistics},
):
    """Counts labels, lengths and words, and the eval rows that training has too."""
