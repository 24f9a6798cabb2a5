"""The StatisticsGen component: TFX's own, without the start-up of a Beam job on small data."""

import os
from typing import Any

import tensorflow as tf
from tensorflow_data_validation.statistics import stats_impl, stats_options
from tfx import components as stock
from tfx.components.statistics_gen import executor
from tfx.dsl.components.base import executor_spec
from tfx.types import artifact_utils
from tfx_bsl.coders import example_coder

from trainer.io import record_io, storage

MOST_BYTES = 1 << 20
"""The largest compressed size of the examples whose statistics are computed in memory."""


class Executor(executor.Executor):
    def Do(self, inputs: Any, outputs: Any, parameters: dict[str, Any]) -> None:
        [examples], [statistics] = inputs["examples"], outputs["statistics"]
        shards = {
            split: record_io.list_shards(record_io.split_folder(examples.uri, split))
            for split in artifact_utils.decode_split_names(examples.split_names)
        }
        sizes = (tf.io.gfile.stat(path).length for paths in shards.values() for path in paths)
        if sum(sizes) > MOST_BYTES:
            super().Do(inputs, outputs, parameters)
            return
        options = stats_options.StatsOptions.from_json(parameters["stats_options_json"])
        statistics.split_names = examples.split_names
        for split, paths in shards.items():
            rows = list(record_io.read_shards(paths).as_numpy_iterator())
            batch = example_coder.ExamplesToRecordBatchDecoder().DecodeBatch(rows)
            found = stats_impl.generate_statistics_in_memory(batch, options)
            folder = artifact_utils.get_split_uri([statistics], split)
            with storage.create_file(os.path.join(folder, executor.DEFAULT_FILE_NAME)) as file:
                file.write(found.SerializeToString())


class StatisticsGen(stock.StatisticsGen):
    """Computes the same statistics as the stock component, with TensorFlow Data Validation."""

    EXECUTOR_SPEC = executor_spec.BeamExecutorSpec(Executor)
