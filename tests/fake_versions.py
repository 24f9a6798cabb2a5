"""Writes real but tiny exports in milliseconds, and pushes them, for tests of the version store."""

import functools
import json
import tempfile
import uuid
from pathlib import Path

import tensorflow as tf

from components.evaluation.scorer.baseline import find_baseline
from components.versions import publishing, pushing
from schemas import roles
from schemas.artifacts.manifests import Check, ExportManifest
from schemas.artifacts.release import Release, Rollback
from trainer.io import storage

VARIABLES = "variables/variables.data-00000-of-00001"
_WEIGHT, _OBJECTS = "weight/.ATTRIBUTES/VARIABLE_VALUE", "_CHECKPOINTABLE_OBJECT_GRAPH"


@functools.cache
def _template(threshold, scale):
    module = tf.Module()
    module.weight = tf.Variable(0.0)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "text")], autograph=False)
    def answer(text):
        score = scale * module.weight * tf.cast(tf.strings.length(text), tf.float32)
        return {"score": score, "chosen": score >= threshold}

    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder, answer)
        objects = tf.train.load_variable(f"{folder}/variables/variables", _OBJECTS)
        return Path(folder, "saved_model.pb").read_bytes(), objects


def export(folder, weights, labels=("a", "b"), threshold=0.5, scale=1.0, **manifest):
    """Writes an export that loads and answers, and returns its folder.

    Args:
        folder: Where to write it.
        weights: A number. Exports with equal numbers have equal weights.
        labels: The label names in its manifest.
        threshold: An option that is in both the manifest and the graph.
        scale: A constant that is in the graph alone.
        **manifest: Other fields of its `ExportManifest`, such as `explains` or `layout`.
    """
    folder = Path(folder)
    (folder / "assets").mkdir(parents=True)
    (folder / "assets/label").write_text("\n".join(labels))
    graph, objects = _template(threshold, scale)
    # An unknown field makes each graph's bytes differ, as those of real exports do.
    (folder / "saved_model.pb").write_bytes(graph + b"\x7a\x10" + uuid.uuid4().bytes)
    tf.raw_ops.SaveV2(
        prefix=str(folder / "variables/variables"),
        tensor_names=[_WEIGHT, _OBJECTS],
        shape_and_slices=["", ""],
        tensors=[tf.constant(float(weights)), tf.constant(objects)],
    )
    described = {
        "task": {"type": "classify", "multi_label": True, "threshold": threshold},
        "inputs": [roles.TEXT],
        "outputs": ["score", "chosen"],
        "layout": {},
        "vocabularies": {"label": list(labels)},
    }
    storage.write_manifest(str(folder), ExportManifest(**described | manifest))
    return str(folder)


def push(candidate, base, accuracy=0.9, **fields):
    """Finds the baseline and pushes, as a run does whose rules all pass. Returns the `Pushed`.

    `fields` are those of the `Release`, such as the gate's `checks` or the `profile`.
    """
    baseline = find_baseline(str(base), candidate)
    obstacles = [baseline.obstacle] if baseline and baseline.obstacle else []
    described = {
        "pushed_at": publishing.now(),
        "model_digest": "",
        "metrics": {"accuracy": accuracy},
        "checks": [Check(passed=False, reason=reason) for reason in obstacles],
        "baseline": baseline and int(Path(baseline.folder).name),
        **{name: {} for name in ("spec", "data", "rows", "profile", "lineage")},
    }
    return pushing.push(candidate, str(base), Release(**described | fields), ("accuracy", "higher"))


def refusal(pushed):
    """Returns the reasons of a `Pushed`'s failed checks as one text."""
    return "\n".join(check.reason for check in pushed.verdict.checks if not check.passed)


def as_first_released(base):
    """Removes what the first release of Weft did not store."""
    for path in base.glob(f"*/{Release.file_name}"):
        stored = json.loads(path.read_text())
        later = ("weights_digest", "files", "split_by")
        path.write_text(json.dumps({key: stored[key] for key in stored if key not in later}))
    for path in base.glob(f"*/{Rollback.file_name}"):
        path.unlink()
