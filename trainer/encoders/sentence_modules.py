"""Reads the files that sentence-transformers saves beside an encoder.

A setting that changes the encoder itself is followed or refused here. One that changes only how its
states become a vector is followed, or else named in the pooling's description. Then a task that
needs the vector refuses the model, and a task that trains a new head can still use it.
"""

import os
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, PositiveInt

from schemas.errors import quote
from trainer.checkpoint.locate import SAFETENSORS
from trainer.io import storage
from trainer.io.small_files import reading

MODULES, SETTINGS = "modules.json", "config_sentence_transformers.json"
ENCODER_SETTINGS = [
    f"sentence_{name}_config.json" for name in ("bert", "roberta", "distilbert", "xlm-roberta")
]
FILES = [MODULES, SETTINGS, *ENCODER_SETTINGS, "[0-9]_*/config.json"]
DENSE_FILES = f"[0-9]_Dense/{SAFETENSORS}"
TORCH_ACTIVATIONS = {
    "identity": "torch.nn.modules.linear.Identity",
    "tanh": "torch.nn.modules.activation.Tanh",
    "relu": "torch.nn.modules.activation.ReLU",
    "gelu": "torch.nn.modules.activation.GELU",
    "silu": "torch.nn.modules.activation.SiLU",
}
REMEDY = "Weft reads models such as sentence-transformers/all-mpnet-base-v2."

POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_max_tokens": "max",
}
_VECTOR = "sentence_embedding"
_FOLLOWED = ("max_seq_length", "do_lower_case", "transformer_task", "modality_config")
_WITHOUT_EFFECT = ("module_output_name", "unpad_inputs", "backend")
_UNLIMITED = 1 << 20
"""`transformers` writes a huge `model_max_length` for a tokenizer that has none."""


class Projection(BaseModel):
    """A `Dense` module."""

    inputs: PositiveInt
    outputs: PositiveInt
    activation: Literal["identity", "tanh", "relu", "gelu", "silu"]
    bias: bool = True


class _Module(NamedTuple):
    kind: str
    path: str
    settings: dict[str, Any]


