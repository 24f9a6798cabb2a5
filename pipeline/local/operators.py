"""Operators for TFX's launcher, which keep unsound outputs out of its cache.

The launcher calls the driver operator, looks for cached outputs, and if there are none calls the
executor operator. It caches an execution only after that has returned.
"""

import contextlib
import copy
import datetime
import itertools
import logging
import os
import secrets
import tempfile
from typing import Any

import apache_beam as beam
from ml_metadata.proto import metadata_store_pb2
from tfx.orchestration import metadata
from tfx.orchestration.portable import cache_utils, outputs_utils
from tfx.orchestration.portable.base_driver_operator import BaseDriverOperator
from tfx.orchestration.portable.base_executor_operator import BaseExecutorOperator
from tfx.orchestration.portable.beam_executor_operator import BeamExecutorOperator
from tfx.orchestration.portable.data_types import ExecutionInfo
from tfx.orchestration.portable.python_driver_operator import PythonDriverOperator
from tfx.orchestration.portable.python_executor_operator import PythonExecutorOperator
from tfx.proto.orchestration.driver_output_pb2 import DriverOutput
from tfx.proto.orchestration.executable_spec_pb2 import (
    BeamExecutableSpec,
    PythonClassExecutableSpec,
)
from tfx.utils.import_utils import import_class_by_path

from components.base import step
from components.base.local_artifacts import on_this_machine
from components.base.runners import beam_options
from pipeline.local import checksums
from pipeline.local.watched_inputs import WatchedInputs


class DriverOperator(BaseDriverOperator):
    """Starts watching a step's outside files, runs its driver, and evicts damaged outputs."""

    SUPPORTED_EXECUTABLE_SPEC_TYPE = [PythonClassExecutableSpec]

    def __init__(
        self,
        driver_spec: PythonClassExecutableSpec,
        mlmd_connection: metadata.Metadata,
        *,
        executor_spec: Any,
        connection: metadata.Metadata,
        watched: WatchedInputs,
    ) -> None:
        super().__init__(driver_spec, mlmd_connection)
        self._driver = driver_spec.class_path and PythonDriverOperator(driver_spec, mlmd_connection)
        self._executor, self._connection, self._watched = executor_spec, connection, watched

    def run_driver(self, execution_info: ExecutionInfo) -> DriverOutput:
        parameters = execution_info.exec_properties
        python = _python_spec(self._executor)
        self._watched.start(import_class_by_path(python.class_path), python.extra_flags, parameters)
        output = self._driver.run_driver(execution_info) if self._driver else DriverOutput()
        added = {
            name: getattr(value, value.WhichOneof("value"))
            for name, value in output.exec_properties.items()
        }
        self._evict_damaged(execution_info, {**parameters, **added})
        return output

    def _evict_damaged(self, info: ExecutionInfo, parameters: dict[str, Any]) -> None:
        """Marks cached outputs as deleted until TFX would find intact ones, or none."""
        key = cache_utils.get_cache_context(
            self._connection,
            info.pipeline_node,
            info.pipeline_info,
            self._executor,
            info.input_dict,
            info.output_dict,
            parameters,
        )
        while outputs := cache_utils.get_cached_outputs(self._connection, key):
            artifacts = [own.mlmd_artifact for own in itertools.chain(*outputs.values())]
            damaged = [own for own in artifacts if not checksums.is_intact(own.uri)]
            if not damaged:
                return
            for artifact in damaged:
                logging.warning("%s is damaged, and is not reused.", artifact.uri)
                artifact.state = metadata_store_pb2.Artifact.DELETED
            self._connection.store.put_artifacts(damaged)


class ExecutorOperator(BaseExecutorOperator):
    """Runs a step's executor, and fails it if an outside file changed in the meantime."""

    SUPPORTED_EXECUTOR_SPEC_TYPE = [BeamExecutableSpec, PythonClassExecutableSpec]
    SUPPORTED_PLATFORM_CONFIG_TYPE: list[type] = []

    def __init__(
        self,
        executor_spec: Any,
        platform_config: None,
        watched: WatchedInputs,
        shares_root: bool = False,
    ) -> None:
        super().__init__(executor_spec, platform_config)
        self._spec, self._watched, self._shares_root = executor_spec, watched, shares_root

    def run_executor(self, execution_info: ExecutionInfo) -> Any:
        if self._shares_root:
            _name_uniquely(execution_info)
        try:
            result = self._run(execution_info)
        except Exception:
            # A half-written file explains the failure better than the parse error that it caused.
            self._watched.check()
            raise
        self._watched.finish(execution_info.output_dict)
        return result

    def _run(self, info: ExecutionInfo) -> Any:
        if issubclass(import_class_by_path(_python_spec(self._spec).class_path), step.Executor):
            return BeamExecutorOperator(self._spec).run_executor(info)
        sides = (itertools.chain(*own.values()) for own in (info.input_dict, info.output_dict))
        with on_this_machine(*sides) as uris:
            if not uris:
                return self._run_stock(info, is_copied=False)
            with tempfile.TemporaryDirectory(prefix="weft-") as scratch:
                local = copy.copy(info)
                local.tmp_dir = local.stateful_working_dir = scratch
                local.execution_output_uri = os.path.join(scratch, "executor_output.pb")
                result = self._run_stock(local, is_copied=True)
        for listed in result.output_artifacts.values():
            for artifact in listed.artifacts:
                artifact.uri = uris[artifact.uri]
        return result

    def _run_stock(self, info: ExecutionInfo, is_copied: bool) -> Any:
        if isinstance(self._spec, PythonClassExecutableSpec):
            return PythonExecutorOperator(self._spec).run_executor(info)
        operator = BeamExecutorOperator(self._spec)
        # Given Beam flags, a stock executor also parses `sys.argv`, and fails on the caller's `-v`.
        operator.beam_pipeline_args = []
        # No other machine could read the copies.
        flags = beam_options([]) if is_copied else self._spec.beam_pipeline_args
        options = step.with_tfx_flags(flags)
        return operator.run_executor(info, lambda: beam.Pipeline(argv=options))


def _name_uniquely(info: ExecutionInfo) -> None:
    """Gives a step's outputs folders that no other run has.

    TFX names them by the execution's number, which starts at 1 again in each work folder. A pod
    that is started again would write into what an earlier one left under the same root.
    """
    name = f"{datetime.datetime.now():%Y%m%d%H%M%S}{secrets.randbelow(10**6):06}"
    for artifact in itertools.chain(*info.output_dict.values()):
        with contextlib.suppress(OSError):
            os.rmdir(artifact.uri)
        artifact.uri = os.path.join(os.path.dirname(artifact.uri), name)
    outputs_utils.make_output_dirs(info.output_dict)


def _python_spec(spec: Any) -> PythonClassExecutableSpec:
    return spec.python_executor_spec if isinstance(spec, BeamExecutableSpec) else spec
