"""Weft's Beam jobs on a `dask.distributed` cluster of two worker processes."""

import collections
from pathlib import Path

import distributed
import pytest

from components.data.example_gen import shards
from components.search import example_gen
from pipeline.local.engines import run_pipeline
from pipeline.local.tfx_pipeline import build_pipeline
from pipeline.local.workdir import Workdir
from schemas.spec.file import SpecFile
from tests import toy
from tests.partial_runs import StopAfter, Stopped
from trainer.io import record_io


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as started:
        yield started


def stored(spec, name, options, last):
    """Runs the steps up to `last`. Gives the content of their shards, by output and path."""
    spec = SpecFile(str(spec), [f"runtime.beam_options={options}"]).validate()[0]
    work = Workdir(str(Path(spec.push.to).with_name(name)))
    pipeline, sources = build_pipeline(spec, work)
    until = StopAfter(last)
    with work.entered(), pytest.raises(Stopped):
        run_pipeline(pipeline, "local", until)
    found, steps = collections.defaultdict(dict), until.steps
    for output in sources.keys() & {"examples", "queries", "records", "scores"}:
        step, key = sources[output]
        for path in Path(steps[step].outputs[key]).rglob("*.gz") if step in steps else ():
            records = record_io.read_shards(str(path)).as_numpy_iterator()
            found[output][path.parent.name, path.name] = list(records)
    return found


def on_both(cluster, spec, last):
    options = ["--runner=DaskRunner", f"--dask_client_address={cluster.scheduler_address}"]
    with distributed.Client(cluster) as client, distributed.get_task_stream(client) as stream:
        remote = stored(spec, "dask", options, last)
    assert len({task["worker"] for task in stream.data}) == 2
    return remote, stored(spec, "local", [], last)


@pytest.mark.slow
def test_masked_records(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SPAN_ROWS", 20)
    spec = toy.project(tmp_path, task="pretrain")
    toy.write_csv(tmp_path / "train.csv", ({"text": text} for text in toy.documents(100)))
    remote, local = on_both(cluster, spec, "RecordGen")
    assert len(local["records"]) >= 5
    assert remote == local


@pytest.mark.slow
def test_joins_hard_negatives_and_a_search_of_the_corpus(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(example_gen, "SPAN_ROWS", 50)
    task = {"type": "retrieve", "negatives": {"source": "bm25", "count": 2}}
    data = {"train": "train.csv", "eval": 0.3, "validation": 0}
    spec = toy.project(tmp_path, task=task, data=data, train={"steps": 0})
    toy.write_csv(tmp_path / "train.csv", toy.search_rows(50))
    remote, local = on_both(cluster, spec, "Scorer")
    assert min(len(local[name]) for name in ("examples", "queries", "records", "scores")) >= 3
    assert remote == local
