"""Search quality on SciFact's test queries, from the specs in examples/.

    make peers
    WEFT_DATA=... .venv/bin/python benchmarks/scifact.py FOLDER [RUN ...]

Each figure is given twice: as Weft reports it, and as trec_eval computes it from Weft's run file.
FOLDER keeps the work, so a second call repeats no finished step.
"""

import argparse
import os
import subprocess
from pathlib import Path

from runs import ROOT, run

RUNS = {
    "untrained": ["scifact_retrieve", "train.epochs=0"],
    "trained": ["scifact_retrieve"],
    "rerank-first": ["scifact_rerank", "task.combine=first"],
    "rerank-max": ["scifact_rerank"],
    "hard": ["scifact_hard"],
    "index-untrained": ["scifact_corpus", "train.epochs=0"],
    "index-adapted": ["scifact_corpus"],
    "index-trained": ["scifact_index"],
}


def trec_eval(run_file: str) -> float:
    qrels = Path(os.environ["WEFT_DATA"], "scifact/qrels/test.tsv")
    line = [ROOT / ".venv-peers/bin/python", ROOT / "benchmarks/peers/trec_eval.py"]
    return float(subprocess.check_output([*line, qrels, run_file]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("runs", nargs="*", help=f"some of: {', '.join(RUNS)}")
    options = parser.parse_args()
    print("run              nDCG@10  95% interval    trec_eval  training")
    for name in options.runs or RUNS:
        result = run(options.folder.resolve(), name, *RUNS[name])
        value, low, high = result["comparisons"]["ndcg@10"]["candidate"].values()
        print(
            f"{name:<15}  {value:7.4f}  {low:.3f} to {high:.3f}  "
            f"{trec_eval(result['run_file']):9.4f}  {result['train']['seconds']:6.0f} s",
            flush=True,
        )
        for title, metrics in result["references"].items() if "index" in result else ():
            print(f"  {title:<22} {metrics['ndcg@10']:.4f}", flush=True)


if __name__ == "__main__":
    main()
