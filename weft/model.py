"""A pushed model, which answers texts, dicts, DataFrames and files."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

from weft.arguments import Path, input_rows, override_texts, path_text
from weft.client import call
from weft.tables import is_instance

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

Row = str | Mapping[str, Any]
Rows = Sequence[Row] | Iterator[Row]
Answer = dict[str, Any]
Method = Literal["gradient", "gradient_x_input", "integrated"]
Ranking = Literal["served", "hybrid", "dense", "bm25"]
Engine = Literal["tensorflow", "onnx"]


def load(model: Path, *, engine: Engine = "tensorflow") -> Model:
    """Loads a pushed model.

    Args:
        model: A version's folder, or the folder above it, which stands for the version that is in
            service now.
        engine: `onnx` runs the version's ONNX model, which `export.onnx` adds. It cannot explain.

    Returns:
        The model. It keeps to that version, so load again after a push or a rollback.

    Raises:
        InputError: If the folder holds no model that this Weft can load.
    """
    reply = call("models:load", model=path_text(model, "model"), engine=str(engine))
    for message in reply["warnings"]:
        warnings.warn(message, stacklevel=2)
    return Model(reply["folder"], engine)


def embed(
    model: Path,
    file: Path,
    output: Path,
    *,
    queries: bool = False,
    prefix: str | None = None,
    encoding: str | None = None,
    beam_options: Sequence[str] = (),
    set: Mapping[str, Any] | None = None,
) -> None:
    """Writes the vectors of a corpus to Parquet with any embedding model, as `weft embed` does.

    Args:
        model: A hub name, a model's folder, or a pushed `retrieve` model.
        file: A table, a text file, a folder or a glob.
        output: A `.parquet` file, or a new folder for several.
        queries: Whether the texts are queries.
        prefix: For a model that was not pushed: the text to put before each text.
        encoding: The file's encoding.
        beam_options: Flags for Beam, such as `--direct_num_workers=4`.
        set: How to read the file, by dotted key, such as `{"data.sheet": "May"}`.

    Raises:
        InputError: If the model or a row cannot be read, or the output cannot be written.
    """
    arguments = _file_arguments(file, output, encoding, beam_options, set)
    arguments |= {"queries": bool(queries), "prefix": prefix and str(prefix)}
    call("models:embed_file", folder=path_text(model, "model"), **arguments)


class Model:
    """One version of a model, as `weft.load` returns it.

    The weights live in the worker process. This object holds only the path, so it can be pickled.

    Attributes:
        path: The version's folder.
        engine: What runs it.
    """

    engine: Engine = "tensorflow"  # for a model that an earlier Weft pickled

    def __init__(self, path: str, engine: Engine = "tensorflow") -> None:
        self.path, self.engine = path, engine

    def __repr__(self) -> str:
        engine = f", engine={self.engine!r}" * (self.engine != "tensorflow")
        return f"weft.Model({self.path!r}{engine})"

    @property
    def version(self) -> int | None:
        """The version's number, or None if its folder has another name."""
        name = os.path.basename(self.path)
        return int(name) if name.isdecimal() else None

    @property
    def task(self) -> str:
        """The name of the task, such as `classify`."""
        return self._call("describe")["task"]

    @property
    def labels(self) -> list[str]:
        """The labels in the order of `probabilities`. It is empty for a task without labels."""
        return self._call("describe")["labels"]

    @property
    def inputs(self) -> list[str]:
        """The roles that a row must have, such as `text` and `text_pair`."""
        return self._call("describe")["inputs"]

    @property
    def outputs(self) -> list[str]:
        """The keys of an answer, the main one first."""
        return self._call("describe")["outputs"]

    @overload
    def predict(self, inputs: Row) -> Answer: ...  # type: ignore[overload-overlap]
    @overload
    def predict(self, inputs: Rows) -> list[Answer]: ...
    @overload
    def predict(self, inputs: pd.DataFrame | pd.Series) -> pd.DataFrame: ...
    def predict(self, inputs: Any) -> Any:
        """Answers each row, as `weft predict` does.

        Args:
            inputs: A text or a dict, a list of them, a Series or a DataFrame. Keys and columns are
                named as in the training data, or by role. A missing text counts as an empty one.

        Returns:
            A dict for one text or dict, and a list of dicts for a list. Each has the model's
            outputs and an `id`. A Series or a DataFrame gives a DataFrame of the outputs, on the
            same index.

        Raises:
            InputError: If a row lacks an input, or holds a value that the model cannot read.
        """
        return _shaped_like(inputs, **self._call("predict", table=input_rows(inputs)))

    @overload
    def explain(self, inputs: Row, *, method: Method = ...) -> Answer: ...  # type: ignore[overload-overlap]
    @overload
    def explain(self, inputs: Rows, *, method: Method = ...) -> list[Answer]: ...
    @overload
    def explain(
        self, inputs: pd.DataFrame | pd.Series, *, method: Method = ...
    ) -> pd.DataFrame: ...
    def explain(self, inputs: Any, *, method: Method = "gradient") -> Any:
        """Measures how much each token mattered to the answer, as `weft explain --json` does.

        Args:
            inputs: Rows, as for `predict`.
            method: `integrated` is the most faithful, and about 30 times as slow.

        Returns:
            For each row, the label or output that is `explained`, its `value`, and the `tokens`,
            each with its `role`, `text`, `start`, `end` and `saliency`. They come in the same
            container as the answers of `predict`.

        Raises:
            InputError: If the model was exported without explanations, or a row cannot be read.
        """
        reply = self._call("explain", table=input_rows(inputs), method=str(method))
        return _shaped_like(inputs, **reply)

    @overload
    def search(  # type: ignore[overload-overlap]
        self, queries: Row, *, top_k: int | None = ..., ranking: Ranking = ...
    ) -> list[Answer]: ...
    @overload
    def search(
        self, queries: Rows, *, top_k: int | None = ..., ranking: Ranking = ...
    ) -> list[list[Answer]]: ...
    @overload
    def search(
        self, queries: pd.DataFrame | pd.Series, *, top_k: int | None = ..., ranking: Ranking = ...
    ) -> pd.DataFrame: ...
    def search(self, queries: Any, *, top_k: int | None = None, ranking: Ranking = "served") -> Any:
        """Finds the best documents in the version's index, as `weft search` does.

        Args:
            queries: A text, a list of texts, a Series, or rows with a `query`.
            top_k: The number of hits for each query. By default it is the spec's `task.top_k`.
            ranking: One stage of the served ranking in its place: `bm25`, `dense` or `hybrid`.

        Returns:
            For one query a list of hits, the best first, and for a list one such list each. A hit
            has its `rank`, the document's `id`, its `score`, and the best `passage` with its
            `start` and `end`. A Series or a DataFrame gives a DataFrame with a row for each hit,
            under the index of its `query`.

        Raises:
            InputError: If the version has no index, or a row cannot be read.
        """
        asked: dict[str, Any] = {"top_k": top_k and int(top_k), "ranking": str(ranking)}
        reply = call("search:search", folder=self.path, table=input_rows(queries), **asked)
        if not is_instance(queries, "pandas", "DataFrame", "Series"):
            return reply["hits"][0] if isinstance(queries, str | Mapping) else reply["hits"]
        pairs = zip(reply["queries"], reply["hits"], strict=True)
        rows = [{"query": query, **hit} for query, hits in pairs for hit in hits]
        index = queries.index.repeat(list(map(len, reply["hits"])))
        return sys.modules["pandas"].DataFrame(rows, index, ["query", *reply["columns"]])

    def search_file(
        self,
        file: Path,
        output: Path,
        *,
        top_k: int | None = None,
        ranking: Ranking = "served",
        encoding: str | None = None,
        set: Mapping[str, Any] | None = None,
    ) -> None:
        """Searches for each query in a file, as `weft search --queries FILE --output` does.

        Args:
            file: A table of queries, or a text file with one on each line.
            output: `.trec` gives a TREC run. Other suffixes are as for `predict_file`.
            top_k: The number of hits for each query, as for `search`.
            ranking: As for `search`.
            encoding: The file's encoding. By default it is that of the training files.
            set: How to read the file, as for `predict_file`.

        Raises:
            InputError: If the version has no index, a row cannot be read, or the output cannot be
                written.
        """
        arguments = _file_arguments(file, output, encoding, (), set)
        del arguments["flags"]
        arguments |= {"top": top_k and int(top_k), "ranking": str(ranking)}
        call("search:search_file", folder=self.path, **arguments)

    def embed(
        self, inputs: Row | Rows | pd.DataFrame | pd.Series, *, queries: bool = False
    ) -> np.ndarray:
        """Computes one vector for each document or query, with a `retrieve` model.

        The vector of a long document is that of its first window, and a warning says so.
        `embed_windows` returns them all.

        Args:
            inputs: Rows, as for `predict`. A document may have a `title`.
            queries: Whether the texts are queries.

        Returns:
            A float32 array of shape [rows, dimensions], or [dimensions] for one text or dict.

        Raises:
            InputError: If the model's task is not `retrieve`, or a row cannot be read.
        """
        reply = self._call("embed", table=input_rows(inputs), queries=bool(queries))
        if reply["cut"]:
            count = f"{reply['cut']:,} of {len(reply['vectors']):,}"
            message = f"{count} documents are longer than one window. Use `embed_windows`."
            warnings.warn(message, stacklevel=2)
        return reply["vectors"][0] if isinstance(inputs, str | Mapping) else reply["vectors"]

    def embed_windows(self, inputs: Row | Rows | pd.DataFrame | pd.Series) -> list[Answer]:
        """Computes a vector for each window of each document, as `weft embed` does.

        Args:
            inputs: Documents, as for `embed`.

        Returns:
            A dict for each window, with the document's `id`, the `window`'s number, its `start`
            and `end` in characters, that `passage`, and its `vector` as a float32 array.

        Raises:
            InputError: If the model's task is not `retrieve`, or a row cannot be read.
        """
        reply = self._call("embed_windows", table=input_rows(inputs))
        if reply["cut"]:
            message = f"{reply['cut']:,} of the documents go on beyond the model's last window."
            warnings.warn(message, stacklevel=2)
        return reply["windows"]

    def predict_file(
        self,
        file: Path,
        output: Path,
        *,
        encoding: str | None = None,
        beam_options: Sequence[str] = (),
        top: int | None = None,
        set: Mapping[str, Any] | None = None,
    ) -> None:
        """Answers each row of a file of any size, as `weft predict --output` does.

        Args:
            file: A table, a text file, a folder or a glob.
            output: The file to write. `.csv`, `.tsv`, `.xlsx` and `.parquet` give a table with the
                input's columns, and any other suffix JSON Lines. A failure leaves an earlier file
                as it was.
            encoding: The file's encoding. By default it is that of the training files.
            beam_options: Flags such as `--direct_num_workers=4`. With any, the job runs on Beam.
            top: How many of the likeliest labels to name.
            set: How to read the file, by dotted key, such as `{"data.sheet": "May"}`.

        Raises:
            InputError: If a row cannot be read, or the output cannot be written.
        """
        arguments = _file_arguments(file, output, encoding, beam_options, set)
        self._call("predict_file", top=top and int(top), **arguments)

    def embed_file(
        self,
        file: Path,
        output: Path,
        *,
        queries: bool = False,
        whole: bool = False,
        encoding: str | None = None,
        beam_options: Sequence[str] = (),
        set: Mapping[str, Any] | None = None,
    ) -> None:
        """Writes the vectors of a corpus of any size to Parquet, as `weft embed` does.

        Args:
            file: A table, a text file, a folder or a glob.
            output: A `.parquet` file, or a new folder for several.
            queries: Whether the texts are queries.
            whole: Whether to go on beyond `task.max_windows`, as a version with an index does.
            encoding: The file's encoding. By default it is that of the training files.
            beam_options: Flags for Beam, such as `--direct_num_workers=4`.
            set: How to read the file, as for `predict_file`.

        Raises:
            InputError: If the model's task is not `retrieve`, a row cannot be read, or the output
                cannot be written.
        """
        arguments = _file_arguments(file, output, encoding, beam_options, set)
        self._call("embed_file", queries=bool(queries), whole=bool(whole), **arguments)

    def _call(self, function: str, **arguments: Any) -> Any:
        return call(f"models:{function}", folder=self.path, engine=str(self.engine), **arguments)


def _file_arguments(
    file: Path,
    output: Path,
    encoding: str | None,
    flags: Sequence[str],
    set: Mapping[str, Any] | None,
) -> dict[str, Any]:
    return {
        "file": path_text(file, "file"),
        "output": path_text(output, "output"),
        "encoding": encoding and str(encoding),
        "overrides": override_texts(set),
        "flags": [flags] if isinstance(flags, str) else [str(flag) for flag in flags],
    }


def _shaped_like(inputs: Any, answers: list[Answer], columns: list[str]) -> Any:
    if is_instance(inputs, "pandas", "DataFrame", "Series"):
        return sys.modules["pandas"].DataFrame(answers, index=inputs.index, columns=columns)
    return answers[0] if isinstance(inputs, str | Mapping) else answers
