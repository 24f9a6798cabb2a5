"""The manual's way from `weft embed` into PostgreSQL, run as printed, on the real server."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from tests import indexed, toy

pytestmark = pytest.mark.slow

DOCUMENTS = {
    "keys.md": "# Keys\n\nTo rotate a key, make a new one and then revoke the old one.",
    'a "quoted", name.txt': 'Invoices are sent\nmonthly, with a "total" \\ and 山水.\n\\.\n',
    "long.txt": "The weather was fine all week. " * 100 + "Penguins live in Antarctica.",
    "empty.txt": "",
}


@pytest.fixture
def database():
    """Starts a server on a private socket, and yields the environment in which `psql` finds it."""
    if not (program := shutil.which("pg_ctl")):
        pytest.skip("needs PostgreSQL's pg_ctl on PATH; conda-forge has postgresql and pgvector")
    with tempfile.TemporaryDirectory() as folder:
        user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
        if user:
            shutil.chown(folder, user)

        def control(*words):
            line = [program, "--silent", "--pgdata", f"{folder}/data", *words]
            subprocess.run(line, check=True, user=user, cwd=folder)

        control("init", "--options", "--username=weft --auth=trust --encoding=UTF8 --no-sync")
        control("start", "--log", f"{folder}/log", "--options", f"-k {folder} -h ''")
        try:
            path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
            env = {"PGHOST": folder, "PGUSER": "weft", "PGDATABASE": "postgres", "PATH": path}
            if "vector" not in sql("SELECT name FROM pg_available_extensions", env).split():
                pytest.skip("needs the extension pgvector")
            yield env
        finally:
            control("stop", "--mode", "immediate")


def sql(text, env, *options):
    line = ["psql", "--no-psqlrc", "-qAt", "-v", "ON_ERROR_STOP=1", *options]
    return subprocess.check_output(line, input=text, env=os.environ | env, encoding="utf-8")


def test_the_documented_load_and_query(tmp_path, database):
    page = (toy.ROOT / "docs/tasks/search.md").read_text("utf-8").partition("## Beyond the")[2]
    blocks = dict(re.findall(r"(?s)```(\w+)\n(.*?)```", page))
    indexed.write_folder(tmp_path / "docs", DOCUMENTS)
    (tmp_path / "as_rows.py").write_text(blocks["python"])
    subprocess.run(
        ["bash", "-ec", blocks["sh"]], cwd=tmp_path, env=os.environ | database, check=True
    )

    rows = pq.read_table(tmp_path / "vectors.parquet").to_pylist()
    assert len(rows) > len(DOCUMENTS)
    stored = sql("SELECT json_agg(json_build_array(id, passage)) FROM passages", database)
    assert json.loads(stored) == [[row["id"], row["passage"]] for row in rows]

    (tmp_path / "asked.txt").write_text("replace my credentials\nwhen is my bill due?\nbirds\n")
    line = ["embed", toy.MINILM, "asked.txt", "--queries", "--output", "asked.parquet"]
    assert toy.command("weft", *line, cwd=tmp_path).returncode == 0
    vectors, firsts = np.array([row["vector"] for row in rows]), []
    for query in pq.read_table(tmp_path / "asked.parquet")["vector"].to_pylist():
        printed = sql(blocks["sql"], database, "-v", f"query={query}")
        hits = [own.rpartition("|")[::2] for own in printed.splitlines()]
        best = {
            name: max(vectors[[row["id"] == name for row in rows]] @ query) for name in DOCUMENTS
        }
        assert {name: float(score) for name, score in hits} == pytest.approx(best, abs=1e-5)
        firsts.append(hits[0][0])
    assert firsts[:2] == list(DOCUMENTS)[:2]
