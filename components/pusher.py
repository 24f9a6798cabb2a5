"""The Pusher component."""

import os
import uuid

from tfx import types
from tfx.types import standard_artifacts
from tfx.utils import path_utils

from components import step, versions
from schemas.manifests import PushManifest, Verdict
from schemas.spec import Push
from trainer import storage


class Driver(step.Driver):
    def fingerprint(self, config: Push) -> str:
        # Never cached: what is in service may have changed since the last run.
        return uuid.uuid4().hex


class Executor(step.Executor):
    def run(
        self,
        config: Push,
        model: types.Artifact,
        blessing: types.Artifact,
        pushed_model: types.Artifact,
    ) -> None:
        version, is_new = None, False
        if storage.read_manifest(blessing.uri, Verdict).blessed:
            version, is_new = versions.publish(path_utils.serving_model_dir(model.uri), config.to)
            pushed_model.set_string_custom_property("pushed_destination", version)
            pushed_model.set_string_custom_property("pushed_version", os.path.basename(version))
        pushed_model.set_int_custom_property("pushed", int(version is not None))
        storage.write_manifest(pushed_model.uri, PushManifest(version=version, is_new=is_new))


class Pusher(
    step.Step,
    executor=Executor,
    driver=Driver,
    inputs={"model": standard_artifacts.Model, "blessing": standard_artifacts.ModelBlessing},
    outputs={"pushed_model": standard_artifacts.PushedModel},
):
    """Publishes a blessed model as the next version, whole or not at all."""
