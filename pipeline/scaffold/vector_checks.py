"""Checks that `retrieve` can make an embedding model's vectors as that model was meant to."""

from schemas.errors import Problem
from schemas.spec.root import Spec
from schemas.tasks import RetrieveOptions
from trainer.encoders.pretrained import Pretrained
from trainer.encoders.suggestions import expected_prefixes


def vector_misfits(spec: Spec, encoder: Pretrained) -> list[Problem]:
    """Returns a problem for each saved setting that Weft lacks and the spec does not replace."""
    if not isinstance(spec.task, RetrieveOptions):
        return []
    usage, key = encoder.usage, ("model", "encoder")
    problems = [] if spec.model.pooling else usage.pooling_misfits(key)
    return problems + ([] if spec.task.similarity else usage.similarity_misfits(key))


def missing_prefixes(spec: Spec, encoder: Pretrained | None) -> list[Problem]:
    """Returns a warning if the model is known to need prefixes, and nothing says what they are."""
    task, expected = spec.task, expected_prefixes(str(spec.model.encoder))
    if not (expected and encoder and isinstance(task, RetrieveOptions)):
        return []
    if encoder.usage.query_prefix or (task.query_prefix, task.document_prefix) != (None, None):
        return []
    message = (
        "was trained with prefixes that its files do not record, and ranks worse without them. Set "
        f'task.query_prefix: "{expected[0]}" and task.document_prefix: "{expected[1]}".'
    )
    return [Problem(message, key=("model", "encoder"))]
