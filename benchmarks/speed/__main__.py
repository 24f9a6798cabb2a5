"""Compares Weft's speed with that of other tools, and prints a table of ratios.

WEFT_DATA=... make bench [ROWS="latency embedding"]
"""

import argparse
import multiprocessing
import pkgutil
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import joblib

from trainer.environment import set_defaults

MODULES = {
    "fine_tuning": "fine_tuning",
    "bert_base": "fine_tuning",
    "whole_job": "jobs",
    "masked_lm": "training",
    "embedding": "inference",
    "reranking": "inference",
    "latency": "inference",
    "student": "jobs",
    "masked_records": "records",
    "small_run": "fixed_cost",
    "stock_tfx": "fixed_cost",
    **dict.fromkeys(["multilingual_bert", "distilbert", "roberta", "xlm_roberta"], "families"),
    **dict.fromkeys(["mpnet", "modernbert"], "families"),
    **dict.fromkeys(["int8_classifying", "int8_embedding", "int8_reranking"], "int8"),
    **dict.fromkeys(["int8_latency", "int8_start"], "int8"),
}


def measure(name: str, folder: Path) -> list[str]:
    set_defaults()
    rows = pkgutil.resolve_name(f"benchmarks.speed.{MODULES[name]}:{name}")
    return list(map(str, rows(folder / name)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", help=f"some of: {', '.join(MODULES)}")
    parser.add_argument("--keep", type=Path, help="a folder for the work, not a temporary one")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(MODULES):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    lines = ["| Work | Weft | Peer | Its figure | Ratio | Range |", "|---|---|---|---|---|---|"]
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.rows or MODULES:
            # Each row runs in a new process, so that none inherits another's memory or threads.
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                measured = pool.submit(measure, name, (options.keep or Path(scratch)).resolve())
                print(*measured.result(), sep="\n", file=sys.stderr)
                lines += measured.result()
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{joblib.cpu_count()} cores of {cpu[1] if cpu else 'an unnamed CPU'}", "", sep="\n")
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
