"""Masked-LM record building beside Google's `create_pretraining_data.py`, and its memory.

    WEFT_DATA=... .venv/bin/python benchmarks/masked_records.py

Both read SciFact's abstracts, a sentence a line, and write next-sentence pairs of 128 tokens with
one masking. Each runs on a small corpus and on one ten times as large; the rate is that of the
difference, so start-up does not count.
"""

import argparse
import gzip
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ENCODER = "google/bert_uncased_L-2_H-128_A-2"
BUILDERS = ("ExampleGen", "RecordGen")


class UntilTraining:
    """Prints each step's CPU seconds and the peak memory, and ends the process at the Trainer."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    def started(self, step: str) -> None:
        if step == "Trainer":
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
            print(json.dumps([self.seconds, peak]), flush=True)
            os._exit(0)
        self.seconds[step] = -time.process_time()

    def finished(self, step: str, run: object) -> None:
        self.seconds[step] += time.process_time()


def build(path: str) -> None:
    from pipeline.dag import build_pipeline
    from pipeline.engines import run_pipeline
    from pipeline.workdir import Workdir
    from schemas.spec_file import SpecFile

    spec, work = SpecFile(path).validate()[0], Workdir(f"{path}.work")
    with work.entered():
        run_pipeline(build_pipeline(spec, work)[0], "local", UntilTraining())


def weft(corpus: Path) -> tuple[float, float, float]:
    """Gives the CPU seconds of the record builders and of all data steps, and the peak MB."""
    data = {"train": corpus.name, "eval": 0.002, "validation": 0}
    spec = {"name": "records", "task": "pretrain", "data": data, "model": {"encoder": ENCODER}}
    corpus.with_suffix(".yaml").write_text(json.dumps(spec))
    line = [sys.executable, __file__, "--build", corpus.with_suffix(".yaml")]
    seconds, peak = json.loads(subprocess.check_output(line, stderr=subprocess.DEVNULL))
    return sum(seconds[step] for step in BUILDERS), sum(seconds.values()), peak


def google(corpus: Path, folder: Path) -> tuple[float, float]:
    """Gives the CPU seconds and the peak MB."""
    line = [sys.executable, "-m", "bert.create_pretraining_data", f"--input_file={corpus}"]
    line += ["--output_file=records", "--vocab_file=vocab.txt", "--dupe_factor=1"]
    process = subprocess.Popen(line, cwd=folder, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed in {folder}: {' '.join(line)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def write_corpus(folder: Path, megabytes: float) -> Path:
    with gzip.open(Path(os.environ["WEFT_DATA"], "scifact/corpus.jsonl.gz"), "rt") as file:
        abstracts = [re.sub(r"\. +(?=[A-Z])", ".\n", json.loads(line)["text"]) for line in file]
    path, written = folder / f"corpus-{megabytes * 1000:.0f}.txt", 0
    with path.open("wb") as out:
        while written < 1e6 * megabytes:
            for abstract in abstracts:
                if written < 1e6 * megabytes:
                    written += out.write(f"{abstract}\n\n".encode())
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=float, default=16, help="Weft's small corpus")
    parser.add_argument("--build", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.build:
        build(options.build)
    import huggingface_hub

    with tempfile.TemporaryDirectory() as name:
        folder, size = Path(name), options.megabytes
        install = ["install", "-qq", "--no-deps", "--target", folder, "bert-tensorflow==1.0.4"]
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
        huggingface_hub.hf_hub_download(ENCODER, "vocab.txt", local_dir=folder)
        # Google's script takes a tenth as much text, and still runs longer.
        theirs = [google(write_corpus(folder, mb), folder) for mb in (size / 10, size)]
        ours = [weft(write_corpus(folder, mb)) for mb in (size, 10 * size)]

    peer = 0.9 * size / (theirs[1][0] - theirs[0][0])
    print(f"{'':<32}MB a CPU second  ratio  peak memory")
    print(f"{'create_pretraining_data.py':<32}{peer:15.2f}   1.00", end="  ")
    print(f"{theirs[0][1]:.0f} MB at {size / 10:g} MB of text, {theirs[1][1]:.0f} at {size:g}")
    for column, title in enumerate(["ExampleGen and RecordGen", "all steps before the Trainer"]):
        rate = 9 * size / (ours[1][column] - ours[0][column])
        print(f"{title:<32}{rate:15.2f}  {rate / peer:5.2f}", end="  " if column else "\n")
    print(f"{ours[0][2]:.0f} MB at {size:g} MB of text, {ours[1][2]:.0f} at {10 * size:g}")


if __name__ == "__main__":
    main()
