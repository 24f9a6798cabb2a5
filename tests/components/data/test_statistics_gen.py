"""Statistics that are computed in memory against those of the stock component's Beam job."""

import math

import pytest
import tensorflow_data_validation as tfdv
from tfx.dsl.components.base.base_beam_executor import BaseBeamExecutor
from tfx.types import standard_artifacts

from components.base.runners import beam_options
from components.data import statistics_gen
from components.data.example_gen.component import describe
from tests import toy
from trainer.io import record_io


def test_both_ways_give_the_same_counts_and_schema(tmp_path, monkeypatch):
    rows = [row | {"size": n / 2 if n % 9 else math.nan} for n, row in enumerate(toy.rows(90))]
    rows[5]["text_pair"] = "only here"
    examples = standard_artifacts.Examples()
    examples.uri = str(tmp_path / "examples")
    for name, part in {"0.gz": rows[:40], "1.gz": rows[40:]}.items():
        record_io.write_shard(examples.uri, "train", name, map(record_io.serialise, part))
    describe(examples, ["train"])
    names = ["text", "text_pair", "label", "size"]
    options = tfdv.StatsOptions(
        feature_allowlist=names, experimental_use_sketch_based_topk_uniques=True
    )

    def statistics(most_bytes):
        monkeypatch.setattr(statistics_gen, "MOST_BYTES", most_bytes)
        output = standard_artifacts.ExampleStatistics()
        output.uri = str(tmp_path / str(most_bytes))
        executor = statistics_gen.Executor(BaseBeamExecutor.Context(beam_options([])))
        parameters = {"stats_options_json": options.to_json()}
        executor.Do({"examples": [examples]}, {"statistics": [output]}, parameters)
        assert output.split_names == examples.split_names
        return tfdv.load_stats_binary(f"{output.uri}/Split-train/FeatureStats.pb")

    ours, stock = statistics(1 << 20), statistics(0)
    assert ours.datasets[0].num_examples == stock.datasets[0].num_examples == 90
    for name in names:
        first, second = (tfdv.get_feature(tfdv.infer_schema(own), name) for own in (ours, stock))
        assert first == second
    means = [
        tfdv.get_feature_stats(own.datasets[0], tfdv.FeaturePath(["size"])).num_stats.mean
        for own in (ours, stock)
    ]
    assert means[0] == pytest.approx(means[1])
