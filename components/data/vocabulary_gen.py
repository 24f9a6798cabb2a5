"""The VocabularyGen component."""

import collections
import functools
import math
from collections.abc import Sequence
from dataclasses import replace

from tfx import types
from tfx.types import standard_artifacts

from components.base import step
from schemas.errors import InputError, Problem
from schemas.steps.data import VocabularyGenConfig
from trainer.encoders.pretrained import Pretrained
from trainer.io import record_io
from trainer.tokenizers.learning import count_words, learn_pieces
from trainer.tokenizers.vocabulary import Normalisation

SHARDS_READ = 64
"""The maximum number of shards to read, evenly spaced. They hold up to 500 million characters."""
_WORDS_PER_SHARD = 200_000


def count_shard(path: str, roles: Sequence[str], normalisation: Normalisation) -> dict[str, int]:
    texts = (row[role] for row in record_io.read_rows(path) for role in roles if role in row)
    return dict(count_words(texts, normalisation).most_common(_WORDS_PER_SHARD))


class Executor(step.Executor):
    def run(
        self,
        config: VocabularyGenConfig,
        examples: types.Artifact,
        encoder: types.Artifact,
        learned: types.Artifact,
    ) -> None:
        blank = Pretrained.load(encoder.uri)
        folders = [record_io.split_folder(examples.uri, split) for split in ("train", "corpus")]
        paths = [path for folder in folders for path in record_io.list_shards(folder)]
        count = functools.partial(
            count_shard, roles=config.roles, normalisation=blank.vocabulary.normalisation
        )
        sample = paths[:: math.ceil(len(paths) / SHARDS_READ)]
        words: collections.Counter[str] = collections.Counter()
        for counts in self.jobs.map(count, sample, learned.uri):
            words.update(counts)
        if not words:
            message = "has no words to learn a vocabulary from. Check the text column."
            raise InputError(Problem(message, key=("data", "train")))

        pieces = learn_pieces(words, config.size)
        replace(
            blank,
            config=blank.config.model_copy(update={"vocab_size": len(pieces)}),
            vocabulary=blank.vocabulary.model_copy(update={"pieces": pieces}),
        ).save(learned.uri)


class VocabularyGen(
    step.Step,
    executor=Executor,
    inputs={"examples": standard_artifacts.Examples, "encoder": standard_artifacts.Model},
    outputs={"learned": standard_artifacts.Model},
):
    """Learns a word-piece vocabulary for a new encoder from the training texts."""
