"""Compares the speed and memory of building masked-LM records with Google's BERT script.

Weft and `create_pretraining_data.py` both read SciFact's abstracts, one sentence per line, and
write next-sentence pairs of 128 tokens, masked once. Each runs on a small corpus and on one ten
times as large. The rate is computed from the difference, so start-up does not count.
"""

import json
import os
import re
import resource
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import huggingface_hub

from benchmarks.speed.inputs import TINY_BERT, abstracts
from benchmarks.speed.rounds import PEER_PYTHON, Row, Side, alternate, compared
from trainer.environment import set_defaults

BUILDERS = ("ExampleGen", "RecordGen")


def cpu_seconds() -> float:
    """Returns the CPU time of this process and of its finished child processes."""
    return sum(os.times()[:4])


class UntilTraining:
    """Prints each step's CPU seconds and the peak memory, and ends the process at the Trainer."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    def started(self, step: str) -> None:
        if step == "Trainer":
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
            print(json.dumps([self.seconds, peak]), flush=True)
            os._exit(0)
        self.seconds[step] = -cpu_seconds()

    def finished(self, step: str, run: object) -> None:
        self.seconds[step] += cpu_seconds()


def build(path: str) -> None:
    set_defaults()
    from pipeline.local.engines import run_pipeline
    from pipeline.local.tfx_pipeline import build_pipeline
    from pipeline.local.workdir import Workdir
    from schemas.spec.file import SpecFile

    spec, work = SpecFile(path).validate()[0], Workdir(f"{path}.{os.getpid()}")
    with work.entered():
        run_pipeline(build_pipeline(spec, work)[0], "local", UntilTraining())


def weft(corpus: Path) -> tuple[float, float]:
    """Returns the CPU seconds of the record-building steps, and the peak MB of all data steps."""
    data = {"train": corpus.name, "eval": 0.002, "validation": 0}
    spec = {"name": "records", "task": "pretrain", "data": data, "model": {"encoder": TINY_BERT}}
    corpus.with_suffix(".yaml").write_text(json.dumps(spec))
    line = [sys.executable, "-m", __spec__.name, corpus.with_suffix(".yaml")]
    seconds, peak = json.loads(subprocess.check_output(line, stderr=subprocess.DEVNULL))
    return sum(seconds[step] for step in BUILDERS), peak


def google(corpus: Path) -> tuple[float, float]:
    """Runs Google's script, and returns its CPU seconds and peak MB."""
    line = [sys.executable, "-m", "bert.create_pretraining_data", f"--input_file={corpus}"]
    line += ["--output_file=records", "--vocab_file=vocab.txt", "--dupe_factor=1"]
    process = subprocess.Popen(line, cwd=corpus.parent, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed in {corpus.parent}: {' '.join(line)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def write_corpus(folder: Path, megabytes: float) -> Path:
    texts = [re.sub(r"\. +(?=[A-Z])", ".\n", text) for text in abstracts().values()]
    path, written = folder / f"corpus-{megabytes * 1000:.0f}.txt", 0
    with path.open("wb") as out:
        while written < 1e6 * megabytes:
            for abstract in texts:
                if written < 1e6 * megabytes:
                    written += out.write(f"{abstract}\n\n".encode())
    return path


def masked_records(folder: Path) -> list[Row]:
    folder.mkdir(parents=True)
    install = ["install", "-qq", "--no-deps", "--target", folder, "bert-tensorflow==1.0.4"]
    subprocess.run([PEER_PYTHON, "-m", "pip", *install], check=True)
    huggingface_hub.hf_hub_download(TINY_BERT, "vocab.txt", local_dir=folder)

    def per_megabyte(name: str, build: Callable[[Path], tuple[float, float]], size: float) -> Side:
        small, large = (write_corpus(folder, megabytes) for megabytes in (size, 10 * size))

        def side() -> float:
            (least, low), (most, high) = build(small), build(large)
            memory = f"{low:.0f} MB for {size:g} MB of text, {high:.0f} for {10 * size:g}"
            print(f"{name} needs {memory}", file=sys.stderr)
            return (most - least) / (9 * size)

        return side

    peer = "`create_pretraining_data.py`"
    # Google's script gets a tenth as much text, and still runs as long.
    sides = {"Weft": per_megabyte("Weft", weft, 6), peer: per_megabyte(peer, google, 0.6)}
    seconds = alternate(sides, 3, warm_up=False)
    return compared("Masked-LM records", seconds, lambda spent: f"{1 / spent:.2f} MB/CPU s")


if __name__ == "__main__":
    build(sys.argv[1])
