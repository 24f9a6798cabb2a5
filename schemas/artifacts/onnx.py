"""The files of a version's ONNX model."""

from typing import Literal

from pydantic import BaseModel

from schemas.artifacts.manifests import Manifest
from schemas.sections.export import Precision

ONNX_FOLDER = "assets.extra/onnx"
"""Where the files lie in a version."""
UNQUANTISED_FOLDER = "onnx-float32"
"""Where an int8 model's graphs lie with float weights, among the Exporter's probes."""
WEIGHTS_FILE, TOKENIZER_FILE = "weights.bin", "tokenizer.json"


def model_file(signature: str) -> str:
    """Returns the name of the file that holds a signature's graph."""
    return "model.onnx" if signature == "serving_default" else f"{signature}.onnx"


class Feed(BaseModel):
    """An input of a graph: something about one text role, in int64."""

    role: str
    part: Literal["ids", "starts", "ends", "lengths", "characters", "sizes"]
    """`lengths` counts each row's tokens, and `sizes` its `characters`, which are code points. The
    other parts have a number for each token. The rows lie end to end."""
    lead: str = ""
    """A text that is put before each row, and counts in the offsets."""
    most_tokens: int | None = None
    """If set, the graph reads no more tokens of a row than these."""

    @property
    def name(self) -> str:
        return f"{self.role}_{self.part}"


class Passage(BaseModel):
    """Names the graph's outputs that say where to cut a text role, in characters."""

    role: str
    starts: str
    ends: str


class Output(BaseModel):
    dtype: str
    """NumPy's name of the type, and `object` for text."""
    shape: list[int | None]
    passage: Passage | None = None
    """Set if it is a part of an input, which the engine cuts out."""


class OnnxSignature(BaseModel):
    inputs: list[str]
    """The roles of a request."""
    arrays: dict[str, list[int]] = {}
    """The roles that are no text, each with the shape of its items. They are fed as they are."""
    feeds: list[Feed]
    outputs: dict[str, Output]


class OnnxManifest(Manifest):
    """Lies in `ONNX_FOLDER`, and tells an engine how to run the graphs there."""

    file_name = "onnx.json"
    kind = "export"

    precision: Precision
    signatures: dict[str, OnnxSignature]
    space: str | None = None
    """The character by which the tokenizer's pieces spell a space, if they do."""
    reach: int | None
    """How many letters before a cut in a text can get other tokens, if that has a bound."""
