"""Small data and models for the tests. Nothing here needs a network."""

import contextlib
import csv
import json
import os
import random
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parent.parent
MINILM = "sentence-transformers/all-MiniLM-L6-v2"

TOPICS = {
    "animal": ["cat", "dog", "fox", "owl"],
    "food": ["rice", "soup", "crème", "plum"],
    "tool": ["saw", "drill", "file", "axe"],
}
FILLER = ["the", "a", "red", "old", "my", "small", "is", "here", ",", "!"]
PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "##s", "creme", *FILLER]
PIECES += [word for words in TOPICS.values() for word in words]


def rows(count, seed=0):
    """Yields rows in which one topic word of the text determines the label."""
    draw = random.Random(seed)
    for number in range(count):
        label = draw.choice(sorted(TOPICS))
        words = [*draw.choices(FILLER, k=draw.randint(1, 8)), draw.choice(TOPICS[label])]
        draw.shuffle(words)
        yield {"id": f"{number:04}", "text": " ".join(words), "label": label}


def write_csv(path, table):
    table = list(table)
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, table[0])
        writer.writeheader()
        writer.writerows(table)
    return path


def write_jsonl(path, table):
    path.write_text("".join(f"{json.dumps(row)}\n" for row in table))
    return path


def project(folder, **sections):
    """Writes data, a vocabulary and a spec that learns them in seconds. Returns its path."""
    folder.mkdir(parents=True, exist_ok=True)
    write_csv(folder / "train.csv", rows(400))
    (folder / "vocab.txt").write_text("\n".join(PIECES), encoding="utf-8")
    encoder = {"layers": 2, "hidden": 32, "heads": 2, "vocabulary": "./vocab.txt"}
    # From random weights, a pooler stays on a plateau for a while that depends on the seed.
    pooling = None if "pretrain" in str(sections.get("task")) else "mean"
    spec = {
        "name": "toy",
        "task": "classify",
        "data": {"train": "train.csv"},
        "model": {"encoder": encoder, "max_length": 16, "pooling": pooling, "explain": False},
        "train": {"epochs": 6, "batch_size": 16, "learning_rate": 3e-3, "precision": "float32"},
    }
    (folder / "toy.yaml").write_text(json.dumps(spec | sections, indent=1))
    return folder / "toy.yaml"


@contextlib.contextmanager
def started(program, *arguments, cwd, **environment):
    """Starts an installed command as a user with the environment activated would."""
    programs = os.path.dirname(sys.executable)
    env = os.environ | {"PATH": programs + os.pathsep + os.environ["PATH"]} | environment
    line = [os.path.join(programs, program), *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(line, cwd=cwd, env=env, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def command(program, *arguments, cwd, **environment):
    with started(program, *arguments, cwd=cwd, **environment) as process:
        printed = process.communicate()
    return subprocess.CompletedProcess(process.args, process.returncode, *printed)


def shared(name):
    path = Path(os.environ.get("WEFT_DATA", "/"), name)
    if "WEFT_DATA" not in os.environ or not path.exists():
        pytest.skip(f"needs {name} under WEFT_DATA")
    return path


def peer(script, *arguments):
    """Runs a script of tests/peers/ with PyTorch, and returns the JSON that it prints."""
    if not (ROOT / ".venv-peers/.installed").exists():
        pytest.skip("needs PyTorch: run `make peers`")
    line = [ROOT / ".venv-peers/bin/python", ROOT / "tests/peers" / script, *map(str, arguments)]
    return json.loads(subprocess.check_output(line))


def search_rows(count, seed=0):
    """Yields rows where a query is a topic word, which a relevant document has near its end."""
    draw, words = random.Random(seed), [word for topic in TOPICS.values() for word in topic]
    for number in range(count):
        word = draw.choice(words)
        query = " ".join([word, *draw.choices(FILLER, k=2)])
        for label in (1, 0, 0):
            held = word if label else draw.choice([other for other in words if other != word])
            document = " ".join([*draw.choices(FILLER, k=draw.randint(0, 18)), held, "here"])
            yield {"query_id": f"q{number}", "query": query, "document": document, "label": label}


def documents(count, seed=0):
    """Yields documents that each repeat one topic word, so a model can restore a masked one."""
    draw, words = random.Random(seed), [word for topic in TOPICS.values() for word in topic]
    for _ in range(count):
        word = draw.choice(words) + draw.choice(["", "s"])
        sentences = range(draw.randint(1, 5))
        yield "\n".join(f"{draw.choice(FILLER[:6])} {word} is here !" for _ in sentences)


def parse(text, seed=0):
    """Brackets the words as a random binary tree."""
    draw, parts = random.Random(seed), text.split()
    while len(parts) > 1:
        at = draw.randrange(len(parts) - 1)
        parts[at : at + 2] = [f"( {parts[at]} {parts[at + 1]} )"]
    return parts[0]


def worker_environments(count):
    """Returns each worker's `TF_CONFIG`, with free ports on loopback."""
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in sockets]}
    tasks = [{"type": "worker", "index": index} for index in range(count)]
    return [{"TF_CONFIG": json.dumps({"cluster": cluster, "task": task})} for task in tasks]


def slow_except(names, *quick):
    return [pytest.param(name, marks=[pytest.mark.slow] * (name not in quick)) for name in names]


def ends(process):
    """Waits for a `psutil.Process` that is not our child. Returns False if it never ends."""
    with contextlib.suppress(psutil.NoSuchProcess):
        for _ in range(600):
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
            time.sleep(0.1)
        return False
    return True
