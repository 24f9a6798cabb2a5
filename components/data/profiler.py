"""The Profiler component."""

import array
import collections
import functools
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from tfx import types
from tfx.types import standard_artifacts

from components.base import step
from components.data import label_warnings, overlap
from components.data.aspects import WORDS, aspect_values, word_bucket
from components.data.example_gen.splits import has_few_combinations
from components.data.label_checks import label_role
from components.data.strangers import MOST_TEXTS, TextSample, fit_familiarity
from components.readers.values import category_names
from schemas.artifacts.reference import Familiarity
from schemas.artifacts.results import Profile
from schemas.roles import Role
from schemas.steps.data import ProfilerConfig
from trainer.io import record_io, storage

Aspects = dict[str, collections.Counter[str]]


class Seen(NamedTuple):
    aspects: Aspects
    digests: np.ndarray
    """The digests of the shard's labelled rows, or only those that were asked for."""
    rows: np.ndarray
    """The number of each digest's row."""
    sightings: list[label_warnings.Sighting]
    """Its labelled texts, if it is one of the shards that are compared."""
    texts: dict[str, TextSample]
    """A sample of the texts of each input role."""


def profile_shard(
    path: str,
    roles: Sequence[Role],
    among: frozenset[int] | None,
    hidden: Sequence[str] = (),
    compared: Collection[str] = (),
    sampled: int = MOST_TEXTS,
) -> Seen:
    """Counts the aspects of one shard, and keeps the digests that are in `among`, or else all.

    A row without a label, or of a `hidden` domain, gives no answer away and has no digest.
    """
    aspects: Aspects = collections.defaultdict(collections.Counter)
    words: Aspects = collections.defaultdict(collections.Counter)
    digests, rows = array.array("Q"), array.array("i")
    texts = {role.name: TextSample(sampled) for role in roles if role.is_text and role.served}
    sightings, is_compared = [], path in compared and label_role(roles)
    for number, row in enumerate(record_io.read_rows(path)):
        for role in (role for role in roles if role.name in row):
            value = row[role.name]
            if role.is_category:
                aspects[role.name].update(category_names(role, value))
            for aspect, values in aspect_values(role, value).items():
                (words if aspect.endswith(WORDS) else aspects)[aspect].update(values)
            if role.name in texts:
                texts[role.name].add(value)
        has_label = all(row.get(role.name) != "" for role in roles if role.may_be_empty)
        if has_label and row.get("domain") not in hidden:
            for digest in overlap.row_digests(row, roles):
                if is_compared:
                    sightings.append(label_warnings.sighting(row, roles, digest))
                if among is None or digest in among:
                    digests.append(digest)
                    rows.append(number)
    for name, counts in words.items():
        for word, count in counts.items():
            aspects[name][word_bucket(word)] += count
    return Seen(dict(aspects), np.asarray(digests), np.asarray(rows), sightings, texts)


class Executor(step.Executor):
    def run(
        self, config: ProfilerConfig, examples: types.Artifact, profile: types.Artifact
    ) -> None:
        def read(splits: Sequence[str], among: frozenset[int] | None) -> list[Seen]:
            folders = [record_io.split_folder(examples.uri, split) for split in splits]
            paths = [path for folder in folders for path in record_io.list_shards(folder)]
            work = functools.partial(
                profile_shard,
                roles=config.roles,
                among=among,
                hidden=config.unlabelled_domains,
                compared=paths[: label_warnings.SHARDS_CHECKED],
                sampled=min(MOST_TEXTS, 2 * MOST_TEXTS // max(len(paths), 1) + 10),
            )
            return self.jobs.map(work, paths, profile.uri)

        may_repeat = _repeats_by_nature(examples.uri, config.roles)
        judged = read(["eval"], None)
        held_out = np.concatenate([seen.digests for seen in judged])
        among = None if may_repeat else frozenset(held_out.tolist())
        trained = read(["train", "corpus"], among)
        # Validation rows choose the checkpoint, so they are no more unseen than training rows.
        fitted = trained + read(["validation"], among)
        train = np.concatenate([seen.digests for seen in fitted])
        if may_repeat and overlap.are_chance_repeats(train, held_out):
            train = train[:0]
        overlap.write_shared(profile.uri, np.intersect1d(train, held_out))
        count = sum(len(np.unique(seen.rows[np.isin(seen.digests, train)])) for seen in judged)
        splits = {"train": _total(trained), "eval": _total(judged)}
        found = Profile(splits=splits, shared_rows=count, warnings=_warnings(fitted, judged))
        found.familiarity = _familiarity(trained)
        storage.write_manifest(profile.uri, found)


def _warnings(fitted: Sequence[Seen], judged: Sequence[Seen]) -> list[str]:
    ours, theirs = ([own for seen in side for own in seen.sightings] for side in (fitted, judged))
    labels = _total([*fitted, *judged]).get("label", {}) if ours else {}
    return label_warnings.warnings(ours, theirs, labels)


def _familiarity(shards: Sequence[Seen]) -> dict[str, Familiarity]:
    roles = shards[0].texts if shards else ()
    samples = {role: TextSample.merged([own.texts[role] for own in shards]).texts for role in roles}
    return {role: fit_familiarity(texts) for role, texts in samples.items() if texts}


def _repeats_by_nature(examples: str, roles: Sequence[Role]) -> bool:
    """Returns whether the training rows are a table with few possible combinations of inputs."""
    paths = record_io.list_shards(record_io.split_folder(examples, "train"))
    rows = (row for path in paths for row in record_io.read_rows(path))
    return overlap.is_table(roles) and has_few_combinations(rows, [r for r in roles if r.served])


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
    """Counts labels, lengths and words, and finds the eval rows that training has too."""
