"""Reads the baseline's labels as today's spec would read them."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from components.data.labels import label_spellings, readings_today
from schemas.artifacts.manifests import ExportManifest
from trainer.io.exported import Exported


def retired_labels(listed: Collection[str], candidate: ExportManifest) -> frozenset[str]:
    """Returns the labels of `data.retired`, in either spelling, that the candidate has not got."""
    names = {name for own in listed for name in label_spellings(own, candidate.layout)}
    return frozenset(names.difference(candidate.vocabularies.get("label", [])))


def find_renames(
    baseline: ExportManifest, candidate: ExportManifest, retired: Collection[str] = ()
) -> dict[str, str]:
    """Returns today's name of each baseline label that has another; "" for a retired one."""
    now = candidate.vocabularies.get("label", [])
    renames, current = {}, set(now)
    for label, names in readings_today(baseline, candidate.layout, now).items():
        # The files may use only some of the spellings, which the candidate's labels tell.
        used = [name for name in names if name in current] or names or [label]
        is_kept = label in used and label not in candidate.layout.relabel.values()
        name = label if is_kept else used[0]
        if name not in current and (name in retired or label in retired or "" in names):
            name = ""
        if name != label:
            renames[label] = name
    return renames


class RenamedExport:
    """An export that answers under other label names. It stands in for `Exported`."""

    def __init__(self, export: Exported, renames: Mapping[str, str]) -> None:
        self._export, self._renames = export, renames
        manifest = export.manifest
        self._is_multi_label = "labels" in manifest.outputs
        # With one label a row, a retired one stays a possible answer, and is always wrong.
        self._names = [
            renames.get(label, label) or ("" if self._is_multi_label else label)
            for label in manifest.vocabularies["label"]
        ]
        self._labels = sorted(set(self._names) - {""})
        vocabularies = manifest.vocabularies | {"label": self._labels}
        self.manifest = manifest.model_copy(update={"vocabularies": vocabularies})

    def answer(
        self, columns: Mapping[str, Any], signature: str = "serving_default"
    ) -> dict[str, np.ndarray]:
        """Returns the export's answers, with the probabilities of merged labels combined."""
        answers = self._export.answer(columns, signature)
        if self._is_multi_label:
            answers["labels"] = np.vectorize(self._renamed, [object])(answers["labels"])
        if "probabilities" not in answers:
            return answers
        places = {label: place for place, label in enumerate(self._labels)}
        merged = np.zeros((len(self._labels) + 1, len(answers["probabilities"])), np.float32)
        combine = np.maximum if self._is_multi_label else np.add
        combine.at(
            merged, [places.get(name, -1) for name in self._names], answers["probabilities"].T
        )
        answers["probabilities"] = merged[:-1].T
        if not self._is_multi_label:
            names = np.array([label.encode() for label in self._labels], object)
            answers["label"] = names[answers["probabilities"].argmax(1)]
        return answers

    def _renamed(self, label: bytes) -> bytes:
        return self._renames.get(label.decode(), label.decode()).encode()
