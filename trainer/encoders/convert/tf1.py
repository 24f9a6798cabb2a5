"""Writes a name-based checkpoint in the form of Google's BERT releases."""

import os

import numpy as np

from schemas.errors import InputError, Problem
from trainer.checkpoint import names
from trainer.encoders import weights
from trainer.encoders.convert.portable import Portable, refusal, write_json
from trainer.io import storage

_PREFIX = "bert_model.ckpt"


def write(model: Portable, folder: str) -> list[str]:
    """Writes the model, and returns notes for the user."""
    import tensorflow as tf

    _check(model)
    state = weights.read_optimizer_state(model.encoder.weight_files)
    arrays = {names.STEP: np.array(state.step, np.int64)} if state else {}
    for name, values in model.weights.items():
        theirs = names.google(name)
        assert theirs, name
        moments = state.moments.get(model.stored_names[name], ()) if state else ()
        suffixes = ["", *(f"/{moment}" for moment in names.MOMENTS)]
        for suffix, part in zip(suffixes, (values, *moments), strict=False):
            arrays[theirs.name + suffix] = part.T if theirs.transposed else part

    config = model.encoder.config
    settings = config.model_dump(exclude=None if model.has("head") else {"id2label"})
    write_json(folder, "bert_config.json", settings)
    model.write_descriptions(folder)
    storage.write_text(os.path.join(folder, "checkpoint"), f'model_checkpoint_path: "{_PREFIX}"\n')
    tf.raw_ops.SaveV2(
        prefix=os.path.join(folder, _PREFIX),
        tensor_names=list(arrays),
        shape_and_slices=[""] * len(arrays),
        tensors=[tf.constant(values) for values in arrays.values()],
    )

    casing = model.encoder.vocabulary.normalisation.do_lower_case
    notes = [f"Its prefix is {_PREFIX}. Google's scripts need --do_lower_case={casing}."]
    if state:
        notes.append(f"It keeps Adam's moments, and step {state.step:,}.")
    if config.hidden_act not in ("gelu", "relu"):
        notes.append(f'For Google\'s code, change hidden_act from "{config.hidden_act}" to "gelu".')
    if config.layer_norm_eps != 1e-12:
        notes.append(f"Google's code ignores its layer_norm_eps of {config.layer_norm_eps:g}.")
    return notes


def _check(model: Portable) -> None:
    """Raises `InputError` unless Google's BERT code would answer as Weft does."""
    config, usage = model.encoder.config, model.encoder.usage
    if config.model_type != "bert":
        message = f"writes BERT only, and this model is {config.title}. Convert it to hf."
        raise InputError(Problem(message, "--to tf1"))
    if model.encoder.vocabulary.kind != "word_piece":
        message = "Google's code has no tokenizer but word piece. Convert this model to hf."
        raise InputError(Problem(message, "--to tf1"))
    if usage.token_head:
        raise refusal("Google's classifier reads no single tokens. Convert it to hf.", "--to tf1")
    if model.has_own_head:
        obstacle = f"Google's code cannot read a head on `{usage.pooling}` pooling."
        raise refusal(f"{obstacle} Convert it to hf.", "--to tf1")
    if usage.projections:
        raise refusal("Google's code has no dense layers after the pooling.", "--to tf1")
