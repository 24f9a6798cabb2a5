"""The Tuner component.

A trial may change the encoder, the analysis or the records, so the Tuner runs those steps itself
where it must, and hands on the winner's outputs. Later steps find the winner's settings in its
`tuning` output. So the pipeline is the same whichever trial wins, as a cluster requires.
"""

import hashlib
import json
import os

from tfx import types
from tfx.types import artifact_utils, standard_artifacts

from components.base import step
from components.data.example_gen.component import describe
from components.tuning import search
from pipeline.graph.release_steps import add_release_steps
from pipeline.graph.trials import Trials, training_graph
from pipeline.graph.wiring import Graph
from schemas.artifacts.manifests import ExamplesManifest, RecordsManifest
from schemas.artifacts.tuning import SEARCHES, TRAINER, Axis, Change, Tuning, changes
from schemas.errors import InputError, Problem
from schemas.sections.export import Export
from schemas.sections.model import Model
from schemas.sections.runtime import Runtime
from schemas.sections.tune import Range
from schemas.spec import tuning as spaces
from schemas.spec.root import Evaluate, Push, Spec
from schemas.steps.tuning import TunerConfig
from schemas.tasks import RetrieveOptions, own
from trainer.io import folders, storage
from trainer.io.digests import code_digest

_HANDED_ON = {
    "encoder": standard_artifacts.Model,
    "transform_graph": standard_artifacts.TransformGraph,
    "queries": standard_artifacts.Examples,
    "records": standard_artifacts.Examples,
}


def add_tuner(graph: Graph, spec: Spec, root: str | None) -> None:
    """Adds the Tuner after the data steps, and lets later steps read its outputs for theirs."""
    kept = {"beam_options", *type(spec.runtime.hardware).model_fields}
    # A change to the gate, the export or the pods must not search and train again.
    lean = {
        "task": spec.task.for_training(),
        "model": spec.model.model_copy(update={"explain": Model().explain}),
        "export": Export(),
        "evaluate": Evaluate(depth=spec.evaluate.depth),
        "gate": [],
        "push": Push(to="-"),
        "runtime": Runtime(**spec.runtime.model_dump(include=kept)),
    }
    config = TunerConfig(spec=spec.model_copy(update=lean), root=root)
    replaced = {f"best_{name}": name for name in _HANDED_ON if name in graph.channels}
    graph.connect(Tuner, config, None, **replaced)


def _outside_content(spec: Spec) -> str:
    """Returns a digest of the code, and of the encoders and other models that any trial reads."""
    drivers = {
        (node.driver_class, node.exec_properties["config"])
        for each in (spec, *(variant for _, variant in spaces.variants(spec)))
        for node in training_graph(each).nodes
        if issubclass(node.driver_class, step.Driver) and node.id != "ExampleGen"
    }
    parts = [code_digest(), code_digest("components.tuning.search"), own.code_digest(spec.task)]
    for kind, config in drivers:
        fingerprint = kind(None).fingerprint
        parts.append(fingerprint(step.parse_config(fingerprint, {"config": config})))
    return hashlib.sha256(json.dumps(sorted(parts)).encode()).hexdigest()


class Driver(step.Driver):
    def fingerprint(self, config: TunerConfig, **inputs: types.Artifact) -> str:
        return _outside_content(config.spec)


class Executor(step.Executor):
    def run(self, config: TunerConfig, tuning: types.Artifact, **others: types.Artifact) -> None:
        spec = config.spec
        assert spec.tune
        given = {name: own for name, own in others.items() if not name.startswith("best_")}
        rows = storage.read_manifest(given["records"].uri, RecordsManifest).rows
        if not rows.get("validation"):
            message = "has no rows, and trials are compared on them. Give it a share, such as 0.2."
            raise InputError(Problem(message, key=("data", "validation")))
        folder = config.root and os.path.join(config.root, SEARCHES, self._key(spec, given))
        scratch = os.path.join(others["best_records"].uri, ".trials")
        try:
            steps = Trials(spec, given, scratch, folder)
            trials = search.search(spec, steps.train, folder)
            best = search.winner(trials, spec)
            chosen = spaces.with_settings(spec, best.settings)
            for name in _HANDED_ON.keys() & given.keys():
                _copy(steps.output(chosen, name), others[f"best_{name}"])
        finally:
            folders.remove(scratch)
        if folder:
            folders.remove(os.path.join(folder, "checkpoints"))
        found = Tuning(
            metric=search.monitored(spec),
            rows=rows["validation"],
            axes={key: _axis(values) for key, values in spec.tune.space.items()},
            trials=trials,
            best=best.number,
            changes=_changes(spec, chosen),
        )
        storage.write_manifest(tuning.uri, found)

    def _key(self, spec: Spec, given: dict[str, types.Artifact]) -> str:
        """Returns a digest of all that the trials depend on. A larger budget goes on from them."""
        files = storage.read_manifest(given["examples"].uri, ExamplesManifest).files
        settings = spec.model_dump_json(exclude={"runtime": True, "tune": {"trials", "minutes"}})
        parts = [settings, files, self.keyed_on or _outside_content(spec)]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


def _axis(values: Range | list[object]) -> Axis:
    if isinstance(values, list):
        return Axis(choices=values)
    return Axis(low=values.low, high=values.high, is_log=values.is_log)


def _changes(first: Spec, chosen: Spec) -> dict[str, list[Change]]:
    """Returns how each step from the Trainer on is configured differently for the winner."""
    before, after = _later_configs(first), _later_configs(chosen)
    return {own: list(changes(json.loads(before[own]), json.loads(after[own]))) for own in after}


def _later_configs(spec: Spec) -> dict[str, str]:
    """Returns the configuration of each step from the Trainer on that a run of a search may have.

    The search depends on neither `export` nor `task.index`, which add steps of their own.
    """
    forms = [spec.model_copy(update={"export": Export(onnx="int8")})]
    if isinstance(spec.task, RetrieveOptions):
        forms += [spec.model_copy(update={"task": spec.task.model_copy(update={"index": True})})]
    configs = {}
    for form in forms:
        add_release_steps(graph := training_graph(form), form)
        trainer, *later = graph.nodes[[node.id for node in graph.nodes].index("Trainer") :]
        configs[TRAINER] = trainer.exec_properties["custom_config"]
        for node in later:
            name = step.executor_name(node.executor_spec.executor_class)
            configs[name] = node.exec_properties["config"]
    return configs


def _copy(source: types.Artifact, target: types.Artifact) -> None:
    folders.copy(source.uri, target.uri)
    if target.type_name == "Examples" and source.split_names:
        describe(target, artifact_utils.decode_split_names(source.split_names))


class Tuner(
    step.Step,
    executor=Executor,
    driver=Driver,
    inputs={
        "examples": standard_artifacts.Examples,
        "schema": standard_artifacts.Schema,
        **_HANDED_ON,
    },
    optional=["encoder", "queries"],
    outputs={
        step.TUNING: standard_artifacts.HyperParameters,
        **{f"best_{name}": kind for name, kind in _HANDED_ON.items()},
    },
):
    """Tries the settings of `tune.space` on the training and validation rows."""
