"""Measures how the time and memory of each reader and writer grow with ten times the rows.

    python benchmarks/files.py [--rows 10000] [--repeats 1] [NAME ...]

A reader's file is cut into spans and read span by span, as ExampleGen's workers do. Each figure is
the CPU time of a process of its own after its imports. The small file is read ten times, so that
both sizes are timed for equally long.
"""

import argparse
import csv
import gzip
import json
import os
import pickle
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from components.readers.tables import open_data
from components.writers.table import write_rows
from schemas.sections.data import Data
from schemas.tasks import ClassifyOptions, RetrieveOptions

SPAN_ROWS, SPAN_SIZE = 20_000, 8 << 20
READERS = [
    *("a.csv", "a.csv.gz", "escaped.csv", "columns.csv", "triplets.csv", "a.jsonl", "a.json"),
    *("studio.json", "fasttext.txt", "a.parquet", "a.arrow", "a.xlsx", "texts", "html"),
]
WRITERS = ["out.csv", "out.xlsx", "out.parquet", "out.jsonl"]
FEWER = {"a.xlsx": 5, "out.xlsx": 5, "texts": 10, "html": 10}
"""The slow cases get this fraction of the rows."""
SETTINGS = {"escaped.csv": {"escape": "\\"}, "columns.csv": {"columns": {"label": ["a", "b"]}}}


def rows(count: int) -> Iterator[dict[str, str]]:
    draw = random.Random(0)
    words = [f"{draw.getrandbits(20):x}" for _ in range(5000)]
    for _ in range(count):
        yield {"text": " ".join(draw.choices(words, k=16)), "label": draw.choice("ab")}


def make(path: Path, count: int) -> None:
    """Writes a reader's input."""
    name = path.name
    if name in ("texts", "html"):
        for number, row in enumerate(rows(count)):
            (path / row["label"]).mkdir(parents=True, exist_ok=True)
            page = f"<html><body><p>{row['text']}</p>" if name == "html" else row["text"]
            (path / row["label"] / f"{number}.{name.replace('texts', 'txt')}").write_text(page)
    elif name in ("a.parquet", "a.arrow"):
        import pyarrow as pa
        import pyarrow.parquet as pq

        table = pa.Table.from_pylist(list(rows(count)))
        if name == "a.parquet":
            return pq.write_table(table, path)  # One row group, as pandas writes it.
        with pa.ipc.new_stream(str(path), table.schema) as stream:
            stream.write_table(table, max_chunksize=1000)
    elif name.endswith(".json"):
        path.write_text(json.dumps([_task(r) if "studio" in name else r for r in rows(count)]))
    elif name == "fasttext.txt":
        path.write_text("".join(f"__label__{r['label']} {r['text']}\n" for r in rows(count)))
    elif name in ("a.xlsx", "a.jsonl"):
        write_rows(str(path), rows(count))
    else:
        with (gzip.open if name.endswith(".gz") else open)(path, "wt", newline="") as file:
            writer = csv.writer(file, escapechar="\\", doublequote=False)
            writer.writerow(_csv_row(name, {"text": "", "label": ""}))
            writer.writerows(_csv_row(name, row).values() for row in rows(count))
    return None


def _task(row: dict[str, str]) -> dict[str, object]:
    result = {"from_name": "topic", "type": "choices", "value": {"choices": [row["label"]]}}
    return {"data": {"text": row["text"]}, "annotations": [{"result": [result]}]}


def _csv_row(name: str, row: dict[str, str]) -> dict[str, object]:
    text = row["text"]
    forms: dict[str, dict[str, object]] = {
        "escaped.csv": {**row, "text": f'"{text}", so'},
        "columns.csv": {"text": text, **{own: int(row["label"] == own) for own in "ab"}},
        "triplets.csv": {"query": text[:30], "positive": text, "negative": text[::-1]},
    }
    return forms.get(name, {**row})


def work(path: Path, count: int) -> None:
    """Reads or writes the file."""
    if path.name in WRITERS:
        assert write_rows(str(path), rows(count)) == count
        return
    task = RetrieveOptions() if "triplets" in path.name else ClassifyOptions()
    data = Data(train=str(path), **SETTINGS.get(path.name, {}))
    [table] = open_data(data, "train", task.chosen_roles)
    spans, sent = table.reader.spans(SPAN_ROWS, SPAN_SIZE), pickle.dumps(table)
    read = sum(not row.fault for span in spans for row in pickle.loads(sent).rows(span))
    assert read == count * (2 if "triplets" in path.name else 1)


def measure(folder: Path, name: str, count: int, repeats: int) -> None:
    """Prints the CPU seconds and the peak memory in MiB. A small case does the imports first."""
    work(folder / "100" / name, 100)
    began = time.process_time()
    for _ in range(repeats):
        work(folder / str(count) / name, count)
    seconds = (time.process_time() - began) / repeats
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(seconds, int(peak) / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=READERS + WRITERS)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.measure:
        return measure(given.measure, given.names[0], given.rows, given.repeats)
    print("| File | Rows | Seconds | Ten times the rows | Ratio | Peak MiB |")
    print("|---" * 6 + "|")
    for name in given.names:
        small, figures = given.rows // FEWER.get(name, 1), []
        with tempfile.TemporaryDirectory() as folder:
            for count in (100, small, 10 * small):
                os.mkdir(place := Path(folder, str(count)))
                if name in READERS:
                    make(place / name, count)
            for count in (small, 10 * small):
                repeats = given.repeats * 10 * small // count
                line = [name, f"--rows={count}", f"--repeats={repeats}", f"--measure={folder}"]
                printed = subprocess.check_output([sys.executable, __file__, *line])
                figures.append(list(map(float, printed.split())))
        (short, low), (long, high) = figures
        times = f"{short:.2f} | {long:.2f} | {long / short:.1f}"
        print(f"| `{name}` | {small:,} | {times} | {low:.0f}, {high:.0f} |", flush=True)
    return None


if __name__ == "__main__":
    main()
