"""Warns when a spec's encoder cannot read the texts of its data."""

from collections.abc import Mapping

from pipeline.scaffold.data_checks import Head
from pipeline.scaffold.inference.languages import multilingual_encoder
from schemas.errors import Problem
from schemas.sections.model import EncoderSize
from schemas.spec.root import Spec
from trainer.tokenizers.coverage import CoverageMeter
from trainer.tokenizers.vocabulary import Vocabulary


def unreadable_texts(
    spec: Spec, vocabulary: Vocabulary, heads: Mapping[str, Head]
) -> list[Problem]:
    """Returns a warning for the first table whose texts are mostly unknown or shattered words."""
    encoder = spec.model.encoder
    is_learned = isinstance(encoder, EncoderSize) and isinstance(encoder.vocabulary, int)
    if is_learned or not any(head.texts for head in heads.values()):
        return []
    meter, other = CoverageMeter(vocabulary), multilingual_encoder(spec.task.type)
    for name, head in heads.items():
        if not (coverage := meter(head.texts)).is_poor:
            continue
        remedy = f"Try {other}, which reads most languages."
        if spec.model.vocabulary_subset:
            remedy = "Add their pieces to model.vocabulary_subset, or choose another encoder."
        elif encoder == other:
            remedy = "Check the file's encoding, or choose an encoder for their language."
        return [
            Problem(
                f"in data.{name}, it cannot read {coverage}. {remedy}", key=("model", "encoder")
            )
        ]
    return []