class SentenceModules:
    """The modules of the model in `folder`. A plain `transformers` model has none.

    Raises:
        InputError: If a file is damaged, or changes the encoder in a way that Weft cannot follow.
    """

    def __init__(self, folder: str, read_json: Callable[[str], Any]) -> None:
        self._folder, self._read_json = folder, read_json
        with reading(os.path.join(folder, MODULES), REMEDY):
            listed = [self._module(item) for item in self._read(MODULES)]
            first, self._modules = next(iter(listed), None), listed[1:]
            if first and (first.kind != "Transformer" or first.path):
                where = f" in {first.path}" * bool(first.path)
                raise ValueError(f"begins with {first.kind}{where}, not with a Transformer here")
        name = next(filter(self._read, ENCODER_SETTINGS), None) if first else None
        self._encoder = self._read(name) if name else {}
        with reading(os.path.join(folder, name or MODULES), REMEDY):
            for key, value in self._encoder.items():
                if _is_set(value) and key not in _FOLLOWED + _WITHOUT_EFFECT:
                    raise ValueError(f"sets {key} to {quote(value)}, which Weft cannot follow")
        self._settings = self._read(SETTINGS) if first else {}

    @property
    def lower_cases(self) -> bool:
        return bool(self._encoder.get("do_lower_case"))

    @property
    def dense_files(self) -> list[str]:
        """The weights of the `Dense` modules, in order."""
        paths = (module.path for module in self._modules if module.kind == "Dense")
        return [os.path.join(self._folder, path, SAFETENSORS) for path in paths]

    def usage(self) -> dict[str, Any]:
        """Returns the fields of a `Usage`."""
        text = self._encoder.get("modality_config", {}).get("text", {})
        output = text.get("method_output_name", "last_hidden_state")
        if not self._modules and output != "pooler_output":
            # A tagger's head has the same name and shape as a classifier's.
            classes = self._read("config.json").get("architectures") or []
            is_tagger = any(name.endswith("ForTokenClassification") for name in classes)
            prefix = self._prompt(self._settings.get("default_prompt_name"), "query")
            return {"pooling": "each token" if is_tagger else None, "query_prefix": prefix}

        modules, steps = list(self._modules), [] if output == "last_hidden_state" else [output]
        pooling = modules.pop(0).settings if modules and modules[0].kind == "Pooling" else None
        steps += _modes(pooling) if pooling is not None else []
        is_unit = bool(modules) and modules[-1].kind == "Normalize" and _is_plain(modules[-1])
        between = modules[:-1] if is_unit else modules
        projections = list(map(_projection, between))
        if not all(projections):
            steps += [module.kind for module in between]
        similarity = self._settings.get("similarity_fn_name") or "cosine"
        dimensions = self._settings.get("truncate_dim")
        if is_unit and similarity == "dot":
            # A vector that is cut after it was normalised is no longer of length 1.
            steps += ["Normalize", "truncate_dim"] if dimensions else []
            similarity = "cosine"
        prefixes = self._prefixes()
        pools_prefix = (pooling or {}).get("include_prompt", True)
        if steps == ["cls"] and not pools_prefix and any(prefixes.values()):
            steps = ["the first token after the prompt"]
        return {
            "pooling": " + ".join(steps),
            "similarity": "dot" if similarity in ("maxsim", "meanmaxsim") else similarity,
            "max_length": self._max_length(),
            "projections": projections if all(projections) else [],
            "dimensions": dimensions,
            "pools_prefix": pools_prefix,
            **prefixes,
        }

    def _prefixes(self) -> dict[str, str]:
        query, document = self._prompt("query"), self._prompt("document", "passage", "corpus")
        if not query and not document:
            query = document = self._prompt(self._settings.get("default_prompt_name"))
        return {"query_prefix": query, "document_prefix": document}

    def _prompt(self, *names: str | None) -> str:
        prompts = self._settings.get("prompts") or {}
        return next(filter(None, map(prompts.get, names)), "")

    def _max_length(self) -> int | None:
        # Since version 6, the length is saved with the tokenizer.
        of_tokenizer = self._read("tokenizer_config.json").get("model_max_length")
        length = self._encoder.get("max_seq_length") or of_tokenizer
        return length if length and length < _UNLIMITED else None

    def _module(self, item: dict[str, str]) -> _Module:
        library, _, kind = item["type"].rpartition(".")
        is_known = library.partition(".")[0] == "sentence_transformers"
        settings = self._read(item["path"], "config.json") if item["path"] else {}
        if kind in ("Pooling", "Dense") and not settings:
            raise ValueError(f"lists {item['path']}, whose config.json is missing")
        return _Module(kind if is_known else item["type"], item["path"], settings)

    def _read(self, *names: str) -> Any:
        path = os.path.join(self._folder, *names)
        return self._read_json(path) if storage.exists(path) else {}


def _modes(settings: dict[str, Any]) -> list[str]:
    # Older releases wrote a flag for each mode, newer ones write the modes' names.
    modes = settings.get("pooling_mode") or [
        POOLING_FLAGS.get(flag, flag.removeprefix("pooling_mode_"))
        for flag, is_set in settings.items()
        if flag.startswith("pooling_mode_") and is_set
    ]
    return [modes] if isinstance(modes, str) else list(modes) or ["mean"]


def _projection(module: _Module) -> Projection | None:
    settings = module.settings
    named = settings.get("activation_function", TORCH_ACTIVATIONS["tanh"]).rpartition(".")[2]
    activation = next((a for a, own in TORCH_ACTIVATIONS.items() if own.endswith(f".{named}")), "")
    if module.kind != "Dense" or not activation or not _is_plain(module):
        return None
    sizes = {"inputs": settings["in_features"], "outputs": settings["out_features"]}
    return Projection(**sizes, activation=activation, bias=settings.get("bias", True))


def _is_plain(module: _Module) -> bool:
    """Returns whether the module replaces the vector with its own output."""
    names = (module.settings.get(f"module_{side}_name") for side in ("input", "output"))
    return set(names) <= {None, _VECTOR} and not module.settings.get("use_residual")


def _is_set(value: Any) -> bool:
    if isinstance(value, dict):
        return any(_is_set(own) for key, own in value.items() if key != "trust_remote_code")
    return value is not None
