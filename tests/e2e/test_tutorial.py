"""The tutorial's commands as they stand, on toy rows and with the default encoder."""

import json
import re
import shlex
import socket
import subprocess
import time

import openpyxl
import pytest

from tests import toy


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["Tickets"],
        [],
        ["Body", "Team"],
        *([r["text"], r["label"]] for r in toy.rows(120)),
    ]:
        book.active.append(row)
    book.save(tmp_path / "tickets.xlsx")
    (tmp_path / "new.csv").write_text("Body\nmy old dog\n")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    text = (toy.ROOT / "docs/tutorial.md").read_text().replace("8501", port)
    lines = "".join(re.findall(r"(?s)```sh\n(.*?)```", text)).splitlines()
    *commands, serve, ask = map(shlex.split, lines)

    for line in commands:
        done = toy.command(*line, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "answers.jsonl").read_text())["label"] == "animal"
    assert (tmp_path / "serving/tickets/3/saved_model.pb").exists()

    with toy.started(*serve, "--grpc-port=0", cwd=tmp_path) as server:
        answer = ""
        while "predictions" not in answer and server.poll() is None:
            time.sleep(1)
            answer = subprocess.run(ask, capture_output=True, text=True).stdout
    assert json.loads(answer)["predictions"][0]["label"] in toy.TOPICS
